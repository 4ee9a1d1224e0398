"""Giving each term its own penalty, and dropping those that do not earn their place.

A ridge penalty is a normal prior on a term's weights. Near a fit the loss is quadratic, so the
evidence for each prior's variance has a closed form, and MacKay's updates maximise it without
another pass over the rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from truefit import threads
from truefit.model.predictor import probabilities
from truefit.model.sample import Sample
from truefit.problem import Data
from truefit.tables.features import spans
from truefit.tables.terms.base import Term

_STEPS = 4
_BORROWED = 2.0  # degrees of freedom that a linear term takes from the others
_SAFE_MARGIN = 20.0  # a term this far past its hurdle is not examined again
_VARIANCES = 1e-7, 1e5  # in units of the noise


@dataclass(frozen=True)
class Prior:
    term: Term
    scale: float  # the variance of the term's features, which makes `variance` free of units
    variance: float
    hurdle: float | None = None  # the log evidence that it needs; None for a term that stays

    @property
    def penalty(self) -> float:
        return self.scale / self.variance


@dataclass(frozen=True)
class Residuals:
    """The loss near some scores, as a weighted least-squares problem."""

    scores: np.ndarray  # rows × outputs
    slope: np.ndarray  # minus the loss's gradient, the same shape
    curvature: np.ndarray  # one for each row, shared by the outputs
    outputs: int  # how many of them are free
    known_noise: bool

    @classmethod
    def of(cls, sample: Sample, scores: np.ndarray) -> "Residuals":
        weight = sample.weights
        if not sample.classes:
            slope = weight[:, None] * (sample.y[:, None] - scores)
            return cls(scores - scores.mean(), slope, weight, 1, False)
        chances = probabilities(scores)
        slope = (sample.y[:, None] == np.arange(sample.classes)) - chances
        spread = (chances * (1 - chances)).sum(axis=1) / (
            2 if sample.classes == 2 else sample.classes - 1
        )
        slope = weight[:, None] * slope[:, -scores.shape[1] :]
        return cls(scores, slope, weight * np.maximum(spread, 1e-6), sample.classes - 1, True)

    @cached_property
    def noise(self) -> float:
        if self.known_noise:
            return 1.0
        return max(float(np.mean(self.slope[:, 0] ** 2 / self.curvature)), 1e-300)


def reweigh(priors: Sequence[Prior], sample: Sample, residuals: Residuals) -> list[Prior]:
    """Better variances for `priors`, less the terms that fall short of their hurdles."""
    gram, moment, total = _normal_equations([prior.term for prior in priors], sample, residuals)
    features = {
        prior.term: np.arange(s.start, s.stop)
        for prior, (_, s) in zip(priors, spans(p.term for p in priors), strict=True)
    }
    priors = list(priors)
    margins = {prior.term: np.inf if prior.hurdle is None else 0.0 for prior in priors}
    for step in range(_STEPS):
        kept = np.concatenate([features[prior.term] for prior in priors])
        penalties = np.repeat([p.penalty for p in priors], [p.term.width for p in priors])
        some = gram.copy() if len(kept) == len(gram) else gram.take(kept, 0).take(kept, 1)
        root = _covariance_root(some, penalties)
        weights = root @ (root.T @ moment[kept])
        determined = 1 - penalties * np.einsum("ij,ij->i", root, root)
        noise = 1.0
        if not residuals.known_noise:
            unexplained = total - np.sum(weights * moment[kept]) - penalties @ weights[:, 0] ** 2
            noise = max(unexplained, 1e-12 * total, 1e-300) / max(
                len(sample) - 1 - determined.sum(), 1
            )
        weights /= np.sqrt(noise)
        places = [span for _, span in spans(prior.term for prior in priors)]
        for prior, span in zip(priors, places, strict=True):
            if step and prior.hurdle is not None and margins[prior.term] < _SAFE_MARGIN:
                evidence = _log_evidence(
                    weights[span], root[span, span.start :], prior.penalty, residuals.outputs
                )
                margins[prior.term] = evidence - prior.hurdle
        sizes = np.array(
            [p.scale * np.square(weights[s]).sum() for p, s in zip(priors, places, strict=True)]
        )
        freedoms = residuals.outputs * np.array([determined[s].sum() for s in places])
        priors = _updated(priors, sizes, np.maximum(freedoms, 1e-9))
        if step:
            priors = _pruned(priors, [margins[p.term] for p in priors], last=step == _STEPS - 1)
    return priors


def _normal_equations(
    terms: Sequence[Term], sample: Sample, residuals: Residuals
) -> tuple[np.ndarray, np.ndarray, float]:
    """X'HX, X'Hz and z'Hz for the working response z, with the intercept projected out."""
    curvature = residuals.curvature
    response = (residuals.scores + residuals.slope / curvature[:, None]).T
    response = response - np.average(response, axis=1, weights=curvature)[:, None]
    data = Data.of(sample.design(terms), response, curvature, intercept=True)
    with threads.managed():
        (gram,) = data.total(lambda block: (block.design.gram(block.weights),), data.width**2)
        moment = data.correlations(response).T
    sums = gram[-1, :-1]
    centred = gram[:-1, :-1] - np.outer(sums, sums / gram[-1, -1])
    return centred, moment[:-1], float(np.square(response).sum(axis=0) @ curvature)


def _covariance_root(gram: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """Upper triangular R with RR' = (gram + penalties)⁻¹. Overwrites `gram`."""
    gram[np.diag_indices_from(gram)] = (1 + 1e-10) * np.abs(gram.diagonal()) + penalties
    return lapack.dtrtri(_cholesky(gram), overwrite_c=True)[0]


def _cholesky(matrix: np.ndarray) -> np.ndarray:
    factor, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failed:
        raise np.linalg.LinAlgError("the terms are collinear to within rounding")
    return factor


def _log_evidence(weights: np.ndarray, root: np.ndarray, penalty: float, outputs: int) -> float:
    """The log Bayes factor for a term: its prior over its posterior, at zero weights."""
    factor = _cholesky(root @ root.T)
    whitened = lapack.dtrtrs(factor, weights, trans=1)[0]
    return (
        np.square(whitened).sum() / 2 + outputs * np.log(np.sqrt(penalty) * factor.diagonal()).sum()
    )


def _updated(priors: list[Prior], sizes: np.ndarray, freedoms: np.ndarray) -> list[Prior]:
    """MacKay's update. Linear terms are drawn towards a common variance, which steadies them."""
    linear = np.array([prior.hurdle is None for prior in priors])
    borrowed = _BORROWED * linear
    common = sizes[linear].sum() / freedoms[linear].sum()
    variances = np.clip((sizes + borrowed * common) / (freedoms + borrowed), *_VARIANCES)
    return [replace(prior, variance=float(v)) for prior, v in zip(priors, variances, strict=True)]


def _pruned(priors: list[Prior], margins: list[float], last: bool) -> list[Prior]:
    """Drop only the weaker half at a time: two terms may each be hiding the other's merit."""
    failing = sorted((margin, i) for i, margin in enumerate(margins) if margin < 0)
    dropped = {i for _, i in (failing if last else failing[: (len(failing) + 1) // 2])}
    return [prior for i, prior in enumerate(priors) if i not in dropped]
