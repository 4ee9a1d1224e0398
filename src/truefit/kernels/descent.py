"""Gradient steps, a row or a batch at a time, at the cost of the rows' entries.

Shrinking by the L2 penalty and averaging touch every weight, so both are kept as factors for
each group of columns that shrink alike. For column j of group g,

    the weight = shrunk[g] · weights[j],    its sum so far = sums[j] + summed[g] · weights[j].

L1 is the cumulative penalty of Tsuruoka, Tsujii and Ananiadou (2009): when a column is not zero,
its weight moves towards zero by what it owes so far.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from truefit.arrays import Array
from truefit.kernels.jit import kernel
from truefit.kernels.lanes import aligned, prefetch
from truefit.kernels.layouts import DenseRows, Rows, SparseRows, entry, span
from truefit.kernels.rules import RowRule, evaluate, evaluate_jointly

# The stages of a step. A batch too large to hold goes through them one by one, in pieces.
SCORE, SHRINK, PUSH, SETTLE, COUNT = STAGES = 1, 2, 4, 8, 16
ALL = sum(STAGES)

_LEAST_FACTOR = 1e-5  # below it, the factors would cost the sums their digits


class Shift(NamedTuple):
    """For scattered rows: the `columns` that are shifted, `by` how much, and each column's slot.

    A column with no shift has the slot −1.
    """

    columns: Array
    by: Array
    slot: Array


class Examples(NamedTuple):
    """`signs` (outputs × classes) turns a class into each output's y. If empty, y is used as is."""

    y: Array
    weights: Array
    signs: Array
    joint: bool


class Steps(NamedTuple):
    """Step t has the size  first / (1 + t / horizon)^power,  times each column's `ease`.

    With `damping`, the loss's curvature, no row can make the step overshoot.
    """

    first: float
    horizon: float
    power: float
    damping: float
    usual: float  # the damping of a typical row, which the penalty's step must share
    batch: int
    average_from: int
    l1: float
    ease: Array  # the intercept's is last
    group: Array
    decay: Array  # l2 · ease, for each group
    fastest: int  # the group with the most


class Weights(NamedTuple):
    """Outputs × columns, the intercept last. `sums` and `paid` are empty if they are not needed."""

    weights: Array
    sums: Array
    paid: Array
    owed: Array
    steps: Array
    factors: Array  # shrunk, and summed


class Scratch(NamedTuple):
    """Room for one row, for its slopes, and for a factor of each group."""

    columns: Array
    values: Array
    moved: Array
    slopes: Array
    inverse: Array

    @classmethod
    def of(cls, longest: int, outputs: int = 0, groups: int = 0) -> "Scratch":
        values, moved, inverse = aligned(3, max(longest, groups))
        return cls(
            np.empty(longest, np.uint32), values, moved, np.empty(outputs + 16)[:outputs], inverse
        )


@kernel
def _read(rows: Rows, row: int, shift: Shift | None, columns: Array, values: Array) -> int:
    """Copy a shifted row. Returns its length. A dense row has no `shift` and needs no columns."""
    start, stop = span(rows, row)
    if shift is None:
        for at in range(start, stop):
            values[at] = entry(rows, row, at)[1]
        return int(np.intp(stop))
    count = len(shift.by)
    for at in range(count):
        columns[at], values[at] = shift.columns[at], -shift.by[at]
    for at in range(start, stop):
        column, value = entry(rows, row, at)
        slot = shift.slot[column] if len(shift.by) else -1
        columns[count], values[count] = column, 0.0
        values[slot if slot >= 0 else count] += value
        count += slot < 0
    return count


@kernel
def _column(shift: Shift | None, columns: Array, at: int) -> np.uint64:
    if shift is None:
        return np.uint64(at)
    return np.uint64(columns[at])


@kernel
def _group(shift: Shift | None, columns: Array, group: Array, at: int) -> np.uint64:
    """Where dense columns do not all shrink alike, each is a group, which spares a look-up."""
    if shift is None:
        return np.uint64(at)
    return np.uint64(group[columns[at]])


