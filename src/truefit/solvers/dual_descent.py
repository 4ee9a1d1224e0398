"""Coordinate ascent in the dual, for one output and an L2 penalty on every feature:

    maximise  −Σᵢ weightᵢ · loss*(uᵢ) − ½ Σⱼ (X'Su)ⱼ² / l2ⱼ,   subject to Σᵢ weightᵢ uᵢ = 0

A step costs one row's entries, which suits wide, sparse X. The constraint, which comes from the
free intercept, is met by the method of multipliers: within a sweep the intercept is tied to its
last value, and after it the tie moves. If progress is slow the caller hands over to Newton.
"""

import numpy as np

from truefit.arrays import Array, frozen
from truefit.kernels import dual_descent as kernels
from truefit.problem import Data, Problem
from truefit.problem.data import require_finite
from truefit.problem.duality import Bound, duality_gap
from truefit.solvers.result import Goal, Solution

METHOD = "dual coordinate ascent"
PATIENCE = 120  # the sweeps that we will wait for, at the present rate
TIE = 0.1  # the intercept's reach within a sweep, as a share of a typical row's
DAMPING = 0.75  # moving the tie the whole way makes the intercept oscillate


def dual_descent(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    data = problem.data
    assert problem.loss.row_rule is not None
    rows, rule = data.features.layout, int(problem.loss.row_rule)
    y = frozen(np.array(data.y.ravel(), np.float64))
    weights = data.weigh(np.ones(data.rows))
    ease = np.append(1 / problem.penalty.l2[: data.features.shape[1]], 0.0)
    uniform = bool((ease[:-1] == ease[0]).all())
    state = kernels.DualState(np.zeros(data.rows), np.zeros(len(ease)), ease, np.empty(data.rows))
    kernels.row_norms(rows, ease, uniform, state.reach)
    require_finite(state.reach)
    if data.intercept:
        ease[-1] = TIE * np.median(state.reach) + 1 / data.total_weight
        state.reach[:] += ease[-1]
        state.coef[-1] = (problem.origin() if start is None else start)[0, -1]
    coef = state.coef[None, : data.width]

    random = np.random.default_rng(goal.seed)
    order = np.flatnonzero(weights)
    gaps = [np.inf] * 4
    for sweep in goal.steps(2 * PATIENCE):
        random.shuffle(order)
        value, gap = kernels.sweep(rows, rule, y, weights, order, uniform, state)
        gaps.append(problem.relative(gap, value))
        goal.report(METHOD, sweep, gaps[-1])
        rate = min(1.0, (gaps[-1] / (gaps[-4] + 1e-300)) ** (1 / 3))
        if sweep > 3 and gaps[-1] * rate <= goal.tol:
            bound = _bound(problem, coef, state.dual, goal)
            if bound.gap <= goal.tol:
                return Solution(coef, goal.certify(bound.gap, METHOD, sweep), bound.dual)
        if sweep > 8 and not gaps[-1] * rate**PATIENCE <= goal.tol:
            break
        state.coef[-1] -= DAMPING * ease[-1] * (weights @ state.dual)
    bound = _bound(problem, coef, state.dual, goal)
    best = coef if bound.loss < problem.null_loss else problem.origin()
    return Solution(best, goal.certify(bound.gap, METHOD, sweep), bound.dual)


def _bound(problem: Problem, coef: Array, dual: Array, goal: Goal) -> Bound:
    data = problem.data
    if data.intercept:
        # Shrink the heavier sign until the sum is zero. Towards zero, duals stay feasible.
        heavier = dual * data.weighted_sum(dual) > 0
        if heavier.any():
            dual = dual * (
                1 - heavier * data.weighted_sum(dual) / data.weighted_sum(dual * heavier)
            )

    def pairing(block: Data) -> tuple[Array, Array]:
        return block.design.matvec(coef), dual[None, block.span]

    return duality_gap(problem, coef, pairing, goal.keep_dual)
