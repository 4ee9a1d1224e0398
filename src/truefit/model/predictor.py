"""Terms and their weights: all that prediction needs."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from truefit.tables.features import spans
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows


@dataclass(frozen=True, eq=False)
class Predictor:
    """One score for a quantity or two classes (the log odds of the second); else one a class."""

    terms: tuple[Term, ...]
    coef: np.ndarray  # features × scores
    intercept: np.ndarray

    def __post_init__(self) -> None:
        if self.coef.shape != (sum(term.width for term in self.terms), *self.intercept.shape):
            raise ValueError("the weights do not match the terms")

    def weights(self) -> Iterator[tuple[Term, np.ndarray]]:
        return ((term, self.coef[span]) for term, span in spans(self.terms))

    def scores(self, rows: Rows) -> np.ndarray:
        total = np.tile(self.intercept, (rows.count, 1))
        for term, coef in self.weights():
            total += term.encode(rows) @ coef
        return total


def log_probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 1:
        return -np.logaddexp(0, np.hstack([scores, -scores]))
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
