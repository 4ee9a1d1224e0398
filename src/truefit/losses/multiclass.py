"""Many classes from a loss for two. Every classifier gets its scheme from here.

Labels are 0 … K − 1. A tie that remains under any scheme goes to the earlier class.
"""

from collections.abc import Callable
from itertools import combinations

import numpy as np
from scipy.special import log_expit

from truefit.arrays import Array
from truefit.losses.base import Curvature, Loss, Part, log_shares

SCHEMES = ("argmax", "ovr", "ovo")


def for_classes(classes: int, scheme: str, binary: Loss, joint: Callable[[int], Loss]) -> Loss:
    """The loss for that many classes. `joint` builds the one that the "argmax" scheme uses."""
    if classes == 2:
        return binary
    if scheme == "argmax":
        return joint(classes)
    return OneVsRest(binary, classes) if scheme == "ovr" else OneVsOne(binary, classes)


class Reduction(Loss):
    """A sum of binary losses. `signs` is outputs × classes: each class's y, or 0 to sit out."""

    splits = True

    def __init__(self, binary: Loss, signs: Array) -> None:
        self.binary, self.signs = binary, signs
        self.outputs, self.classes = signs.shape
        self.probabilistic, self.smooth = binary.probabilistic, binary.smooth
        self.stiffness = binary.stiffness

    def part(self, at: int, y: Array) -> Part:
        signs = self.signs[at]
        own = y == int(signs.argmax())
        rows = None if signs.all() else own | (y == int(signs.argmin()))
        return Part(self.binary, 2.0 * own - 1, rows)

    def evaluate(self, scores: Array, y: Array) -> tuple[Array, Array]:
        signs = self.signs[:, y]
        value, slope = self.binary.evaluate(scores.reshape(1, -1), signs.ravel())
        return (value.reshape(signs.shape) * (signs != 0)).sum(axis=0), slope.reshape(
            signs.shape
        ) * (signs != 0)

    def curvature(self, scores: Array, y: Array) -> Curvature:
        signs = self.signs[:, y]
        own = self.binary.curvature(scores.reshape(1, -1), signs.ravel()).own
        return Curvature.uncoupled(own.reshape(signs.shape) * (signs != 0))

    def conjugate(self, dual: Array, y: Array) -> Array:
        signs = self.signs[:, y]
        values = self.binary.conjugate(dual.reshape(1, -1), signs.ravel())
        return values.reshape(signs.shape).sum(axis=0)

    def feasible(self, dual: Array, y: Array) -> Array:
        signs = self.signs[:, y]
        return self.binary.feasible(dual.reshape(1, -1), signs.ravel()).reshape(signs.shape)

    def best_constant(self, y: Array, weights: Array | None) -> Array:
        totals = np.bincount(y, weights, self.classes) + 1e-300
        return np.concatenate([self.binary.best_constant(s, totals * (s != 0)) for s in self.signs])


class OneVsRest(Reduction):
    """Each class against the others. The highest score wins, however many are positive."""

    def __init__(self, binary: Loss, classes: int) -> None:
        super().__init__(binary, 2 * np.eye(classes) - 1)

    def log_probabilities(self, scores: Array) -> Array:
        return log_shares(log_expit(scores))


class OneVsOne(Reduction):
    """Each pair (0, 1), (0, 2), …, with a positive score for the first of the two.

    The class with most votes wins, and among equals the one whose scores add up to most.
    """

    def __init__(self, binary: Loss, classes: int) -> None:
        self.first, self.second = np.array(list(combinations(range(classes), 2))).T
        super().__init__(binary, np.eye(classes)[self.first] - np.eye(classes)[self.second])

    def class_scores(self, scores: Array) -> Array:
        votes = self.signs.T @ (scores >= 0) + np.arange(self.classes)[:, None]
        sums = self.signs.T @ scores
        return votes + sums / (3 * (np.abs(sums) + 1))

    def log_probabilities(self, scores: Array, winners: Array | None = None) -> Array:
        """Pairwise odds coupled as by Price et al. (1995), with the winner of the vote on top."""
        logs = np.zeros((self.classes, scores.shape[1]))  # each class's odds against itself
        for first, second, odds in zip(self.first, self.second, scores, strict=True):
            logs[first], logs[second] = (
                -np.logaddexp(-logs[first], -odds),
                -np.logaddexp(-logs[second], odds),
            )
        if winners is None:
            winners = self.class_scores(scores).argmax(axis=0)
        own = winners, np.arange(len(winners))
        logs[own] = logs.max(axis=0) + 1e-9
        return log_shares(logs)
