"""What terms learn from whole columns, worked out a part at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truefit import progress
from truefit.model.streaming.parts import Part
from truefit.model.streaming.survey import Findings
from truefit.model.streaming.workers import Workers
from truefit.tables.digest import LABELS
from truefit.tables.terms.inputs import CYCLES, PARTS, Input, Rows
from truefit.tables.values.labels import LabelCounts, merge_spellings

_MARGIN = 2.5  # over the root of the sample's size: five standard errors of its median
_NEAR_VALUES = 1 << 20  # kept around the medians of all columns together


class WholeColumns(Rows):
    """The values are those of a sample, with the least and the greatest of each column.

    A count takes `block` rows at once, and keeps the `most` common of what it counts.
    """

    def __init__(
        self, sample: Part, found: Findings, workers: Workers, block: int, most: int
    ) -> None:
        self._tallies = {name: found.survey.tallies[name] for name in sample.columns}
        columns = {
            name: pl.concat([values, pl.Series(name, ends)])
            if (ends := self._tallies[name].ends)
            else values
            for name, values in sample.columns.items()
        }
        super().__init__(columns, len(sample))
        self._found, self._workers, self._block, self._most = found, workers, block, most
        self.forgot = False  # whether a count had to leave out its rarest

    @property
    def total(self) -> int:
        return self._found.survey.usable

    def missing(self, source: Input) -> int:
        return self._tallies[source.column].missing

    def median(self, source: Input) -> float:
        """That of the sample will do where no row is filled with it."""
        return self._medians[source] if self.missing(source) else super().median(source)

    def labels(self, source: Input) -> LabelCounts:
        counts = self._tallies[source.column].counts or {}
        return self.once((source, "labels"), lambda: merge_spellings(counts[source.part]))

    def add_up(self, count: Callable[[Rows], Any]) -> Any:
        progress.report("Counting the words")
        total = None
        waiting: list[Any] = []
        for one in self._each(partial(_count_blocks, count, self._block, self._most)):
            total, waiting = (one, []) if total is None else (total, [*waiting, one])
            if sum(part.size for part in waiting) > min(total.size, self._most / 2):
                total, waiting = total.plus(waiting, self._most), []
        assert total is not None
        total = total.plus(waiting, self._most)
        self.forgot |= total.size >= self._most
        return total

    def _each(self, work: Callable[[Part], Any]) -> Any:
        return self._workers.each(work, [part for part, _ in self._found.parts])

    @cached_property
    def _medians(self) -> dict[Input, float]:
        """The sample brackets each median, and one more pass finds it within the bracket."""
        progress.report("Finding the medians")
        sources = [
            Input(column.name, part)
            for column in self._found.typed.columns
            if column.kind not in LABELS and self.missing(Input(column.name))
            for part in (PARTS.keys() - CYCLES.keys() if column.kind == "date" else [""])
        ]
        brackets = {
            source: self._bracket(source, _NEAR_VALUES / len(sources)) for source in sources
        }
        counts = {source: np.zeros(2) for source in sources}
        inside: dict[Input, list[np.ndarray]] = {source: [] for source in sources}
        for part in self._each(partial(_sift, brackets)):
            for source, (count, values) in part.items():
                counts[source] += count
                inside[source].append(values)
        return {
            source: brackets[source].median(
                self.total - self.missing(source), counts[source], inside[source]
            )
            for source in sources
        }

    def _bracket(self, source: Input, most: float) -> "_Bracket":
        values = self[source].drop_nulls().to_numpy()
        margin = min(0.5, _MARGIN / len(values) ** 0.5)
        low, high = np.quantile(values, [0.5 - margin, 0.5 + margin], method="nearest")
        expected = 2 * margin * (self.total - self.missing(source))
        return _Bracket(low, high, int(expected // most) + 1)


class _Bracket(NamedTuple):
    low: float
    high: float
    stride: int  # among the values between them; 1 makes the median exact

    def median(self, rows: int, counts: np.ndarray, inside: Sequence[np.ndarray]) -> float:
        to_low, below_high = counts
        ordered = np.sort(np.concatenate(inside))

        def at(rank: int) -> float:
            if not to_low <= rank < below_high:
                return self.low if rank < to_low else self.high
            return ordered[int((rank - to_low) * len(ordered) // (below_high - to_low))]

        return float(at((rows - 1) // 2) + at(rows // 2)) / 2


def _sift(brackets: Mapping[Input, _Bracket], part: Part) -> dict[Input, tuple[Any, np.ndarray]]:
    sifted = {}
    for source, (low, high, stride) in brackets.items():
        values = part.rows[source].to_numpy()
        to_low, below_high = values <= low, values < high
        inside = values[below_high & ~to_low][::stride].copy()
        sifted[source] = [np.count_nonzero(to_low), np.count_nonzero(below_high)], inside
    return sifted


def _count_blocks(count: Callable[[Rows], Any], block: int, most: int, part: Part) -> Any:
    total, *others = map(count, part.rows.blocks(block))
    return total.plus(others, most)
