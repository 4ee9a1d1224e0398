"""Ridge at any number of strengths with more columns than rows, and its leave-one-out scores.

Let the rows be centred and scaled by the roots of their weights, and K = X diag(1 / l2) X'. Then

    c = (K + strength · I)⁻¹ y,   w = diag(1 / l2) X'c,

and row i's residual when it is left out is cᵢ over that inverse's iᵗʰ diagonal entry. One
eigendecomposition of K gives these for every strength.
"""

from collections.abc import Callable

import numpy as np

from truefit import threads
from truefit.arrays import EPSILON, Array, stacked_product
from truefit.certificate import Certificate
from truefit.problem import Data, Problem
from truefit.problem.data import require_finite
from truefit.problem.objective import PERFECT_FIT
from truefit.solvers.result import Goal
from truefit.solvers.row_space import column_ease


class WidePath:
    sums = None

    def __init__(self, problem: Problem) -> None:
        self._problem, data = problem, problem.data
        self._ease, self._roots = column_ease(problem), np.sqrt(data.weigh(np.ones(data.rows)))
        self._matrix = matrix = require_finite(data.features.outer(self._ease))
        if data.weights is not None:
            matrix *= np.outer(self._roots, self._roots)
        size, level = matrix.trace() or 1.0, self._roots / data.total_weight**0.5
        # Centre it, and set the intercept's direction apart by a negative eigenvalue.
        tie = matrix @ level
        tie -= 0.5 * (tie @ level - size / data.rows) * level
        matrix -= np.column_stack([tie, level]) @ np.vstack([level, tie])
        with threads.lend_to_blas(4 * data.rows):
            values, vectors = np.linalg.eigh(matrix)
        first = max(1, int(np.searchsorted(values, 8 * EPSILON * size)))
        self._values, self._vectors = values[first:], vectors[:, first:]
        unseen = vectors[:, 1:first]
        self._y = (data.y - problem.constant[:, None]) * self._roots
        self._y -= np.outer(self._y @ level, level)  # what rounding has left of the mean
        self._pull = self._y @ self._vectors
        # What no coefficients can fit, as where rows repeat.
        self._left, self._room = self._y @ unseen @ unseen.T, np.vecdot(unseen, unseen)
        # Huge rows or columns drown the other directions, which then seem small or absent.
        self.sound = bool(self._values.min(initial=np.inf) > 1e-11 * size)
        if self.sound and unseen.size:
            pulls = self._pulls(unseen.sum(axis=1)[None])[0, :-1]
            self.sound = bool(np.square(pulls) @ self._ease <= 1e-19 * size)

    @staticmethod
    def suits(problem: Problem) -> bool:
        """Other wide problems need the care that `RowSpace` takes."""
        data = problem.data
        if not (data.resident and data.on_host and data.intercept and 2 < data.rows < data.width):
            return False
        even = data.weights is None or data.weights.min() > 1e-6 * data.weights.max()
        return bool(even and not problem.unpenalised and column_ease(problem).all())

    def solutions(self, strengths: Array, goal: Goal) -> tuple[Array, list[Certificate]]:
        """Strengths × K × p coefficients, with gaps from the residuals of the equations for c."""
        data, mixes = self._problem.data, self._mixes(strengths)
        fitted = stacked_product(mixes, self._matrix)
        errors = self._y - self._left - fitted - strengths[:, None, None] * mixes
        values = np.square(self._y - fitted).sum(axis=2)
        values += strengths[:, None] * np.vecdot(mixes, fitted)
        least = PERFECT_FIT * np.vecdot(self._y, self._y) + 1e-300
        gaps = (np.vecdot(errors, errors) / np.maximum(values, least)).max(axis=1)
        coefs = self._pulls(mixes.reshape(-1, data.rows)).reshape(*mixes.shape[:2], -1)
        coefs[..., :-1] *= self._ease
        means = data.moments.sums[:-1] / data.total_weight
        coefs[..., -1] = self._problem.constant - coefs[..., :-1] @ means
        return coefs, [goal.certify(gap, "eigendecomposition", 1) for gap in gaps]

    def left_out(self, strengths: Array) -> Callable[[Data], Array]:
        """Gives a block's scores, strengths × K × rows, each from the fit without its row."""
        scale = np.maximum(strengths, 1e-150)[:, None, None]
        diagonal = (1 / (self._values + strengths[:, None])) @ np.square(self._vectors).T
        apart = self._room >= 1e-9  # from the span of the other rows
        errors = scale * self._mixes(strengths) + self._left * apart
        errors /= (scale * diagonal[:, None] + self._room * apart) * self._roots
        return lambda block: block.y - errors[..., block.span]

    def _pulls(self, mixes: Array) -> Array:
        """X'c of the scaled rows, for each c."""
        data = self._problem.data
        return Data(data.design, data.y).correlations(mixes * self._roots)

    def _mixes(self, strengths: Array) -> Array:
        shrunk = self._pull / (self._values + strengths[:, None, None])
        return stacked_product(shrunk, self._vectors.T)
