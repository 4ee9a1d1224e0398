"""Backtracking along a step until the objective falls as its slope promised."""

import numpy as np

from truefit.arrays import EPSILON, Array, inner
from truefit.problem import Point, Problem


def line_search(problem: Problem, point: Point, step: Array) -> Point | None:
    """The first acceptable point, or None if rounding hides any descent."""
    value = problem.value(point)
    promised = inner(problem.gradient(point), step)
    if (l1 := problem.penalty.l1) is not None:
        promised += float(((np.abs(point.coef + step) - np.abs(point.coef)) @ l1).sum())
    if not promised < 0:
        return None
    length = 1.0
    for _ in range(40):
        trial = problem.evaluate(problem.penalty.move(point.coef, length * step))
        change = problem.value(trial) - value
        if change <= 1e-4 * length * promised + 16 * EPSILON * value:
            return trial
        # Move to the bottom of the parabola through what is known, within reason.
        bottom = -0.5 * promised * length / (change - promised * length)
        length *= min(0.5, bottom) if bottom > 0.1 else 0.1
    return None
