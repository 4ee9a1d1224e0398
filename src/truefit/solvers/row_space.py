"""Far more columns than rows, under an L2 penalty or none.

The optimum, or the shortest one, is a combination of the rows. So X can be replaced by any n × n
matrix L with LL' = X diag(1 / l2) X', under a unit penalty, and any tall solver used on that.
Unpenalised columns, and columns so large that they would drown the rest of LL', stay as they are.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import solve_triangular

from truefit.arrays import Array
from truefit.design import Dense, WithIntercept
from truefit.penalties import Penalty
from truefit.problem import Data, Problem
from truefit.problem.duality import given_dual
from truefit.solvers.factor import square_root
from truefit.solvers.result import Goal, Solution, Solver


def column_ease(problem: Problem) -> Array:
    """Each feature's 1 / l2, or zero if it must stay as it is."""
    data, width = problem.data, problem.data.features.shape[1]
    metric = np.ones(width) if problem.unpenalised else problem.penalty.l2[:width]
    sizes = np.divide(
        data.moments.squares[:width], metric, out=np.full(width, np.inf), where=metric > 0
    )
    usual = np.partition(sizes, -min(data.rows, width))[-min(data.rows, width)]
    apart = (sizes > 1e5 * usual) | (metric == 0)
    return np.divide(1, metric, out=np.zeros(width), where=~apart)


class RowSpace:
    """An equivalent problem, `reduced`, of about as many columns as rows."""

    def __init__(self, problem: Problem) -> None:
        data, l2 = problem.data, problem.penalty.l2
        self._data = data
        self._ease, width = column_ease(problem), data.features.shape[1]
        self._apart = np.flatnonzero(self._ease == 0)
        root, self._spanning = square_root(data.features.outer(self._ease))
        self._triangle = root[self._spanning]
        kept = [data.features.columns(self._apart).toarray()] if len(self._apart) else []
        features = Dense(np.hstack([root, *kept]))
        unit = np.full(root.shape[1], 0.0 if problem.unpenalised else 1.0)
        self.reduced = Problem(
            Data(WithIntercept(features) if data.intercept else features, data.y, data.weights),
            problem.loss,
            Penalty(np.concatenate([unit, l2[self._apart], l2[width:]])),
        )

    def lift(self, reduced: Array) -> Array:
        """Coefficients of the reduced problem, one set to a row, in the original columns."""
        rank, width = len(self._spanning), len(self._ease)
        mix = np.zeros((len(reduced), self._data.rows))
        mix[:, self._spanning] = solve_triangular(
            self._triangle, reduced[:, :rank].T, lower=True, trans="T"
        ).T
        coef = Data(self._data.design, self._data.y).correlations(mix)
        coef[:, :width] *= self._ease
        coef[:, np.append(self._apart, np.arange(width, coef.shape[1]))] = reduced[:, rank:]
        return coef


def in_row_space(solver: Solver) -> Solver:
    """`solver` on the reduced problem. The answer is certified against the original."""

    def solve(problem: Problem, start: Array | None, goal: Goal) -> Solution:
        space = RowSpace(problem)
        found = solver(space.reduced, None, replace(goal, keep_dual=True))
        coef = space.lift(found.coef)
        method = f"{found.certificate.method} in the row space"
        certificate = replace(found.certificate, method=method)
        if found.separating:
            effects = (np.square(coef) * problem.data.variances).sum(axis=0)
            return Solution(coef, certificate, separating=np.argsort(-effects)[:5].tolist())
        dual = found.dual
        if dual is None:
            dual = space.reduced.data.design.matvec(found.coef) - problem.data.y
        gap = max(given_dual(problem, coef, dual, enough=goal.tol).gap, certificate.gap)
        certificate = goal.certify(gap, method, certificate.iterations, certificate.measure)
        aliased = np.ones(problem.data.width, bool)
        return Solution(coef, certificate, dual, aliased=aliased, rank=found.rank)

    return solve
