"""Newton's method for the same problem when the Hessian is too large to form.

Each step is found by conjugate gradients, preconditioned by the diagonal of the centred Hessian,
and only as exactly as the distance from the optimum warrants.
"""

import numpy as np

from truefit.arrays import Array
from truefit.kernels import conjugate as kernels
from truefit.problem import Hessian, Point, Problem
from truefit.problem.duality import DUAL_ROUNDING
from truefit.solvers.factor import free_step
from truefit.solvers.result import Goal, Solution
from truefit.solvers.smooth.newton import Step, newton

METHOD = "Newton-CG"
FREE_LIMIT = 1000  # unpenalised coordinates that a dual point can be balanced in
STEP_LIMIT = 2000
STALE = 8  # products, after which the diagonal is worth measuring again


def newton_cg(
    problem: Problem, start: Array | None, goal: Goal, patience: float = np.inf
) -> Solution:
    """`patience` is the work, in products with the Hessian, that another method would cost."""
    if start is None and problem.unpenalised and problem.loss.quadratic:
        # Plain conjugate gradients stay in the row space, where the shortest solution lies.
        plain = _Directions(problem, patience, scaled=False)
        start = problem.origin() + plain(problem, problem.start(), goal).change
    return newton(problem, start, goal, _Directions(problem, patience), METHOD, curved=False)


class _Directions:
    """The steps of one fit. They share a preconditioner for as long as it serves."""

    def __init__(self, problem: Problem, patience: float, scaled: bool = True) -> None:
        self._left, self._scaled = patience, scaled
        self._loose = loose_columns(problem)
        self._ease = inverse_penalty(problem, self._loose)
        self._preconditioner: tuple[Array, Array] | None = None
        self._used = 0  # products since it was made

    def __call__(self, problem: Problem, point: Point, goal: Goal) -> Step:
        hessian, loss, value = Hessian(problem, point), problem.loss, problem.value(point)
        if self._preconditioner is None or (self._used > STALE and not loss.quadratic):
            self._preconditioner, self._used = centred_diagonal(hessian, self._scaled), 0
        bounded = len(self._loose) * loss.outputs <= FREE_LIMIT and not problem.unpenalised
        bounded &= goal.prove
        change, direction, smoothed = np.zeros((3, *problem.shape))
        residual = np.ascontiguousarray(problem.gradient(point))
        search = kernels.Search(change, residual, direction, smoothed, *self._preconditioner)
        first = size = kernels.turn(search, np.inf, self._ease, loss.shift_invariant)[0]
        threshold = goal.tol if loss.stiffness else 0.1 * goal.tol**0.5
        decrease, last = 0.0, size <= 0
        for _ in range(STEP_LIMIT if size > 0 else 0):
            self._left, self._used = self._left - 1, self._used + 1
            fall = kernels.advance(search, np.ascontiguousarray(hessian.times(direction)), size)
            decrease += fall
            if not fall or self._left < 0:
                break
            nearness = problem.relative(decrease, value)
            size, eased = kernels.turn(search, size, self._ease, loss.shift_invariant)
            remaining = value - decrease if loss.quadratic else value
            if size <= DUAL_ROUNDING**2 * 1e-4 * value:
                last = True if loss.quadratic and bounded else nearness <= goal.tol
                break
            if bounded and (loss.quadratic or nearness <= threshold):
                # What the residual would add to the duality gap after this step.
                gap = problem.relative(0.5 * eased, remaining)
                if last := gap <= 0.3 * goal.tol and 0.5 * size <= 0.03 * goal.tol * remaining:
                    break
            elif size <= first * _forcing(problem, nearness, goal):
                last = nearness <= goal.tol
                break
        if last and bounded:
            change += free_step(hessian, residual, self._loose)
        return Step(change, decrease, last, bounded, spent=self._left < 0)


def _forcing(problem: Problem, nearness: float, goal: Goal) -> float:
    """The share of the squared residual that a step may leave."""
    if nearness <= goal.tol and goal.prove:
        return 1e-6  # the decrement is about to serve as the certificate
    return 1e-18 if problem.loss.quadratic else min(0.05, nearness**0.5)


def loose_columns(problem: Problem) -> Array:
    """The columns that a dual point must balance exactly: the unpenalised, and a few whose
    units are so large beside the others' that the penalty hardly reaches them."""
    loose = problem.penalty.free.copy()
    sizes = problem.data.moments.squares / np.where(loose, np.inf, problem.penalty.l2)
    (large,) = (sizes > 1e6 * problem.data.total_weight).nonzero()
    loose[large[np.argsort(-sizes[large])[:32]]] = True
    return loose.nonzero()[0]


def inverse_penalty(problem: Problem, loose: Array) -> Array:
    """1 / l2, and zero for the loose columns."""
    l2 = problem.penalty.l2.copy()
    l2[loose] = np.inf
    return 1 / l2


def centred_diagonal(hessian: Hessian, scaled: bool = True) -> tuple[Array, Array]:
    """The columns' means under the curvature, and the inverse of about the centred diagonal."""
    problem, data = hessian.problem, hessian.problem.data
    sums, diagonal = hessian.moments
    means = np.zeros(problem.shape)
    if data.intercept:
        means[:, :-1] = sums[:, :-1] / (sums[:, -1:] + 1e-300)
        diagonal = np.maximum(diagonal - means * sums, 1e-12 * diagonal)
    if not scaled:
        diagonal = np.full_like(diagonal, diagonal.max())
    l2 = problem.penalty.l2
    if (surplus := np.count_nonzero(diagonal[0]) / data.rows - 1) > 0:
        # Most eigenvalues then equal the penalty, and scaling would part them. So the wider X is,
        # the larger a column must be beside a typical row before it is scaled.
        sizes = diagonal[0] / np.where(l2 > 0, l2, np.inf)
        usual = -1 - min(32, len(sizes) // 2)  # the largest column but for a few
        row = np.minimum(sizes, np.partition(sizes, usual)[usual]).sum() / data.rows
        diagonal = diagonal / np.where(l2 > 0, 1 + 0.5 * row * surplus**2, 1.0)
    diagonal = diagonal + l2
    return means, np.ascontiguousarray(1 / np.where(diagonal > 1e-300, diagonal, np.inf))
