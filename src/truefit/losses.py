"""Losses of scores against targets. A loss never sees X.

Scores are K × n, one row for each output. Every loss is non-negative with infimum zero.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.rules import RowRule

_TINY = 1e-300  # stands for zero under a logarithm
_ABSENT = 1e-40  # the share given to a class that has no rows, as in a fold


class Curvature(NamedTuple):
    """Each row's second derivative in its K scores: diag(diagonal) − coupling · coupling'.

    `own` is that matrix's diagonal, kept apart because the subtraction can cancel.
    """

    own: Array
    diagonal: Array
    coupling: Array | None = None

    @classmethod
    def uncoupled(cls, own: Array) -> "Curvature":
        return cls(own, own)

    def weighted(self, weights: Array | None) -> "Curvature":
        if weights is None:
            return self
        if self.coupling is None:
            return Curvature.uncoupled(self.own * weights)
        return Curvature(self.own * weights, self.diagonal * weights, self.coupling * weights**0.5)

    def times(self, change: Array) -> Array:
        out = self.diagonal * change
        if self.coupling is not None:
            out -= self.coupling * (self.coupling * change).sum(axis=-2, keepdims=True)
        return out


class Loss(ABC):
    outputs = 1
    classes = 0  # none, for regression
    probabilistic = False  # whether it is the negative logarithm of a class's probability
    quadratic = False
    shift_invariant = False  # whether adding one number to all K scores changes nothing
    row_rule: RowRule | None = None  # its form in the kernels that take one row at a time

    @abstractmethod
    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        """Each row's loss, and its derivative in each score."""

    @abstractmethod
    def curvature(self, scores: Array, y: Array) -> Curvature: ...

    @abstractmethod
    def conjugate(self, dual: Array, y: Array) -> Array:
        """Each row's sup over z of dual·z − loss(z), for a feasible dual."""

    @abstractmethod
    def best_constant(self, y: Array, weights: Array | None) -> Array:
        """The K scores that fit best without X."""

    def feasible(self, dual: Array, y: Array) -> Array:
        """A nearby point at which the conjugate is finite."""
        return dual

    def slack(self, scores: Array, dual: Array, y: Array) -> tuple[Array, Array]:
        """Each row's loss, and its share of the duality gap."""
        value = self.evaluate(scores, y)[0]
        return value, value + self.conjugate(dual, y) - (dual * scores).sum(axis=0)

    def labels(self, y: Array) -> Array:
        """Each row's class, counted from zero."""
        return (y > 0).view(np.uint8) if self.classes == 2 else y

    def class_scores(self, scores: Array) -> Array:
        """A score for every class. One that has no output of its own scores zero."""
        if self.outputs == self.classes:
            return scores
        parts = [scores, np.zeros((1, scores.shape[1]))]
        return np.vstack(parts[::-1] if self.classes == 2 else parts)

    def margins(self, scores: Array, y: Array) -> Array | None:
        """For losses that fall for ever as certain margins grow, those margins."""
        return None


class Squared(Loss):
    """½(z − y)², with y of the scores' shape."""

    quadratic = True
    row_rule = RowRule.SQUARED

    def __init__(self, outputs: int = 1) -> None:
        self.outputs = outputs

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        residuals = scores - y
        return 0.5 * np.square(residuals).sum(axis=0), residuals

    def curvature(self, scores: Array, y: Array) -> Curvature:
        return Curvature.uncoupled(np.ones_like(scores))

    def conjugate(self, dual: Array, y: Array) -> Array:
        return (dual * (0.5 * dual + y)).sum(axis=0)

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        # Measured from a row that counts, a constant target gives exactly that constant.
        origin = y[:, 0 if weights is None else weights.argmax()]
        offsets = y - origin[:, None]
        return origin + (offsets.mean(1) if weights is None else offsets @ weights / weights.sum())

    def slack(self, scores: Array, dual: Array, y: Array) -> tuple[Array, Array]:
        # The general formula would cancel where y is far from zero.
        value, residuals = self.evaluate(scores, y)
        return value, 0.5 * np.square(residuals - dual).sum(axis=0)


