"""Squared loss with an L1 term or bounds, at a run of strengths, on few enough columns for X'X.

The quadratic model is then the loss itself, so each solution is a few updates of the last one's
factor and touches no row. The same sums certify the whole run or, where they would lose digits, one
pass over the rows does.
"""

from collections.abc import Sequence

import numpy as np

from truefit.arrays import Array
from truefit.kernels.coordinates import Terms
from truefit.problem import NormalEquations, Problem
from truefit.problem.duality import DUAL_ROUNDING, least_squares_gaps
from truefit.solvers.costs import FEW
from truefit.solvers.l1.gram_model import GramModel
from truefit.solvers.l1.proximal import ProximalNewton
from truefit.solvers.result import Goal, Solution

METHOD = "active set"
WIDEST = 3000


def suits_a_run(problem: Problem, strengths: Sequence[float] | Array) -> bool:
    data = problem.data
    if len(strengths) > 1:
        few = data.width <= (WIDEST if data.design.dense else WIDEST // 2)
        if problem.penalty.l2.any():  # far more columns than rows may then be in use
            few &= data.width <= max(800, 3 * data.rows)
    else:  # with no path to share the matrix, sweeps of the columns may be cheaper
        few = data.width <= max(FEW, min(data.rows / 2, (data.entries / 2) ** 0.5, WIDEST))
    return (
        few
        and data.resident
        and problem.loss.quadratic
        and not problem.penalty.smooth
        and min(strengths) > 0
    )


def one_lasso(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    return lasso_run(problem, [1.0], start, goal)[0]


def lasso_run(
    problem: Problem,
    strengths: Sequence[float] | Array,
    start: Array | None,
    goal: Goal,
    sums: NormalEquations | None = None,
) -> list[Solution]:
    sums, strengths = sums or problem.normal_equations(), np.array(strengths, np.float64)
    model = GramModel(sums.gram)
    l1, l2, lower, upper = problem.penalty.terms
    coef = (problem.origin() if start is None else problem.penalty.clip(start))[0].copy()
    slope = sums.slope[0] + coef @ sums.gram - sums.constant[0] * sums.gram[-1]
    rounding = 0.1 * DUAL_ROUNDING * np.sqrt(2 * sums.losses[0] * model.bend)
    allowed = 0.01 * min(goal.tol, 1e-6) * l1
    if goal.hurry and goal.tol > 1e-6:
        allowed = 0.1 * min(goal.tol, 1e-4) * l1
    gap = 0.3 * min(goal.tol, 1e-4) * (goal.hurry and len(coef) > FEW)
    terms = Terms(l1, l2, lower, upper, allowed)
    coefs = model.follow(terms, strengths, rounding, coef, slope, gap)
    gaps, duals = least_squares_gaps(problem, strengths, coefs, goal.keep_dual, sums)
    found = []
    for at, gap in enumerate(gaps.tolist()):
        if gap <= goal.tol:
            dual = None if duals is None else duals[at : at + 1]
            found.append(Solution(coefs[at : at + 1], goal.certify(gap, METHOD, 1), dual))
        else:  # X'X has lost digits, which steps from the rows recover
            scaled = problem.with_penalty(problem.penalty.scaled(strengths[at]))
            found.append(ProximalNewton()(scaled, coefs[at : at + 1], goal))
    return found
