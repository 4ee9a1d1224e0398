"""One pass over a table: digests that type its columns, counts for its terms, and a sample.

Each piece is parsed as the first one suggests. Where all rows then say otherwise, as when a column
turns to text, the table is read again.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from truefit import progress
from truefit.errors import InputError
from truefit.model.preparation import Cast, Roles
from truefit.model.streaming.parts import Draw, Part
from truefit.model.streaming.workers import Kept, Workers
from truefit.tables.columns import Column
from truefit.tables.digest import LABELS, Detail, Digest, DigestTypist, Lots
from truefit.tables.lots import row_keys
from truefit.tables.pieces import Pieces
from truefit.tables.table import Origin, ReadOptions, Table, merged_notes
from truefit.tables.target import (
    MOST_CLASSES,
    Target,
    as_weights,
    learn_target,
    only,
    require_rows,
    usable_rows,
)
from truefit.tables.terms.inputs import PARTS
from truefit.tables.typist import SAMPLE, Typed, Typist
from truefit.tables.values.cells import detached
from truefit.tables.values.labels import add_counts, count_spellings, read_labels

_MOST_READINGS = 3
_TARGET_CELLS = 10_000  # enough to tell a rare class from the tail of a count
_NUMBERED_SPELLINGS = 64  # a target with more is a quantity, unless the user says otherwise
_COUNTED_PARTS = {"category": [""], "date": ["month", "weekday", "hour"], "time": ["clock hour"]}


@dataclass(frozen=True)
class Plan:
    """How to parse each piece."""

    cast: Cast
    readings: Mapping[str, Column]  # of the features, the target and the weight
    ignored: frozenset[str]  # the features whose values are not kept
    spellings: int  # of the target
    seed: int
    draw: Draw

    def covers(self, other: "Plan") -> bool:
        """Whether a pass by this plan has all that a pass by the other would."""
        return (
            self.ignored <= other.ignored
            and self.spellings >= other.spellings
            and all(
                _parser(self.readings[name]) == _parser(c) for name, c in other.readings.items()
            )
        )


def _parser(column: Column) -> tuple[str, str, bool]:
    return column.kind, column.unit, column.style in (",", "mdy")


class Tally(NamedTuple):
    """What the terms of a column need from the rows that are fitted."""

    missing: int
    ends: tuple[float, ...]  # the least and the greatest
    counts: dict[str, pl.DataFrame] | None  # by part of a date; None once there are too many

    @classmethod
    def of(cls, column: Column, values: pl.Series) -> "Tally":
        numeric = column.kind not in LABELS and values.count()
        ends: tuple = (values.min(), values.max()) if numeric else ()
        parts = _COUNTED_PARTS.get(column.kind, [])
        return cls(values.null_count(), ends, {p: _spellings(PARTS[p](values)) for p in parts})

    def plus(self, other: "Tally", most: int) -> "Tally":
        counts, ends = None, self.ends + other.ends
        if self.counts is not None and other.counts is not None:
            counts = {
                part: add_counts(own, other.counts[part]) for part, own in self.counts.items()
            }
            counts = counts if all(len(one) <= most for one in counts.values()) else None
        return Tally(self.missing + other.missing, ends and (min(ends), max(ends)), counts)


def _spellings(labels: pl.Series) -> pl.DataFrame:
    return pl.DataFrame(map(detached, count_spellings(labels)))


@dataclass
class Survey:
    rows: int = 0
    usable: int = 0
    weight: float = 0.0
    digests: dict[str, Digest] = field(default_factory=dict)
    tallies: dict[str, Tally] = field(default_factory=dict)
    drawn: list[Part] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # of reading
    skipped: list[str] = field(default_factory=list)  # notes of rows with no target or weight
    files: dict[tuple[int, str], None] = field(default_factory=dict)

    def add(self, later: "Survey", draw: Draw, most_levels: int) -> None:
        self.rows += later.rows
        self.usable += later.usable
        self.weight += later.weight
        for name, digest in later.digests.items():
            self.digests[name] = self.digests[name].plus(digest) if name in self.digests else digest
        for name, tally in later.tallies.items():
            known = self.tallies.get(name)
            self.tallies[name] = known.plus(tally, most_levels) if known else tally
        self.drawn = draw.gathered(self.drawn + later.drawn)
        self.notes = merged_notes(self.notes + later.notes)
        self.skipped = merged_notes(self.skipped + later.skipped)
        self.files |= later.files


def inspect(plan: Plan, table: Table) -> tuple[Survey, Part | None]:
    """The survey of one piece, and its usable rows."""
    cast, frame, origin = plan.cast, table.frame, replace(table.origin, styles={})
    survey = Survey(frame.height, notes=table.notes, files=dict.fromkeys(origin.files))
    if frame.is_empty():
        return survey, None
    keys = row_keys(origin.start, frame.height, plan.seed)
    lots = Lots(origin.start, row_keys(origin.start, frame.height, 0) if plan.seed else keys)

    def parsed(cells: pl.Series, detail: Detail) -> pl.Series:
        column = plan.readings[cells.name]
        result = column.parse(cells)
        survey.digests[cells.name] = Digest.of(column, cells, result, lots, detail)
        return result[0].alias(cells.name)

    target, weight = frame[cast.target], None
    if cast.weight is not None:  # a bad weight is reported from its digest, once its style is known
        weight = parsed(frame[cast.weight], Detail()).fill_null(0).clip(0).to_numpy()
        target = only(target, pl.Series(weight > 0))
    labels = parsed(target, Detail(_TARGET_CELLS, plan.spellings))
    columns = {name: parsed(frame[name], Detail()) for name in cast.features}
    columns = {name: values for name, values in columns.items() if name not in plan.ignored}
    groups = None if cast.group is None else read_labels(frame[cast.group])
    part = Part(columns, target, weight, groups, keys)
    if labels.null_count():
        absent = np.where(labels.is_null().to_numpy(), np.nan, 0)
        part = part.take(usable_rows(absent, weight, survey.skipped, origin))
    survey.usable = len(part)
    survey.weight = len(part) if part.weight is None else float(part.weight.sum())
    survey.tallies = {name: Tally.of(plan.readings[name], v) for name, v in part.columns.items()}
    survey.drawn = [plan.draw.of(part)]
    return survey, part if len(part) else None


class Top(NamedTuple):
    """The first rows of a table, and the plan that its first piece suggests."""

    table: Table
    plan: Plan


def first_look(
    roles: Roles, task: str | None, options: ReadOptions, seed: int, table: Table
) -> Top:
    if table.target is not None and table.frame[:, -1].dtype.is_nested():
        raise InputError("A LIBSVM file with many features cannot be read in pieces.")
    cast, typist = Cast.of(table, roles), Typist(replace(table, notes=[]), options)
    kinds = typist.given_kinds(roles.types)
    readings, ignored = {}, set()
    for name in cast.features:
        cells, kind = table.frame[name], kinds.get(name)
        readings[name] = _reading(typist, cells, kind)
        try:
            column, _, reason = typist.judge(name, kind, alone=len(cast.features) == 1)
        except InputError:  # later rows may settle it
            continue
        readings[name] = column if column.kind == "category" else readings[name]
        ignored |= {name} if reason == "identifier" else set()
    cells = table.frame[cast.target]
    readings[cast.target] = _reading(typist, cells, _target_kind(typist.guess(cells), task))
    if cast.weight is not None:
        readings[cast.weight] = _reading(typist, table.frame[cast.weight], "number")
    spellings = _target_spellings(readings[cast.target], task)
    top = pl.DataFrame([detached(c).cast(c.dtype) for c in table.frame.head(SAMPLE)])
    return Top(
        replace(table, frame=top),
        Plan(cast, readings, frozenset(ignored), spellings, seed, Draw(0, 0.0)),
    )


def _reading(typist: Typist, cells: pl.Series, kind: str | None) -> Column:
    try:
        return typist.reading(cells, kind)
    except InputError:
        return Column(
            cells.name, kind or typist.guess(cells), missing=tuple(typist.options.missing)
        )


def _target_kind(guess: str, task: str | None) -> str:
    if task == "regression":
        return "boolean" if guess == "boolean" else "number"
    return "number" if guess == "number" else "category"


def _target_spellings(reading: Column, task: str | None) -> int:
    labelled = reading.kind == "category" or task == "classification"
    return 2 * MOST_CLASSES if labelled else _NUMBERED_SPELLINGS


class Findings(NamedTuple):
    survey: Survey
    plan: Plan
    target: Target
    typed: Typed
    notes: list[str]
    parts: Sequence[tuple[Kept, int]]  # each with its height


def explore(
    workers: Workers,
    pieces: Pieces,
    top: Top,
    roles: Roles,
    task: str | None,
    size_up: Callable[[Plan], tuple[Draw, int]],
) -> Findings:
    """`size_up` says how large a sample, and how many levels, there is room for under a plan."""
    plan, verdict = top.plan, None
    for reading in range(1, _MOST_READINGS + 1):
        draw, most_levels = size_up(plan)
        plan, parts = replace(plan, draw=draw), []
        survey = Survey()
        for piece, part in workers.read_and_keep(pieces, partial(inspect, plan)):
            survey.add(piece, draw, most_levels)
            parts += [(part, piece.usable)] * (piece.usable > 0)
            progress.report(f"Reading the table{' again' * (reading > 1)}: {survey.rows:,} rows")
        if verdict is None or reading < _MOST_READINGS:
            verdict = _judge(survey, plan, top.table, roles, task, pieces.options)
        if plan.covers(verdict[0]):
            break
        plan = verdict[0]
    require_rows(survey.usable)
    assert verdict is not None
    return Findings(survey, plan, *verdict[1:], parts)


def _judge(
    survey: Survey, plan: Plan, top: Table, roles: Roles, task: str | None, options: ReadOptions
) -> tuple[Plan, Target, Typed, list[str]]:
    """The plan that all rows call for, with the target, the columns and the notes that it gives."""
    cast = plan.cast
    top = replace(top, origin=Origin(files=tuple(survey.files)))
    typist = DigestTypist(top, survey.digests, options)
    if cast.weight is not None:
        cells = typist.cells(cast.weight)
        as_weights(cells, typist.type_column(cells, "number")[1], typist.origin(cast.weight))
    target, _ = learn_target(typist, cast.target, task, None)
    typist.table.notes += survey.skipped
    cells = typist.cells(cast.target)
    reading = typist.reading(cells, _target_kind(typist.guess(cells), task))
    if _any_unread(reading, target.labels):  # so no label is taken for a missing number
        reading = typist.reading(cells, "category")
    typed = typist.type_columns(cast.features, roles.types)
    wanted = replace(
        plan,
        readings=typist.readings,
        ignored=frozenset(typed.left_out),
        spellings=_target_spellings(reading, task),
    )
    return wanted, target, typed, list(map(str, survey.notes + typist.table.notes))


def _any_unread(reading: Column, labels: Iterable[str]) -> bool:
    return reading.parse(pl.Series(list(labels), dtype=pl.String))[0].null_count() > 0
