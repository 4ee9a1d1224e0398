"""Sequential minimal optimisation on a working set whose kernel matrix is at hand.

Each step moves one multiple up and another down by as much. The pair is chosen by the fall that
it promises, after Fan, Chen and Lin, "Working set selection using second order information" (2005).
"""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel

BLOCKED = 1e300  # the price of a move that a bound forbids


@kernel
def _tolls(multiple: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What the epsilon term adds to the slope going up, and going down."""
    up = BLOCKED if multiple >= upper else epsilon if multiple >= 0 else -epsilon
    down = -BLOCKED if multiple <= lower else epsilon if multiple > 0 else -epsilon
    return up, down


@kernel
def smo(
    gram: Array,
    multiples: Array,
    slope: Array,
    lower: Array,
    upper: Array,
    epsilon: float,
    allowed: float,
    budget: int,
) -> int:
    """Step until no pair's slopes differ by more than `allowed`. Returns the steps taken."""
    size = len(multiples)
    up, down, diagonal, gains = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    for at in range(size):
        up[at], down[at] = _tolls(multiples[at], lower[at], upper[at], epsilon)
        diagonal[at] = gram[at, at]
    for step in range(budget):
        rising, least = 0, BLOCKED
        for at in range(size):
            if slope[at] + up[at] < least:
                rising, least = at, slope[at] + up[at]
        row, urgent = gram[rising], 0
        for at in range(size):
            difference = max(slope[at] + down[at] - least, 0.0)
            gains[at] = difference**2 / max(diagonal[rising] + diagonal[at] - 2 * row[at], 1e-100)
            urgent += difference > allowed
        if not urgent:
            return step
        falling, most = 0, 0.0
        for at in range(size):
            if gains[at] > most:
                falling, most = at, gains[at]
        other = gram[falling]
        bend = max(diagonal[rising] + diagonal[falling] - 2 * row[falling], 1e-100)
        ceiling = min(upper[rising], 0.0) if multiples[rising] < 0 else upper[rising]
        floor = max(lower[falling], 0.0) if multiples[falling] > 0 else lower[falling]
        above, below = ceiling - multiples[rising], multiples[falling] - floor
        length = min((slope[falling] + down[falling] - least) / bend, above, below)
        multiples[rising] = ceiling if length == above else multiples[rising] + length
        multiples[falling] = floor if length == below else multiples[falling] - length
        for at in (rising, falling):
            up[at], down[at] = _tolls(multiples[at], lower[at], upper[at], epsilon)
        for at in range(size):
            slope[at] += length * (row[at] - other[at])
    return budget
