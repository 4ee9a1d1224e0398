"""Which coordinates a step under an L1 term or bounds lets move.

`excess` is how far each is from its own optimum.
"""

import numpy as np

from truefit.arrays import Array
from truefit.problem import Data, Point, Problem
from truefit.solvers.costs import WHOLE, Costs
from truefit.solvers.result import POLISHED


def suits_all_at_once(problem: Problem, point: Point, excess: Array) -> bool:
    """Whether sweeps of every column would be quicker than growing a set of them in rounds."""
    data = problem.data
    if not data.resident or data.width <= WHOLE:
        return False
    if not data.design.dense:
        return data.entries < POLISHED
    room = room_to_enter(data, int(np.count_nonzero(point.coef)))
    crowded = int(np.count_nonzero(excess)) > 2 * room
    worthwhile = Costs(problem).sweeps_for_a_gram(data.width, data.width) > 30
    return crowded and worthwhile and data.overlap < 2


def working_set(problem: Problem, point: Point, excess: Array) -> Array:
    """The coordinates in use, those most wanted, and those that soon may be."""
    data, penalty = problem.data, problem.penalty
    held = (point.coef != 0) | penalty.free
    working = held | (excess > 0)
    if penalty.l1 is not None:
        room = room_to_enter(data, used := int(np.count_nonzero(held)))
        if np.count_nonzero(working) > used + room:
            wanted = np.where(held, 0, excess / (data.norms + 1e-300))
            least = np.partition(wanted[wanted > 0], -room)[-room] * (1 - 1e-9)
            working = held | (wanted > least)
        elif (
            np.count_nonzero(near := working | (np.abs(point.slope) > 0.9 * penalty.l1))
            <= used + room
        ):
            working = near
    working[0, 0] |= not working.any()
    return working


def room_to_enter(data: Data, used: int) -> int:
    """How many coefficients may leave zero at once. A sparse column is cheap to try."""
    if not data.resident:
        return max(100, used)
    return max(100, used, data.rows // (10 if data.design.dense else 1))
