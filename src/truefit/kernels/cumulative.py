"""The cumulative L1 penalty of Tsuruoka, Tsujii and Ananiadou (2009).

When its column is not zero, a weight moves towards zero by what it owes so far.
"""

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, part
from truefit.kernels.weights import INVERSE, SUMMED, VALUES, Weights, locate


@part
def _payment(weight: float, unit: float, owed: float, paid: float) -> float:
    """The move towards zero, and no further, that pays what a weight still owes."""
    return min(max(-weight, -unit * max(owed + paid, 0.0)), unit * max(owed - paid, 0.0))


@part
def pay(held: Weights, count: int, k: int, owed: float, averaged: bool) -> None:
    """For one output, and the row that was last read."""
    for at in range(count):
        cell, group, ease = locate(held, at, k)
        unit = ease * held.factors[INVERSE, group] * (held.row[VALUES, at] != 0)
        change = _payment(held.weights[cell], unit, owed, held.paid[cell])
        held.weights[cell] += change
        held.paid[cell] += change / unit if unit else 0.0
        if averaged:
            held.sums[cell] -= change * held.factors[SUMMED, group]


@bare_kernel
def pay_all(weights: Array, ease: Array, owed: Array, paid: Array) -> None:
    """For weights of outputs × columns, also those whose columns have long been zero."""
    for k in range(len(weights)):
        for at in range(len(ease) - 1):
            weights[k, at] += _payment(weights[k, at], ease[at], owed[k], paid[k, at])
