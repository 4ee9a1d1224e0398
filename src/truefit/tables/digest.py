"""Typing a table that is never whole in memory, by the rules for one that is.

A digest of a column keeps a uniform sample of its cells and the few exceptional ones that a rule
could turn on: the least, the greatest, a missing one, those that do not fit. The rules run on that
excerpt, and take from the digest only what has to be counted.
"""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from truefit.tables.columns import Column
from truefit.tables.files.folders import stacked
from truefit.tables.lots import lowest, lowest_present
from truefit.tables.table import Origin, ReadOptions, Table
from truefit.tables.target import MOST_CLASSES
from truefit.tables.typist import SAMPLE, Typist, counts_up, named_like_a_key
from truefit.tables.values.cells import as_text, coded, detached, is_coded, is_textual

LABELS = ("category", "text")  # the kinds whose values are not numbers

_EXAMPLES = 5
_HASHES = 1 << 14  # they count distinct values exactly up to here, and beyond it within 1%
_PROOFS = {"number": ",", "date": r"^\D*(1[3-9]|2\d|3[01])[-/. ]"}  # of a style


class Detail(NamedTuple):
    """How much of a column to keep."""

    cells: int = SAMPLE
    spellings: int = 0  # so many different cells, even of a number


class Exceptional(NamedTuple):
    rank: float  # of two candidates, the lower stays
    position: int
    cell: pl.Series


class Lots:
    """The keys of a piece's rows, which start at `start`."""

    def __init__(self, start: int, keys: np.ndarray) -> None:
        self.start, self.keys = start, keys
        self._drawn: dict[int, np.ndarray] = {}

    def draw(self, cells: pl.Series, count: int) -> np.ndarray:
        if cells.null_count():
            return lowest_present(cells, self.keys, count)
        if count not in self._drawn:
            self._drawn[count] = lowest(self.keys, count)
        return self._drawn[count]


@dataclass(frozen=True)
class Digest:
    detail: Detail
    sample: pl.Series
    positions: np.ndarray
    keys: np.ndarray
    exceptions: dict[tuple[str, Hashable], Exceptional]  # by what makes each one so
    present: int
    unread: int
    hashes: np.ndarray  # the lowest of the distinct values'
    run: tuple[float, float] | None  # the first and last value, if each is one more than the last

    @classmethod
    def of(
        cls,
        column: Column,
        cells: pl.Series,
        parsed: tuple[pl.Series, pl.Series],
        lots: Lots,
        detail: Detail,
    ) -> "Digest":
        values, unread = parsed
        drawn = lots.draw(cells, detail.cells)
        found = list(_exceptions(column, cells, values, unread, detail))
        kept = detached(
            cells.gather(np.concatenate([drawn, [at for _, at, _ in found]]).astype(int))
        )
        exceptions = {
            why: Exceptional(
                lots.start + at if rank is None else rank, lots.start + at, kept.slice(j, 1)
            )
            for j, (why, at, rank) in enumerate(found, len(drawn))
        }
        labels = detail.spellings >= MOST_CLASSES
        counted = column.kind == "category" or named_like_a_key(column.name) or labels
        counter = column.kind == "number" and not values.null_count() and counts_up(values)
        return cls(
            detail,
            kept.head(len(drawn)),
            lots.start + drawn,
            lots.keys[drawn],
            exceptions,
            values.count(),
            len(unread),
            _lowest_hashes(values) if counted else np.zeros(0, np.uint64),
            (values[0], values[-1]) if counter else None,
        )

    def plus(self, later: "Digest") -> "Digest":
        keys = np.concatenate([self.keys, later.keys])
        drawn = lowest(keys, self.detail.cells)
        sample = self.sample
        if len(drawn) and drawn[-1] >= len(sample):
            sample = detached(stacked([sample, later.sample]).gather(drawn))
        exceptions = dict(self.exceptions)
        room = {"unread": _EXAMPLES, "proof": _EXAMPLES, "spelling": _spellings(self.detail)}
        for sort, _ in exceptions:
            room[sort] = room.get(sort, 1) - 1
        for why, exception in later.exceptions.items():
            if why in exceptions:
                exceptions[why] = min(exceptions[why], exception, key=lambda one: one.rank)
            elif room.get(why[0], 1) > 0:
                exceptions[why], room[why[0]] = exception, room.get(why[0], 1) - 1
        goes_on = self.run and later.run and later.run[0] == self.run[1] + 1
        return Digest(
            self.detail,
            sample,
            np.concatenate([self.positions, later.positions])[drawn],
            keys[drawn],
            exceptions,
            self.present + later.present,
            self.unread + later.unread,
            np.union1d(self.hashes, later.hashes)[:_HASHES],
            (self.run[0], later.run[1]) if self.run and later.run and goes_on else None,
        )

    @property
    def distinct(self) -> int:
        if len(self.hashes) < _HASHES:
            return len(self.hashes)
        return min(self.present, round((_HASHES - 1) * 2.0**64 / float(self.hashes[-1])))

    def excerpt(self) -> tuple[pl.Series, np.ndarray]:
        """The sample and the exceptions in the order of the table, and their positions in it."""
        exceptions = self.exceptions.values()
        positions = np.concatenate([self.positions, [one.position for one in exceptions]])
        positions, first = np.unique(positions.astype(int), return_index=True)
        return stacked([self.sample, *(one.cell for one in exceptions)]).gather(first), positions


