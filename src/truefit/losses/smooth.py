"""Squared, logistic and softmax loss."""

import numpy as np
from scipy.special import log_expit

from truefit.arrays import Array
from truefit.kernels.rules import LOGISTIC, TWO_SIDED, RowRule
from truefit.losses.base import Curvature, Loss, Part, log_shares, own_entries, set_own_entries

_TINY = 1e-300  # stands for zero under a logarithm
_ABSENT = 1e-40  # the share given to a class that has no rows, as in a fold


class Squared(Loss):
    """½(z − y)², with y of the scores' shape."""

    quadratic = True
    row_rule = RowRule(TWO_SIDED, give=1.0)

    def __init__(self, outputs: int = 1) -> None:
        self.outputs, self.splits = outputs, outputs > 1

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        residuals = scores - y
        return 0.5 * np.square(residuals).sum(axis=0), residuals

    def curvature(self, scores: Array, y: Array) -> Curvature:
        return Curvature.uncoupled(np.ones_like(scores))

    def conjugate(self, dual: Array, y: Array) -> Array:
        return (dual * (0.5 * dual + y)).sum(axis=0)

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        mean = y.sum(axis=1) / y.shape[1] if weights is None else y @ weights / weights.sum()
        # A constant target gives exactly that constant.
        first = y[:, 0 if weights is None else weights.argmax()]
        return np.where(np.abs(mean - first) <= 1e-14 * np.abs(first), first, mean)

    def part(self, at: int, y: Array) -> Part:
        return Part(Squared(), y[at : at + 1])

    def slack(self, scores: Array, dual: Array, y: Array) -> tuple[Array, Array]:
        # The general formula would cancel where y is far from zero.
        value, residuals = self.evaluate(scores, y)
        return value, 0.5 * np.square(residuals - dual).sum(axis=0)


class Logistic(Loss):
    """log(1 + exp(−yz)), with y = ±1."""

    classes = 2
    probabilistic = True
    row_rule = RowRule(LOGISTIC)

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
        signed = dual * y
        return dual if signed.min() >= -1 and signed.max() <= 0 else np.clip(signed, -1, 0) * y

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        logs = _log_frequencies(y > 0, weights, 2)
        return logs[1:] - logs[:1]

    def log_probabilities(self, scores: Array) -> Array:
        return log_expit(np.vstack([-scores, scores]))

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
        deficit = own_entries(lowered, y)
        odds = np.exp(lowered, out=lowered)
        own_odds = own_entries(odds, y)
        set_own_entries(odds, y, 0.0)
        # Summing the other classes keeps the digits of a row that is nearly certain.
        others = odds.sum(axis=0)
        set_own_entries(odds, y, -others)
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
        set_own_entries(shares, y, -shares.sum(axis=0))
        return shares[: self.outputs]

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        logs = _log_frequencies(y, weights, self.classes)
        return logs - logs.mean() if self.shift_invariant else logs[:-1] - logs[-1]

    def log_probabilities(self, scores: Array) -> Array:
        return log_shares(self.class_scores(scores))

    def margins(self, scores: Array, y: Array) -> Array:
        lowered = self._lowered(scores)
        return own_entries(lowered, y) - lowered

    def _lowered(self, scores: Array) -> Array:
        """The scores of all classes, less each row's largest."""
        scores = self.class_scores(scores)
        return scores - scores.max(axis=0)

    def _other_shares(self, dual: Array, y: Array) -> Array:
        """The probabilities that a dual point gives to the wrong classes."""
        if not self.shift_invariant:
            dual = np.vstack([dual, -dual.sum(axis=0)])
        shares = np.maximum(dual, 0)
        set_own_entries(shares, y, 0.0)
        return shares


def _negative_entropy(wrong: Array) -> Array:
    """Σ p log p over the wrong classes' probabilities and the remainder."""
    total = np.minimum(wrong.sum(axis=0), 1 - 1e-16)
    return (wrong * np.log(wrong + _TINY)).sum(axis=0) + (1 - total) * np.log1p(-total)


def _log_frequencies(y: Array, weights: Array | None, classes: int) -> Array:
    totals = np.bincount(y, weights, classes)
    return np.log(np.where(totals > 0, totals / totals.sum(), _ABSENT))
