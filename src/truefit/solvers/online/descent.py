"""Stochastic gradient descent on

    (1/n) Σᵢ weightᵢ · loss(w·xᵢ + b, yᵢ) + l1 · ‖w‖₁ + ½ l2 · ‖w‖².

Each step follows the mean gradient of a batch. The perceptron is the case of its own rule, a
constant step and no penalty.
"""

from dataclasses import replace
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from truefit import threads
from truefit.arrays import Array, frozen, inner
from truefit.design import Design
from truefit.kernels.cumulative import pay_all
from truefit.kernels.descent import Examples, Steps
from truefit.kernels.rules import LOGISTIC, RowRule
from truefit.losses import Loss
from truefit.losses.multiclass import Reduction
from truefit.problem import NotFinite
from truefit.solvers.online import scaling
from truefit.solvers.online.feed import Feed, shuffled
from truefit.solvers.online.state import OnlineState
from truefit.solvers.online.team import Team

NEVER = 2**62
SHARED_ENTRIES = 2**19  # below this, a pass is not worth a second thread
BOLDNESS = 3.0  # a classifier's loss is mostly flatter than its bound, and damping keeps it safe
HORIZON = 10.0  # the automatic step starts to fall after so many steps for each entry of a row


class Diverged(ArithmeticError):
    """The steps were too long."""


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


