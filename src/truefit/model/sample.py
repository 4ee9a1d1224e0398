"""Rows with their targets, and honest ways to split them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from truefit.tables.features import to_array, to_design, variances
from truefit.tables.lots import lowest_with_all
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows

FOLDS = 5
PILOT_ROWS = 10_000
_DENSE_WORK = (
    4e6  # rows × features², up to which one array is quicker than a block for each storage
)

Split = tuple[np.ndarray, np.ndarray]  # the rows to fit, and the rows to score


@dataclass(frozen=True)
class Sample:
    rows: Rows
    y: np.ndarray  # a quantity, or the position of a class
    classes: int  # 0 for a quantity
    weight: np.ndarray | None = None
    groups: np.ndarray | None = None
    keys: np.ndarray | None = None  # in a long table, each row's lot for a place in a sample
    folds: np.ndarray | None = None  # and its fold, from a `Deal`
    _design: dict[Any, Any] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.y)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.weight is None else self.weight

    def take(self, index: np.ndarray) -> "Sample":
        weight, groups, keys, folds = (
            None if v is None else v[index]
            for v in (self.weight, self.groups, self.keys, self.folds)
        )
        return Sample(
            self.rows.take(index), self.y[index], self.classes, weight, groups, keys, folds
        )

    def design(self, terms: Sequence[Term]) -> Any:
        """The last design is kept, as one set of terms is often fitted several times."""
        from truefit.design import Dense

        key = tuple(terms)
        if (design := self._design.get(key)) is None:
            self._design.clear()
            width = sum(term.width for term in terms)
            few = len(self) * width**2 <= _DENSE_WORK
            design = Dense(to_array(terms, self.rows)) if few else to_design(terms, self.rows)
            self._design[key] = design
        return design

    def variances(self, terms: Sequence[Term]) -> np.ndarray:
        return variances(self.design(terms), self.weights)

    def splits(self, enough: int, seed: int) -> list[Split]:
        """Folds of a five-fold split, as many as it takes to score `enough` rows.

        A group is never divided, classes are spread evenly, and every class is always fitted.
        """
        unit = np.arange(len(self)) if self.groups is None else self.groups
        folds = self.dealt(seed) if self.folds is None else self.folds
        splits: list[Split] = []
        for number in reversed(range(FOLDS)):
            scored = folds == number
            if self.classes:
                fitted = np.bincount(self.y[~scored], minlength=self.classes) > 0
                scored &= ~np.isin(unit, unit[~fitted[self.y]])
            if 0 < scored.sum() < len(self) - 1:
                splits.append((np.flatnonzero(~scored), np.flatnonzero(scored)))
            if sum(len(rows) for _, rows in splits) >= enough:
                break
        return splits

    def dealt(self, seed: int) -> np.ndarray:
        """Each row's fold."""
        unit = np.arange(len(self)) if self.groups is None else self.groups
        order = np.random.default_rng(seed).permutation(unit.max() + 1)
        if self.groups is not None:
            order = order[np.argsort(-np.bincount(unit)[order], kind="stable")]
        elif self.classes:
            order = order[np.argsort(self.y[order].astype(np.int16), kind="stable")]
        fold = np.empty_like(order)
        fold[order] = np.arange(len(order)) % FOLDS
        return fold[unit]

    def at_most(self, count: int, seed: int) -> "Sample":
        """About `count` rows, with every class among them."""
        if len(self) <= count:
            return self
        few = self.take(self.some(count, seed))
        if self.keys is None or few.groups is None:
            return replace(few, folds=None)
        return replace(few, groups=np.unique(few.groups, return_inverse=True)[1], folds=None)

    def some(self, count: int, seed: int) -> np.ndarray:
        """The positions of those rows."""
        if self.keys is not None:
            return lowest_with_all(self.keys, count, self.y if self.classes else None)
        kept = np.random.default_rng(seed).random(len(self)) < count / len(self)
        if self.classes:
            kept |= (np.bincount(self.y[kept], minlength=self.classes) == 0)[self.y]
        return np.flatnonzero(kept)


@dataclass(frozen=True)
class Deal:
    """Folds for a long table, which any piece of it can work out alone.

    A unit is a row's key or a group's hash, and gives the fold by its remainder. A small sample
    sets the exceptions: its groups are dealt evenly, and a rare class keeps a unit in no fold.
    """

    units: np.ndarray  # the exceptions, in order
    folds: np.ndarray

    @classmethod
    def of(cls, sample: Sample, units: np.ndarray, seed: int) -> "Deal":
        units, pilot = units[sample.some(PILOT_ROWS, seed)], sample.at_most(PILOT_ROWS, seed)
        folds = _remainders(units) if sample.groups is None else pilot.dealt(seed).astype(np.int8)
        used = np.unique(folds)
        always_fitted = folds < used[-2 if len(used) > 2 else -1]
        if pilot.classes:
            labels, first = np.unique(pilot.y, return_index=True)
            anchors = first[~np.isin(labels, pilot.y[always_fitted])]
            folds[np.isin(units, units[anchors])] = -1
        odd = folds != _remainders(units)
        units, first = np.unique(units[odd], return_index=True)
        return cls(units, folds[odd][first])

    def __call__(self, units: np.ndarray) -> np.ndarray:
        folds = _remainders(units)
        if len(self.units):
            at = np.searchsorted(self.units, units).clip(max=len(self.units) - 1)
            folds = np.where(self.units[at] == units, self.folds[at], folds)
        return folds


def _remainders(units: np.ndarray) -> np.ndarray:
    return (units % np.uint64(FOLDS)).astype(np.int8)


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
