"""The second derivative of the loss and the L2 term at a point, as a matrix or an operator."""

import numpy as np

from truefit.arrays import Array, add_to_diagonal
from truefit.caching import cached_property
from truefit.losses import Curvature, Loss
from truefit.problem.data import Data
from truefit.problem.gram import curved_gram
from truefit.problem.objective import Point, Problem


class Curvatures:
    """The weighted curvature of each block at a point."""

    def __init__(self, loss: Loss, point: Point) -> None:
        self._loss, self._point = loss, point.place
        self._kept: dict[str, Curvature] = {}

    def __call__(self, block: Data, again: bool = False) -> Curvature:
        """If wanted `again`, it is kept when the scores are."""
        if self._point.kept_scores is None:
            return self._point.curvature(self._loss, block)
        key = repr(block.span)  # always a slice here
        curvature = self._kept.get(key) or self._point.curvature(self._loss, block)
        if again:
            self._kept[key] = curvature
        return curvature


class Hessian:
    """Its coordinates are those of the flattened K × p coefficients."""

    def __init__(self, problem: Problem, point: Point) -> None:
        self.problem = problem
        self.point = point
        # Where a loss is flat no row may bend a direction, which must still get a finite step.
        stiffness = problem.loss.stiffness
        self.damping = 1e-12 * stiffness * problem.data.moments.squares if stiffness else None

    @cached_property
    def curvature(self) -> Curvatures:
        return Curvatures(self.problem.loss, self.point)

    def of_loss(self, columns: Array | None = None) -> Array:
        """The matrix without the penalty, for all columns or for some."""
        outputs, width = self.problem.shape

        def terms(block: Data) -> tuple[Array]:
            design = block.design if columns is None else block.design.columns(columns)
            return (curved_gram(design, curvature(block)),)

        if (known := self._known()) is not None and columns is None:
            matrix = known.copy()
        elif known is not None:
            wanted = np.arange(outputs * width).reshape(outputs, width)[:, columns].ravel()
            matrix = known[np.ix_(wanted, wanted)]
        else:
            curvature = self.curvature
            order = outputs * (width if columns is None else len(columns))
            (matrix,) = self.problem.data.total(terms, order**2)
        if self.damping is not None:
            damping = self.damping if columns is None else self.damping[columns]
            add_to_diagonal(matrix, damping)
        return matrix

    def _known(self) -> Array | None:
        if self.point.coef.shape[0] == 1 and self.problem.loss.quadratic:
            sums = self.problem.data.known_sums
            return sums and sums.gram
        return self.point.matrix

    def times(self, step: Array) -> Array:
        curvature = self.curvature
        padded = step[0] if self.problem.data.intercept else np.append(step[0], 0.0)

        def terms(block: Data) -> tuple[Array]:
            bends = curvature(block, again=True)
            if len(step) == 1:  # noqa: SIM102
                if (found := block.features.bordered_times(bends.own[0], padded)) is not None:
                    return (found[None, : block.width],)
            return (block.design.rmatvec(bends.times(block.design.matvec(step))),)

        l2 = self.problem.penalty.l2
        return self.problem.data.total(terms, step.size)[0] + self._damped(l2) * step

    def _damped(self, diagonal: Array) -> Array:
        return diagonal if self.damping is None else diagonal + self.damping

    def along(self, steps: Array) -> tuple[Array, Array]:
        """SH and SHS' of the loss, for flattened steps S.

        The second is summed from each row's change in scores, so it keeps the digits that the
        matrix loses along steps which hardly change them.
        """
        outputs, width = self.problem.shape
        stacked, curvature = steps.reshape(-1, width), self.curvature

        def terms(block: Data) -> tuple[Array, Array]:
            changes = block.design.matvec(stacked).reshape(len(steps), outputs, -1)
            pushed = curvature(block).times(changes)
            products = block.design.rmatvec(pushed.reshape(len(stacked), -1))
            flat = (len(steps), -1)
            return products.reshape(flat), changes.reshape(flat) @ pushed.reshape(flat).T

        products, energies = self.problem.data.total(terms, steps.size)
        if self.damping is None:
            return products, energies
        damped = steps * np.tile(self.damping, outputs)
        return products + damped, energies + damped @ steps.T

    @cached_property
    def moments(self) -> tuple[Array, Array]:
        """For each output, the curvature-weighted sums of the columns and of their squares."""
        data, coef, curvature = self.problem.data, self.point.coef, self.curvature
        loss = self.problem.loss
        if loss.quadratic or (loss.probabilistic and not coef[:, : data.features.shape[1]].any()):
            # Every row has the same curvature.
            scores = coef[:, -1:] * data.intercept
            own = loss.curvature(scores, data.digest.y[..., :1]).own
            return own * data.moments.sums, own * data.moments.squares

        def terms(block: Data) -> tuple[Array, Array]:
            own = curvature(block).own
            return block.design.rmatvec(own), block.design.rmatvec(own, squared=True)

        sums, squares = self.problem.data.total(terms, self.point.coef.size)
        return sums, self._damped(squares)
