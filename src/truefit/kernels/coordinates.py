"""Coordinate descent on a quadratic model of the loss, with an L1 term and bounds."""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, part


class Terms(NamedTuple):
    """Each coordinate's penalty, and the error in its optimality condition that is allowed."""

    l1: Array
    l2: Array
    lower: Array
    upper: Array
    allowed: Array


@part
def proximal(terms: Terms, at: int, coef: float, slope: float, bend: float) -> tuple[float, bool]:
    """The best value of one coordinate, and whether it was further from that than allowed."""
    stiffness = bend + terms.l2[at]
    if not stiffness > 0:
        return coef, False
    pull = bend * coef - slope
    best = np.copysign(max(abs(pull) - terms.l1[at], 0.0), pull) / stiffness + 0.0
    best = min(max(best, terms.lower[at]), terms.upper[at])
    return best, abs(best - coef) * stiffness > terms.allowed[at] + 4e-16 * abs(pull)


@part
def add_scaled(out: Array, factor: float, values: Array) -> None:
    for at in range(len(out)):
        out[at] += factor * values[at]


@bare_kernel
def gram_sweeps(gram: Array, terms: Terms, coef: Array, slope: Array, budget: float) -> bool:
    """Sweep until all are near enough, or `budget` updates are spent. `slope` follows `coef`."""
    while budget > 0:
        unsettled = False
        for at in range(len(coef)):
            best, far = proximal(terms, at, coef[at], slope[at], gram[at, at])
            if best != coef[at]:
                add_scaled(slope, best - coef[at], gram[at])
                coef[at] = best
                unsettled |= far
                budget -= 1
        if not unsettled:
            return True
    return False
