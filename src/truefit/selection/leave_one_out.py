"""Each row's scores from the fit without that row, found with no refit.

One Newton step from the full fit, with the row's own terms taken out, moves its scores z to

    z + (I − QC)⁻¹ Q g,   where Q = x H⁻¹ x',

C and g are the row's weighted curvature and slope, and H is the Hessian over the coefficients that
are free to move (Rahnama Rad and Maleki, "A scalable estimate of the out-of-sample prediction error
via approximate leave-one-out cross-validation", 2020). For ridge the step is exact.
"""

from itertools import combinations_with_replacement

import numpy as np

from truefit.arrays import Array, add_to_diagonal
from truefit.errors import InputError
from truefit.penalties import movable
from truefit.problem import Data, Hessian, Point, Problem
from truefit.selection.scoring import Predictor
from truefit.solvers.costs import LARGEST_MATRIX
from truefit.solvers.factor import Factor
from truefit.solvers.row_space import RowSpace


class LeaveOneOut:
    def __init__(self, problem: Problem) -> None:
        data = problem.data
        wide = problem.penalty.smooth and 2 * data.rows <= data.width
        if problem.penalty.smooth:
            require_affordable(problem.loss.outputs * (data.rows if wide else data.width))
        self._problem = problem
        self._reduced = RowSpace(problem).reduced if wide else problem

    def predictor(self, strength: float, coef: Array) -> Predictor:
        """For the solution `coef` at that multiple of the penalty."""
        loss, problem = self._problem.loss, self._reduced
        scores = self._problem.data.each_row(lambda block: block.design.matvec(coef))
        moving = np.ones(problem.shape, bool)
        if not problem.penalty.smooth:
            l1, _, lower, upper = problem.penalty.terms
            moving = movable(coef, l1, lower, upper)
        if not moving.any():
            return lambda block: scores[None, :, block.span]
        columns = np.flatnonzero(moving.any(axis=0))
        require_affordable(loss.outputs * len(columns))
        some = None if len(columns) == problem.data.width else columns
        hessian = Hessian(problem, Point(coef, 0.0, coef, scores))
        matrix = hessian.of_loss(some)
        add_to_diagonal(matrix, strength * problem.penalty.l2[columns])
        inverse = _inverse(matrix, moving[:, columns].ravel()).reshape(
            (loss.outputs, len(columns)) * 2
        )

        def predict(block: Data) -> Array:
            block = problem.data.subset(block.span)  # with the fit's own columns and weights
            design = block.design if some is None else block.design.columns(some)
            own = scores[:, block.span]
            slope, curvature = block.weigh(loss.evaluate(own, block.y)[1]), hessian.curvature(block)
            forms = np.empty((len(own), *own.shape))
            for k, other in combinations_with_replacement(range(len(own)), 2):
                forms[k, other] = forms[other, k] = design.quadratic_forms(inverse[k, :, other])
            if len(own) == 1:
                return own + forms * slope / np.maximum(1 - forms * curvature.diagonal, 1e-12)
            room = (1 + 1e-12) * np.eye(len(own)) - curvature.times(forms).transpose(2, 0, 1)
            moves = np.linalg.solve(room, (forms * slope).sum(axis=1).T[..., None])
            return (own + moves[..., 0].T)[None]

        return predict


def _inverse(matrix: Array, moving: Array) -> Array:
    matrix[~moving] = matrix[:, ~moving] = 0
    return Factor.plain(matrix).inverse(np.eye(len(matrix)))


def require_affordable(order: int) -> None:
    if order > LARGEST_MATRIX:
        raise InputError(
            f"Leave-one-out needs a matrix of order {order:,} here; the limit is "
            f"{LARGEST_MATRIX:,}. Give cv a number of folds."
        )
