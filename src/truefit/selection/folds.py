"""What the `cv` option means."""

import warnings
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.losses import Loss
from truefit.problem import Data
from truefit.problem.partitioned import Partitioned

MOST_REFITS = 20_000


class Fold(NamedTuple):
    test: Array
    train: Array | None = None  # all other rows

    def training(self, data: Data) -> Data:
        """The data with no weight on the rows that this fold does not train on. X is shared."""
        if self.train is None:
            counts = np.ones(data.rows)
            counts[self.test] = 0
        else:
            counts = np.bincount(self.train, minlength=data.rows).astype(np.float64)
        return data.reweighted(data.weigh(counts))

    def testing(
        self, data: Data, loss: Loss, known: Array | None
    ) -> tuple[Data, Array | None] | None:
        """The data and those of its rows that are scored: with weight, and of a `known` class."""
        test = self.test
        if data.weights is not None:
            test = test[data.weights[test] > 0]
        if known is not None:
            test = test[known[loss.labels(data.y[test])]]
        return (data, test) if len(test) else None

    @property
    def single(self) -> bool:
        return len(self.test) == 1


class NumberedFold(NamedTuple):
    """The same for rows that are elsewhere, and carry their fold's number."""

    number: int
    single: bool = False

    def training(self, data: Any) -> Data:
        return data.in_folds(data.tallies.keys() - {self.number})

    def testing(self, data: Any, loss: Loss, known: Array | None) -> tuple[Data, None] | None:
        data = data.in_folds([self.number])
        if known is not None and not known.all():
            data = data.mapped(
                lambda rows: rows.reweighted(
                    rows.weigh(rows.design.beside(1.0 * known.take(loss.labels(rows.y))))
                )
            )
        return (data, None) if data.total_weight else None


Folds = Sequence[Fold] | Sequence[NumberedFold]


def numbered_folds(data: Partitioned) -> list[NumberedFold] | None:
    if list(data.tallies) == [None]:
        return None
    return [NumberedFold(n) for n in sorted(data.tallies.keys() - {None}) if n >= 0]


def make_folds(cv: Any, y: Array, classes: bool, groups: Any, seed: int) -> list[Fold]:
    """`y` holds one target or label for each row."""
    rows = len(y)
    if groups is not None:
        groups = np.asarray(groups)
        if groups.shape != (rows,):
            raise InputError(f"groups has the shape {groups.shape}, but X has {rows} rows.")
    if isinstance(cv, str) and cv == "loo":
        if rows > MOST_REFITS:
            raise InputError(
                f"cv='loo' would refit this model {rows:,} times; the limit is {MOST_REFITS:,}. "
                "Use cv='alo' or a number of folds."
            )
        return [Fold(np.array([row])) for row in range(rows)]
    if isinstance(cv, Real) and 0 < float(cv) < 1:
        return [Fold(_held_out(float(cv), y if classes else np.zeros(rows), groups, seed))]
    if isinstance(cv, Integral) and int(cv) >= 2:
        cv = _splitter(int(cv), y, classes, groups)
    if isinstance(cv, str) or not (hasattr(cv, "split") or hasattr(cv, "__iter__")):
        raise InputError(
            "cv must be a fraction to hold out, a number of folds (2 or more), a splitter, "
            f"a list of (train, test) pairs, 'loo' or 'alo', not {cv!r}."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        splits = cv.split(np.empty((rows, 0)), y, groups) if hasattr(cv, "split") else cv
        return [_fold(train, test, rows) for train, test in splits]


def partition(folds: list[Fold], rows: int) -> bool:
    """Whether every row is tested once, by a fold that trains on all the others."""
    if not folds or any(fold.train is not None for fold in folds):
        return False
    return bool((np.bincount(np.concatenate([f.test for f in folds]), minlength=rows) == 1).all())


def _splitter(count: int, y: Array, classes: bool, groups: Array | None) -> Any:
    from sklearn import model_selection as splitters  # the command line does without

    units, name = (len(y), "n_samples") if groups is None else (len(np.unique(groups)), "groups")
    if count > units:
        raise InputError(f"cv={count} needs at least {count} rows or groups, but {name}={units}.")
    if classes and np.unique(y, return_counts=True)[1].max() >= count:
        return (splitters.StratifiedKFold if groups is None else splitters.StratifiedGroupKFold)(
            count
        )
    return (splitters.KFold if groups is None else splitters.GroupKFold)(count)


def _held_out(share: float, strata: Array, groups: Array | None, seed: int) -> Array:
    """That share of the groups, or of each stratum's rows. Each stratum keeps a row to train on."""
    if groups is not None:
        names, members = np.unique(groups, return_inverse=True)
        return np.flatnonzero(np.isin(members, _held_out(share, np.zeros(len(names)), None, seed)))
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    chosen = []
    for stratum in np.unique(strata):
        members = shuffled[strata[shuffled] == stratum]
        chosen.append(members[: min(max(1, round(share * len(members))), len(members) - 1)])
    return np.sort(np.concatenate(chosen))


def _fold(train: Any, test: Any, rows: int) -> Fold:
    try:
        train, test = (
            np.arange(rows)[np.asarray(part)] if len(part) else np.arange(0)
            for part in (train, test)
        )
    except IndexError as error:
        raise InputError(f"cv gave rows that X does not have: {error}.") from None
    both = (
        len(train) + len(test) == rows and np.bincount(np.append(train, test), minlength=rows).all()
    )
    return Fold(test, None if both else train)
