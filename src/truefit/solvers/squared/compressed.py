"""Far more rows than columns, under squared loss.

The loss depends on the rows only through X'SX, X'Sy and y'Sy. So the rows can be replaced by the
p + 1 rows of a Cholesky factor of those sums, which every solver then reads in no time.
"""

import numpy as np

from truefit.arrays import Array
from truefit.design import Dense
from truefit.problem import Data, NormalEquations, Problem
from truefit.solvers.factor import square_root
from truefit.solvers.squared.spectrum import partial_out


class Compressed:
    """An equivalent problem, `reduced`, with few rows and the intercept solved for."""

    def __init__(self, problem: Problem, sums: NormalEquations) -> None:
        width = problem.data.features.shape[1]
        gram = np.block([[sums.gram, -sums.slope.T], [-sums.slope, 2 * sums.losses[:, None]]])
        self._means = None
        if problem.data.intercept:
            others = np.delete(np.arange(len(gram)), width)
            self._means = gram[width, others] / gram[width, width]
            gram = partial_out(
                gram[np.ix_(others, others)], self._means[None] * gram[width, width] ** 0.5
            )
            self._means[-1] += sums.constant[0]
        rows = np.vstack([square_root(gram)[0].T, np.zeros(len(gram))])
        data = Data(Dense(np.ascontiguousarray(rows[:, :-1])), rows[None, :, -1].copy())
        self.reduced = Problem(data, problem.loss, problem.penalty.columns(np.arange(width)))

    def lift(self, reduced: Array) -> Array:
        if self._means is None:
            return reduced
        return np.column_stack([reduced, self._means[-1] - reduced @ self._means[:-1]])

    def lower(self, coef: Array) -> Array:
        return coef[:, : self.reduced.data.width]
