"""How good predictions are. NumPy alone, so that `truefit evaluate` starts quickly."""

import numpy as np

from truefit.model.predictor import log_probabilities


def row_losses(y: np.ndarray, scores: np.ndarray, classify: bool) -> np.ndarray:
    """Log loss for classes, squared error for a quantity."""
    if classify:
        return -log_probabilities(scores)[np.arange(len(y)), y.astype(np.intp)]
    return np.square(y - scores[:, 0])


def constant_scores(y: np.ndarray, weight: np.ndarray | None, classes: int) -> np.ndarray:
    """The scores of the trivial model: the mean, or how common each class is."""
    if not classes:
        return np.array([np.average(y, weights=weight)])
    logs = np.log(np.bincount(y.astype(np.intp), weight, classes))
    return logs[1:] - logs[:1] if classes == 2 else logs


def measure(
    y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None, classify: bool
) -> dict[str, float]:
    """The metrics that are defined for these rows."""

    def mean(values: np.ndarray) -> float:
        return float(np.average(values, weights=weight))

    loss = mean(row_losses(y, scores, classify))
    if not classify:
        metrics = {"rmse": loss**0.5, "mae": mean(np.abs(y - scores[:, 0]))}
        variance = mean(np.square(y - mean(y)))
        return metrics | ({"r2": 1 - loss / variance} if np.ptp(y) else {})
    metrics = {"accuracy": mean(log_probabilities(scores).argmax(axis=1) == y), "log_loss": loss}
    if scores.shape[1] == 1 and np.ptp(y):
        metrics["auc"] = _area_under_curve(
            y, scores[:, 0], np.ones(len(y)) if weight is None else weight
        )
    return metrics


def _area_under_curve(y: np.ndarray, score: np.ndarray, weight: np.ndarray) -> float:
    """The chance that a positive row outscores a negative one, ties counting half."""
    rank = np.unique(score, return_inverse=True)[1]
    positive, negative = np.bincount(rank, weight * y), np.bincount(rank, weight * (1 - y))
    return float(positive @ (negative.cumsum() - negative / 2) / (positive.sum() * negative.sum()))
