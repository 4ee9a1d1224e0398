"""Rows with their targets, and honest ways to split them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from truefit.tables.features import to_design, variances
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows

FOLDS = 5

Split = tuple[np.ndarray, np.ndarray]  # the rows to fit, and the rows to score


@dataclass(frozen=True)
class Sample:
    rows: Rows
    y: np.ndarray  # a quantity, or the position of a class
    classes: int  # 0 for a quantity
    weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    _design: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    def take(self, index: np.ndarray) -> "Sample":
        weight, groups = (None if v is None else v[index] for v in (self.weight, self.groups))
        return replace(
            self, rows=self.rows.take(index), y=self.y[index], weight=weight, groups=groups
        )

    def design(self, terms: Sequence[Term]) -> Any:
        """The last design is kept, as one set of terms is often fitted several times."""
        key = tuple(terms)
        if key not in self._design:
            self._design.clear()
            self._design[key] = to_design(terms, self.rows)
        return self._design[key]

    def variances(self, terms: Sequence[Term]) -> np.ndarray:
        return variances(self.design(terms), self.weights)

    def splits(self, enough: int, seed: int) -> list[Split]:
        """Folds of a five-fold split, as many as it takes to score `enough` rows.

        A group is never divided, classes are spread evenly, and every class is always fitted.
        """
        unit = np.arange(len(self)) if self.groups is None else self.groups
        order = np.random.default_rng(seed).permutation(unit.max() + 1)
        if self.groups is not None:
            order = order[np.argsort(-np.bincount(unit)[order], kind="stable")]
        elif self.classes:
            order = order[np.argsort(self.y[order].astype(np.int16), kind="stable")]
        fold = np.empty_like(order)
        fold[order] = np.arange(len(order)) % FOLDS
        splits: list[Split] = []
        for number in reversed(range(FOLDS)):
            scored = fold[unit] == number
            if self.classes:
                fitted = np.bincount(self.y[~scored], minlength=self.classes) > 0
                scored &= ~np.isin(unit, unit[~fitted[self.y]])
            if 0 < scored.sum() < len(self) - 1:
                splits.append((np.flatnonzero(~scored), np.flatnonzero(scored)))
            if sum(len(rows) for _, rows in splits) >= enough:
                break
        return splits

    def at_most(self, count: int, seed: int) -> "Sample":
        """About `count` rows, with every class among them."""
        return self if len(self) <= count else self.take(self.some(count, seed))

    def some(self, count: int, seed: int) -> np.ndarray:
        """The positions of those rows."""
        kept = np.random.default_rng(seed).random(len(self)) < count / len(self)
        if self.classes:
            kept |= (np.bincount(self.y[kept], minlength=self.classes) == 0)[self.y]
        return np.flatnonzero(kept)


class Folds(NamedTuple):
    pairs: list[tuple[Sample, Sample]]  # the rows to fit, and the rows to score
    tested: Sample  # all of the latter, in that order

    @classmethod
    def of(cls, sample: Sample, splits: list[Split], most: int | None = None) -> "Folds":
        """With about `most` rows on each side, if there are more."""
        if most:
            splits = [
                (fitted[sample.take(fitted).some(most, 0)], test[sample.take(test).some(most, 0)])
                for fitted, test in splits
            ]
        pairs = [(sample.take(fitted), sample.take(scored)) for fitted, scored in splits]
        return cls(pairs, sample.take(np.concatenate([scored for _, scored in splits])))
