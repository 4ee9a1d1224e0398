"""Passes of descent until one of the rules for stopping applies."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from truefit import progress
from truefit.arrays import Array
from truefit.kernels.rules import LOGISTIC, MISTAKE
from truefit.solvers.online.descent import Descent, Diverged

JUDGED_STEPS = 500  # fewer say too little to cut the step by
MOST_JUDGED = 20  # passes
CUT = 0.5
SMALL_LOSS = 0.1  # on classes that separate, a loss falls for ever by shares of less than this
EXPLODED = 100  # times the loss of no model
WORSE = 2  # the same, for the end of a whole fit to a squared loss


class Stopping(NamedTuple):
    """A stall is a pass that fails to better the best loss by the share `tol`."""

    passes: int
    tol: float | None = None
    patience: int = 5
    schedule: str = "constant"  # "auto" and "adaptive" answer stalls with shorter steps
    held_out: Array | None = None  # rows to judge by, in place of those that are learned
    whole: bool = False  # whether these rows are all that there will be


@dataclass
class History:
    losses: list[float] = field(default_factory=list)
    mistakes: list[int] = field(default_factory=list)
    held_out: list[float] = field(default_factory=list)
    settled: bool = False


def run(descent: Descent, stopping: Stopping) -> History:
    """With held-out rows, `descent` is left in the state that did best on them."""
    plan, history = descent.plan, History()
    steps = -(-len(descent.rows) // plan.batch)
    exact = stopping.whole and steps == 1 and plan.batch > 1
    # A class's strongest rival changes abruptly, which is a corner too.
    smooth = plan.rule.kind == LOGISTIC or (plan.rule.give and not descent.examples.joint)
    cutting = stopping.schedule == "auto" and not (exact and smooth)
    span = min(MOST_JUDGED, -(-JUDGED_STEPS // steps)) if stopping.schedule == "auto" else 1
    judged = history.losses if stopping.held_out is None else history.held_out
    classifies = descent.loss.classes and plan.rule.kind != MISTAKE
    problems = 1 if descent.examples.joint else descent.loss.outputs
    best, stalls, kept = np.inf, 0, None
    guarded = plan.rule.kind == MISTAKE or (descent.steps.damping and not exact)
    limit = np.inf if guarded else EXPLODED * descent.trivial_loss()
    # A loss whose slope is bounded can recover as the steps shrink, so only its end is judged.
    explosive = plan.rule.give and plan.rule.cap == np.inf
    for count in range(1, stopping.passes + 1):
        value, mistakes = descent.sweep(exact)
        if explosive and count > 1 and value > max(limit, history.losses[0]):
            raise Diverged
        history.losses.append(value)
        history.mistakes.append(mistakes)
        progress.report(f"Pass {count}: mean loss {value:.4g}")
        if stopping.held_out is not None:
            history.held_out.append(descent.mean_loss(descent.reached(), stopping.held_out))
            kept = descent.state.copy() if judged[-1] <= min(judged) else kept
        if plan.rule.kind == MISTAKE and not mistakes:
            history.settled = True
            break
        if stopping.tol is None or count % span:
            continue
        # Losses met before their steps fall with every cut, even if the weights get no better.
        afresh = cutting and stopping.held_out is None
        value = descent.objective() if afresh else sum(judged[-span:]) / span
        least = SMALL_LOSS * problems if classifies else 1e-11 * judged[0]
        stalls = 0 if best - value > stopping.tol * max(value, least) else stalls + 1
        best = min(best, value)
        if stalls and cutting:
            descent.shorten(CUT)
        if stalls < stopping.patience:
            continue
        if stopping.schedule != "adaptive" or descent.cut < 1e-4:
            history.settled = True
            break
        descent.shorten(0.2)
        stalls = 0
    descent.state = kept or descent.reached()
    if explosive and stopping.whole and not guarded:
        limit = WORSE * descent.trivial_loss()
        # With no noise to blame, an objective that ends on a rise would go on rising.
        rise = history.losses[-1] - min(history.losses[-2:])
        if steps == 1 and smooth and not plan.l1 and rise > 1e-9 * history.losses[0]:
            raise Diverged
    judged_at_end = limit < np.inf and (explosive or stopping.whole)
    if judged_at_end and not descent.mean_loss(descent.state, descent.rows) <= limit:
        raise Diverged
    return history
