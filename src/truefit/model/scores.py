"""How good predictions are. NumPy alone, so that `truefit evaluate` starts quickly."""

import numpy as np

from truefit.model.predictor import likeliest, log_probabilities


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
    metrics = {"accuracy": mean(likeliest(scores) == y), "log_loss": loss}
    if scores.shape[1] == 1 and np.ptp(y):
        false, true = roc_curve(y, scores[:, 0], np.ones(len(y)) if weight is None else weight)
        metrics["auc"] = float(np.trapezoid(true, false))
    return metrics


def roc_curve(
    positive: np.ndarray, score: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rates of false and of true positives, as the threshold falls past each distinct score."""
    rank = np.unique(-score, return_inverse=True)[1] + 1
    false, true = (np.bincount(rank, weight * (positive == side)).cumsum() for side in (0, 1))
    return false / false[-1], true / true[-1]


def mean_and_error(
    values: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> tuple[float, float]:
    """The mean and its standard error, given that the rows of a group do not vary independently."""
    shares = np.full(len(values), 1 / len(values)) if weight is None else weight / weight.sum()
    mean = float(shares @ values)
    pulls = shares * (values - mean)
    if groups is not None:
        pulls = np.bincount(np.unique(groups, return_inverse=True)[1], pulls)
    return mean, float(np.sqrt(pulls @ pulls * len(pulls) / max(len(pulls) - 1, 1)))
