"""The one-hot term of a category."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from truefit.tables.terms.base import Slots, Term
from truefit.tables.terms.inputs import MISSING, Input, Rows
from truefit.tables.values.labels import Lookup

_FEW_LEVELS = 10  # up to here, even a level with one row keeps its own feature
_RARE = 3


@dataclass(frozen=True)
class Levels(Term):
    """One feature a level. A value with no feature of its own counts as `other`, or as nothing."""

    source: Input
    levels: tuple[str, ...]
    other: bool = False
    missing: bool = False

    storage = "codes"

    def __hash__(self) -> int:
        return hash((self.source, len(self.levels)))  # not every level, at each use as a key

    @classmethod
    def learn(cls, source: Input, rows: Rows) -> "Levels":
        """Levels in order of frequency. Rare ones are pooled."""
        counts, _ = rows.labels(source)
        least = _RARE if len(counts) > _FEW_LEVELS else 1
        levels = [label for label, count in counts.items() if count >= least]
        return cls(
            source, tuple(levels), len(levels) < len(counts), sum(counts.values()) < rows.total
        )

    @property
    def width(self) -> int:
        return len(self.levels) + self.other + self.missing

    def labels(self) -> list[str]:
        return [*self.levels, *["(other)"] * self.other, *["(missing)"] * self.missing]

    def name(self, feature: int) -> str:
        return f"{self.source} = {self.labels()[feature]}"

    def names(self) -> list[str]:
        return [f"{self.source} = {label}" for label in self.labels()]

    @cached_property
    def _lookup(self) -> Lookup:
        return Lookup(self.levels)

    def codes(self, rows: Rows) -> np.ndarray:
        """Each row's feature, or -1."""
        return rows.shared(self, self._codes)

    def _codes(self, rows: Rows) -> np.ndarray:
        positions = rows.positions(self.source, self._lookup)
        codes = positions.copy()
        if self.other:
            codes[positions == -1] = len(self.levels)
        codes[positions == MISSING] = self.width - 1 if self.missing else -1
        return codes

    def encode(self, rows: Rows) -> Slots:
        codes = self.codes(rows)[None]
        return Slots(np.maximum(codes, 0), codes >= 0, self.width)
