"""Rows that solvers reach only through sums: streamed, on a cluster, or on a device.

One pass tallies each fold. That answers, for any set of folds, all that a solver asks before its
first step, and under squared loss nearly all that it asks after.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from math import ceil
from operator import add
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from truefit.arrays import Array
from truefit.caching import cached_property
from truefit.design import Dense, Design, WithIntercept
from truefit.design.outline import Outline
from truefit.losses import Squared
from truefit.problem.data import Data, Moments, require_finite
from truefit.problem.normal_equations import NormalEquations
from truefit.sources import Source, lockstep

DEAR_ENTRIES = 2**25


class Part(NamedTuple):
    data: Data
    folds: Array | None  # each row's
    score_weights: Array | None  # the weights before classes were weighted


View = Callable[[Part], Part]


@dataclass(frozen=True)
class Tally:
    """`targets` and `weights` are a few rows with the same class totals, or mean and variance."""

    rows: int
    entries: float
    targets: Array
    weights: Array
    moments: Moments | None
    sums: NormalEquations | None
    weighing: Array

    @classmethod
    def of(cls, data: Data, with_sums: bool, with_moments: bool) -> "Tally":
        y, weights, sums = np.asarray(data.y), data.weights, None
        weights = None if weights is None else np.asarray(weights)
        if y.ndim == 1:
            targets, totals = _class_totals(y, weights)
        else:
            mean = Squared().best_constant(y, weights)
            spread = np.average(np.square(y - mean[:, None]), axis=1, weights=weights) ** 0.5
            sums = data.normal_equations(mean * data.intercept) if with_sums else None
            targets = np.column_stack([mean - spread, mean + spread])
            totals = np.full(2, data.total_weight / 2)
        moments = data.moments if with_moments else None
        return cls(data.rows, data.entries, targets, totals, moments, sums, data.weighing)

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(
            self.rows + other.rows,
            self.entries + other.entries,
            np.concatenate([self.targets, other.targets], axis=-1),
            np.append(self.weights, other.weights),
            self.moments and other.moments and Moments(*map(add, self.moments, other.moments)),
            self.sums and other.sums and self.sums.plus(other.sums),
            self.weighing + other.weighing,
        )

    def scaled(self, share: float) -> "Tally":
        """About that of a sample of its rows."""
        rows, entries, weights = int(share * self.rows), share * self.entries, share * self.weights
        return Tally(rows, entries, self.targets, weights, None, None, share * self.weighing)

    def columns(self, index: Array, width: int) -> "Tally":
        return replace(
            self,
            entries=self.entries * len(index) / width,
            moments=self.moments and Moments(*(moment[index] for moment in self.moments)),
            sums=self.sums and self.sums.columns(index),
        )


def _class_totals(y: Array, weights: Array | None) -> tuple[Array, Array]:
    """The classes that have weight, which are ±1 or whole numbers from 0, and their weights."""
    if y.dtype.kind == "f":
        classes, sides = np.array([-1.0, 1.0]), (y < 0, y > 0)
        totals = np.array([np.count_nonzero(s) if weights is None else weights @ s for s in sides])
    else:
        classes = np.arange(len(totals := np.bincount(y, weights)), dtype=y.dtype)
    return classes[totals > 0], totals[totals > 0].astype(np.float64)


class Tallies(dict[Any, Tally]):
    """By fold, or under None for rows without folds. A fold with no weight has none."""

    def __add__(self, other: "Tallies") -> "Tallies":
        return Tallies(
            self | other | {fold: self[fold] + other[fold] for fold in self.keys() & other}
        )


class Partitioned(Data):
    """The source gives a `Part`, or None for one with no weight, and `views` apply to it in turn.

    There is no `y`, and `design` is only an outline.
    """

    resident = False

    def __init__(
        self,
        source: Source,
        outline: Outline,
        intercept: bool,
        with_sums: bool,
        views: tuple[View, ...] = (),
        tallies: Tallies | None = None,
    ) -> None:
        self._source, self._outline, self._views = source, outline, views
        self.intercept, self.width = intercept, outline.shape[1] + intercept
        self.largest_matrix, self.on_host = outline.largest_matrix, outline.on_host
        self.least_sampled = source.idle_entries
        self._with_sums = with_sums and self.width <= self.largest_matrix
        if tallies is None:
            # Moments are not always wanted. A cluster has the rows at hand, so it waits to see.
            with_moments = with_sums or source.idle_entries == np.inf
            (tallies,) = self._pass(partial(_tallies, self._with_sums, with_moments)) or [Tallies()]
        self.tallies = tallies
        self.rows = sum(tally.rows for tally in tallies.values())
        self.entries = sum(tally.entries for tally in tallies.values())
        self.dear = self.on_host and self.entries >= DEAR_ENTRIES
        features: Design = outline.of(self.rows, self.entries - intercept * self.rows)
        self.design = WithIntercept(features) if intercept else features

    def __getstate__(self) -> dict[str, Any]:
        """Work that mentions this object takes its shape along, and neither its parts nor sums."""
        return {name: vars(self)[name] for name in ("rows", "width", "intercept", "design")}

    @cached_property
    def total_weight(self) -> float:
        return float(sum(tally.weights.sum() for tally in self.tallies.values()))

    @cached_property
    def moments(self) -> Moments:
        return self._whole.moments or super().moments

    @property
    def least_norms(self) -> Array:
        return self.norms if self._whole.moments else super().least_norms

    @cached_property
    def weighing(self) -> Array:
        return self._whole.weighing

    @cached_property
    def digest(self) -> Data:
        targets, weights = self._whole.targets, self._whole.weights
        return Data(Dense(np.zeros((len(weights), 1))), targets, weights)

    @property
    def known_sums(self) -> NormalEquations | None:
        return self._whole.sums

    def normal_equations(
        self, constant: Array, rough: bool = False, rows: Array | None = None
    ) -> NormalEquations:
        if self.known_sums is None:
            return super().normal_equations(constant, rough)
        return self.known_sums.at(constant)._replace(gram=self.known_sums.gram.copy())

    def total(
        self, terms: Callable[[Data], tuple[Any, ...]], size: int = 0, rows: Array | None = None
    ) -> list[Any]:
        return self._pass(lambda part: part.data.total(terms, size)) or []

    def together(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        return lockstep.together(self._source, task, items)

    def mapped(self, change: Callable[[Data], Data]) -> "Partitioned":
        return self._seen(partial(_changed, change), None)

    def columns(self, index: Array) -> "Partitioned":
        tallies = Tallies(
            {fold: tally.columns(index, self.width) for fold, tally in self.tallies.items()}
        )
        view: View = partial(_changed, partial(Data.columns, index=index))
        outline = self._outline.columns(index[: len(index) - self.intercept])
        views = (*self._views, view)
        some = Partitioned(self._source, outline, self.intercept, self._with_sums, views, tallies)
        if "moments" in vars(self):
            some.moments = Moments(*(moment[index] for moment in self.moments))
        return some

    def in_folds(self, folds: Collection[int]) -> "Partitioned":
        tallies = Tallies({fold: self.tallies[fold] for fold in self.tallies if fold in folds})
        return self._seen(partial(_in_folds, list(folds)), tallies)

    def sample(self, count: int, seed: int) -> "Partitioned":
        """Each part draws its share, and keeps it. The tally is a guess, which takes no pass."""
        share = count / self.rows
        return self._seen(partial(_sample, share, seed), Tallies({None: self._whole.scaled(share)}))

    def for_scores(self) -> "Partitioned":
        """With the weights that were given, and not those of the classes."""
        return self._seen(_for_scores, None)

    @cached_property
    def _whole(self) -> Tally:
        whole = reduce(add, self.tallies.values())
        if whole.moments:
            require_finite(whole.moments.squares)
        return whole

    def _seen(self, view: View, tallies: Tallies | None) -> "Partitioned":
        views = (*self._views, view)
        return Partitioned(
            self._source, self._outline, self.intercept, self._with_sums, views, tallies
        )

    def _pass(self, work: Callable[[Part], list[Any]]) -> list[Any] | None:
        return lockstep.total(self._source, partial(_through, self._views, work))


def _through(views: tuple[View, ...], work: Callable[[Part], Any], part: Part | None) -> Any:
    if part is None or not part.data.rows:
        return None
    return _through(views[1:], work, views[0](part)) if views else work(part)


def _tallies(with_sums: bool, with_moments: bool, part: Part) -> list[Tallies]:
    folds: list[Any] = [None] if part.folds is None else np.unique(part.folds).tolist()
    each = ((fold, _in_folds([fold], part).data) for fold in folds)
    tally = partial(Tally.of, with_sums=with_sums, with_moments=with_moments)
    return [Tallies({fold: tally(data) for fold, data in each if data.total_weight})]


def _changed(change: Callable[[Data], Data], part: Part) -> Part:
    data = change(part.data)
    return Part(data, part.folds if data.rows == part.data.rows else None, None)


def _in_folds(folds: list[int], part: Part) -> Part:
    """Few or consecutive rows are taken out. Many others are given no weight, to spare a copy."""
    if part.folds is None:
        return part
    wanted = np.isin(part.folds, folds, kind="table")
    rows = np.flatnonzero(wanted)
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        index: Any = slice(int(rows[0]), int(rows[-1]) + 1)
    elif 2 * len(rows) > len(wanted):
        kept = part.data.design.beside(wanted.astype(np.float64))
        return Part(part.data.reweighted(part.data.weigh(kept)), part.folds, None)
    else:
        index = rows
    return Part(part.data.subset(index), part.folds[index], None)


_samples: WeakKeyDictionary[Data, dict[tuple[float, int], Data]] = WeakKeyDictionary()


def _sample(share: float, seed: int, part: Part) -> Part:
    drawn = _samples.setdefault(part.data, {})
    if (share, seed) not in drawn:
        drawn[share, seed] = part.data.sample(ceil(share * part.data.rows), seed)
    return Part(drawn[share, seed], None, None)


def _for_scores(part: Part) -> Part:
    return part._replace(data=part.data.reweighted(part.score_weights))