class Logistic(Loss):
    """log(1 + exp(−yz)), with y = ±1."""

    classes = 2
    probabilistic = True
    row_rule = RowRule.LOGISTIC

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        against = -y
        deficit = scores[0] * against
        odds = np.exp(np.minimum(deficit, 700.0))
        value = np.maximum(np.log1p(odds), deficit, out=deficit)
        odds /= 1 + odds
        odds *= against
        return value, odds[None]

    def curvature(self, scores: Array, y: Array) -> Curvature:
        odds = np.exp(-np.abs(scores))
        odds /= np.square(1 + odds)
        return Curvature.uncoupled(odds)

    def conjugate(self, dual: Array, y: Array) -> Array:
        return _negative_entropy(np.abs(dual))

    def feasible(self, dual: Array, y: Array) -> Array:
        return np.clip(dual * y, -1.0, 0.0) * y

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        return np.diff(_log_shares(self.labels(y), weights, 2))

    def margins(self, scores: Array, y: Array) -> Array:
        return scores * y


class Softmax(Loss):
    """log Σ exp(z) − z[y], with y in 0 … classes − 1.

    With `reference`, the last class has the fixed score zero and no output of its own.
    """

    probabilistic = True

    def __init__(self, classes: int, reference: bool = False) -> None:
        self.classes = classes
        self.outputs = classes - reference
        self.shift_invariant = not reference

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        lowered = self._lowered(scores)
        own = y, np.arange(len(y))
        deficit = lowered[own]
        odds = np.exp(lowered, out=lowered)
        own_odds = odds[own]
        odds[own] = 0
        # Summing the other classes keeps the digits of a row that is nearly certain.
        others = odds.sum(axis=0)
        odds[own] = -others
        odds /= others + own_odds
        return np.log1p(others + (own_odds - 1)) - deficit, odds[: self.outputs]

    def curvature(self, scores: Array, y: Array) -> Curvature:
        odds = np.exp(self._lowered(scores))
        whole = np.floor(odds)  # one for the likeliest class, whose rest would cancel
        rest = (whole.sum(axis=0) - odds) + (odds - whole).sum(axis=0)
        total = odds.sum(axis=0)
        shares = odds[: self.outputs] / total
        return Curvature(shares * rest[: self.outputs] / total, shares, shares)

    def conjugate(self, dual: Array, y: Array) -> Array:
        return _negative_entropy(self._other_shares(dual, y))

    def feasible(self, dual: Array, y: Array) -> Array:
        shares = self._other_shares(dual, y)
        shares /= np.maximum(shares.sum(axis=0), 1)
        shares[y, np.arange(len(y))] = -shares.sum(axis=0)
        return shares[: self.outputs]

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        logs = _log_shares(y, weights, self.classes)
        return logs - logs.mean() if self.shift_invariant else logs[:-1] - logs[-1]

    def margins(self, scores: Array, y: Array) -> Array:
        lowered = self._lowered(scores)
        return lowered[y, np.arange(len(y))] - lowered

    def _lowered(self, scores: Array) -> Array:
        """The scores of all classes, less each row's largest."""
        scores = self.class_scores(scores)
        return scores - scores.max(axis=0)

    def _other_shares(self, dual: Array, y: Array) -> Array:
        """The probabilities that a dual point gives to the wrong classes."""
        if not self.shift_invariant:
            dual = np.vstack([dual, -dual.sum(axis=0)])
        shares = np.maximum(dual, 0)
        shares[y, np.arange(len(y))] = 0
        return shares


def _negative_entropy(wrong: Array) -> Array:
    """Σ p log p over the wrong classes' probabilities and the remainder."""
    total = np.minimum(wrong.sum(axis=0), 1 - 1e-16)
    return (wrong * np.log(wrong + _TINY)).sum(axis=0) + (1 - total) * np.log1p(-total)


def _log_shares(y: Array, weights: Array | None, classes: int) -> Array:
    totals = np.bincount(y, weights, classes)
    return np.log(np.where(totals > 0, totals / totals.sum(), _ABSENT))