class Descent:
    """Passes over `rows` of one design, which advance `state` when `reached` is called."""

    def __init__(
        self,
        design: Design,
        y: Array,
        weights: Array,
        rows: Array,
        loss: Loss,
        plan: Plan,
        state: OnlineState,
    ) -> None:
        self.loss, self.plan, self.state, self.rows = loss, plan, state, rows
        self.feed = Feed(design, state.shift)
        signs = loss.signs if isinstance(loss, Reduction) else np.empty((loss.outputs, 0))
        joint = loss.outputs > 1 and not signs.size
        y, weights, signs = (frozen(np.ascontiguousarray(v, float)) for v in (y, weights, signs))
        self.examples = Examples(y, weights, signs, joint)
        for name, needed in (("sums", plan.average_from < NEVER), ("paid", plan.l1 > 0)):
            if needed and not getattr(state, name).size:
                setattr(state, name, np.zeros_like(state.weights))
        self._measure()
        self._shared = 0.0
        self.eases = self._eases()
        self.steps, self.cut = self._steps(), state.cut
        self._teams, self._penalty = self._form_teams(state), np.nan

    def sweep(self, exact: bool = False) -> tuple[float, int]:
        """One pass. Returns the mean objective as it was met, and how many losses were not zero.

        If `exact`, the batch is all the data there is, so the step need not guard against noise.
        """
        state, plan = self.state, self.plan
        order, steps = self.rows, Steps(self.steps.first * self.cut, *self.steps[1:])
        whole = plan.batch >= len(order)
        if plan.shuffle and not whole:
            order = shuffled(order, state.seed, state.passes)
        if exact:
            power = 0.0 if plan.horizon is None else plan.power
            steps = steps._replace(damping=0.0, usual=0.0, power=power)
        if whole and np.isnan(self._penalty):
            coef = state.weights[:, :-1]
            self._penalty = 0.5 * plan.l2 * inner(coef, coef) + plan.l1 * np.abs(coef).sum()
        value, pushed, squares, sizes = _together(self._teams, order, steps)
        state.passes += 1
        if not isfinite(value + sizes):
            raise Diverged if self._finite(self.rows) else NotFinite
        at_start, self._penalty = (
            self._penalty,
            plan.l1 * sizes + (plan.l2 and plan.l2 * squares / 2),
        )
        return value + float(at_start if whole else self._penalty), pushed

    def shorten(self, factor: float) -> None:
        self.cut *= factor
        for team in self._teams:
            team.shorten(factor)

    def reached(self) -> OnlineState:
        """The state, brought up to date."""
        state, before = self.state, np.maximum(self.state.steps, self.plan.average_from)
        threads.parallel(lambda team: team.write(state), self._teams)
        state.averaged += np.maximum(state.steps - before, 0)
        state.cut = self.cut
        if not np.isfinite(state.weights[:, -1]).all():
            raise Diverged
        return state

    def mean_loss(self, state: OnlineState, rows: Array) -> float:
        """That of a state's model on some rows."""
        still = self.steps._replace(first=0.0, batch=1, l1=0.0, damping=0.0, average_from=NEVER)
        fresh = OnlineState.start(self.loss.outputs, state.shift, 0)
        value = _together(
            self._form_teams(replace(fresh, weights=self._model(state))), rows, still
        )[0]
        if not np.isfinite(value) and not self._finite(rows):
            raise NotFinite
        return value

    def trivial_loss(self) -> float:
        """About that of weights of zero, over all the rows so far."""
        count, weight, _, squares = self.state.totals
        return float((weight * self.loss.outputs if self.loss.classes else squares) / count)

    def raw(self) -> Array:
        """The model for the user's columns, with the intercept last."""
        model = self._model(self.state)
        model[:, -1] -= model[:, :-1] @ self.state.shift
        return model

    def _model(self, state: OnlineState) -> Array:
        if self.plan.average_from < NEVER and state.averaged.all():
            return state.sums / state.averaged[:, None]
        model = state.weights.copy()
        if self.plan.l1:
            pay_all(model, self.eases.columns, state.owed, state.paid)
        if self.plan.average_from < NEVER:
            counts = state.averaged[:, None]
            np.divide(state.sums, counts, out=model, where=counts > 0)
        return model

    def _form_teams(self, state: OnlineState) -> list[Team]:
        """One for each pair of classes, or else the outputs shared among the threads."""
        y, _, signs, _ = self.examples
        shared = self.feed, self.examples, self.plan.rule, self.eases
        if not signs.all():
            labels = y.astype(np.intp)
            return [
                Team(state, slice(k, k + 1), (row != 0)[labels], *shared)
                for k, row in enumerate(signs)
            ]
        work = len(self.rows) * (self.feed.design.row_entries + 16) * len(signs)
        shares = min(threads.count(), len(signs)) if signs.size and work > SHARED_ENTRIES else 1
        size = -(-len(signs) // shares)
        spans = [slice(first, first + size) for first in range(0, len(signs), size)]
        return threads.parallel(lambda span: Team(state, span, None, *shared), spans)

    def _finite(self, rows: Array) -> bool:
        return bool(np.isfinite(scaling.measure(self.feed, rows)).all())

    def _measure(self) -> None:
        state, (y, weights, _, _) = self.state, self.examples
        y, weights = y[self.rows], weights[self.rows]
        if not state.passes and self.plan.rescale and self.plan.intercept and not self.loss.classes:
            state.weights[:, -1] += y @ weights / weights.sum() * (not state.weights.any())
        state.totals += len(y), weights.sum(), y @ weights, (y * weights) @ y
        if self.plan.rescale or self.plan.first is None:
            state.sizes += scaling.measure(self.feed, self.rows)
            if not np.isfinite(state.sizes[1].sum()):
                raise NotFinite
        if self.plan.rescale and self.plan.intercept and state.recentre():
            self.feed = Feed(self.feed.design, state.shift)

    def _curvature(self) -> float:
        """The loss's largest second derivative, or for one with corners its counterpart."""
        rule, (_, weight, sums, squares) = self.plan.rule, self.state.totals
        if rule.kind == LOGISTIC:
            bend = 0.25
        elif rule.give or self.loss.classes:
            bend = 1 / (rule.give or 1)
        else:  # an absolute error, whose steps must be in the units of y
            variance = max(squares / weight - (sums / weight) ** 2, 1e-15 * squares / weight)
            bend = 1 / (np.sqrt(variance) or 1)
        return bend * (1 + self.examples.joint)

    def _steepness(self) -> float:
        return self._curvature() * self.state.totals[1] / self.state.totals[0]

    def _eases(self) -> scaling.Eases:
        plan, state, width = self.plan, self.state, len(self.state.shift)
        if plan.rescale:
            known = state.sizes, state.totals[0], plan.l2 / self._steepness()
            self._shared = scaling.shared_size(*known) if plan.l2 else 0.0
            ease, group, levels = scaling.eases(*known, self._shared)
        else:
            ease, group, levels = np.ones(width), np.zeros(width, np.uint32), np.ones(1)
        if self.feed.design.dense and len(levels) > 1:
            group, levels = np.arange(width, dtype=np.uint32), ease
        self._reach = float(ease @ state.sizes[1]) / state.totals[0]
        own = 1 + scaling.INTERCEPT_SHARE * self._reach * plan.rescale
        self._reach += own
        by_group = bool(plan.l2) or not plan.rescale
        plain = not (plan.rescale or plan.first is None or state.shift.any())
        ease = np.append(ease, own * plan.intercept)
        return scaling.Eases(ease, group, levels, plan.l2, by_group, plain)

    def _steps(self) -> Steps:
        plan, state, reach, (ease, _, levels, *_) = self.plan, self.state, self._reach, self.eases
        bend, steepness = self._curvature(), self._steepness()
        batch, first, horizon = min(plan.batch, len(self.rows)), plan.first, plan.horizon
        power = plan.power
        if first is None:
            if batch > 1 and not state.top_share:
                sample = scaling.spaced(self.rows, max(1024, 4 * batch))
                top = scaling.top_curvature(self.feed.design, sample, state.shift, ease)
                state.top_share = min(1.0, top / reach) or 1.0
            # A batch's mean evens out all of a row's reach but its steepest direction.
            share = state.top_share + (1 - state.top_share) / batch
            bold = BOLDNESS if plan.batch == 1 and self.loss.classes else 1.0
            first = 1 / (steepness * reach * share / bold + plan.l2 * levels.max())
            if horizon is None and self._shared:  # it soon falls as the penalty's curvature asks
                first *= 4
                horizon, power = 1.5 / (first * plan.l2 * levels.max()), 1.0
            elif horizon is None:
                horizon = HORIZON * (1 + float(state.sizes[0].sum()) / state.totals[0] * share)
        return Steps(
            first=float(first),
            horizon=float(horizon or 1),
            power=power,
            damping=float(bend) if plan.first is None else 0.0,
            usual=float(steepness * reach / batch) if plan.first is None else 0.0,
            batch=batch,
            average_from=plan.average_from,
            l1=plan.l1,
            intercept_ease=float(ease[-1]),
            fastest=int(levels.argmax()) if plan.l2 else -1,
        )


def _together(teams: list[Team], order: Array, steps: Steps) -> tuple[Any, ...]:
    """The sums of what the teams' sweeps return."""
    if len(teams) == 1:
        return teams[0].sweep(order, steps)
    return tuple(
        map(sum, zip(*threads.parallel(lambda t: t.sweep(order, steps), teams), strict=True))
    )
