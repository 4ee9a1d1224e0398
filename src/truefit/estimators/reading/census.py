"""What must be known of all chunks before any can be encoded: levels, classes and counts."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from truefit import devices
from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.reading import frames, inputs
from truefit.estimators.reading.chunks import Chunk
from truefit.estimators.reading.elsewhere import on_device
from truefit.sources import Source


class Numbered(NamedTuple):
    number: int
    chunk: Chunk

    @classmethod
    def of(cls, given: Any, number: int) -> "Numbered":
        if not isinstance(given, tuple) or not 2 <= len(given) <= len(Chunk._fields):
            raise InputError(f"The loader of chunk {number} must return a Chunk or (X, y).")
        X, *others = given
        X = X if hasattr(X, "shape") else np.asarray(X)
        return cls(number, Chunk(X, *map(_at_hand, others)))

    @property
    def rows(self) -> int:
        return self.chunk.X.shape[0]

    @property
    def X(self) -> Any:
        return on_device(self.chunk.X) if devices.stays_put(self.chunk.X) else self.chunk.X

    @property
    def weights(self) -> Array | None:
        return inputs.read_weights(self.chunk.sample_weight, self.rows, some=False)

    @property
    def counts(self) -> bool:
        """Whether any of its rows has weight."""
        return bool(self.rows) and ((weights := self.weights) is None or bool(weights.any()))

    @contextmanager
    def named(self) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            if devices.is_foreign(self.chunk.X) and not self.number:
                raise
            raise InputError(f"Chunk {self.number}: {error}") from None


def _at_hand(column: Any) -> Any:
    """Arrays that came over a network are seldom aligned, and NumPy would copy them at each use."""
    column = devices.fetched(column)
    return np.require(column, requirements="A") if type(column) is np.ndarray else column


class Count(NamedTuple):
    """One chunk's. Its classes are in the order that it meets them."""

    number: int
    levels: frames.Categories
    classes: Array
    rows: Array
    weights: Array


class Census:
    """`counts` is chunks × `met`, which lists the classes in the order that they are first met."""

    def __init__(self, source: Source, classes: bool, categories: bool) -> None:
        found = source.total(lambda one: [[_count(one, classes, categories)]] if one.rows else None)
        self.chunks: list[Count] = sorted(found[0] if found else [], key=lambda one: one.number)
        labels = [label for one in self.chunks for label in one.classes.tolist()]
        if len({isinstance(label, str) for label in labels}) > 1:
            raise InputError("y has strings in some chunks and numbers in others. Use one type.")
        place = {label: at for at, label in enumerate(dict.fromkeys(labels))}
        kind = np.result_type(*(one.classes for one in self.chunks)) if self.chunks else None
        self.met = np.array(list(place), kind)
        self.counts = np.zeros((len(source), len(place)), np.int64)
        self.weights = np.zeros(len(place))
        for one in self.chunks:
            own = [place[label] for label in one.classes.tolist()]
            self.counts[one.number, own] = one.rows
            self.weights[own] += one.weights

    def categories(self, positions: Any) -> frames.Categories:
        return {
            at: frames.in_order({level for one in self.chunks for level in one.levels.get(at, ())})
            for at in positions
        }


def _count(one: Numbered, classes: bool, categories: bool) -> Count:
    with one.named():
        X, y = one.chunk[:2]
        levels = frames.read_frame(X)[1] if categories and frames.is_frame(X) else {}
        if not classes:
            return Count(one.number, levels, np.zeros(1), np.array([one.rows]), np.zeros(1))
        names, labels = inputs.read_labels(y, one.rows, view=True)
        order = _as_met(labels, len(names))
        rows = np.bincount(labels)
        weights = rows if (given := one.weights) is None else np.bincount(labels, given)
        return Count(one.number, levels, names[order], rows[order], weights[order])


def _as_met(labels: Array, classes: int) -> Array:
    """The classes in the order that they first occur, which the first rows nearly always show."""
    if len(first := np.unique(labels[:1000], return_index=True)[1]) < classes:
        first = np.empty(classes, np.intp)
        first[labels[::-1]] = np.arange(len(labels))[::-1]
    return np.argsort(first)
