"""The losses of support vector machines. Each is a maximum over a simple set of dual values u:

    loss(z) = max  u·z − cost(u) − ‖u‖² / (2·stiffness)

Infinite stiffness leaves corners. A finite one rounds them, which is how they are solved.
"""

import copy
from abc import abstractmethod
from typing import Self

import numpy as np

from truefit.arrays import Array
from truefit.kernels.rules import ONE_SIDED, TWO_SIDED, RowRule
from truefit.kernels.simplex import columns_onto_simplex
from truefit.losses.base import Curvature, Loss


class MarginLoss(Loss):
    stiffness = np.inf

    @property
    def smooth(self) -> bool:  # type: ignore[override]
        return self.stiffness < np.inf

    @abstractmethod
    def cost(self, dual: Array, y: Array) -> Array: ...

    @abstractmethod
    def best_dual(self, scores: Array, y: Array) -> Array:
        """Where the maximum is attained: the derivative, or at a corner one subgradient."""

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        dual = self.best_dual(scores, y)
        return (dual * scores).sum(axis=0) - self.conjugate(dual, y), dual

    def conjugate(self, dual: Array, y: Array) -> Array:
        cost = self.cost(dual, y)
        return cost + np.square(dual).sum(axis=0) / (2 * self.stiffness) if self.smooth else cost

    def rounded(self, stiffness: float) -> Self:
        other = copy.copy(self)
        other.stiffness = stiffness
        return other


class Insensitive(MarginLoss):
    """max(|z − y| − ε, 0), or its square."""

    _kind = TWO_SIDED

    def __init__(self, epsilon: float = 0.0, squared: bool = False) -> None:
        self.epsilon = epsilon
        self.cap, self.stiffness = (np.inf, 2.0) if squared else (1.0, np.inf)

    @property
    def row_rule(self) -> RowRule:  # type: ignore[override]
        return RowRule(self._kind, 1 / self.stiffness, self.cap, self.epsilon)

    def cost(self, dual: Array, y: Array) -> Array:
        return (dual * y + self.epsilon * np.abs(dual))[0]

    def best_dual(self, scores: Array, y: Array) -> Array:
        return self._signed_excess(scores, y)[1]

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        # From the excess, as the general formula would cancel where y is far from zero.
        excess, dual = self._signed_excess(scores, y)
        return (dual * (excess - dual / (2 * self.stiffness)))[0], dual

    def slack(self, scores: Array, dual: Array, y: Array) -> tuple[Array, Array]:
        value = self.evaluate(scores, y)[0]
        return value, value + self.conjugate(dual, y - scores)

    def curvature(self, scores: Array, y: Array) -> Curvature:
        size = np.abs(self.best_dual(scores, y))
        bent = (size < self.cap) & ((size > 0) | (self._kind == TWO_SIDED and not self.epsilon))
        return Curvature.uncoupled(bent * (self.stiffness if self.smooth else 0.0))

    def feasible(self, dual: Array, y: Array) -> Array:
        return np.clip(dual, -self.cap, self.cap)

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        """A flat bottom gives its middle."""
        if not self.smooth:  # the median of the corners
            corners = np.append(y - self.epsilon, y + self.epsilon)
            if weights is None:
                return np.array([np.median(corners)])
            order = np.argsort(corners)
            below = np.cumsum(np.tile(weights, 2)[order])
            half = below[-1] / 2
            nearest = [np.searchsorted(below, half), np.searchsorted(below, half, "right")]
            return np.array([corners[order[nearest]].mean()])
        # By bisection on the slope, from both sides.
        ends = np.repeat([[y.min()], [y.max()]], 2, axis=1).astype(np.float64)
        values, counts = np.unique(y, return_inverse=True)
        totals = np.bincount(counts.ravel(), weights)
        for _ in range(50):
            middle = ends.mean(axis=0)
            slopes = self.best_dual(np.repeat(middle[:, None], len(values), 1), values) @ totals
            ends[[int(slopes[0] >= 0), int(slopes[1] > 0)], [0, 1]] = middle
        return np.array([ends.mean()])

    def _signed_excess(self, scores: Array, y: Array) -> tuple[Array, Array]:
        excess = scores - y
        if self._kind == ONE_SIDED:
            excess *= y
            np.minimum(excess, 0, out=excess)
            excess *= y
        elif self.epsilon:
            excess -= np.clip(excess, -self.epsilon, self.epsilon)
        if not self.smooth:
            return excess, np.sign(excess)
        return excess, np.clip(self.stiffness * excess, -self.cap, self.cap)


class Hinge(Insensitive):
    """max(1 − yz, 0) with y = ±1, or its square: an error on one side of y only."""

    classes = 2
    _kind = ONE_SIDED

    def __init__(self, squared: bool = False) -> None:
        super().__init__(0.0, squared)

    def feasible(self, dual: Array, y: Array) -> Array:
        return np.clip(dual * y, -self.cap, 0.0) * y

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        balance = float(np.average(y, weights=weights))
        return np.array([balance if self.cap == np.inf else np.sign(balance)])


class CrammerSinger(MarginLoss):
    """max over k of z[k] − z[y] + (k ≠ y). The dual is a probability vector less that of y."""

    shift_invariant = True

    def __init__(self, classes: int) -> None:
        self.classes = self.outputs = classes

    def cost(self, dual: Array, y: Array) -> Array:
        return (dual * self._own(y)).sum(axis=0)

    def best_dual(self, scores: Array, y: Array) -> Array:
        own = self._own(y)
        return self._shares(scores, own) - own

    def curvature(self, scores: Array, y: Array) -> Curvature:
        inside = self._shares(scores, self._own(y)) > 0
        count = inside.sum(axis=0)
        diagonal = (inside & (count > 1)) * (self.stiffness if self.smooth else 0.0)
        return Curvature(diagonal * (1 - 1 / count), diagonal, np.sqrt(diagonal / count))

    def feasible(self, dual: Array, y: Array) -> Array:
        own = self._own(y)
        shares = np.maximum(dual, 0) * ~own
        shares /= np.maximum(shares.sum(axis=0), 1)
        return shares - own * shares.sum(axis=0)

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        return np.zeros(self.classes)

    def _own(self, y: Array) -> Array:
        return np.arange(self.classes)[:, None] == y

    def _shares(self, scores: Array, own: Array) -> Array:
        gains = scores - own
        if not self.smooth:
            return 1.0 * self._own(gains.argmax(axis=0))
        shares = np.ascontiguousarray(self.stiffness * (gains - gains.max(axis=0)) + own)
        columns_onto_simplex(shares)
        return shares


class Recentred(Loss):
    """A loss whose scores are offset by given amounts, which come in y below its own targets."""

    def __init__(self, loss: Loss) -> None:
        self._loss = loss
        self.outputs, self.stiffness = loss.outputs, loss.stiffness
        self.shift_invariant = loss.shift_invariant

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        return self._loss.evaluate(scores + y[1:], y[0])

    def curvature(self, scores: Array, y: Array) -> Curvature:
        return self._loss.curvature(scores + y[1:], y[0])

    def conjugate(self, dual: Array, y: Array) -> Array:
        return self._loss.conjugate(dual, y[0]) - (dual * y[1:]).sum(axis=0)

    def slack(self, scores: Array, dual: Array, y: Array) -> tuple[Array, Array]:
        return self._loss.slack(scores + y[1:], dual, y[0])

    def feasible(self, dual: Array, y: Array) -> Array:
        return self._loss.feasible(dual, y[0])

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        return self._loss.best_constant(y[0], weights)
