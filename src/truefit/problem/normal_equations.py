"""The sums through which squared loss depends on the rows."""

from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from truefit.arrays import Array, stacked_product

if TYPE_CHECKING:
    from truefit.problem.data import Data

KEPT_SHARE = 1e-5  # of the terms that a loss is the difference of


class NormalEquations(NamedTuple):
    """X'SX, and each target's slope and loss at the scores `constant`.

    Without an intercept the constant is zero.
    """

    gram: Array
    slope: Array
    losses: Array
    constant: Array

    def at(self, constant: Array) -> Self:
        if not (move := constant - self.constant).any():
            return self
        losses = self.losses + move * (self.slope[:, -1] + 0.5 * move * self.gram[-1, -1])
        slope = self.slope + move[:, None] * self.gram[-1]
        return type(self)(self.gram, slope, np.maximum(losses, 0), constant)

    def plus(self, other: Self) -> Self:
        gram, slope, losses = (a + b for a, b in zip(self[:3], other.at(self.constant)))  # noqa: B905
        return type(self)(gram, slope, losses, self.constant)

    def target(self, at: int) -> Self:
        one = slice(at, at + 1)
        return type(self)(self.gram, self.slope[one], self.losses[one], self.constant[one])

    def columns(self, index: Array) -> Self:
        return self._replace(gram=self.gram[np.ix_(index, index)], slope=self.slope[:, index])

    def evaluate(self, coefs: Array) -> "FromSums | None":
        """For coefficients of the shape … × K × p. None where the sums would lose digits, as
        they do when a fit is nearly perfect or its terms cancel."""
        steps = coefs.copy()
        steps[..., -1] -= self.constant
        slopes = stacked_product(steps, self.gram) + self.slope
        losses = self.losses + 0.5 * np.vecdot(steps, self.slope + slopes)
        sizes = self.losses + np.square(np.abs(steps) @ np.sqrt(self.gram.diagonal()))
        return FromSums(losses, slopes) if (losses > KEPT_SHARE * sizes).all() else None


class FromSums(NamedTuple):
    losses: Array
    slopes: Array


def slope_and_loss(block: "Data", residuals: Array) -> tuple[Array, Array]:
    weighted = block.weigh(residuals)
    return block.design.rmatvec(weighted), 0.5 * np.vecdot(weighted, residuals)
