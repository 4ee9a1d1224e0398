"""Ridge at any number of strengths from one eigendecomposition, and its leave-one-out scores.

In a basis B that makes both the loss and the penalty diagonal, each direction is a problem in one
variable. With U = XB', row i has the leverage hᵢ = weightᵢ Σₖ Uᵢₖ² / (valueₖ + strength), and its
residual when it is left out is its residual divided by 1 − hᵢ.
"""

from collections.abc import Callable

import numpy as np

from truefit.arrays import Array, stacked_product
from truefit.certificate import Certificate
from truefit.problem import Data, NormalEquations, Problem
from truefit.problem.objective import PERFECT_FIT
from truefit.solvers.costs import Costs
from truefit.solvers.result import Goal
from truefit.solvers.row_space import RowSpace
from truefit.solvers.squared.spectrum import Spectrum, lost_share
from truefit.solvers.squared.wide_path import WidePath


def ridge_path(problem: Problem, sums: NormalEquations | None = None) -> "RidgePath | WidePath":
    if sums is None and WidePath.suits(problem) and (path := WidePath(problem)).sound:
        return path
    return RidgePath(problem, sums)


class RidgePath:
    def __init__(self, problem: Problem, sums: NormalEquations | None = None) -> None:
        costs = Costs(problem)
        wide = sums is None and costs.ridge_path_by_rows < costs.ridge_path_by_columns
        self._original, self._space = problem, RowSpace(problem) if wide else None
        self._problem = problem = self._space.reduced if self._space else problem
        self._sums = sums or problem.normal_equations()
        self._spectrum = Spectrum.of(self._sums.gram, problem.penalty.l2)
        self._pull = -self._sums.slope @ self._spectrum.basis.T

    @property
    def sums(self) -> NormalEquations | None:
        """Those of the problem's own columns, if it was solved in them."""
        return None if self._space else self._sums

    @staticmethod
    def suits(problem: Problem) -> bool:
        costs = Costs(problem)
        if problem.data.known_sums:
            return True
        return min(costs.ridge_path_by_rows, costs.ridge_path_by_columns) <= costs.iterative_path

    def solutions(self, strengths: Array, goal: Goal) -> tuple[Array, list[Certificate]]:
        """Strengths × K × p coefficients, with gaps from the normal equations' residuals."""
        gram, slope, null_losses, constant = self._sums
        basis, l2 = self._spectrum.basis, self._problem.penalty.l2
        ease = self._ease(strengths)[:, None]
        coefs = stacked_product(self._pull * ease, basis)
        gradients = stacked_product(coefs, gram) + slope + strengths[:, None, None] * l2 * coefs
        gaps = 0.5 * (np.square(stacked_product(gradients, basis.T)) * ease).sum(axis=2)
        values = null_losses + 0.5 * (coefs * (gradients + slope)).sum(axis=2)
        gaps = (gaps / np.maximum(values, PERFECT_FIT * null_losses + 1e-300)).max(axis=1)
        if self._problem.data.intercept:
            coefs[..., -1] += constant
        if self._space:
            coefs = self._space.lift(coefs.reshape(-1, len(l2))).reshape(*coefs.shape[:2], -1)
        if self._space or len(basis) < np.count_nonzero(gram.diagonal()):
            gaps = np.maximum(gaps, lost_share(self._original, strengths, coefs, self.sums))
        return coefs, [goal.certify(gap, "eigendecomposition", 1) for gap in gaps]

    def left_out(self, strengths: Array) -> Callable[[Data], Array]:
        """Gives a block's scores, strengths × K × rows, each from the fit without its row."""
        data, (basis, values, _) = self._problem.data, self._spectrum
        ease = self._ease(strengths)
        # How far a product with the basis can magnify the rounding of X.
        growth = (np.square(basis) @ self._sums.gram.diagonal() / values).max(initial=1) ** 0.5
        rough = data.entries * data.width > 1e9 and data.rows > 10 * data.width and growth < 300
        rough &= data.on_host
        unit, shares = basis / np.sqrt(values)[:, None], ease * values
        # Each fit is the weakest one and a change, which is no larger than its own residuals.
        weakest = ease[strengths.argmin()]
        coef = (self._pull * weakest) @ basis
        changes = (self._pull * ((weakest - ease) * np.sqrt(values))[:, None]).reshape(
            -1, len(unit)
        )
        size = np.abs(changes).max(initial=0) or 1.0  # whatever the units of y, float32 holds these
        changes /= size

        def predict(block: Data) -> Array:
            if self._space:
                block = data.subset(block.span)  # with the fit's own columns
            if not rough:
                return block.y - self._errors(block, strengths)
            # So float32 gives the changes well enough, and small leverages too.
            projected = block.design.rough_matvec(unit)
            errors = np.multiply(
                changes.astype(projected.dtype) @ projected, size, dtype=np.float64
            )
            errors = errors.reshape(len(strengths), len(block.y), -1)
            errors += block.y - self._sums.constant[:, None] - block.design.matvec(coef)
            leverages = block.weigh(
                shares.astype(projected.dtype) @ np.square(projected, out=projected)
            )
            errors /= np.subtract(1, leverages, dtype=np.float64)[:, None]
            if len(large := np.flatnonzero(~(leverages.max(axis=0) < 0.2))):
                errors[..., large] = self._errors(block.subset(large), strengths)
            return np.subtract(block.y, errors, out=errors)

        return predict

    def _errors(self, block: Data, strengths: Array) -> Array:
        basis, values, penalised = self._spectrum
        projected = block.design.matvec(basis)
        anchored = projected[np.flatnonzero(~penalised)]
        # Measure from the unpenalised fit, so that nothing cancels where that fit interpolates.
        withheld = (
            np.maximum(strengths[:, None], 1e-150) * penalised * self._ease(strengths) / values
        )
        withheld = np.vstack([withheld, 1 / values])
        residuals = (withheld[:, None] * self._pull) @ projected
        room = block.weigh(withheld @ np.square(projected, out=projected))
        free_residuals = block.y - self._sums.constant[:, None] - residuals[-1]
        free_room = 1 - room[-1]
        apart = free_room >= 1e-9  # from the span of the other rows
        errors = (residuals[:-1] + free_residuals * apart) / (room[:-1] + free_room * apart)[
            :, None
        ]
        lone = np.asarray(np.flatnonzero(block.weigh(np.square(anchored).sum(axis=0)) > 1 - 1e-9))
        if len(lone):
            errors, anchored = np.asarray(errors), np.asarray(anchored)
        for row in lone:
            errors[..., row] = self._lone_error(anchored[:, row], strengths)
        return errors

    def _lone_error(self, anchored: Array, strengths: Array) -> Array:
        """For a row that an unpenalised direction fits alone, such as the one row of a level.

        Without the row, the shortest solution has nothing along that direction.
        """
        basis, _, penalised = self._spectrum
        features = basis[:, : self._problem.data.features.shape[1]]
        direction = anchored @ features[~penalised] / (anchored @ anchored)
        along = features @ direction / (direction @ direction)
        return (self._pull * self._ease(strengths)[:, None]) @ along

    def _ease(self, strengths: Array) -> Array:
        return 1 / (self._spectrum.values + strengths[:, None] * self._spectrum.penalised)
