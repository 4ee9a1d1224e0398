"""Squared loss with an L1 term, at a run of strengths, where X'X would be dear and X is sparse.

One model of the columns serves every strength. Each solution starts from where the last two point,
and one pass over the rows certifies the whole run.
"""

from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from truefit.arrays import Array
from truefit.kernels.coordinates import Terms
from truefit.problem import Hessian, Problem
from truefit.problem.duality import least_squares_gaps
from truefit.solvers.costs import FEW, Costs
from truefit.solvers.l1.column_model import ColumnModel
from truefit.solvers.l1.proximal import MOST_SWEEPS, allowed_error
from truefit.solvers.result import Goal, Solution

METHOD = "coordinate descent"
LIKELY_SWEEPS = 12  # for one strength


def suits_sweeps(problem: Problem, strengths: Sequence[float] | Array) -> bool:
    data = problem.data
    return (
        problem.penalty.l1 is not None
        and problem.fully_penalised
        and problem.loss.quadratic
        and data.resident
        and not data.design.dense
        and len(strengths) > 1
        and min(strengths) > 0
        and _patience(problem, data.width) > LIKELY_SWEEPS * len(strengths)
    )


def swept_run(
    problem: Problem, strengths: Sequence[float] | Array, start: Array | None, goal: Goal
) -> list[Solution]:
    """The first solutions, up to where sweeps prove slower than a matrix or fail to certify."""
    data, point = problem.data, problem.start(start)
    copied = np.arange(data.features.shape[1]), data.features.transposed()
    model = ColumnModel(Hessian(problem, point), np.arange(data.width), copied, 0)
    l1, l2, lower, upper = problem.penalty.terms
    coef, coefs = point.coef[0].copy(), list[Array]()
    for strength in strengths:
        terms = Terms(strength * l1, strength * l2, lower, upper, l1)
        size = strength * problem.penalty.value(coef[None])  # no more than the objective
        terms = terms._replace(allowed=allowed_error(terms, 0.3 * goal.tol, size, point, model))
        ahead = np.clip(2 * coef - coefs[-2], lower, upper) if len(coefs) > 1 else coef
        guess = np.where(ahead * coef > 0, ahead, 0.0)
        used = max(FEW + 1, 2 * int(np.count_nonzero(coef)))
        patience = _patience(problem, min(used, data.width)) + LIKELY_SWEEPS * (len(coefs) + 1)
        model.patience = min(patience, model.sweeps + MOST_SWEEPS)
        model.minimise(terms, coef, point.slope[0], guess)
        if model.stuck:
            break
        coefs.append(coef.copy())
    if not coefs:
        return []
    reached = np.array(strengths[: len(coefs)], np.float64)
    gaps, duals = least_squares_gaps(problem, reached, np.array(coefs), goal.keep_dual)
    found = (
        Solution(
            coefs[at][None], goal.certify(gap, METHOD, 1), None if duals is None else duals[[at]]
        )
        for at, gap in enumerate(gaps.tolist())
    )
    return list(takewhile(lambda one: one.certificate.converged, found))


def _patience(problem: Problem, used: int) -> float:
    return Costs(problem).sweeps_for_a_gram(used, problem.data.width)
