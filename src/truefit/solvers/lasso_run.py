"""Squared loss with an L1 term or bounds, at a run of strengths, on few enough columns for X'X.

The quadratic model is then the loss itself, so each solution is a few updates of the last one's
factor and touches no row. One pass over the rows certifies the whole run.
"""

from collections.abc import Sequence

import numpy as np

from truefit.arrays import Array
from truefit.kernels.coordinates import Terms
from truefit.problem import Hessian, Problem
from truefit.problem.duality import DUAL_ROUNDING, least_squares_gaps
from truefit.solvers.compressed import Compressed
from truefit.solvers.gram_model import GramModel
from truefit.solvers.proximal import ProximalNewton
from truefit.solvers.result import Goal, Solution

METHOD = "active set"
WIDEST = 3000


def suits_a_run(problem: Problem, strengths: Sequence[float] | Array) -> bool:
    data = problem.data
    few = data.width <= (WIDEST if data.design.dense else WIDEST // 2)
    return (
        few
        and data.resident
        and problem.loss.quadratic
        and not problem.penalty.smooth
        and min(strengths) > 0
    )


def from_known_sums(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    """Where X'X is at hand and the rows are not: solve from it, and certify in one pass."""
    few_rows = Compressed(problem, problem.normal_equations())
    found = ProximalNewton()(few_rows.reduced, None, goal)
    coef = few_rows.lift(found.coef)
    (gap,), _ = least_squares_gaps(problem, np.ones(1), coef, False)
    return Solution(coef, goal.certify(gap, METHOD, found.certificate.iterations))


def lasso_run(
    problem: Problem, strengths: Sequence[float] | Array, start: Array | None, goal: Goal
) -> list[Solution]:
    point = problem.start(start)
    model = GramModel.of(Hessian(problem, point), np.arange(problem.data.width))
    l1, l2, lower, upper = problem.penalty.terms
    coef, slope = point.coef[0].copy(), point.slope[0].copy()
    rounding = 0.1 * DUAL_ROUNDING * np.sqrt(2 * point.loss * model.bend)
    allowed = 0.01 * min(goal.tol, 1e-6) * l1
    coefs = np.empty((len(strengths), len(coef)))
    for at, strength in enumerate(strengths):
        terms = Terms(strength * l1, strength * l2, lower, upper, strength * allowed + rounding)
        model.minimise(terms, coef, slope)
        coefs[at] = coef

    gaps, duals = least_squares_gaps(problem, np.asarray(strengths), coefs, goal.keep_dual)
    found = []
    for at, gap in enumerate(gaps.tolist()):
        if gap <= goal.tol:
            dual = None if duals is None else duals[at : at + 1]
            found.append(Solution(coefs[at : at + 1], goal.certify(gap, METHOD, 1), dual))
        else:  # X'X has lost digits, which steps from the rows recover
            scaled = problem.with_penalty(problem.penalty.scaled(strengths[at]))
            found.append(ProximalNewton()(scaled, coefs[at : at + 1], goal))
    return found
