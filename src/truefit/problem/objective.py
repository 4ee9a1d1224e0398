"""The one problem that every solver is given:

    minimise  Σᵢ weightᵢ · loss(W xᵢ, yᵢ) + penalty(W)

W is K × p. The intercept, if any, is its last column and carries no penalty.
"""

from dataclasses import dataclass
from functools import partial
from sys import float_info
from typing import Any

import numpy as np

from truefit.arrays import EPSILON, Array
from truefit.caching import cached_property
from truefit.losses import Curvature, Loss
from truefit.penalties import Penalty
from truefit.problem.data import Data, require_finite
from truefit.problem.gram import curved_gram
from truefit.problem.normal_equations import NormalEquations
from truefit.problem.summing import BLOCK_ROWS

PERFECT_FIT = 1e-12  # an objective below this share of the null model's is as good as zero


@dataclass(frozen=True)
class Point:
    """Coefficients, with the summed loss there and its gradient, `slope`."""

    coef: Array
    loss: float
    slope: Array
    kept_scores: Array | None = None
    matrix: Array | None = None  # the loss's Hessian, where a second pass for it would be dear

    @property
    def place(self) -> "Point":
        """No more than `scores` needs, for work that may be sent to the rows."""
        return Point(self.coef, self.loss, self.coef, self.kept_scores)

    def scores(self, block: Data) -> Array:
        if self.kept_scores is None:
            return block.design.matvec(self.coef)
        return self.kept_scores[:, block.span]

    def curvature(self, loss: Loss, block: Data) -> Curvature:
        return loss.curvature(self.scores(block), block.y).weighted(block.weights)


@dataclass(frozen=True)
class Problem:
    data: Data
    loss: Loss
    penalty: Penalty

    @property
    def shape(self) -> tuple[int, int]:
        return self.loss.outputs, self.data.width

    @cached_property
    def unpenalised(self) -> bool:
        return bool(self.penalty.free.all())

    @cached_property
    def fully_penalised(self) -> bool:
        """Whether every column but the intercept carries a penalty."""
        return int(np.count_nonzero(self.penalty.free)) <= self.data.intercept

    @cached_property
    def constant(self) -> Array:
        """The K scores of the best model without X."""
        if not self.data.intercept:
            return np.zeros(self.loss.outputs)
        return self.loss.best_constant(*self._targets)

    @cached_property
    def null_loss(self) -> float:
        """The loss of that model."""
        loss, constant = self.loss, self.constant

        def total(y: Array, weights: Array | None, beside: Any = np.asarray) -> tuple[Any]:
            values = loss.evaluate(beside(constant[:, None].repeat(y.shape[-1], axis=1)), y)[0]
            return (values.sum() if weights is None else values @ weights,)

        if loss.classes or (loss.quadratic and not self.data.resident):
            return float(total(*self._targets)[0])
        return float(self.data.total(lambda b: total(b.y, b.weights, b.design.beside))[0])

    @cached_property
    def _targets(self) -> tuple[Array, Array | None]:
        """Few targets and weights that give the same model without X: for classes, one each."""
        rows, classes = self.data.digest, self.loss.classes
        if not classes:
            return rows.y, rows.weights
        if classes > 2:
            return np.arange(classes), np.bincount(rows.y, rows.weights, classes)
        if rows.weights is not None:
            return np.array([-1.0, 1.0]), np.bincount(rows.y > 0, rows.weights, 2)
        second = np.count_nonzero(rows.y > 0)
        return np.array([-1.0, 1.0]), np.array([rows.rows - second, second], np.float64)

    def normal_equations(self, rough: bool = False, rows: Array | None = None) -> NormalEquations:
        """Under squared loss, at the model without X."""
        sums = self.data.normal_equations(self.constant, rough, rows)
        if rows is None:
            vars(self).setdefault("null_loss", float(sums.losses.sum()))
        return sums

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
        return np.empty(shape) if small and self.data.resident else None

    def evaluate(
        self, coef: Array, known_scores: Array | None = None, curved: bool = False
    ) -> Point:
        """If `curved`, the same pass also forms the Hessian."""
        loss = self.loss
        kept = self.room_for_scores() if known_scores is None else known_scores

        def terms(block: Data) -> tuple[Any, ...]:
            scores = (
                block.design.matvec(coef) if known_scores is None else known_scores[:, block.span]
            )
            if kept is not None:
                kept[:, block.span] = scores
            value, slope = loss.evaluate(scores, block.y)
            sums = block.weighted_sum(value), block.design.rmatvec(block.weigh(slope))
            if not curved:
                return sums
            curvature = loss.curvature(scores, block.y).weighted(block.weights)
            return *sums, curved_gram(block.design, curvature)

        value, slope, *matrix = self.data.total(terms, coef.size ** (1 + curved))
        return Point(coef, float(value), slope, kept, *matrix)

    def start(self, coef: Array | None = None, curved: bool = False) -> Point:
        """The first point of a solver, which also shows that X is finite."""
        if coef is None:
            coef = self.origin()
        elif self.loss.shift_invariant and self.penalty.smooth:
            coef = coef - coef.mean(axis=0)  # as it is at the optimum
        point = self.evaluate(self.penalty.clip(coef), curved=curved)
        require_finite(point.slope)
        return point

    def value(self, point: Point) -> float:
        return point.loss + self.penalty.value(point.coef)

    def gradient(self, point: Point) -> Array:
        """The gradient of the loss and of the penalty's L2 term."""
        return point.slope + self.penalty.l2 * point.coef

    def relative(self, gap: float, value: float) -> float:
        """A gap as a share of the objective."""
        if not gap > 0:
            return 0.0 if gap <= 0 else np.inf
        if gap <= EPSILON * value:
            return gap / value
        return gap / max(value, PERFECT_FIT * self.null_loss, float_info.min)

    def with_penalty(self, penalty: Penalty) -> "Problem":
        return self._sharing_null_model(Problem(self.data, self.loss, penalty))

    def with_loss(self, loss: Loss) -> "Problem":
        """For a loss so like this one that its null model will do as a start and a yardstick."""
        return self._sharing_null_model(Problem(self.data, loss, self.penalty))

    def columns(self, index: Array) -> "Problem":
        """The problem with all other columns held at zero. The intercept must be among these."""
        subset = Problem(self.data.columns(index), self.loss, self.penalty.columns(index))
        return self._sharing_null_model(subset)

    @property
    def needed_columns(self) -> Array | None:
        """If most columns are empty, and the penalty then holds them at zero, the others."""
        if (occupied := self.data.design.occupied) is None or self.penalty.bounds:
            return None
        free = self.penalty.free
        return occupied if np.count_nonzero(free) == np.count_nonzero(free[occupied]) else None

    def part(self, at: int) -> "Problem":
        """The independent problem of one output, for a loss that splits."""
        loss = self.loss.part(at, self.data.digest.y[..., :1]).loss
        return Problem(self.data.mapped(partial(_part, self.loss, at)), loss, self.penalty)

    def _sharing_null_model(self, other: "Problem") -> "Problem":
        other.__dict__.update(constant=self.constant, null_loss=self.null_loss)
        return other


def _part(loss: Loss, at: int, data: Data) -> Data:
    """X is shared, unless few of its rows take part."""
    _, y, rows = loss.part(at, data.y)
    data = data.with_targets(data.design.beside(y))
    if rows is None:
        return data
    if 4 * np.count_nonzero(rows) > data.rows:
        return data.reweighted(data.weigh(data.design.beside(1.0 * rows)))
    data = data.subset(np.flatnonzero(rows))
    return Data(data.design, data.y, data.weights)
