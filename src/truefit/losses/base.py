"""What a loss must provide."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.rules import RowRule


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


class Part(NamedTuple):
    loss: "Loss"
    y: Array
    rows: Array | None = None  # which rows take part, if not all


class Loss(ABC):
    outputs = 1
    classes = 0  # none, for regression
    probabilistic = False  # whether it is the negative logarithm of a class's probability
    quadratic = False
    smooth = True  # whether it has a derivative everywhere
    stiffness = 0.0  # for a loss in linear and quadratic pieces, the curvature of the latter
    scale = 1.0  # and the size of a residual that the latter span
    free_scale = False  # whether that is fitted too, by way of `at_scale`
    separable = False  # whether, though not a classifier's, it has `margins`
    scoring = "neg_mean_squared_error"  # what judges a regression on unseen rows, by default
    shift_invariant = False  # whether adding one number to all K scores changes nothing
    splits = False  # whether it falls apart into a problem for each of several outputs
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
        return (y > 0).astype(np.intp) if self.classes == 2 else y

    def class_scores(self, scores: Array) -> Array:
        """A score for every class. One that has no output of its own scores zero."""
        if self.outputs == self.classes:
            return scores
        parts = [scores, np.zeros((1, scores.shape[1]))]
        return np.vstack(parts[::-1] if self.classes == 2 else parts)

    def log_probabilities(self, scores: Array) -> Array:
        """Of every class, for a probabilistic loss."""
        raise NotImplementedError

    def predictions(self, scores: Array) -> Array:
        """A regression's scores on the scale of its target."""
        return scores

    def saturated(self, y: Array) -> Array:
        """For a negative log-likelihood, each row's log-likelihood where its loss is zero."""
        return np.zeros(y.shape[-1])

    def at_scale(self, scale: float) -> "Loss":
        raise NotImplementedError

    def rounded(self, stiffness: float) -> "Loss":
        """For a loss that is not smooth, the same with its corners rounded to this curvature."""
        raise NotImplementedError

    def part(self, at: int, y: Array) -> Part:
        """For a loss that splits, the independent problem of one output."""
        raise NotImplementedError

    def parts(self, y: Array) -> list[Part]:
        return [self.part(at, y) for at in range(self.outputs)] if self.splits else []

    def margins(self, scores: Array, y: Array) -> Array | None:
        """For losses that fall for ever as certain margins grow, those margins."""
        return None


def own_entries(values: Array, labels: Array) -> Array:
    """From classes × rows, each row's entry for its own class."""
    if type(values) is np.ndarray:  # several times faster, but not in the array API
        return values.take(_flat(labels))
    return np.take_along_axis(values, labels[None], axis=0)[0]


def set_own_entries(values: Array, labels: Array, new: Array | float) -> None:
    if type(values) is np.ndarray and values.flags.c_contiguous:
        values.ravel()[_flat(labels)] = new
    else:
        np.put_along_axis(values, labels[None], new, axis=0)


def _flat(labels: Array) -> Array:
    return np.multiply(labels, len(labels), dtype=np.intp) + np.arange(len(labels))


def log_shares(logs: Array) -> Array:
    """Logarithms of classes × rows, lowered so that each row's shares sum to one."""
    lowered = logs - logs.max(axis=0)
    return lowered - np.log(np.exp(lowered).sum(axis=0))
