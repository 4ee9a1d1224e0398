"""The loss that outliers cannot pull far."""

import numpy as np

from truefit.arrays import Array
from truefit.losses.base import Curvature, Loss


class Huber(Loss):
    """r² / 2σ for a residual r within ±εσ, and ε|r| − ε²σ / 2 beyond.

    With no `scale` σ, the solver finds that too, at a cost of σ / 2 for each row. Until then this
    is the limit at σ = 0, which is ε|r|.
    """

    scoring = "neg_mean_absolute_error"

    def __init__(self, epsilon: float, scale: float = 0.0) -> None:
        self.epsilon, self.scale = epsilon, scale
        self.smooth, self.free_scale = scale > 0, scale == 0
        self.stiffness = 1 / scale if scale else np.inf

    def at_scale(self, scale: float) -> "Huber":
        return Huber(self.epsilon, scale)

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        residuals = scores - y
        if self.free_scale:
            slope = self.epsilon * np.sign(residuals)
        else:
            slope = self.feasible(residuals / self.scale, y)
        return (slope * (residuals - 0.5 * self.scale * slope))[0], slope

    def curvature(self, scores: Array, y: Array) -> Curvature:
        inside = np.abs(scores - y) < self.epsilon * self.scale
        return Curvature.uncoupled(np.where(inside, self.stiffness, 0.0))

    def conjugate(self, dual: Array, y: Array) -> Array:
        return (dual * (y + 0.5 * self.scale * dual))[0]

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        if self.free_scale:
            return np.quantile(y[0], [0.5], weights=weights, method="inverted_cdf")
        low, high = y.min(), y.max()
        for _ in range(60):
            middle = (low + high) / 2
            rising = np.average(self.evaluate(middle, y)[1][0], weights=weights) > 0
            low, high = (low, middle) if rising else (middle, high)
        return np.array([middle])

    def feasible(self, dual: Array, y: Array) -> Array:
        return np.clip(dual, -self.epsilon, self.epsilon)

    def slack(self, scores: Array, dual: Array, y: Array) -> tuple[Array, Array]:
        # The general formula would cancel where y is far from zero.
        value = self.evaluate(scores, y)[0]
        return value, value + self.conjugate(dual, y - scores)
