"""The losses one row at a time, for kernels that cannot wait for a whole pass."""

from enum import IntEnum

import numpy as np

from truefit.kernels.jit import kernel


class RowRule(IntEnum):
    SQUARED = 0
    LOGISTIC = 1


@kernel
def dual_step(
    rule: int, score: float, y: float, dual: float, reach: float
) -> tuple[float, float, float]:
    """The u that is the loss's derivative at `score − reach·(u − dual)`.

    Also the row's loss, and about its share of the duality gap, before the step.
    """
    if rule == RowRule.SQUARED.value:
        residual = score - y
        moved = (residual + reach * dual) / (1 + reach)
        return moved, 0.5 * residual**2, 0.5 * (residual - dual) ** 2
    margin, held = y * score, -y * dual
    odds = np.exp(min(-margin, 700.0))
    wrong = odds / (1 + odds)
    slack = 0.5 * (wrong - held) ** 2 / max(wrong * (1 - wrong), held * (1 - held), 1e-300)
    return -y * _logistic_share(margin, wrong, held, reach), np.log1p(odds), slack


@kernel
def _logistic_share(margin: float, wrong: float, held: float, reach: float) -> float:
    """Solve t = margin + reach·(σ(−t) − held) by bracketed Newton steps, and return σ(−t)."""
    low, high = margin - reach * held, margin + reach * (1 - held)
    t = margin
    for _ in range(60):
        excess = t - margin - reach * (wrong - held)
        bend = wrong * (1 - wrong)
        step = excess / (1 + reach * bend)
        if abs(step) < 1e-2:
            return wrong + bend * step
        low, high = (low, t) if excess > 0 else (t, high)
        t = t - step if low < t - step < high else 0.5 * (low + high)
        wrong = 1 / (1 + np.exp(min(t, 700.0)))
    return wrong
