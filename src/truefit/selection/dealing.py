"""Folds for rows in parts. Each part numbers its own rows, from a few counts."""

import zlib
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn import model_selection as splitters

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.selection.folds import make_folds

Dealer = Callable[[Array, Any], Array]  # from a part's labels and groups to its rows' folds

MOST_LISTED_ROWS = 50_000_000


def needs_counts(cv: Any) -> bool:
    return cv is not None and not (isinstance(cv, Real) and 0 < float(cv) < 1)


def dealers(
    cv: Any,
    parts: int,
    grouped: bool,
    seed: int,
    counts: Array,
    gather: Callable[[], Array],
) -> Sequence[Dealer]:
    """One for each part. `counts` is parts × classes, with the classes in the order that they are
    first met, and `gather` would fetch every label."""
    if not needs_counts(cv):
        return [partial(_at_random, float(cv), seed, part) for part in range(parts)]
    if type(cv) is splitters.GroupKFold and not cv.shuffle and grouped:
        cv = cv.n_splits
    if grouped:
        if not isinstance(cv, Integral) or int(cv) < 2:
            raise InputError("With groups in chunks, cv must be a number of folds or a fraction.")
        return [partial(_by_group, int(cv), seed)] * parts
    if isinstance(cv, Integral) and 2 <= int(cv) <= counts.sum():
        return _in_runs(int(cv), counts)
    if counts.sum() > MOST_LISTED_ROWS:
        raise InputError(
            f"A splitter lists every row, and the limit for that is {MOST_LISTED_ROWS:,}. Give cv "
            "a number of folds or a fraction."
        )
    ends = np.cumsum(counts.sum(axis=1))
    return [partial(_as_listed, run) for run in np.split(_listed(cv, gather(), seed), ends[:-1])]


def _in_runs(folds: int, counts: Array) -> list[Dealer]:
    """The folds that `cv=folds` gives in memory: each class's rows in consecutive runs."""
    stratified = counts.sum(axis=0).max() >= folds
    counts = counts if stratified else counts.sum(axis=1, keepdims=True)
    # With the rows sorted by class, fold k's share of each is that of rows k, k + folds, …
    edges = np.append(0, np.cumsum(counts.sum(axis=0)))
    shares = np.diff((edges[:, None] - np.arange(folds) + folds - 1) // folds, axis=0)
    before = np.cumsum(counts, axis=0) - counts
    return [partial(_by_rank, np.cumsum(shares, axis=1) - seen[:, None]) for seen in before]


def _by_rank(ends: Array, labels: Array, groups: Any) -> Array:
    folds = np.empty(len(labels), np.int32)
    for label, own_ends in enumerate(ends):
        rows = np.flatnonzero(labels == label) if len(ends) > 1 else np.arange(len(labels))
        folds[rows] = np.searchsorted(own_ends, np.arange(len(rows)), side="right")
    return folds


def _at_random(share: float, seed: int, part: int, labels: Array, groups: Any) -> Array:
    if groups is None:
        draws = np.random.default_rng([seed, part]).random(len(labels))
    else:
        draws = _draws(groups, seed)
    return (draws < share).astype(np.int32) - 1


def _by_group(folds: int, seed: int, labels: Array, groups: Any) -> Array:
    return (_draws(groups, seed) * folds).astype(np.int32)


def _draws(groups: Any, seed: int) -> Array:
    """A number in [0, 1) for each row, which depends on its group alone."""
    names, members = np.unique(groups, return_inverse=True)
    spelled = (f"{name:.17g}" if isinstance(name, float) else str(name) for name in names.tolist())
    codes = np.array([zlib.crc32(name.encode(), seed % 2**32) for name in spelled], np.uint64)
    for _ in range(2):  # a checksum alone is too regular in names that count up
        codes *= np.uint64(0x9E3779B97F4A7C15)
        codes ^= codes >> np.uint64(32)
    return ((codes >> np.uint64(11)) / 2**53)[members]


def _listed(cv: Any, labels: Array, seed: int) -> Array:
    numbers = np.full(len(labels), -1, np.int32)
    for number, fold in enumerate(make_folds(cv, labels, False, None, seed)):
        if fold.train is not None or (numbers[fold.test] >= 0).any():
            raise InputError(
                "For rows in chunks, on Dask or on a device, each split of cv must train on all "
                "the rows that it does not test, and no row may be tested twice."
            )
        numbers[fold.test] = number
    return numbers


def _as_listed(folds: Array, labels: Array, groups: Any) -> Array:
    return folds