def _fetch(rows: Rows, row: int, share: int, shares: int) -> None:
    """Ask memory for one share of a row that will be read soon."""


@overload(_fetch, strict=False, jit_options={"forceinline": True})
def _fetch_by_layout(rows: Any, *_: Any) -> Any:
    def dense(rows: Any, row: int, share: int, shares: int) -> None:
        line = 64 // rows.values.itemsize
        each = rows.values.shape[1] // (line * shares) + 1
        for at in range(share * each, (share + 1) * each):
            prefetch(rows.values, (row, at * line))

    def sparse(rows: Any, row: int, share: int, shares: int) -> None:
        start = np.intp(rows.starts[row]) + 8 * share
        prefetch(rows.columns, (start,))
        prefetch(rows.values, (start,))

    def codes(rows: Any, row: int, share: int, shares: int) -> None:
        prefetch(rows.codes, (row, 0))

    return {DenseRows: dense, SparseRows: sparse}.get(rows.instance_class, codes)


@kernel
def measure(rows: Rows, shift: Shift | None, order: Array, sizes: Array, scratch: Scratch) -> None:
    """Add how often each shifted column is not zero, its sum of squares, and its sum."""
    columns, values = scratch.columns, scratch.values
    for row in order:
        for at in range(_read(rows, row, shift, columns, values)):
            sizes[0, _column(shift, columns, at)] += values[at] != 0
            sizes[1, _column(shift, columns, at)] += values[at] * values[at]
            sizes[2, _column(shift, columns, at)] += values[at]


@kernel
def fold(weights: Array, sums: Array, factors: Array, group: Array) -> None:
    """Multiply the factors in."""
    for k in range(len(weights)):
        for column in range(len(group)):
            if sums.size:
                sums[k, column] += factors[1, group[column]] * weights[k, column]
            weights[k, column] *= factors[0, group[column]]
    for g in range(factors.shape[1]):
        factors[0, g], factors[1, g] = 1.0, 0.0


