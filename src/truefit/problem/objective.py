"""The one problem that every solver is given:

    minimise  Σᵢ weightᵢ · loss(W xᵢ, yᵢ) + penalty(W)

W is K × p. The intercept, if any, is its last column and carries no penalty.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from truefit.arrays import EPSILON, Array
from truefit.losses import Curvature, Loss, Part
from truefit.penalties import Penalty
from truefit.problem.data import BLOCK_ROWS, Data, require_finite

PERFECT_FIT = 1e-12  # an objective below this share of the null model's is as good as zero


@dataclass(frozen=True)
class Point:
    """Coefficients, with the summed loss there and its gradient, `slope`."""

    coef: Array
    loss: float
    slope: Array
    kept_scores: Array | None = None

    def scores(self, block: Data) -> Array:
        if self.kept_scores is None:
            return block.design.matvec(self.coef)
        return self.kept_scores[:, block.span]


@dataclass(frozen=True)
class Problem:
    data: Data
    loss: Loss
    penalty: Penalty

    @property
    def shape(self) -> tuple[int, int]:
        return self.loss.outputs, self.data.width

    @property
    def unpenalised(self) -> bool:
        return bool(self.penalty.free.all())

    @cached_property
    def constant(self) -> Array:
        """The K scores of the best model without X."""
        if not self.data.intercept:
            return np.zeros(self.loss.outputs)
        return self.loss.best_constant(self.data.y, self.data.weights)

    @cached_property
    def null_loss(self) -> float:
        """The loss of that model."""

        def terms(block: Data) -> tuple[float]:
            scores = np.repeat(self.constant[:, None], block.rows, axis=1)
            return (block.weighted_sum(self.loss.evaluate(scores, block.y)[0]),)

        return float(self.data.total(terms)[0])

    def origin(self) -> Array:
        """The coefficients of that model, moved inside the bounds."""
        coef = np.zeros(self.shape)
        if self.data.intercept:
            coef[:, -1] = self.constant
        return self.penalty.clip(coef)

    def room_for_scores(self) -> Array | None:
        """Keeping the scores spares later products, but they must stay small beside X."""
        shape = self.loss.outputs, self.data.rows
        share = 20 if self.data.design.dense else 4
        small = shape[0] * shape[1] <= max(self.data.entries / share, 8 * BLOCK_ROWS)
        return np.empty(shape) if small else None

    def evaluate(self, coef: Array, known_scores: Array | None = None) -> Point:
        data = self.data
        kept = self.room_for_scores() if known_scores is None else known_scores

        def terms(block: Data) -> tuple[float, Array]:
            scores = (
                block.design.matvec(coef) if known_scores is None else known_scores[:, block.span]
            )
            if kept is not None:
                kept[:, block.span] = scores
            value, slope = self.loss.evaluate(scores, block.y)
            return block.weighted_sum(value), block.design.rmatvec(block.weigh(slope))

        loss, slope = data.total(terms, coef.size)
        return Point(coef, float(loss), slope, kept)

    def start(self, coef: Array | None = None) -> Point:
        """The first point of a solver, which also shows that X is finite."""
        if coef is None:
            coef = self.origin()
        elif self.loss.shift_invariant and self.penalty.smooth:
            coef = coef - coef.mean(axis=0)  # as it is at the optimum
        point = self.evaluate(self.penalty.clip(coef))
        require_finite(point.slope)
        return point

    def value(self, point: Point) -> float:
        return point.loss + self.penalty.value(point.coef)

    def gradient(self, point: Point) -> Array:
        """The gradient of the loss and of the penalty's L2 term."""
        return point.slope + self.penalty.l2 * point.coef

    def curvature(self, point: Point, block: Data) -> Curvature:
        return self.loss.curvature(point.scores(block), block.y).weighted(block.weights)

    def relative(self, gap: float, value: float) -> float:
        """A gap as a share of the objective."""
        if not gap > 0:
            return 0.0 if gap <= 0 else np.inf
        if gap <= EPSILON * value:
            return gap / value
        return gap / max(value, PERFECT_FIT * self.null_loss, np.finfo(float).tiny)

    def with_penalty(self, penalty: Penalty) -> "Problem":
        return self._sharing_null_model(Problem(self.data, self.loss, penalty))

    def with_loss(self, loss: Loss) -> "Problem":
        """For a loss so like this one that its null model will do as a start and a yardstick."""
        return self._sharing_null_model(Problem(self.data, loss, self.penalty))

    def columns(self, index: Array) -> "Problem":
        """The problem with all other columns held at zero. The intercept must be among these."""
        subset = Problem(self.data.columns(index), self.loss, self.penalty.columns(index))
        return self._sharing_null_model(subset)

    def part(self, part: Part) -> "Problem":
        """One of the loss's independent problems. X is shared, unless few of its rows take part."""
        data = self.data.with_targets(part.y)
        if part.rows is not None:
            few = 4 * np.count_nonzero(part.rows) <= data.rows
            data = (
                data.subset(np.flatnonzero(part.rows))
                if few
                else data.reweighted(data.weigh(1.0 * part.rows))
            )
            data = Data(data.design, data.y, data.weights)
        return Problem(data, part.loss, self.penalty)

    def _sharing_null_model(self, other: "Problem") -> "Problem":
        other.__dict__.update(constant=self.constant, null_loss=self.null_loss)
        return other
