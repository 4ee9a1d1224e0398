"""Answers found without truefit."""

import cvxpy as cp
import numpy as np
from scipy.special import logsumexp


def objective(kind, X, y, coef, intercept, weights=1.0, l1=0.0, l2=0.0):
    """Σ weight·loss + Σ l1·|w| + ½ Σ l2·w², for K × p coefficients and labels 0 … K − 1."""
    coef = np.atleast_2d(coef)
    scores = X @ coef.T + intercept
    if kind == "squared":
        losses = 0.5 * (scores[:, 0] - y) ** 2
    elif kind == "logistic":
        losses = np.logaddexp(0, -(2 * y - 1) * scores[:, 0])
    else:
        losses = logsumexp(scores, axis=1) - scores[np.arange(len(y)), y]
    return np.sum(weights * losses) + np.sum(l1 * np.abs(coef)) + 0.5 * np.sum(l2 * coef**2)


def minimise(kind, X, y, weights=1.0, l1=0.0, l2=0.0, bounds=None, intercept=True):
    """The coefficients and intercepts that cvxpy finds for that objective."""
    outputs = y.max() + 1 if kind == "softmax" else 1
    coef = cp.Variable((outputs, X.shape[1]), bounds=_tiled(bounds, outputs))
    offset = cp.Variable((1, outputs))
    scores = X @ coef.T + np.full((len(y), 1), float(intercept)) @ offset
    if kind == "squared":
        losses = 0.5 * cp.square(scores[:, 0] - y)
    elif kind == "logistic":
        losses = cp.logistic(cp.multiply(1 - 2 * y, scores[:, 0]))
    else:
        losses = cp.log_sum_exp(scores, axis=1) - cp.sum(cp.multiply(np.eye(outputs)[y], scores), 1)
    total = losses @ np.broadcast_to(weights, len(y))
    for strength, term in ((l1, cp.abs(coef)), (0.5 * l2, cp.square(coef))):
        if np.any(strength):
            total += cp.sum(term @ np.broadcast_to(strength, X.shape[1]))
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-10)
    cp.Problem(cp.Minimize(total)).solve(cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND, **tight)
    found = coef.value if bounds is None else np.clip(coef.value, *bounds)
    return found, offset.value[0] * intercept


def _tiled(bounds, outputs):
    return None if bounds is None else [np.tile(side, (outputs, 1)) for side in bounds]