def _spellings(detail: Detail) -> int:
    return detail.spellings or 4 * _EXAMPLES


def _exceptions(
    column: Column, cells: pl.Series, values: pl.Series, unread: pl.Series, detail: Detail
) -> Iterator[tuple[tuple[str, Hashable], int, float | None]]:
    """Why a cell is exceptional, its row, and its rank if that is not its position."""
    if values.null_count():
        yield ("missing", None), int(values.is_null().arg_max() or 0), None
    for at in unread.head(_EXAMPLES):
        yield ("unread", str(cells[at])), at, None
    if column.kind in LABELS or detail.spellings:
        top = cells.head(10 * _spellings(detail))
        firsts = (top if top.n_unique() > _spellings(detail) else cells).arg_unique()
        firsts = firsts.head(_spellings(detail))
        for at, spelling in zip(firsts, as_text(cells.gather(firsts)), strict=True):
            yield ("spelling", spelling), at, None
    if column.kind in LABELS or not values.count():
        return
    low, high = int(values.arg_min() or 0), int(values.arg_max() or 0)
    yield ("least", None), low, values[low]
    yield ("greatest", None), high, -values[high]
    for some in (values.head(16), values):
        if (broken := some != some.floor()).any():
            yield ("fraction", None), broken.arg_true()[0], None
            break
    if column.kind in _PROOFS and column.style is None and is_textual(cells):
        for at in as_text(cells).str.contains(_PROOFS[column.kind]).arg_true().head(_EXAMPLES):
            yield ("proof", cells[at]), at, None


def _lowest_hashes(values: pl.Series) -> np.ndarray:
    values = values.drop_nulls()
    if is_coded(values):
        values = as_text(values.unique())
    elif values.head(100).n_unique() < 50:
        values = values.unique()
    hashes = values.hash().to_numpy()
    some = np.unique(hashes[lowest(hashes, _HASHES)])
    return some if len(some) in (_HASHES, len(hashes)) else np.unique(hashes)[:_HASHES].copy()


@dataclass(frozen=True)
class _Scattered(Origin):
    """The origin of an excerpt."""

    positions: tuple[int, ...] = ()

    def row(self, position: int) -> str:
        return super().row(self.positions[position])


class DigestTypist(Typist):
    """`top` is the first rows of the table, with the origin of the whole."""

    def __init__(self, top: Table, digests: Mapping[str, Digest], options: ReadOptions) -> None:
        super().__init__(replace(top, notes=[]), options)
        self.digests = digests
        self.readings: dict[str, Column] = {}  # how each column was last parsed

    def cells(self, name: str) -> pl.Series:
        cells, stored = self.digests[name].excerpt()[0], self.table.frame[name]
        return cells.cast(coded()) if is_coded(stored) else cells

    def origin(self, name: str) -> Origin:
        positions = self.digests[name].excerpt()[1].tolist()
        return _Scattered(files=self.table.origin.files, positions=tuple(positions))

    def sample(self, cells: pl.Series) -> pl.Series:
        digest = self.digests[cells.name]
        return digest.sample.gather(lowest(digest.keys, SAMPLE))

    def first_unread(self, cells: pl.Series, unread: pl.Series) -> tuple[str, object, int]:
        row = self.origin(cells.name).row(unread[0])
        return row, cells[unread[0]], max(len(unread), self.digests[cells.name].unread)

    def variety(self, values: pl.Series) -> tuple[int, int]:
        digest = self.digests[values.name]
        return digest.present, digest.distinct

    def counts_rows(self, values: pl.Series) -> bool:
        digest = self.digests[values.name]
        return digest.present >= 30 and digest.run is not None and digest.run[0] in (0, 1)

    def reading(self, cells: pl.Series, kind: str | None = None) -> Column:
        self.readings[cells.name] = super().reading(cells, kind)
        return self.readings[cells.name]
