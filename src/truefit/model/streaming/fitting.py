"""Preparing a table for a fit: whole if it fits in memory, and otherwise in pieces."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from truefit import progress
from truefit.errors import InputError
from truefit.model.choice import choosing_rows
from truefit.model.learners import Learner
from truefit.model.on_device import BY_SUMS
from truefit.model.preparation import Prepared, Roles, prepare, with_folds
from truefit.model.sample import Sample
from truefit.model.streaming import sizes as costs
from truefit.model.streaming.parts import Draw, Part
from truefit.model.streaming.source import Limits, Streaming, too_large
from truefit.model.streaming.store import Encoder, Store
from truefit.model.streaming.streamed import Streamed
from truefit.model.streaming.survey import Findings, Plan, explore, first_look
from truefit.model.streaming.whole_columns import WholeColumns
from truefit.tables.columns import Column
from truefit.tables.encoding import TextOptions
from truefit.tables.lots import LONG
from truefit.tables.table import ReadOptions
from truefit.tables.terms.inputs import Rows

_SPARE = 1.3  # times the rows wanted are drawn, as the length of a text file is a guess


@dataclass(frozen=True)
class Job:
    roles: Roles
    task: str | None
    options: ReadOptions
    seed: int
    learners: Sequence[Learner | None]  # for a quantity, and for classes
    text: TextOptions
    curves: bool


@contextmanager
def prepared(data: Any, job: Job, limits: Limits) -> Iterator[Prepared]:
    """A streamed table keeps its pieces until the block ends."""
    reading = job.options, job.roles.named, None
    need = partial(costs.in_memory, fitting=True, curves=job.curves)
    if not limits.given and not too_large(data, reading, need):
        yield prepare(data, job.roles, job.task, job.options, job.seed)
        return
    _check_model([learner for learner in job.learners if learner], job, limits)
    import_module("truefit.estimators")  # so that the budget counts it
    with Streaming.of(data, reading, limits, costs.KERNELS + costs.COMPILER) as source:
        yield _in_pieces(source, job, limits)


def _check_model(learners: Sequence[Learner], job: Job, limits: Limits) -> None:
    if not any(learner.estimator in BY_SUMS for learner in learners):
        fault, remedy = f"A {learners[-1].title} model", "Choose another --model, such as auto"
    elif "pretrained" in job.text.forms:
        fault, remedy = "--text pretrained", "Choose another --text"
    else:
        return
    cause = f"so it cannot be used with {limits.given}" if limits.given else "and they do not fit"
    raise InputError(f"{fault} needs all the rows in memory, {cause}. {remedy}.")


def _in_pieces(source: Streaming, job: Job, limits: Limits) -> Prepared:
    progress.report("Reading the table")
    workers, sizes = source.workers, source.sizes
    pieces = replace(source.pieces, size=sizes.surveyed_piece())
    top = workers.first(pieces, partial(first_look, job.roles, job.task, job.options, job.seed))

    def room_for(columns: Sequence[Column], classes: int) -> int:
        facts = columns, top.table.frame, job.text
        curves = job.curves and not sizes.lacks_for_curves(*facts, classes)
        return sizes.sampled_rows(*facts, curves, classes)

    def size_up(plan: Plan) -> tuple[Draw, int]:
        columns = [plan.readings[name] for name in plan.cast.features if name not in plan.ignored]
        return _draw(min(LONG, room_for(columns, 0)), sizes.extent.rows), sizes.most_levels

    found = explore(workers, pieces, top, job.roles, job.task, size_up)
    if sizes.extent.buffers:  # Arrow would keep them for the next file
        import_module("pyarrow").default_memory_pool().release_unused()
    survey, typed, classes = found.survey, found.typed, len(found.target.labels)
    if learner := job.learners[classes > 0]:
        _check_model([learner], job, limits)
    levels = 0
    for column in typed.columns:
        if (counts := survey.tallies[column.name].counts) is None:
            sizes.check_levels(column.name, survey.digests[column.name].distinct)
        levels += sum(int((one["count"] > 2).sum()) for one in (counts or {}).values())
    wanted = max(LONG, choosing_rows(levels + len(typed.columns)) * LONG // choosing_rows(0))
    rows = _sample(found, source, min(wanted, room_for(typed.columns, classes)))
    rows = replace(
        rows, columns={column.name: rows.columns[column.name] for column in typed.columns}
    )

    encoder = Encoder(found.target, job.options, survey.weight / survey.usable, job.seed)
    y, weight = encoder.labelled(rows)
    whole = len(rows) == survey.usable <= LONG
    y, keys = y.astype(np.intp) if classes else y, None if whole else rows.keys
    sample = Sample(rows.rows, y, classes, weight, keys=keys)
    sample, deal = with_folds(sample, rows.groups, job.seed)
    texts = [rows.columns[column.name] for column in typed.columns if column.kind == "text"]
    columns: Rows = sample.rows
    if not whole:
        block = sizes.text_rows(texts, job.text)
        columns = WholeColumns(rows, found, workers, block, sizes.most_ngrams)
    store = Store(workers, found.parts, replace(encoder, deal=deal), sizes, sample)
    notes = [*found.notes, _account(source, len(rows), min(wanted, survey.usable))]
    cast = found.plan.cast
    left_out = cast.left_out | typed.left_out
    lack = sizes.lacks_for_curves(typed.columns, top.table.frame, job.text, classes)
    population = Streamed(sample, columns, store, lack)
    parts = found.target, typed.columns, left_out, cast.layout, notes
    return Prepared(population, *parts, None if weight is None else encoder.mean_weight)


def _draw(count: int, rows: float) -> Draw:
    return Draw(count, _SPARE * count / max(1, rows))


def _sample(found: Findings, source: Streaming, count: int) -> Part:
    """The survey's sample if that is large enough, or else one more pass."""
    survey, draw = found.survey, found.plan.draw
    drawn, wanted = Part.joined(survey.drawn), _draw(count, survey.usable)
    survey.drawn = []
    if count > draw.rows < survey.usable or not draw._replace(rows=count).is_met_by(
        drawn, survey.usable
    ):
        progress.report("Drawing a sample")
        parts: list[Part] = []
        for part in source.workers.each(wanted.of, [part for part, _ in found.parts]):
            parts = wanted.gathered([*parts, part])
        drawn = Part.joined(parts)
    return wanted._replace(share=1.0).of(drawn)


def _account(source: Streaming, sampled: int, wanted: int) -> str:
    where = "on the cluster" if source.workers.remote else source.within
    note = f"The table was read in pieces {where}."
    if sampled >= wanted:
        return note
    return (
        f"{note} That left room to choose the penalty and the terms with {sampled:,} of its rows."
    )
