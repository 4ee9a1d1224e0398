"""The loss for counts and rates."""

import numpy as np
from scipy.special import gammaln

from truefit.arrays import Array
from truefit.losses.base import Curvature, Loss

_HIGHEST = 300.0  # no step that raises a score so far is accepted, and its exponential is finite
_TINY = 1e-300  # stands for zero under a logarithm


class Poisson(Loss):
    """Half the deviance of the mean m = exp(z), for y ≥ 0: y·log(y / m) − y + m."""

    scoring = "neg_mean_poisson_deviance"
    separable = True

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        # Measured from log y, the loss keeps its digits however large the counts are.
        none = y == 0
        excess = np.minimum(scores - np.log(y + none), _HIGHEST)
        slope = y * np.expm1(excess) + none * np.exp(excess)
        return (slope - y * excess)[0], slope

    def curvature(self, scores: Array, y: Array) -> Curvature:
        return Curvature.uncoupled(self.predictions(scores))

    def conjugate(self, dual: Array, y: Array) -> Array:
        mean = y + dual
        return (mean * np.log(mean + _TINY) - y * np.log(y + _TINY) - dual)[0]

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        return np.log((y.mean(axis=1) if weights is None else y @ weights / weights.sum()) + 1e-100)

    def feasible(self, dual: Array, y: Array) -> Array:
        return np.maximum(dual, -y)

    def slack(self, scores: Array, dual: Array, y: Array) -> tuple[Array, Array]:
        # The general formula comes to this, but would cancel where the counts are large.
        return self.evaluate(scores, y)[0], self.evaluate(scores, y + dual)[0]

    def predictions(self, scores: Array) -> Array:
        return np.exp(np.minimum(scores, _HIGHEST))

    def margins(self, scores: Array, y: Array) -> Array:
        return np.where(y > 0, -np.abs(scores), -scores)

    def saturated(self, y: Array) -> Array:
        return (y * np.log(y + _TINY) - y - gammaln(y + 1))[0]
