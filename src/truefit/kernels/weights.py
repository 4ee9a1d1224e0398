"""An online model's weights, and what one row does with them, at the cost of its entries.

Shrinking by the L2 penalty and averaging touch every weight, so both are kept as factors for
each group of columns that shrink alike. For column j of group g,

    the weight = shrunk[g] · weights[j],    its sum so far = sums[j] + summed[g] · weights[j].

There is a class for dense rows and one for scattered rows. Numba picks their methods by the class:

    read    makes a shifted row ready for the others. Returns its length, x · ease · x, and the
            first output's score.
    score   is a later output's product with that row.
    push    adds the eased row to each output's weights, times that output's entry of `by`.
    locate  gives an entry's cell among an output's weights, its group and its ease.
    fold    multiplies the factors in. Returns the sums of the weights' squares and sizes.
"""
# mypy: disable-error-code="no-untyped-def"

from typing import Any, NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, by_class, part
from truefit.kernels.lanes import (
    LANES,
    add,
    load,
    load_double,
    multiply,
    spread_double,
    store,
    store_some,
    subtract,
    total,
)
from truefit.kernels.layouts import entry, span

SHRUNK, SUMMED, INVERSE, DECAY, LEVEL = range(5)  # the rows of `factors`; decay is l2 · level
VALUES, EASES, SEEN, MOVED, TIMED, SCORES = range(6)  # the rows of `row`, which is room for one


class DenseWeights(NamedTuple):
    """Outputs × columns, padded to whole lanes. Each column is a group, if they are `grouped`.

    `sums` and `paid` are empty if they are not needed. `plain` rows have no shift and no ease, and
    their reach is not wanted.
    """

    weights: Array
    sums: Array
    paid: Array
    factors: Array
    row: Array
    ease: Array
    grouped: bool
    plain: bool

    def read(self, rows, row):
        count, reaches = rows.values.shape[1], spread_double(0.0)
        for at in range(0, count, LANES):
            values = load_double(rows.values, (row, at), count - at)
            if not self.plain:
                values = subtract(values, load_double(rows.shift, (at,), count - at))
                reaches = add(reaches, multiply(multiply(values, values), load(self.ease, (at,))))
            store(self.row, (VALUES, at), values)
            if self.grouped:
                store(self.row, (SEEN, at), multiply(values, load(self.factors, (SHRUNK, at))))
        return count, total(reaches), score(self, count, 0)

    def score(self, count, k):
        seen, sums = SEEN if self.grouped else VALUES, spread_double(0.0)
        for at in range(0, count, LANES):
            sums = add(sums, multiply(load(self.row, (seen, at)), load(self.weights, (k, at))))
        return total(sums) * (1.0 if self.grouped else self.factors[SHRUNK, 0])

    def push(self, count, by, averaged):
        for at in range(0, count, LANES):
            eased = load(self.row, (VALUES, at))
            eased = eased if self.plain else multiply(eased, load(self.ease, (at,)))
            moved = multiply(eased, _factors(self, INVERSE, at))
            store(self.row, (MOVED, at), moved)
            if averaged:
                store(self.row, (TIMED, at), multiply(moved, _factors(self, SUMMED, at)))
        for k in range(len(by)):
            if by[k]:
                _add_row(self.weights, k, by[k], self.row, MOVED, count)
                _add_row(self.sums, k, -by[k], self.row, TIMED, count * averaged)

    def locate(self, at, k):
        return (k, at), at * self.grouped, self.ease[at]

    def fold(self):
        squares = sizes = 0.0
        for k in range(len(self.weights)):
            for column in range(self.weights.shape[1]):
                weight = _fold(self, (k, column), column * self.grouped)
                squares, sizes = squares + weight * weight, sizes + abs(weight)
        return squares, sizes


class Shift(NamedTuple):
    """The `columns` that are shifted, `by` how much, and each column's slot among them or −1."""

    columns: Array
    by: Array
    slot: Array