@kernel
def descend(
    rows: Rows,
    shift: Shift | None,
    order: Array,
    places: Array,
    examples: Examples,
    rule: RowRule,
    steps: Steps,
    state: Weights,
    stages: int,
    pushes: Array,
    scratch: Scratch,
) -> tuple[float, int]:
    """Step through the rows in `order`, whose targets are at `places`.

    `pushes` has room for what each row of a batch does to each output.
    Returns the sum of the weighted losses, each met before its step, and how many called for one.
    """
    y, row_weights, signs, joint = examples
    first, horizon, power, damping, usual, batch, average_from, l1, ease, group, decay, fastest = (
        steps
    )
    weights, sums, paid, owed, taken, factors = state
    outputs, one_group = len(weights), len(decay) == 1
    columns, values, moved, slopes, inverse = scratch
    # With one group, its factors are applied to scalars, and not to each entry.
    seen, timed = (values, moved) if one_group else (moved, values)
    ahead = 1 + 128 // (1 + int(np.intp(span(rows, order[0])[1] - span(rows, order[0])[0])))  # rows
    total, pushed, count = 0.0, 0, 0
    for begin in range(0, len(order), batch):
        size, t, before = min(batch, len(order) - begin), taken[0], pushed
        age = 1 + t / horizon
        step = first if power == 0 else first / (np.sqrt(age) if power == 0.5 else age**power)

        for member in range(size if stages & SCORE else 0):
            count = _read(rows, order[begin + member], shift, columns, values)
            coming, reach = order[min(begin + member + ahead, len(order) - 1)], ease[-1]
            for at in range(count if damping else 0):
                reach += values[at] * values[at] * ease[_column(shift, columns, at)]
            for at in range(0 if one_group else count):
                moved[at] = values[at] * factors[0, _group(shift, columns, group, at)]
            for k in range(outputs):
                _fetch(rows, coming, k, outputs)
                score = 0.0
                for at in range(count):
                    score += seen[at] * weights[k, _column(shift, columns, at)]
                slopes[k] = score * (factors[0, 0] if one_group else 1.0) + weights[k, -1]
                total += 0.0 * score  # a hinge would pass over NaN in silence
            target, weight = y[places[begin + member]], row_weights[places[begin + member]]
            if joint:
                value = evaluate_jointly(rule, slopes, int(target))
                total, pushed = total + weight * value, pushed + (value > 0)
            for k in range(0 if joint else outputs):
                own = signs[k, int(target)] if signs.size else target
                value, slopes[k] = evaluate(rule, slopes[k], own)
                total, pushed = total + weight * value, pushed + (slopes[k] != 0)
            share = weight * step / (size if stages == ALL else batch)
            for k in range(outputs):
                pushes[member, k] = -slopes[k] * share / (1 + share * damping * reach)

        step /= 1 + step * usual
        owed[0] += step * l1 if stages & SHRINK else 0.0
        for g in range(len(decay) if stages & SHRINK else 0):
            factors[0, g] *= max(0.0, 1 - step * decay[g])
        if factors[0, fastest] < _LEAST_FACTOR:
            fold(weights, sums, factors, group)
        for g in range(len(decay) if l1 or joint or pushed > before or stages != ALL else 0):
            inverse[g] = 1 / factors[0, g]
        averaged = max(0, t - average_from)

        for member in range(size if stages & PUSH else 0):
            ready = False
            for k in range(outputs):
                push = pushes[member, k]
                if push == 0:
                    continue
                if not ready:
                    ready = True
                    if batch > 1 or stages != ALL:
                        count = _read(rows, order[begin + member], shift, columns, values)
                    for at in range(count):
                        moved[at] = values[at] * ease[_column(shift, columns, at)]
                    for at in range(0 if one_group else count):
                        moved[at] *= inverse[_group(shift, columns, group, at)]
                    for at in range(count if averaged and not one_group else 0):
                        timed[at] = moved[at] * factors[1, _group(shift, columns, group, at)]
                weights[k, -1] += push * ease[-1]
                push *= inverse[0] if one_group else 1.0
                for at in range(count):
                    weights[k, _column(shift, columns, at)] += push * moved[at]
                push *= factors[1, 0] if one_group else 1.0
                for at in range(count if averaged else 0):
                    sums[k, _column(shift, columns, at)] -= push * timed[at]

        for member in range(size if l1 and stages & SETTLE else 0):
            count = _read(rows, order[begin + member], shift, columns, values)
            for k in range(outputs):
                for at in range(count):
                    column = _column(shift, columns, at)
                    own_group = np.uint64(0) if one_group else _group(shift, columns, group, at)
                    unit = ease[column] * inverse[own_group] * (values[at] != 0)
                    change = settle(weights[k, column], unit, owed[0], paid[k, column])
                    weights[k, column] += change
                    paid[k, column] += change / unit if unit else 0.0
                    if averaged:
                        sums[k, column] -= change * factors[1, own_group]

        if stages & COUNT and t >= average_from:
            for g in range(len(decay)):
                factors[1, g] += factors[0, g]
            for k in range(outputs):
                sums[k, -1] += weights[k, -1]
        taken[0] += 1 if stages & COUNT else 0
    return total, pushed


@kernel
def settle(weight: float, unit: float, owed: float, paid: float) -> float:
    """The move towards zero, and no further, that pays what a weight still owes."""
    if weight > 0:
        return -min(weight, unit * max(owed + paid, 0.0))
    return min(-weight, unit * max(owed - paid, 0.0))


@kernel
def settled(weights: Array, ease: Array, owed: Array, paid: Array) -> None:
    """Make every weight pay, also those whose columns have long been zero."""
    for k in range(len(weights)):
        for column in range(len(ease) - 1):
            weights[k, column] += settle(weights[k, column], ease[column], owed[k], paid[k, column])
