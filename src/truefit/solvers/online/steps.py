"""The size of the steps: as the user planned them, or else from the data."""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.design import Design
from truefit.kernels.descent import Steps
from truefit.kernels.rules import LOGISTIC, RowRule
from truefit.losses import Loss
from truefit.losses.multiclass import Reduction
from truefit.solvers.online import scaling
from truefit.solvers.online.scaling import Eases
from truefit.solvers.online.state import OnlineState

NEVER = 2**62
BOLDNESS = 3.0  # a classifier's loss is mostly flatter than its bound, and damping keeps it safe
INTERCEPT_SHARE = 0.02  # of a row's reach; a lone column of ones would lag behind wide rows
HORIZON = 10.0  # the automatic step starts to fall after so many steps for each entry of a row


class Plan(NamedTuple):
    """Step t has the size  first / (1 + t / horizon)^power.  What is None comes from the data."""

    rule: RowRule
    first: float | None
    horizon: float | None
    power: float
    batch: int  # NEVER for all rows
    average_from: int  # NEVER for no average
    l1: float
    l2: float
    intercept: bool
    rescale: bool
    shuffle: bool


class StepChoice:
    """For a state that has measured its rows."""

    def __init__(self, plan: Plan, state: OnlineState, loss: Loss) -> None:
        self._plan, self._state, self._classes = plan, state, loss.classes
        joint = loss.outputs > 1 and not isinstance(loss, Reduction)
        self._bend = self._curvature() * (1 + joint)
        self._rows = state.totals[0]
        self._steepness = self._bend * state.totals[1] / self._rows
        self._floor = plan.l2 / self._steepness  # the penalty, as a column's mean square
        shares = plan.rescale and plan.l2 and plan.batch == 1
        self._shared = scaling.shared_size(state.sizes, self._rows, self._floor) if shares else 0.0

    def for_rows(self, design: Design, rows: Array) -> tuple[Eases, Steps]:
        plan, (eases, reach) = self._plan, self._eases(design.dense)
        batch, automatic = min(plan.batch, len(rows)), plan.first is None
        first, horizon, power = plan.first, plan.horizon, plan.power
        damping = float(automatic)
        if first is None:
            share = self._share(design, rows, batch, eases, reach)
            bold = BOLDNESS if plan.batch == 1 and self._classes else 1.0
            decay = plan.l2 * eases.levels.max()
            first = 1 / (self._steepness * reach * share / bold + decay)
            if horizon is None and self._shared:  # it soon falls as the penalty's curvature asks
                first, horizon, power = 4 * first, 1.2 / (4 * first * decay), 1.0
                damping /= 1 if plan.rule.give else bold  # a bounded slope cannot explode
            elif horizon is None:
                horizon = HORIZON * (1 + float(self._state.sizes[0].sum()) / self._rows * share)
        return eases, Steps(
            first=float(first),
            horizon=float(horizon or 1),
            power=power,
            damping=float(damping * self._bend),
            usual=float(damping * self._steepness * reach / batch),
            batch=batch,
            average_from=plan.average_from,
            l1=plan.l1,
            intercept_ease=float(eases.columns[-1]),
            fastest=int(eases.levels.argmax()) if plan.l2 else -1,
        )

    def _curvature(self) -> float:
        """The loss's largest second derivative, or for one with corners its counterpart."""
        rule, (_, weight, sums, squares) = self._plan.rule, self._state.totals
        if rule.kind == LOGISTIC:
            return 0.25
        if rule.give or self._classes:
            return 1 / (rule.give or 1)
        # An absolute error, whose steps must be in the units of y.
        variance = max(squares / weight - (sums / weight) ** 2, 1e-15 * squares / weight)
        return 1 / (np.sqrt(variance) or 1)

    def _eases(self, dense: bool) -> tuple[Eases, float]:
        """And a row's mean reach: x · ease · x."""
        plan, state, width = self._plan, self._state, len(self._state.shift)
        if plan.rescale:
            ease, group, levels = scaling.eases(state.sizes, self._rows, self._floor, self._shared)
        else:
            ease, group, levels = np.ones(width + 1), np.zeros(width, np.uint32), np.ones(1)
        if dense and len(levels) > 1:
            group, levels = np.arange(width, dtype=np.uint32), ease[:-1]
        reach = float(ease[:-1] @ state.sizes[1]) / self._rows
        # Steps that suit the penalty's slight curvature would shake the intercept.
        own = 1 + INTERCEPT_SHARE / (4 if self._shared else 1) * reach * plan.rescale
        by_group = bool(plan.l2) or not plan.rescale
        plain = not (plan.rescale or plan.first is None or state.shift.any())
        ease[-1] = own * plan.intercept
        return Eases(ease, group, levels, plan.l2, by_group, plain), reach + own

    def _share(self, design: Design, rows: Array, batch: int, eases: Eases, reach: float) -> float:
        """What is left of the reach in a batch's mean, which evens out all but the steepest way."""
        state = self._state
        if batch > 1 and not state.top_share:
            sample = scaling.spaced(rows, max(1024, 4 * batch))
            top = scaling.top_curvature(design, sample, state.shift, eases.columns)
            state.top_share = min(1.0, top / reach) or 1.0
        return state.top_share + (1 - state.top_share) / batch