class ScatteredWeights(NamedTuple):
    """Columns × outputs, so that an entry reads one cache line.

    If `ease` is empty, a column's is its group's level. `places` is room for a row's columns and
    their groups.
    """

    weights: Array
    sums: Array
    paid: Array
    factors: Array
    row: Array
    ease: Array
    grouped: bool
    group: Array
    shift: Shift
    places: Array

    def read(self, rows, row):
        (start, stop), shift = span(rows, row), self.shift
        count = shifted = len(shift.by)
        reach = first = 0.0
        for at in range(shifted):
            self.row[VALUES, at] = -shift.by[at]
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            if shifted and shift.slot[column] >= 0:
                self.row[VALUES, np.uint32(shift.slot[column])] += value
                continue
            size, term = _keep(self, np.uint64(count), column, value)
            count, reach, first = count + 1, reach + size, first + term
        for slot in range(shifted):
            size, term = _keep(self, np.uint64(slot), shift.columns[slot], self.row[VALUES, slot])
            reach, first = reach + size, first + term
        outputs = self.weights.shape[1]
        for k in range(1, outputs, LANES):
            sums = spread_double(0.0)
            for at in range(count):
                weights = load_double(self.weights, (self.places[0, at], k), outputs - k)
                sums = add(sums, multiply(spread_double(self.row[SEEN, at]), weights))
            store(self.row, (SCORES, k - 1), sums)
        return count, reach, first

    def score(self, count, k):
        return self.row[SCORES, k - 1]

    def push(self, count, by, averaged):
        for k in range(0, len(by), LANES):
            left = len(by) - k
            pushes = load_double(by, (k,), left)
            for at in range(count):
                cell, group = (np.intp(self.places[0, at]), k), self.places[1, at]
                moved = self.row[VALUES, at] * self.row[EASES, at] * self.factors[INVERSE, group]
                _add_some(self.weights, cell, left, moved, pushes, by[k])
                if averaged:
                    timed = -moved * self.factors[SUMMED, group]
                    _add_some(self.sums, cell, left, timed, pushes, by[k])

    def locate(self, at, k):
        return (self.places[0, at], k), self.places[1, at], self.row[EASES, at]

    def fold(self):
        squares = sizes = 0.0
        for column in range(len(self.weights)):
            for k in range(self.weights.shape[1]):
                weight = _fold(self, (column, k), self.group[column])
                squares, sizes = squares + weight * weight, sizes + abs(weight)
        return squares, sizes


Weights = DenseWeights | ScatteredWeights

read, score, push, locate, _fold_all = map(by_class, ("read", "score", "push", "locate", "fold"))


@part
def _factors(held: DenseWeights, which: int, at: int) -> Any:
    return (
        load(held.factors, (which, at)) if held.grouped else spread_double(held.factors[which, 0])
    )


@part
def _add_row(to: Array, k: int, factor: float, row: Array, which: int, count: int) -> None:
    factors = spread_double(factor)
    for at in range(0, count, LANES):
        store(to, (k, at), add(load(to, (k, at)), multiply(factors, load(row, (which, at)))))


@part
def _add_some(
    to: Array, cell: tuple[int, int], left: int, factor: float, lanes: Any, first: float
) -> None:
    if left == 1:
        to[cell] += factor * first
    else:
        more = multiply(spread_double(factor), lanes)
        store_some(to, cell, left, add(load_double(to, cell, left), more))


@part
def _keep(held: ScatteredWeights, at: int, column: int, value: float) -> tuple[float, float]:
    """Returns the entry's terms in the reach and in the first score."""
    group = held.group[column] if held.grouped else np.uint32(0)
    ease = held.ease[column] if len(held.ease) else held.factors[LEVEL, group]
    seen = value * held.factors[SHRUNK, group]
    held.places[0, at], held.places[1, at] = column, group
    held.row[VALUES, at], held.row[EASES, at], held.row[SEEN, at] = value, ease, seen
    return value * value * ease, seen * held.weights[column, 0]


@part
def _fold(held: Weights, cell: tuple[int, int], group: int) -> float:
    if len(held.sums):
        held.sums[cell] += held.factors[SUMMED, group] * held.weights[cell]
    held.weights[cell] *= held.factors[SHRUNK, group]
    return held.weights[cell]


@bare_kernel
def fold(held: Weights) -> tuple[float, float]:
    sums, factors = _fold_all(held), held.factors
    for at in range(factors.shape[1]):
        factors[SHRUNK, at], factors[SUMMED, at], factors[INVERSE, at] = 1.0, 0.0, 1.0
    return sums
