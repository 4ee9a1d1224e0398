"""Backtracking along a step until the objective falls as its slope promised."""

import numpy as np

from truefit.arrays import EPSILON, Array, inner
from truefit.problem import Data, Point, Problem
from truefit.problem.summing import BLOCK_ROWS


def line_search(problem: Problem, point: Point, step: Array, dear: bool = False) -> Point | None:
    """The first acceptable point, or None if rounding hides any descent.

    A step that was `dear` to find is worth the search for its best length.
    """
    value = problem.value(point)
    promised = inner(problem.gradient(point), step)
    if (l1 := problem.penalty.l1) is not None:
        promised += float(((np.abs(point.coef + step) - np.abs(point.coef)) @ l1).sum())
    if not promised < 0:
        return None
    length, scores = 1.0, None
    # A class's loss flattens as the fit improves, so a Newton step that promises much falls short.
    # Beyond the full step, though, a coefficient that it brings to zero would not stay there.
    exact = problem.loss.probabilistic and point.matrix is not None
    if exact and (
        problem.penalty.smooth
        or not point.coef[:, : problem.data.width - problem.data.intercept].any()
    ):
        length += 1.5 * min(-promised / value, 1.0)
    dear = (
        dear and problem.loss.probabilistic and problem.penalty.smooth and -promised > 0.05 * value
    )
    if (
        (dear or problem.loss.stiffness)
        and problem.penalty.bounds is None
        and problem.data.resident
    ):
        length, scores = _best_length(problem, point, step, promised)
    for _ in range(40):
        coef = problem.penalty.move(point.coef, length * step)
        trial = problem.evaluate(coef, scores, curved=point.matrix is not None)
        scores = None
        change = problem.value(trial) - value
        if change <= 1e-4 * length * promised + 16 * EPSILON * value:
            return trial
        # Move to the bottom of the parabola through what is known, within reason.
        bottom = -0.5 * promised * length / (change - promised * length)
        length *= min(0.5, bottom) if bottom > 0.1 else 0.1
    return None


def _best_length(
    problem: Problem, point: Point, step: Array, promised: float
) -> tuple[float, Array | None]:
    """About where the slope along the step vanishes, and the scores there if they are kept.

    A loss soon leaves its model if it is in pieces or the classes are far apart, so this saves many
    steps. It needs only the scores.
    """
    data = problem.data
    change = data.each_row(lambda block: block.design.matvec(step))
    pushed = problem.penalty.l2 * step
    small = change.size <= 2 * BLOCK_ROWS and point.kept_scores is not None
    lean, bend = inner(pushed, point.coef), inner(pushed, step)

    def terms(block: Data) -> tuple[float]:
        moved = change[:, block.span]
        slopes = problem.loss.evaluate(point.scores(block) + length * moved, block.y)[1]
        return (inner(slopes, block.weigh(moved)),)

    (low, falling), (high, rising), length = (0.0, promised), (np.inf, np.inf), 1.0
    for _ in range(30):
        slope = (terms(data) if small else data.total(terms))[0] + lean + length * bend
        if (l1 := problem.penalty.l1) is not None:
            moved = point.coef + length * step
            slope += inner(np.where(moved != 0, np.sign(moved), -np.sign(step)) * l1, step)
        # Beyond the full step, zeros would no longer be exact.
        if abs(slope) <= -0.1 * promised or (l1 is not None and length == 1 and slope < 0):
            break
        if slope < 0:
            low, falling = length, slope
        else:
            high, rising = length, slope
        if high == np.inf:
            length *= min(max(promised / min(promised - slope, -1e-300), 1.2), 4)
        else:  # the secant, kept off the ends
            share = falling / (falling - rising)
            length = low + (high - low) * min(max(share, 0.1), 0.5 if low else 0.9)
    if point.kept_scores is None:
        return length, None
    change *= length
    change += point.kept_scores
    return length, change
