"""Objectives in plain NumPy, which score every contender's coefficients alike."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.special import logsumexp


def squared(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return 0.5 * (scores[:, 0] - y) ** 2


def logistic(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.logaddexp(0, np.where(y > 0, -scores[:, 0], scores[:, 0]))


def hinge(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.maximum(1 - np.where(y > 0, scores[:, 0], -scores[:, 0]), 0)


def squared_hinge(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return hinge(scores, y) ** 2


def softmax(scores: np.ndarray, y: np.ndarray) -> np.ndarray:
    return logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]


def objective(
    loss: Callable, X: Any, y: np.ndarray, coef: Any, intercept: Any, l1: float = 0, l2: float = 0
) -> float:
    """Σ loss + l1·‖w‖₁ + ½ l2·‖w‖²."""
    coef = np.atleast_2d(coef)
    penalty = l1 * np.abs(coef).sum() + 0.5 * l2 * np.square(coef).sum()
    return float(loss(X @ coef.T + intercept, y).sum() + penalty)


def excess(loss: Callable, X: Any, y: np.ndarray, best: Any, **penalty: float) -> Callable:
    """Scores a fitted model by its objective's relative distance above that of `best`."""

    def value(model: Any) -> float:
        return objective(loss, X, y, model.coef_, model.intercept_, **penalty)

    optimum = value(best)
    return lambda model: value(model) / optimum - 1


def path_excess(
    loss: Callable, X: Any, y: np.ndarray, best: Any, penalties: list[dict]
) -> Callable:
    """Scores stacked coefficients and intercepts by their worst point against the path `best`."""

    def values(coefs: Any, intercepts: Any) -> np.ndarray:
        points = zip(coefs, intercepts, penalties, strict=True)
        return np.array([objective(loss, X, y, w, b, **penalty) for w, b, penalty in points])

    optimum = values(best.coefs, best.intercepts)

    def error(coefs: Any, intercepts: Any) -> float:
        whole = len(coefs) == len(penalties)
        return float((values(coefs, intercepts) / optimum - 1).max()) if whole else np.inf

    return error
