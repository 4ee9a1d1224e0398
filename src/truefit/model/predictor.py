"""Terms and their weights: all that prediction needs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from truefit.model.sample import Sample
from truefit.tables.features import spans, to_array, to_design, variances
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.numeric import Slope, Slopes

_BLOCK_NUMBERS = 1 << 15  # which stay in the cache


@dataclass(frozen=True)
class Link:
    """From margins, or from the scores of several binary problems, to log odds of the classes."""

    scheme: str
    classes: int
    slopes: tuple[float, ...] = (1.0, 1.0)

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        from truefit.estimators import calibration  # only these models pay for the import

        logs = calibration.log_probabilities(
            scores.T, np.array(self.slopes), self.classes, self.scheme
        ).T
        if self.scheme == "ovr" and self.classes > 2:  # several chances may round to 1
            logs[np.arange(len(logs)), scores.argmax(axis=1)] += 1e-12
        return np.diff(logs) if self.classes == 2 else logs


@dataclass(frozen=True, eq=False)
class Predictor:
    """One score for a quantity or two classes (the log odds of the second); else one a class."""

    terms: tuple[Term, ...]
    coef: np.ndarray  # features × scores
    intercept: np.ndarray
    link: Link | None = None
    logarithmic: bool = False  # the weights add up to the logarithm of the quantity

    def __post_init__(self) -> None:
        if self.coef.shape != (sum(term.width for term in self.terms), *self.intercept.shape):
            raise ValueError("the weights do not match the terms")

    def weights(self) -> Iterator[tuple[Term, np.ndarray]]:
        return ((term, self.coef[span]) for term, span in spans(self.terms))

    @cached_property
    def _plan(self) -> tuple[Slopes, list[tuple[Term, np.ndarray]]]:
        """The columns' own slopes together, and the other terms that have any weight."""
        slopes, others = {}, []
        for term, span in spans(self.terms):
            if isinstance(term, Slope) and not term.source.part:
                slopes[span.start] = term
            elif self.coef[span].any():
                others.append((term, self.coef[span]))
        return Slopes(list(slopes.values()), self.coef[list(slopes)]), others

    def scores(self, rows: Rows) -> np.ndarray:
        if rows.count > 100 and len(self.coef) <= 2 * len(self.intercept) > 2:
            total = to_array(self.terms, rows) @ self.coef  # a pass for each term would cost more
            total += self.intercept
            return self.linked(total)
        slopes, others = self._plan
        total = self.intercept[None].repeat(rows.count, axis=0)
        slopes.add_to(total, rows)
        for term, coef in others:
            total += term.encode(rows) @ coef
        return self.linked(total)

    def linked(self, sums: np.ndarray) -> np.ndarray:
        if self.logarithmic:
            return np.exp(np.minimum(sums, 700))
        return self.link(sums) if self.link else sums

    def by_class(self, weights: np.ndarray) -> np.ndarray:
        """Weights of pairs of classes, as those of each class's mean margin over the others."""
        if not self.link or self.link.scheme != "ovo" or self.link.classes == 2:
            return weights
        classes = np.eye(self.link.classes)
        first, second = np.triu_indices(len(classes), 1)
        return weights @ (classes[first] - classes[second]) / (len(classes) - 1)

    def output_names(self, labels: Sequence[str]) -> list[str]:
        """What each column of `coef` is for, if there are several."""
        if len(self.intercept) == 1:
            return []
        if self.link and self.link.scheme == "ovo":
            return [f"{first} v {second}" for first, second in combinations(labels, 2)]
        return list(labels)


@dataclass(frozen=True, eq=False)
class Scaling:
    """Standardises numbers for a kernel. It covers the dense features, which come first."""

    centres: np.ndarray
    spreads: np.ndarray

    @classmethod
    def of(cls, terms: Sequence[Term], sample: Sample) -> "Scaling":
        moments: list[tuple[float, float]] = []
        for term in terms:
            if isinstance(term, Slope):
                x = term.encode(sample.rows)[:, 0]
                centre = np.average(x, weights=sample.weight)
                moments.append(
                    (
                        centre,
                        np.average((x - centre) ** 2, weights=sample.weight) ** 0.5
                        if np.ptp(x)
                        else 1,
                    )
                )
            elif term.storage == "dense":
                moments += [(0, 1)] * term.width
        return cls(*np.array(moments, float).reshape(-1, 2).T)

    def design(self, terms: Sequence[Term], rows: Rows) -> Any:
        from truefit.design import hstack

        dense = [term for term in terms if term.storage == "dense"]
        parts = [(to_design(dense, rows).toarray() - self.centres) / self.spreads] if dense else []
        return hstack(
            parts + ([to_design(terms[len(dense) :], rows)] if terms[len(dense) :] else [])
        )

    def total_variance(self, terms: Sequence[Term], rows: Rows) -> float:
        return float(variances(self.design(terms, rows), np.ones(rows.count)).sum()) or 1.0


@dataclass(frozen=True, eq=False)
class KernelPredictor:
    """A fitted `SVC` or `SVR`. A quantity is `centre` plus `spread` times its score."""

    terms: tuple[Term, ...]
    scaling: Scaling
    machine: Any
    centre: float
    spread: float
    link: Link | None = None

    logarithmic = False

    def scores(self, rows: Rows) -> np.ndarray:
        margins = self.machine._scores(self.scaling.design(self.terms, rows)).T
        return self.link(margins) if self.link else self.centre + self.spread * margins


AnyPredictor = Predictor | KernelPredictor


def score_count(predictor: AnyPredictor) -> int:
    if predictor.link:
        return 1 if predictor.link.classes == 2 else predictor.link.classes
    return len(predictor.intercept) if isinstance(predictor, Predictor) else 1


def likeliest(scores: np.ndarray) -> np.ndarray:
    """The position of each row's predicted class."""
    return (scores[:, 0] > 0).astype(np.intp) if scores.shape[1] == 1 else scores.argmax(axis=1)


def probabilities(scores: np.ndarray, overwrite: bool = False) -> np.ndarray:
    if scores.shape[1] == 1:
        return np.exp(log_probabilities(scores))
    chances, step = scores if overwrite else scores.copy(), _BLOCK_NUMBERS // scores.shape[1] + 1
    for start in range(0, len(chances), step):
        odds = chances[start : start + step]
        odds -= odds.max(axis=1, keepdims=True)
        np.exp(odds, out=odds)
        odds *= 1 / odds.sum(axis=1, keepdims=True)
    return chances


def log_probabilities(scores: np.ndarray) -> np.ndarray:
    if scores.shape[1] == 1:
        return -np.logaddexp(0, scores * (1.0, -1.0))
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
