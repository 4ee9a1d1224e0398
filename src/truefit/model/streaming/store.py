"""The encoding of a surveyed table's parts, which is kept beside them between passes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from truefit import progress
from truefit.model.sample import FOLDS, Deal, Sample
from truefit.model.streaming.parts import Part
from truefit.model.streaming.sizes import Sizes
from truefit.model.streaming.spill import free_disk
from truefit.model.streaming.workers import Kept, Workers
from truefit.tables.features import to_design
from truefit.tables.lots import group_keys
from truefit.tables.table import ReadOptions
from truefit.tables.target import Target
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.terms.numeric import Missing, Slope
from truefit.tables.terms.vectors import Topics

_ENTRY_BYTES = 12


class Encoded(NamedTuple):
    """What is kept for some rows of a part. Numbers are not: the part has them already."""

    span: slice
    X: Any  # the design of the last terms, if any are kept
    y: np.ndarray
    weight: np.ndarray | None
    folds: np.ndarray


def design_of(fresh: Sequence[Term], part: Part, encoded: Encoded) -> Any:
    """`fresh` are the first terms, which are encoded again on each pass."""
    from truefit.design import Dense, hstack
    from truefit.design.columns import ColumnList

    names = {source.column for term in fresh for source in term.sources}
    rows = Rows({name: part.columns[name][encoded.span] for name in names}, len(encoded.y))
    dense = [term.encode(rows).T for term in fresh if term.storage == "dense"]
    blocks = [Dense(ColumnList([column for block in dense for column in block]))] if dense else []
    blocks += [to_design(fresh[len(dense) :], rows)] if fresh[len(dense) :] else []
    return hstack(blocks + [encoded.X] * (encoded.X is not None))


@dataclass(frozen=True)
class Encoder:
    """What gives any part its targets, weights and folds."""

    target: Target
    options: ReadOptions
    mean_weight: float
    seed: int
    deal: Deal | None = None

    def labelled(self, part: Part) -> tuple[np.ndarray, np.ndarray | None]:
        y = self.target.read(part.target, self.options, [])
        weight = None if part.weight is None else part.weight / self.mean_weight
        return y.astype(np.int16) if self.target.labels else y, weight

    def __call__(self, terms: Sequence[Term], span: slice, part: Part) -> tuple[Any, Encoded]:
        """Also the weight of each class in each fold, or else each fold's weight and sum."""
        part = part.take(span)
        y, weight = self.labelled(part)
        units = part.keys if part.groups is None else group_keys(part.groups, part.keys, self.seed)
        folds = self.deal(units) if self.deal else np.full(len(part), -1, np.int8)
        place, classes = folds.astype(np.intp) + 1, len(self.target.labels)
        if classes:
            totals = np.bincount(place * classes + y, weight, (FOLDS + 1) * classes)
        else:
            summed = (weight, y if weight is None else weight * y)
            totals = np.column_stack([np.bincount(place, each, FOLDS + 1) for each in summed])
        X = to_design(terms, part.rows) if terms else None
        return totals.reshape(FOLDS + 1, -1), Encoded(span, X, y, weight, folds)


@dataclass
class Store:
    """The parts, and their encoding by the terms that were last asked for."""

    workers: Workers
    parts: Sequence[tuple[Kept, int]]
    encoder: Encoder
    sizes: Sizes
    sample: Sample
    terms: tuple[Term, ...] = ()
    fresh: Sequence[Term] = ()
    encoded: list[Kept] = field(default_factory=list)
    totals: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def encode(self, terms: Sequence[Term]) -> list[Kept]:
        if tuple(terms) == self.terms:
            return self.encoded
        entries = to_design(terms, self.sample.at_most(500, 0).rows.detached()).row_entries
        block = self.sizes.chunk_rows(terms, entries, self.sample.classes)
        self.terms, self.encoded = tuple(terms), []
        self.fresh = list(takewhile(lambda term: isinstance(term, Slope | Missing), terms))
        size = _ENTRY_BYTES * entries * sum(height for _, height in self.parts)
        if not self.workers.remote and size > free_disk() / 4:  # slower, but curves are bulky
            self.fresh = list(takewhile(lambda term: not isinstance(term, Ngrams | Topics), terms))
        jobs = [
            (partial(self.encoder, terms[len(self.fresh) :], span), part)
            for part, height in self.parts
            for span in _even_spans(height, height if self.workers.remote else block)
        ]
        for (total, encoded), (_, part) in zip(self.workers.derive(jobs), jobs, strict=True):
            self.totals = self.totals + total if self.encoded else total
            self.encoded.append((part, encoded))
            progress.report(f"Encoding the rows: {len(self.encoded) / len(jobs):.0%}")
        return self.encoded


def _even_spans(rows: int, most: int) -> list[slice]:
    step = -(-rows // -(-rows // most))
    return [slice(start, start + step) for start in range(0, rows, step)]
