"""Newton's method for a margin loss of one score, with an L2 penalty on every feature:

    minimise  Σᵢ weightᵢ · loss(w·xᵢ − yᵢ) + ½ Σⱼ l2ⱼ wⱼ²

The corners are rounded as in `multipliers`, which leaves linear and quadratic pieces. A step moves
few rows to another piece, so it keeps each row's error and slope, and corrects the gradient and
the Hessian by those rows alone. A full step that moves none is exact.
"""

import numpy as np
from scipy.linalg import lapack

from truefit import threads
from truefit.arrays import Array, frozen
from truefit.kernels import pieces
from truefit.losses import Insensitive
from truefit.problem import Data, Problem
from truefit.problem.duality import balanced, given_dual
from truefit.solvers.margins.multipliers import STIFFEST, stiffnesses
from truefit.solvers.margins.running_sums import sums_for
from truefit.solvers.result import POLISHED, Goal, Solution

METHOD = "piecewise Newton"
STEPS = 400
SAMPLED = 30  # rows for each column, in the sample that gives a tall problem its start


def piecewise(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    data = problem.data
    wanted = goal.aim(data.entries < POLISHED, 1e-14)
    natural, stiffness = stiffnesses(problem)
    if start is None and data.rows > max(5000, 6 * SAMPLED * data.width):
        start = _from_sample(problem, natural, stiffness)
    walk = _walk_from(problem, start, natural, stiffness)
    steps = _descend(problem, walk, natural, wanted, goal)
    coef, dual, exact = walk.coef[None], walk.slopes[None].copy(), walk.exact
    del walk
    if not exact or (gap := given_dual(problem, coef, dual).gap) > goal.tol:
        gap = given_dual(problem, coef, dual := balanced(data, dual)).gap
    return Solution(coef, goal.certify(gap, METHOD, steps), dual)


def _from_sample(problem: Problem, natural: float, stiffness: float) -> Array:
    """The first steps bend nearly every row, and a sample takes them nearly as well."""
    data = problem.data
    counted = np.arange(data.rows) if data.weights is None else np.flatnonzero(data.weights)
    size = min(len(counted), SAMPLED * data.width)
    some = data.subset(counted[np.arange(size) * len(counted) // size])
    penalty = problem.penalty.scaled(some.total_weight / data.total_weight)
    sample = Problem(Data(some.design, some.y, some.weights), problem.loss, penalty)
    walk = _walk_from(sample, None, natural, stiffness)
    _descend(sample, walk, natural, 0.05, Goal(max_iter=30, hurry=True))
    return walk.coef[None]


def _walk_from(problem: Problem, start: Array | None, natural: float, stiffness: float) -> "_Walk":
    walk = _Walk(problem, problem.origin() if start is None else start)
    if not problem.loss.smooth:
        walk.round_off(1 / stiffness / (1 if start is None else 3))
    else:  # from far off, a weak penalty would have the pieces crossed a few rows at a time
        walk.round_off(1 / stiffness if start is None and natural > 100 * stiffness else 0.0)
    return walk


def _descend(problem: Problem, walk: "_Walk", natural: float, wanted: float, goal: Goal) -> int:
    """Step, and sharpen the corners, until the gap seems to be as `wanted`. Returns the steps."""
    sharpened = 0
    for steps in goal.steps(STEPS):
        threads.stop_if_abandoned()
        fall = walk.step()
        gap = problem.relative(walk.slack, walk.value)
        goal.report(METHOD, steps, gap)
        if not fall >= 0:
            break
        if gap <= 0.8 * wanted:
            if walk.exact or problem.relative(walk.unbalanced(), walk.value) <= 0.1 * wanted:
                break
            continue
        # An error in the scores counts in full at a corner, but only squared once it is rounded.
        care = walk.value / (problem.data.total_weight * walk.softness + 1e-300)
        if walk.exact or fall <= 0.3 * walk.slack * min(1, 1e4 * gap, care):
            easy = steps == sharpened + 1 or walk.give or gap > 0.3
            softness, sharpened = walk.softness / (10 if easy else 2), steps
            # The slopes are errors divided by the softness, and must keep their digits.
            least = 1 / (STIFFEST * natural * (np.abs(walk.slopes).max() or 1))
            if not walk.softness:
                break
            walk.round_off(max(softness, least) if softness > walk.give else 0.0)
    return steps


class _Walk:
    """Coefficients, with every row's error and slope there."""

    _known: tuple[Array, Array] | None  # the derivatives, once they have been summed

    def __init__(self, problem: Problem, start: Array) -> None:
        data, loss = problem.data, problem.loss
        assert isinstance(loss, Insensitive)
        self._intercept, self._squares = data.intercept, data.moments.squares
        self._loss, self._l2 = loss, problem.penalty.l2
        self._sums, self._y = sums_for(data), frozen(np.ascontiguousarray(data.y.ravel(), float))
        self.coef, self.give, self.exact = start[0].copy(), 1 / loss.stiffness, False
        self._rows, self._bent = np.zeros((4, data.rows)), np.zeros(data.rows, bool)
        errors, self._weights, self._centres, self.slopes = self._rows
        np.subtract(self._sums.scores(self.coef), self._y, out=errors)
        self._weights[:] = 1 if data.weights is None else data.weights

    def round_off(self, softness: float) -> None:
        """Round the corners about the present slopes."""
        loss, self.softness, self.exact = self._loss, float(softness), False
        self._shape = float(loss.epsilon), self.give, self.softness, loss.cap, loss.classes / 2
        self._centres[:] = self.slopes
        self._move(np.zeros(len(self._y)), 0.0)

    def step(self) -> float:
        """Returns the fall that it promised, or NaN if rounding has spoilt the Hessian."""
        slope, gram = self._derivatives()
        pushed, stiffness = self._l2 * self.coef, 1 / (self.give + self.softness)
        gradient, hessian = slope + pushed, gram * stiffness
        diagonal = hessian.ravel()[:: len(hessian) + 1]
        # A direction that no row bends must still get a finite step.
        diagonal += self._l2 + 1e-13 * np.where(diagonal > 0, diagonal, stiffness * self._squares)
        with threads.lend_to_blas(len(hessian)):
            _, step, failed = lapack.dposv(hessian.T, -gradient, lower=1, overwrite_a=1)
        promised = gradient @ step
        if failed or not promised < 0:
            self.exact = not failed and promised == 0
            return 0.0 if self.exact else np.nan
        change, line = self._sums.scores(step), (promised, pushed @ step, self._l2 * step @ step)
        length = pieces.best_length(self._rows, self._y, self._shape, change, line)
        self.coef += length * step
        crossed = self._move(change, length)
        stayed = length == 1 and not crossed and bool(self._bent.any())
        self.exact = stayed or -promised <= 1e-28 * self.value
        return -0.5 * promised

    def unbalanced(self) -> float:
        """About what the gradient adds to the duality gap."""
        gradient, intercept = self._derivatives()[0] + self._l2 * self.coef, self._intercept
        features = slice(len(gradient) - intercept)
        # The intercept's part is mended by scaling the slopes by about this share.
        share = abs(gradient[-1]) / (np.abs(self.slopes) @ self._weights + 1e-300) * intercept
        return 0.5 * (gradient[features] ** 2 / self._l2[features]).sum() + share * self.value

    def _derivatives(self) -> tuple[Array, Array]:
        self._known = self._known or self._sums.at(self.slopes, self._bent)
        return self._known

    def _move(self, change: Array, length: float) -> int:
        crossed, loss, self.slack = pieces.move(
            self._rows, self._y, self._shape, change, length, self._bent
        )
        self.value = loss + 0.5 * (self._l2 * self.coef) @ self.coef
        self._known = None
        return crossed
