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
    aligned,
    load,
    load_double,
    multiply,
    prefetch,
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

    If `ease` is empty, a column's is its group's level. Columns that are `alike` have no ease and
    one group, whose factors are then applied once to a row. `places` is room for a row's columns
    and their groups.
    """

    weights: Array
    sums: Array
    paid: Array
    factors: Array
    row: Array
    ease: Array
    alike: bool
    group: Array
    shift: Shift
    places: Array

    def read(self, rows, row):
        (start, stop), shift = span(rows, row), self.shift
        count = shifted = len(shift.by)
        squares = first = 0.0
        for at in range(shifted):
            self.places[0, at], self.row[VALUES, at] = shift.columns[at], -shift.by[at]
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            if shifted and shift.slot[column] >= 0:
                self.row[VALUES, np.uint32(shift.slot[column])] += value
                continue
            self.places[0, np.uint64(count)], self.row[VALUES, np.uint64(count)] = column, value
            count, squares = count + 1, squares + value * value
            first += value * self.weights[column, 0]  # which also fetches the others
        if self.alike:
            for at in range(shifted):
                squares += self.row[VALUES, at] ** 2
                first += self.row[VALUES, at] * self.weights[self.places[0, at], 0]
            reach, scale, seen = squares * self.factors[LEVEL, 0], self.factors[SHRUNK, 0], VALUES
        else:
            (reach, first), scale, seen = _one_by_one(self, count), 1.0, SEEN
        outputs = self.weights.shape[1]
        for k in range(0, outputs * (outputs > 1), LANES):
            sums = spread_double(0.0)
            for at in range(count):
                weights = load_double(self.weights, (self.places[0, at], k), outputs - k)
                sums = add(sums, multiply(spread_double(self.row[seen, at]), weights))
                if len(self.sums):
                    prefetch(self.sums, (self.places[0, at], k))
            store(self.row, (SCORES, k), multiply(sums, spread_double(scale)))
        return count, reach, first * scale

    def score(self, count, k):
        return self.row[SCORES, k]

    def push(self, count, by, averaged):
        factors, moves, times = self.factors, MOVED, TIMED
        moved = timed = 1.0
        if self.alike:
            moved, moves, times = factors[LEVEL, 0] * factors[INVERSE, 0], VALUES, VALUES
            timed = moved * factors[SUMMED, 0]
        else:
            for at in range(count):
                group = self.places[1, at]
                move = self.row[VALUES, at] * self.row[EASES, at] * factors[INVERSE, group]
                self.row[MOVED, at], self.row[TIMED, at] = move, move * factors[SUMMED, group]
        _scatter(self, self.weights, moved, moves, count, by)
        _scatter(self, self.sums, -timed, times, count * averaged, by)

    def locate(self, at, k):
        if self.alike:
            return (self.places[0, at], k), np.uint32(0), self.factors[LEVEL, 0]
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


def with_own_room(held: Weights) -> Weights:
    """The same weights, for another thread to read rows with."""
    if isinstance(held, ScatteredWeights):
        held = held._replace(places=held.places.copy())
    return held._replace(row=aligned(*held.row.shape))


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
def _scatter(
    held: ScatteredWeights, to: Array, factor: float, which: int, count: int, by: Array
) -> None:
    if len(by) == 1:
        factor *= by[0]
        for at in range(count):
            to[held.places[0, at], 0] += factor * held.row[which, at]
        return
    for k in range(0, len(by), LANES):
        left = len(by) - k
        pushes = multiply(spread_double(factor), load_double(by, (k,), left))
        for at in range(count):
            cell = np.intp(held.places[0, at]), k
            more = multiply(spread_double(held.row[which, at]), pushes)
            store_some(to, cell, left, add(load_double(to, cell, left), more))


@part
def _one_by_one(held: ScatteredWeights, count: int) -> tuple[float, float]:
    """Look up each entry's group and ease. Returns the reach and the first score."""
    reach = first = 0.0
    for at in range(count):
        column, value = held.places[0, at], held.row[VALUES, at]
        group = np.uint32(0) if len(held.ease) else held.group[column]
        ease = held.ease[column] if len(held.ease) else held.factors[LEVEL, group]
        seen = value * held.factors[SHRUNK, group]
        held.places[1, at], held.row[EASES, at], held.row[SEEN, at] = group, ease, seen
        reach, first = reach + value * value * ease, first + seen * held.weights[column, 0]
    return reach, first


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
