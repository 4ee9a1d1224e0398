"""Held-out predictions, reduced to bins: residuals, or confusion, ROC curves and calibration."""

from collections.abc import Sequence

import numpy as np

from truefit.model.insight.figures import FEWEST_ROWS, MOST_CLASSES, Errors, Roc, Verdicts
from truefit.model.predictor import probabilities
from truefit.model.sample import Sample
from truefit.model.scores import roc_curve

_MOST_CURVES = 6
_ROC_POINTS = 200
_HISTOGRAM_BINS = 31


def diagnose(test: Sample, scores: np.ndarray, labels: Sequence[str]) -> Errors | Verdicts | None:
    if len(test) < FEWEST_ROWS:
        return None
    if labels:
        return _verdicts(test.y, probabilities(scores), test.weights, labels)
    return _errors(scores[:, 0], test.y - scores[:, 0], test.weights)


def _errors(predicted: np.ndarray, residual: np.ndarray, weight: np.ndarray) -> Errors:
    def percentiles(rows: np.ndarray | slice, *cuts: float) -> np.ndarray:
        return np.percentile(residual[rows], cuts, weights=weight[rows], method="inverted_cdf")

    bins = _equal_bins(predicted, 20)
    low, high = np.transpose([percentiles(rows, 10, 90) for rows in bins])
    reach = np.abs(percentiles(slice(None), 0.5, 99.5)).max() or 1.0
    count = min(_HISTOGRAM_BINS, 2 * int(len(residual) ** 0.5 / 1.5) + 1)
    edges = np.linspace(-reach, reach, count + 1)
    shares = np.histogram(residual.clip(-reach, reach), edges, weights=weight / weight.sum())[0]
    means = (_means(values, weight, bins) for values in (predicted, residual))
    return Errors(next(means), next(means), low, high, edges, shares)


def _verdicts(
    y: np.ndarray, chances: np.ndarray, weight: np.ndarray, labels: Sequence[str]
) -> Verdicts:
    predicted = chances.argmax(axis=1)
    sizes = np.bincount(y, weight, len(labels))
    commonest = np.argsort(-sizes, kind="stable")
    shown = np.sort(commonest[:MOST_CLASSES])
    place = np.full(len(labels), len(shown))
    place[shown] = np.arange(len(shown))
    names = [labels[k] for k in shown] + ["(the rest)"] * (len(shown) < len(labels))
    cells = np.bincount(place[y] * len(names) + place[predicted], weight, len(names) ** 2)
    binary = len(labels) == 2
    curves = [
        _roc(labels[k], y == k, chances[:, k], weight)
        for k in ([1] if binary else commonest[:_MOST_CURVES])
        if 0 < np.count_nonzero(y == k) < len(y)
    ]
    promised, happened = (chances[:, 1], y) if binary else (chances.max(axis=1), y == predicted)
    bins = _equal_bins(promised, 15)
    return Verdicts(
        tuple(names),
        cells.reshape(len(names), -1),
        tuple(curves),
        _means(promised, weight, bins),
        _means(happened, weight, bins),
        np.array([weight[rows].sum() ** 2 / np.square(weight[rows]).sum() for rows in bins]),
    )


def _roc(label: str, positive: np.ndarray, score: np.ndarray, weight: np.ndarray) -> Roc:
    false, true = roc_curve(positive, score, weight)
    stops = np.searchsorted(false + true, np.linspace(0, 2, _ROC_POINTS))
    kept = np.unique(stops.clip(max=len(false) - 1))
    return Roc(label, false[kept], true[kept], float(np.trapezoid(true, false)))


def _equal_bins(values: np.ndarray, most: int) -> list[np.ndarray]:
    """Rows in order of value. Equal values share a bin, so that the file's order shows nothing."""
    order = np.argsort(values)
    ordered, count = values[order], int(np.clip(len(values) ** 0.5 / 1.5, 1, most))
    cuts = [0]
    for cut in np.searchsorted(ordered, ordered[len(values) * np.arange(1, count) // count]):
        if cuts[-1] + FEWEST_ROWS <= cut <= len(values) - FEWEST_ROWS:
            cuts.append(cut)
    return np.split(order, cuts[1:])


def _means(values: np.ndarray, weight: np.ndarray, bins: list[np.ndarray]) -> np.ndarray:
    return np.array([np.average(values[rows], weights=weight[rows]) for rows in bins])
