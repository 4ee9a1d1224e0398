"""The losses one row at a time, for kernels that cannot wait for a whole pass."""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import part

TWO_SIDED, ONE_SIDED, LOGISTIC, MISTAKE = range(4)


class RowRule(NamedTuple):
    """Logistic loss, or the maximum of u·(z − y) − epsilon·|u| − give·u² / 2 over |u| ≤ cap.

    A one-sided rule counts only errors on the wrong side of y = ±1, as the hinge does. The
    perceptron's rule counts a mistake, and pushes as the hinge would, unless yz is above zero.
    """

    kind: int
    give: float = 0.0
    cap: float = np.inf
    epsilon: float = 0.0


@part
def _excess(rule: RowRule, error: float, y: float) -> float:
    """The part of z − y that the rule counts."""
    if rule.kind == ONE_SIDED:
        return error if error * y < 0 else 0.0
    return error - min(max(error, -rule.epsilon), rule.epsilon)


@part
def evaluate(rule: RowRule, score: float, y: float) -> tuple[float, float]:
    """The loss and its derivative."""
    if rule.kind == LOGISTIC:
        odds = np.exp(min(-y * score, 700.0))
        return max(np.log1p(odds), -y * score), -y * odds / (1 + odds)
    if rule.kind == MISTAKE:
        return (0.0, 0.0) if y * score > 0 else (1.0, -y)
    excess = _excess(rule, score - y, y)
    slope = min(max(excess / rule.give, -rule.cap), rule.cap) if excess else 0.0
    return slope * (excess - 0.5 * rule.give * slope), slope


@part
def evaluate_jointly(rule: RowRule, scores: Array, label: int) -> float:
    """The loss of a score for each class, which are overwritten with its derivatives.

    Logistic loss becomes softmax. The others set the right class against its strongest rival.
    """
    own, rival = scores[label], int(label == 0)
    for k in range(len(scores)):
        if k != label and scores[k] > scores[rival]:
            rival = k
    if rule.kind == LOGISTIC:
        top, total = max(own, scores[rival]), 0.0
        for k in range(len(scores)):
            scores[k] = np.exp(scores[k] - top)
            total += scores[k]
        for k in range(len(scores)):
            scores[k] = scores[k] / total - (k == label)
        return np.log(total) + top - own
    value, slope = evaluate(rule, own - scores[rival], 1.0)
    for k in range(len(scores)):
        scores[k] = slope * (int(k == label) - int(k == rival))
    return value


@part
def dual_step(
    rule: RowRule, score: float, y: float, dual: float, reach: float
) -> tuple[float, float, float]:
    """The u that is the loss's derivative at `score − reach·(u − dual)`.

    Also the row's loss, and about its share of the duality gap, before the step.
    """
    value, slope = evaluate(rule, score, y)
    if rule.kind != LOGISTIC:
        excess = _excess(rule, score - y + reach * dual, y)
        moved = min(max(excess / (reach + rule.give), -rule.cap), rule.cap) if excess else 0.0
        held = dual * (score - y - 0.5 * rule.give * dual) - rule.epsilon * abs(dual)
        return moved, value, value - held
    wrong, held = -y * slope, -y * dual
    slack = 0.5 * (wrong - held) ** 2 / max(wrong * (1 - wrong), held * (1 - held), 1e-300)
    return -y * _logistic_share(y * score, wrong, held, reach), value, slack


@part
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
