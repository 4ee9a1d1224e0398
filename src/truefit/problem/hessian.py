"""The second derivative of the loss and the L2 term at a point, as a matrix or an operator."""

from functools import cached_property
from itertools import combinations

import numpy as np

from truefit.arrays import Array
from truefit.design import Design
from truefit.losses import Curvature
from truefit.problem.data import Data
from truefit.problem.objective import Point, Problem


class Hessian:
    """Its coordinates are those of the flattened K × p coefficients."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem = problem
        self.point = point
        # Where a loss is flat no row may bend a direction, which must still get a finite step.
        stiffness = problem.loss.stiffness
        self._damping = 1e-12 * stiffness * problem.data.moments.squares if stiffness else None
        self._curvatures: dict[str, Curvature] = {}

    def curvature(self, block: Data, again: bool = False) -> Curvature:
        """A block's weighted curvature. If wanted `again`, it is kept when the scores are."""
        key = repr(block.span)  # always a slice here
        curvature = self._curvatures.get(key) or self.problem.curvature(self.point, block)
        if again and self.point.kept_scores is not None:
            self._curvatures[key] = curvature
        return curvature

    def of_loss(self, columns: Array | None = None) -> Array:
        """The matrix without the penalty, for all columns or for some."""
        outputs, width = self.problem.shape
        width = width if columns is None else len(columns)

        def terms(block: Data) -> tuple[Array]:
            design = block.design if columns is None else block.design.columns(columns)
            curvature = self.curvature(block)
            if outputs == 1:
                return (design.gram(curvature.own[0]),)
            out = np.zeros((outputs, width, outputs, width))
            if curvature.coupling is not None:
                _couple(design, curvature.coupling, out)
            for k, own in enumerate(curvature.own):
                out[k, :, k] = design.gram(own)
            return (out.reshape(outputs * width, -1),)

        (matrix,) = self.problem.data.total(terms, (outputs * width) ** 2)
        if self._damping is not None:
            damping = self._damping if columns is None else self._damping[columns]
            np.einsum("ii->i", matrix)[:] += np.tile(damping, outputs)
        return matrix

    def times(self, step: Array) -> Array:
        def terms(block: Data) -> tuple[Array]:
            change = self.curvature(block, again=True).times(block.design.matvec(step))
            return (block.design.rmatvec(change),)

        l2 = self.problem.penalty.l2
        return self.problem.data.total(terms, step.size)[0] + self._damped(l2) * step

    def _damped(self, diagonal: Array) -> Array:
        return diagonal if self._damping is None else diagonal + self._damping

    def along(self, steps: Array) -> tuple[Array, Array]:
        """SH and SHS' of the loss, for flattened steps S.

        The second is summed from each row's change in scores, so it keeps the digits that the
        matrix loses along steps which hardly change them.
        """
        outputs, width = self.problem.shape
        stacked = steps.reshape(-1, width)

        def terms(block: Data) -> tuple[Array, Array]:
            changes = block.design.matvec(stacked).reshape(len(steps), outputs, -1)
            pushed = self.curvature(block).times(changes)
            products = block.design.rmatvec(pushed.reshape(len(stacked), -1))
            flat = (len(steps), -1)
            return products.reshape(flat), changes.reshape(flat) @ pushed.reshape(flat).T

        products, energies = self.problem.data.total(terms, steps.size)
        if self._damping is None:
            return products, energies
        damped = steps * np.tile(self._damping, outputs)
        return products + damped, energies + damped @ steps.T

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """For each output, the curvature-weighted sums of the columns and of their squares."""

        def terms(block: Data) -> tuple[Array, Array]:
            own = self.curvature(block).own
            return block.design.rmatvec(own), block.design.rmatvec(own, squared=True)

        sums, squares = self.problem.data.total(terms, self.point.coef.size)
        return sums, self._damped(squares)


def _couple(design: Design, coupling: Array, out: Array) -> None:
    """Fill the blocks between classes."""
    if design.dense and (
        design.shape[1] == 1 or coupling.size * design.shape[1] <= 2**17
    ):  # one product serves them all
        stacked = (coupling[:, None] * design.toarray().T).reshape(-1, design.shape[0])
        out -= (stacked @ stacked.T).reshape(out.shape)
        return
    for k, other in combinations(range(len(coupling)), 2):
        out[k, :, other] = out[other, :, k] = -design.gram(coupling[k] * coupling[other])
