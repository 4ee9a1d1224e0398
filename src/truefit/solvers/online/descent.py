"""Stochastic gradient descent on

    (1/n) Σᵢ weightᵢ · loss(w·xᵢ + b, yᵢ) + l1 · ‖w‖₁ + ½ l2 · ‖w‖².

Each step follows the mean gradient of a batch. The perceptron is the case of its own rule, a
constant step and no penalty.
"""

from dataclasses import replace
from math import isfinite
from typing import Any

import numpy as np

from truefit import threads
from truefit.arrays import Array, frozen, inner
from truefit.design import Design
from truefit.kernels.cumulative import pay_all
from truefit.kernels.descent import Examples, Steps
from truefit.losses import Loss
from truefit.losses.multiclass import Reduction
from truefit.problem import NotFinite
from truefit.solvers.online import scaling
from truefit.solvers.online.feed import Feed, shuffled
from truefit.solvers.online.state import OnlineState
from truefit.solvers.online.steps import NEVER, Plan, StepChoice
from truefit.solvers.online.team import Team


class Diverged(ArithmeticError):
    """The steps were too long."""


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
        self.eases, self.steps = StepChoice(plan, state, loss).for_rows(design, rows)
        self.cut = state.cut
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
        at_start = self._penalty
        self._penalty = plan.l1 * sizes + (plan.l2 * squares / 2 if plan.l2 else 0.0)
        return value + float(at_start if whole else self._penalty), pushed

    def objective(self) -> float:
        """Where the last pass ended."""
        return self._mean_loss(self._teams, self.rows) + float(self._penalty)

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
        fresh = OnlineState.start(self.loss.outputs, state.shift, 0)
        weights = np.column_stack(self._model(state))
        value = self._mean_loss(self._form_teams(replace(fresh, weights=weights)), rows)
        if not np.isfinite(value) and not self._finite(rows):
            raise NotFinite
        return value

    def trivial_loss(self) -> float:
        """About that of weights of zero, over all the rows so far."""
        count, weight, _, squares = self.state.totals
        return float((weight * self.loss.outputs if self.loss.classes else squares) / count)

    def raw(self) -> tuple[Array, Array]:
        """The coefficients and the intercepts for the user's columns."""
        coef, intercepts = self._model(self.state)
        return coef, intercepts - coef @ self.state.shift

    def _model(self, state: OnlineState) -> tuple[Array, Array]:
        counts = state.averaged * (self.plan.average_from < NEVER)
        if counts.all():
            return state.sums[:, :-1] / counts[:, None], state.sums[:, -1] / counts
        coef, intercepts = state.weights[:, :-1].copy(), state.weights[:, -1].copy()
        if self.plan.l1:
            pay_all(coef, self.eases.columns, state.owed, state.paid)
        for k in np.flatnonzero(counts):  # pairs of classes start their averages one by one
            coef[k], intercepts[k] = state.sums[k, :-1] / counts[k], state.sums[k, -1] / counts[k]
        return coef, intercepts

    def _mean_loss(self, teams: list[Team], rows: Array) -> float:
        return sum(threads.parallel(lambda team: team.mean_loss(rows, self.steps), teams))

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
        shared_out = signs.size and self.feed.repays_threads(len(self.rows), len(signs))
        shares = min(threads.count(), len(signs)) if shared_out else 1
        # A scattered entry serves a cache line of outputs for the price of one.
        size = max(-(-len(signs) // shares), 1 if self.feed.design.dense else 8)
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


def _together(teams: list[Team], order: Array, steps: Steps) -> tuple[Any, ...]:
    """The sums of what the teams' sweeps return."""
    if len(teams) == 1:
        return teams[0].sweep(order, steps)
    return tuple(
        map(sum, zip(*threads.parallel(lambda t: t.sweep(order, steps), teams), strict=True))
    )
