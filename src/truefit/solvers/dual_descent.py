"""Coordinate ascent in the dual, for an L2 penalty on every feature:

    maximise  −Σᵢ weightᵢ · loss*(uᵢ) − ½ Σⱼ (X'Su)ⱼ² / l2ⱼ,   subject to Σᵢ weightᵢ uᵢ = 0

A step costs one row's entries, which suits wide, sparse X, and rows whose dual is stuck at a limit
sit out until the rest have settled. The constraint, which comes from the free intercept, is met by
the method of multipliers: within a sweep the intercept is tied to its last value, and after it the
tie moves. If progress is slow the caller hands over to Newton's method.
"""

import numpy as np

from truefit import threads
from truefit.arrays import Array, frozen, inner
from truefit.kernels import dual_descent as kernels
from truefit.losses import CrammerSinger
from truefit.problem import Problem
from truefit.problem.data import require_finite
from truefit.problem.duality import Bound, balanced, given_dual
from truefit.solvers.result import Goal, Solution

METHOD = "dual coordinate ascent"
TIE = 0.1  # the intercept's reach within a sweep, as a share of a typical row's
DAMPING = 0.75  # moving the tie the whole way makes the intercept oscillate


def suits_the_dual(problem: Problem) -> bool:
    loss, data = problem.loss, problem.data
    has_sweep = loss.row_rule is not None or isinstance(loss, CrammerSinger)
    # Dense rows are dear to sweep, and may have to be copied.
    readable = not data.design.dense or (loss.stiffness > 0 and data.entries <= 2**26)
    # With many rows to a column, conjugate gradients are faster on a loss without corners.
    shaped = not loss.smooth or 2 * data.width > data.rows
    return has_sweep and readable and shaped and problem.penalty.free.sum() == data.intercept


def dual_descent(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    data, rule = problem.data, problem.loss.row_rule
    rows = data.features.layout
    y = frozen(np.array(data.y.ravel(), np.float64))
    weights = data.weigh(np.ones(data.rows))
    ease = np.append(1 / problem.penalty.l2[: data.features.shape[1]], 0.0)
    uniform = bool((ease[:-1] == ease[0]).all())
    duals, coefs = (np.zeros((size, problem.loss.outputs)) for size in (data.rows, len(ease)))
    dual, coef, reach = duals.T, coefs.T[:, : data.width], np.empty(data.rows)
    kernels.row_norms(rows, ease, uniform, reach)
    require_finite(reach)
    if start is not None and problem.loss.smooth:
        dual[:], coef[:] = _resume(problem, start, ease[: data.width])
    if data.intercept:
        ease[-1] = TIE * np.median(reach) + 1 / data.total_weight
        reach += ease[-1]
        coef[:, -1] = (problem.origin() if start is None else start)[:, -1]

    def sweep_over(order: Array, leeway: float) -> tuple[float, float, int, float]:
        if rule is None:
            state = kernels.DualState(duals, coefs, ease, reach)
            return kernels.joint_sweep(rows, y, weights, order, state, leeway)
        state = kernels.DualState(duals[:, 0], coefs[:, 0], ease, reach)
        return kernels.sweep(rows, rule, y, weights, order, uniform, state, leeway)

    # The sweeps that we will wait for, at the present rate. Corners slow Newton's method too.
    patience = 1500 if problem.loss.stiffness else 120
    random = np.random.default_rng(goal.seed)
    everyone = np.flatnonzero(weights)
    order, leeway, work, value = everyone.copy(), 1e100, 0.0, 0.0
    history = [(0.0, np.inf)] * 4  # the work done, in sweeps of all rows, and the gap then
    for sweep in goal.steps(100 * patience):
        random.shuffle(order)
        whole = len(order) == len(everyone)
        work += len(order) / len(everyone) + 0.01
        seen, gap, kept, leeway = sweep_over(order, leeway)
        value = seen if whole else value
        history.append((work, gap := problem.relative(gap, value)))
        goal.report(METHOD, sweep, gap)
        threads.stop_if_abandoned()
        order, (then, earlier) = order[:kept], history[-max(4, sweep // 2)]
        rate = min(1.0, gap / (history[-4][1] + 1e-300)) ** (1 / 3)
        if sweep > 3 and gap * rate <= goal.tol * (1 if whole else 0.5):
            bound = _bound(problem, coef, dual, goal)
            if bound.gap <= goal.tol:
                return Solution(coef, goal.certify(bound.gap, METHOD, sweep), bound.dual)
            order = everyone.copy()
        foreseen = gap * min(1.0, gap / (earlier + 1e-300)) ** (patience / (work - then))
        if work > 2 * patience or (work > patience / 10 and not foreseen <= goal.tol):
            break
        coefs[-1] -= DAMPING * ease[-1] * (dual @ weights)
    bound = _bound(problem, coef, dual, goal)
    best = coef if bound.loss < problem.null_loss else problem.origin()
    return Solution(best, goal.certify(bound.gap, METHOD, sweep), bound.dual)


def _resume(problem: Problem, start: Array, ease: Array) -> tuple[Array, Array]:
    """The duals that the loss has at `start`, scaled down to give about its coefficients."""
    data, loss = problem.data, problem.loss
    dual = data.each_row(lambda block: loss.evaluate(block.design.matvec(start), block.y)[1])
    coef = -data.correlations(dual) * ease
    scale = np.clip(inner(coef, start) / (inner(coef, coef) + 1e-300), 0, 1)
    return scale * dual, scale * coef


def _bound(problem: Problem, coef: Array, dual: Array, goal: Goal) -> Bound:
    return given_dual(
        problem, np.ascontiguousarray(coef), balanced(problem.data, dual), goal.keep_dual
    )
