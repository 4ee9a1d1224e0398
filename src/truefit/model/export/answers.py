"""From a row's scores to its prediction and the probabilities of the classes."""

from itertools import combinations

from truefit.model.export.algebra import Algebra, Value
from truefit.model.export.plan import Plan
from truefit.model.predictor import Link


def answers(ops: Algebra, plan: Plan, scores: list[Value]) -> list[Value]:
    """One for each of the plan's outputs. A predicted class is a position."""
    if plan.classes is None or plan.link is None:
        if plan.highest_log:
            return [ops.decay(ops.least(score, plan.highest_log)) for score in scores]
        return scores
    winner = ops.keep(_winner(ops, plan.link, scores))
    if not plan.labels:
        return [winner]
    logs = _log_odds(ops, plan.link, scores, winner)
    return [winner, *_softmax(ops, logs)]


def _winner(ops: Algebra, link: Link, scores: list[Value]) -> Value:
    if link.classes == 2:
        return ops.where(scores[0] > 0, 1, 0)
    if link.scheme != "ovo":
        return ops.first_greatest(scores)
    standings = []
    for own, margins in enumerate(_contests(link, scores)):
        # A margin of 0 is a win for the earlier class.
        votes = [ops.where(m > 0 if at < own else m >= 0, 1, 0) for at, m in enumerate(margins)]
        lead = ops.keep(ops.total(margins))
        standings.append(ops.keep(ops.total(votes) + lead / (3 * (ops.call("abs", lead) + 1))))
    return ops.first_greatest(standings)


def _contests(link: Link, scores: list[Value]) -> list[list[Value]]:
    """For each class, its margin over each of the others in turn."""
    margins: list[list[Value]] = [[] for _ in range(link.classes)]
    for (first, second), score in zip(combinations(range(link.classes), 2), scores, strict=True):
        margins[first].append(score)
        margins[second].append(0 - score)
    return margins


def _log_odds(ops: Algebra, link: Link, scores: list[Value], winner: Value) -> list[Value]:
    """As `calibration.log_probabilities`, but for a constant."""
    above, below = link.slopes
    if link.classes > 2 and link.scheme == "argmax":
        return scores if below == 1 else [ops.keep(below * score) for score in scores]
    if link.slopes != (1, 1):
        scores = [ops.keep(score * ops.where(score > 0, above, below)) for score in scores]
    if link.classes == 2:
        return [ops.total([0]), scores[0]]
    contests = _contests(link, scores) if link.scheme == "ovo" else [[score] for score in scores]
    logs = [_log_chance(ops, odds) for odds in contests]
    if link.scheme == "ovr":
        return logs
    top = ops.keep(ops.greatest(*logs) + 1e-9)
    return [ops.keep(ops.where(winner.equals(k), top, log)) for k, log in enumerate(logs)]


def _log_chance(ops: Algebra, odds: list[Value]) -> Value:
    """−log(1 + Σ exp(−odds))."""
    worst = ops.keep(ops.least(0, *odds))
    shares = [ops.decay(worst), *(ops.decay(worst - margin) for margin in odds)]
    return ops.keep(worst - ops.call("ln", ops.total(shares)))


def _softmax(ops: Algebra, logs: list[Value]) -> list[Value]:
    top = ops.keep(ops.greatest(*logs))
    total = ops.keep(ops.total([ops.decay(log - top) for log in logs]))
    return [ops.decay(log - top) / total for log in logs]
