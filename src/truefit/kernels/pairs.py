"""Sequential minimal optimisation on a working set whose kernel matrix is at hand.

Each step moves one multiple up and another down by as much. The pair is chosen by the fall that
it promises, after Fan, Chen and Lin, "Working set selection using second order information" (2005).
A `box` is three vectors: the targets, and the multiples' lower and upper bounds.
"""

from typing import Any

import numpy as np

from truefit.arrays import EPSILON, Array
from truefit.kernels.jit import bare_kernel, part

BLOCKED = 1e300  # the price of a move that a bound forbids
PLACES = 2**13 - 1  # at least the size of any working set


@part
def _tolls(multiple: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """What the epsilon term adds to the slope going up, and going down."""
    up = BLOCKED if multiple >= upper else epsilon if multiple >= 0 else -epsilon
    down = -BLOCKED if multiple <= lower else epsilon if multiple > 0 else -epsilon
    return up, down


@part
def _key(value: float, at: int) -> Any:
    """An integer that sorts as `value` does, and ends in its place. LLVM vectorises the least of
    integers, but not that of floats, nor where it is."""
    bits = np.float64(value).view(np.int64)
    return (bits ^ ((bits >> 63) & (2**63 - 1))) & ~PLACES | at


@bare_kernel
def standing(
    box: Array, epsilon: float, multiples: Array, slope: Array, prices: Array
) -> tuple[float, float, float, float, float, float, float, float]:
    """Set `prices`: the objective's slope as each multiple rises, and as it falls.

    Returns the least of the former and the most of the latter, the intercept, the duality gap, the
    loss, β'Kβ, ‖β‖₂ and the rounding in the slopes.
    """
    least, most, steepest, middle, inside = BLOCKED, -BLOCKED, 0.0, 0.0, 0
    for at in range(len(slope)):
        up, down = _tolls(multiples[at], box[1, at], box[2, at], epsilon)
        prices[0, at], prices[1, at] = slope[at] + up, slope[at] + down
        middle, inside = middle + (slope[at] + up if up == down else 0.0), inside + (up == down)
    for at in range(len(slope)):
        least, most = min(least, prices[0, at]), max(most, prices[1, at])
        steepest = max(steepest, abs(slope[at]))
    intercept = -(middle / inside if inside else (least + most) / 2)
    gap = loss = norm = squares = 0.0
    for at in range(len(slope)):
        multiple, error = multiples[at], slope[at] + intercept
        own = box[2, at] * max(-error - epsilon, 0.0) - box[1, at] * max(error - epsilon, 0.0)
        gap, loss = gap + (own + multiple * error + epsilon * abs(multiple)), loss + own
        norm, squares = norm + multiple * (slope[at] + box[0, at]), squares + multiple * multiple
    return least, most, intercept, max(gap, 0.0), loss, norm, squares**0.5, 64 * EPSILON * steepest


@bare_kernel
def smo(
    gram: Array,
    box: Array,
    epsilon: float,
    multiples: Array,
    slope: Array,
    allowed: float,
    wanted: float,
    budget: int,
    room: Array,
) -> int:
    """Step until no pair's slopes differ by more than `allowed`, or the relative gap is as
    `wanted`. `room` is five vectors. Returns the steps taken."""
    size, lower, upper = len(multiples), box[1], box[2]
    up, down, diagonal = room[0], room[1], room[2]
    for at in range(size):
        up[at], down[at] = _tolls(multiples[at], lower[at], upper[at], epsilon)
        diagonal[at] = gram[at, at]
    rising = falling = 0
    length = least = 0.0
    for step in range(budget + 1):
        key = 2**63 - 1
        for at in range(size):
            slope[at] += length * (gram[rising, at] - gram[falling, at])
            key = min(key, _key(slope[at] - least + up[at], at))  # a difference keeps its digits
        if wanted and step % 32 == 31:
            _, _, _, gap, loss, norm, _, _ = standing(box, epsilon, multiples, slope, room[3:])
            if gap <= wanted * (loss + 0.5 * norm):
                return step
        rising = key & PLACES
        least, own, key, urgent = slope[rising] + up[rising], diagonal[rising], 0, 0
        for at in range(size):
            difference = max(slope[at] + down[at] - least, 0.0)
            bend = max(own + diagonal[at] - 2 * gram[rising, at], 1e-100)
            key = max(key, _key(difference * difference / bend, at))
            urgent += difference > allowed
        if not urgent or step == budget:
            return step
        falling = key & PLACES
        bend = max(own + diagonal[falling] - 2 * gram[rising, falling], 1e-100)
        ceiling = min(upper[rising], 0.0) if multiples[rising] < 0 else upper[rising]
        floor = max(lower[falling], 0.0) if multiples[falling] > 0 else lower[falling]
        above, below = ceiling - multiples[rising], multiples[falling] - floor
        length = max(0.0, min((slope[falling] + down[falling] - least) / bend, above, below))
        multiples[rising] = ceiling if length == above else multiples[rising] + length
        multiples[falling] = floor if length == below else multiples[falling] - length
        for at in (rising, falling):
            up[at], down[at] = _tolls(multiples[at], lower[at], upper[at], epsilon)
    return budget


@bare_kernel
def place_rows(gram: Array, places: Array, block: Array) -> None:
    """Set some rows of a symmetric matrix, and those columns."""
    for row in range(len(places)):
        for at in range(len(gram)):
            gram[np.uint64(places[row]), at] = block[row, at]
    for first in range(0, len(gram), 8):  # a cache line of the block at a time
        for row in range(len(places)):
            for at in range(first, min(first + 8, len(gram))):
                gram[np.uint64(at), np.uint64(places[row])] = block[row, np.uint64(at)]


@bare_kernel
def join(first: Array, cross: Array, second: Array, gram: Array) -> None:
    """The symmetric matrix with these two on its diagonal, and `cross` below them."""
    split = len(first)
    for top in range(0, split, 8):
        for row in range(top, min(top + 8, split)):
            for at in range(split):
                gram[row, at] = first[row, at]
        for at in range(len(second)):
            for row in range(top, min(top + 8, split)):
                gram[np.uint64(row), np.uint64(split + at)] = cross[at, np.uint64(row)]
    for row in range(len(second)):
        for at in range(split):
            gram[split + row, at] = cross[row, at]
        for at in range(len(second)):
            gram[split + row, np.uint64(split + at)] = second[row, at]
