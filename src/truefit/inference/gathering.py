"""Information from what a solver had at hand, or from the rows again."""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from truefit.arrays import Array, inner
from truefit.inference.information import Information, Root
from truefit.inference.sandwich import on_host, whitened_gram
from truefit.losses import Loss
from truefit.penalties import Penalty
from truefit.problem import Data, Hessian, Point, Problem
from truefit.solvers import Goal, Solution
from truefit.solvers.costs import LARGEST_MATRIX, Costs
from truefit.solvers.factor import Factor, factorise
from truefit.solvers.line_search import line_search
from truefit.solvers.smooth.newton import factored_step

KEPT_ORDER = 1000  # coefficients, beyond which a fit does not keep its factor: 4 MB
EXACT = 1e-6  # a relative error in the variances that nobody will see
TOLERABLE = 2e-3  # one that shows in a standard error's third digit
USELESS = 0.1  # and one that could change a conclusion


def after_fit(data: Data, loss: Loss, solution: Solution) -> tuple[Information, Array]:
    """Also the coefficients, which are the solution's unless they have been taken further.

    More work is done only where the solver's factor will not do.
    """
    if (remains := solution.remains) is None:
        return _information(data, loss, np.empty(0), np.empty(0), None), solution.coef
    factor, root, coef, losses = remains.factor, None, solution.coef, remains.losses
    if len(factor.null.T) <= KEPT_ORDER:
        problem = unpenalised(data, loss)
        stale = 0.0 if remains.step is None else data.largest_change(remains.step)
        # The gap of all rows can hide a rare level that is still on its way.
        if np.inf > stale > 2 * EXACT**0.5 and _is_cheap(problem):
            point = problem.start(coef)
            factor = factorise(Hessian(problem, point))
            step = factored_step(problem, point, Goal(), factor)
            coef, losses = point.coef + step.change, np.array([point.loss - step.decrement])
            stale = data.largest_change(step.change)
        if stale > TOLERABLE or (stale > EXACT and _is_cheap(problem)):
            point = Point(coef, 0.0, coef)
            factor, stale = factorise(Hessian(problem, point)), 0.0
        root = _root(data, factor, stale)
        # This is quick beside the solver's own refinement of such a problem.
        if factor.condition > 1e8 and data.width <= 64 and data.resident:
            root = _sharpened(problem, coef, root)
    return _information(data, loss, losses, remains.null_losses, root), coef


def from_rows(problem: Problem, coef: Array) -> tuple[Information, float]:
    """At the coefficients of one target. Also how far from the optimum these rows put them."""
    point, root, fall = problem.start(coef), None, 0.0
    if coef.size <= LARGEST_MATRIX and not _is_wide(problem.data):
        factor = factorise(Hessian(problem, point))
        root = replace(_root(problem.data, factor, 0.0), rounding=0.0)
        if factor.condition > 1e7:
            root = _sharpened(problem, coef, root)
        slope = point.slope.reshape(1, -1)
        fall = 0.5 * inner(slope, factor.inverse(slope))
    losses = np.array([point.loss]), np.array([problem.null_loss])
    found = _information(problem.data, problem.loss, *losses, root)
    return found, problem.relative(fall, point.loss)


def towards_the_limit(problem: Problem, coef: Array) -> tuple[Array, Information] | None:
    """Where columns separate some rows, go on until those rows count for nothing.

    The coefficients that the other rows determine have a limit, and so have their variances. The
    variances of the rest grow with each step. None if nothing settles.
    """
    if coef.size > LARGEST_MATRIX or _is_wide(problem.data):
        return None
    point, earlier, rank = problem.start(coef), None, None
    for _ in range(30):
        factor = factorise(Hessian(problem, point))
        step, root = factored_step(problem, point, Goal(), factor), _root(problem.data, factor, 0.0)
        if factor.rank != (rank := rank or factor.rank) or step.decrement > 0.01 * point.loss:
            return None
        if earlier and step.decrement < 1e-7 * point.loss / problem.data.total_weight:
            losses = np.array([point.loss]), np.array([problem.null_loss])
            found = _information(problem.data, problem.loss, *losses, replace(root, rounding=0.0))
            return point.coef, replace(found, earlier=earlier)
        point, earlier = line_search(problem, point, step.change) or point, root
    return None


def unpenalised(data: Data, loss: Loss) -> Problem:
    return Problem(data, loss, Penalty(np.zeros(data.width)))


def _information(
    data: Data, loss: Loss, losses: Array, null_losses: Array, root: Root | None
) -> Information:
    def terms(block: Data) -> tuple[float]:
        weights = 1.0 if block.weights is None else np.asarray(block.weights)
        return (np.sum(weights * loss.saturated(np.asarray(block.y))),)

    rows, fractions, logs = data.weighing
    saturated = data.total(terms)[0] if loss.separable else 0.0
    sums = float(logs), float(saturated), losses, null_losses
    return Information(int(rows), data.total_weight, not fractions, *sums, root)


def _root(data: Data, factor: Factor, stale: float) -> Root:
    scale, kept, packed, weak, empty = factor.parts()
    return Root(
        data.design.shift, scale, kept, packed, weak, factor.null, empty, factor.rounding, stale
    )


def _is_wide(data: Data) -> bool:
    """So wide that, whatever is aliased, no residuals are likely to be left."""
    return data.width > max(2 * data.rows, KEPT_ORDER)


def _is_cheap(problem: Problem) -> bool:
    costs = Costs(problem)
    return costs.newton_step < max(2e7, 6 * costs.one_pass)


def _sharpened(problem: Problem, coef: Array, root: Root) -> Root:
    """Forming X'X squares the condition. Measured again in its own basis, X is well conditioned."""
    loss = problem.loss
    if loss.outputs > 1 and not loss.quadratic:
        return root
    basis = root.basis()

    def terms(block: Data) -> tuple[Array]:
        block, bend = on_host(block), np.ones((1, block.rows))
        if not loss.quadratic:
            bend = loss.curvature(block.design.matvec(coef), block.y).own
        return (whitened_gram(block.design, basis[:, None], np.sqrt(block.weigh(bend))),)

    (energy,) = problem.data.total(terms, basis.size)
    try:
        basis = solve_triangular(np.linalg.cholesky(energy), basis, lower=True)
    except np.linalg.LinAlgError:
        return replace(root, stale=1.0)
    return replace(root, kept=root.kept[:0], packed=np.empty(0), weak=basis, rounding=0.0)
