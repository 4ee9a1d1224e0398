"""Newton's method for the same problem when the Hessian is too large to form.

Each step is found by conjugate gradients, preconditioned by the diagonal of the centred Hessian,
and only as exactly as the distance from the optimum warrants.
"""

from collections.abc import Callable

import numpy as np

from truefit.arrays import Array, inner
from truefit.problem import Hessian, Point, Problem
from truefit.problem.duality import DUAL_ROUNDING
from truefit.solvers.factor import free_step
from truefit.solvers.result import Goal, Solution
from truefit.solvers.smooth.newton import Step, newton

METHOD = "Newton-CG"
FREE_LIMIT = 1000  # unpenalised coordinates that a dual point can be balanced in
STEP_LIMIT = 2000


def newton_cg(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    if start is None and problem.unpenalised and problem.loss.quadratic:
        # Plain conjugate gradients stay in the row space, where the shortest solution lies.
        start = problem.origin() + _direction(problem, problem.start(), goal, scaled=False).change
    return newton(problem, start, goal, _direction, METHOD, curved=False)


def _direction(problem: Problem, point: Point, goal: Goal, scaled: bool = True) -> Step:
    hessian = Hessian(problem, point)
    precondition = _preconditioner(hessian, scaled)
    value = problem.value(point)
    loose = loose_columns(problem)
    bounded = len(loose) * problem.loss.outputs <= FREE_LIMIT and not problem.unpenalised
    bounded &= goal.prove
    ease = inverse_penalty(problem, loose)
    gradient = problem.gradient(point)
    change, residual = np.zeros_like(gradient), gradient.copy()
    search = -precondition(residual)
    first = size = -inner(residual, search)
    threshold = goal.tol if problem.loss.stiffness else 0.1 * goal.tol**0.5
    decrease, last = 0.0, size <= 0
    for _ in range(STEP_LIMIT if size > 0 else 0):
        pushed = hessian.times(search)
        if (bend := inner(search, pushed)) <= 0:
            break
        change += size / bend * search
        residual += size / bend * pushed
        decrease += 0.5 * size / bend * size
        nearness = problem.relative(decrease, value)
        smoothed = precondition(residual)
        before, size = size, inner(residual, smoothed)
        remaining = value - decrease if problem.loss.quadratic else value
        if size <= DUAL_ROUNDING**2 * 1e-4 * value:
            last = True if problem.loss.quadratic and bounded else nearness <= goal.tol
            break
        if bounded and (problem.loss.quadratic or nearness <= threshold):
            # What the residual would add to the duality gap after this step.
            gap = problem.relative(0.5 * inner(residual * ease, residual), remaining)
            if last := gap <= 0.3 * goal.tol and 0.5 * size <= 0.03 * goal.tol * remaining:
                break
        elif size <= first * _forcing(problem, nearness, goal):
            last = nearness <= goal.tol
            break
        search *= size / before
        search -= smoothed
    if last and bounded:
        change += free_step(hessian, residual, loose)
    return Step(change, decrease, last, bounded)


def _forcing(problem: Problem, nearness: float, goal: Goal) -> float:
    """The share of the squared residual that a step may leave."""
    if nearness <= goal.tol and goal.prove:
        return 1e-6  # the decrement is about to serve as the certificate
    return 1e-18 if problem.loss.quadratic else min(0.05, nearness**0.5)


def loose_columns(problem: Problem) -> Array:
    """The columns that a dual point must balance exactly: the unpenalised, and a few whose
    units are so large beside the others' that the penalty hardly reaches them."""
    free = problem.penalty.free
    sizes = problem.data.moments.squares / np.where(free, np.inf, problem.penalty.l2)
    large = np.flatnonzero(sizes > 1e6 * problem.data.total_weight)
    return np.union1d(np.flatnonzero(free), large[np.argsort(-sizes[large])[:32]])


def inverse_penalty(problem: Problem, loose: Array) -> Array:
    """1 / l2, and zero for the loose columns."""
    l2 = problem.penalty.l2.copy()
    l2[loose] = np.inf
    return 1 / l2


def _preconditioner(hessian: Hessian, scaled: bool) -> Callable[[Array], Array]:
    problem = hessian.problem
    data = problem.data
    sums, diagonal = hessian.moments
    means = np.zeros_like(sums)
    if data.intercept:
        means[:, :-1] = sums[:, :-1] / (sums[:, -1:] + 1e-300)
        diagonal = np.maximum(diagonal - means * sums, 1e-12 * diagonal)
    if not scaled:
        diagonal = np.full_like(diagonal, diagonal.max())
    # With more columns than rows most eigenvalues equal the penalty, and scaling would part them.
    share = np.where(problem.penalty.free, 1.0, 0.01 if data.width > data.rows else 1.0)
    diagonal = share * diagonal + problem.penalty.l2
    inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-300)

    def precondition(residual: Array) -> Array:
        out = (residual - means * residual[:, -1:]) * inverse
        out[:, -1] -= np.vecdot(means, out)
        if problem.loss.shift_invariant:
            out -= out.mean(axis=0)
        return out

    return precondition
