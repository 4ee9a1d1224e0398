"""Stochastic gradient descent on

    (1/n) Σᵢ weightᵢ · loss(w·xᵢ + b, yᵢ) + l1 · ‖w‖₁ + ½ l2 · ‖w‖².

Each step follows the mean gradient of a batch. The perceptron is the case of its own rule, a
constant step and no penalty.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from truefit import threads
from truefit.arrays import Array, frozen
from truefit.design import Design
from truefit.kernels import descent as kernels
from truefit.kernels.descent import Examples, Steps, Weights
from truefit.kernels.rules import LOGISTIC, RowRule
from truefit.losses import Loss
from truefit.losses.multiclass import Reduction
from truefit.problem import NotFinite
from truefit.solvers.online import scaling
from truefit.solvers.online.feed import Feed, shuffled
from truefit.solvers.online.state import OnlineState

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


class Team(NamedTuple):
    """Outputs that learn from the same rows in one sweep: all rows, or those that are marked."""

    outputs: slice
    rows: Array | None = None


class Descent:
    """Passes over `rows` of one design, which advance `state`."""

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
        self.teams = self._teams()
        for name, needed in (("sums", plan.average_from < NEVER), ("paid", plan.l1 > 0)):
            if needed and not getattr(state, name).size:
                setattr(state, name, np.zeros_like(state.weights))
        self._measure()
        self.steps = self._steps()

    def sweep(self, exact: bool = False) -> tuple[float, int]:
        """One pass. Returns the mean objective as it was met, and how many losses were not zero.

        If `exact`, the batch is all the data there is, so the step need not guard against noise.
        """
        state, plan = self.state, self.plan
        order, steps = self.rows, self.steps._replace(first=self.steps.first * state.cut)
        if plan.shuffle and plan.batch < len(order):
            order = shuffled(order, np.random.default_rng([state.seed, state.passes]))
        if exact:
            power = 0.0 if plan.horizon is None else plan.power
            steps = steps._replace(damping=0.0, usual=0.0, power=power)
        at_start = self._penalty() if plan.batch >= len(order) else None
        before = np.maximum(state.steps, plan.average_from)
        value, pushed = self._run(order, steps, state)
        state.averaged += np.maximum(state.steps - before, 0)
        state.passes += 1
        if not np.isfinite(value + state.weights.sum()):
            raise Diverged if self._finite(self.rows) else NotFinite
        return value + (self._penalty() if at_start is None else at_start), pushed

    def _penalty(self) -> float:
        coef, plan = self.state.weights[:, :-1], self.plan
        squares = np.einsum("kj,kj", coef, coef) if plan.l2 else 0.0
        return float(0.5 * plan.l2 * squares + (plan.l1 * np.abs(coef).sum() if plan.l1 else 0.0))

    def mean_loss(self, rows: Array) -> float:
        """That of the present model on some rows."""
        still = self.steps._replace(first=0.0, batch=1, l1=0.0, damping=0.0, average_from=NEVER)
        scratch = OnlineState.start(self.loss.outputs, self.state.shift, 0)
        scratch.weights = self._model()
        value = self._run(rows, still, scratch)[0]
        if not np.isfinite(value) and not self._finite(rows):
            raise NotFinite
        return value

    def trivial_loss(self) -> float:
        """About that of weights of zero, over all the rows so far."""
        count, weight, _, squares = self.state.totals
        return float((weight * self.loss.outputs if self.loss.classes else squares) / count)

    def raw(self) -> Array:
        """The model for the user's columns, with the intercept last."""
        model = self._model()
        model[:, -1] -= model[:, :-1] @ self.state.shift
        return model

    def _model(self) -> Array:
        state, model = self.state, self.state.weights.copy()
        if self.plan.l1:
            kernels.settled(model, self.steps.ease, state.owed, state.paid)
        if self.plan.average_from < NEVER:
            counts = state.averaged[:, None]
            np.divide(state.sums, counts, out=model, where=counts > 0)
        return model

    def _run(self, order: Array, steps: Steps, state: OnlineState) -> tuple[float, int]:
        def run(team: Team) -> tuple[float, int]:
            mine = order if team.rows is None else order[team.rows[order]]
            own = [part[team.outputs] for part in (state.weights, state.sums, state.paid)]
            weights, sums, paid = map(_padded, own) if self.feed.design.dense else own
            factors = kernels.aligned(2, len(steps.decay))
            factors[0] = 1
            # Wide copies of the counters, since teams that shared a cache line would stall.
            counters = (np.repeat(part[team.outputs], 16) for part in (state.owed, state.steps))
            held = Weights(weights, sums, paid, next(counters), next(counters), factors)
            examples = self.examples._replace(signs=self.examples.signs[team.outputs])
            scratch = kernels.Scratch.of(self.feed.longest, len(weights), len(steps.decay))
            total, pushed, rule = 0.0, 0, self.plan.rule
            for layout, rows, places, own_steps, *stage in self._calls(mine, steps, len(weights)):
                value, count = kernels.descend(
                    layout,
                    self.feed.shift,
                    rows,
                    places,
                    examples,
                    rule,
                    own_steps,
                    held,
                    *stage,
                    scratch,
                )
                total, pushed = total + value, pushed + count
            kernels.fold(weights, sums, factors, steps.group)
            for part, padded in zip(own, held, strict=False):
                if part.size and part is not padded:
                    part[:, :-1], part[:, -1] = padded[:, : part.shape[1] - 1], padded[:, -1]
            state.owed[team.outputs], state.steps[team.outputs] = held.owed[0], held.steps[0]
            return total / max(1, len(mine)), pushed

        values, counts = zip(*threads.parallel(run, self.teams), strict=True)
        return sum(values), sum(counts)

    def _calls(self, order: Array, steps: Steps, outputs: int) -> Iterator[tuple[Any, ...]]:
        """For each call of the kernel: its piece of the rows, its steps, stages and pushes."""
        pushes = np.empty((steps.batch, outputs))
        if self.feed.holds(steps.batch):
            for piece in self.feed.pieces(order, steps.batch):
                yield *piece, steps, kernels.ALL, pushes
            return
        stages = [stage for stage in kernels.STAGES if steps.l1 or stage != kernels.SETTLE]
        for start, stage in product(range(0, len(order), steps.batch), stages):
            batch, done = order[start : start + steps.batch], 0
            rows = batch[:1] if stage in (kernels.SHRINK, kernels.COUNT) else batch
            for piece in self.feed.pieces(rows):
                yield *piece, steps._replace(batch=len(batch)), stage, pushes[done:]
                done += len(piece[1])

    def _teams(self) -> list[Team]:
        y, _, signs, _ = self.examples
        if not signs.all():
            labels = y.astype(np.intp)
            return [Team(slice(k, k + 1), (row != 0)[labels]) for k, row in enumerate(signs)]
        work = len(self.rows) * (self.feed.design.row_entries + 16) * len(signs)
        shares = min(threads.count(), len(signs)) if signs.size and work > SHARED_ENTRIES else 1
        size = -(-len(signs) // shares)
        return [Team(slice(first, first + size)) for first in range(0, len(signs), size)]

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

    def _steps(self) -> Steps:
        plan, state, width = self.plan, self.state, len(self.state.shift)
        bend = self._curvature()
        steepness = bend * state.totals[1] / state.totals[0]
        if plan.rescale:
            ease, group, levels = scaling.eases(state.sizes, plan.l2 / steepness)
        else:
            ease, group, levels = np.ones(width), np.zeros(width, np.uint32), np.ones(1)
        if self.feed.design.dense and len(levels) > 1:
            group, levels = np.arange(width, dtype=np.uint32), ease
        reach = float(ease @ state.sizes[1]) / state.totals[0]
        own = 1 + scaling.INTERCEPT_SHARE * reach * plan.rescale
        ease, reach = np.append(ease, own * plan.intercept), reach + own
        batch, first, horizon = min(plan.batch, len(self.rows)), plan.first, plan.horizon
        if first is None:
            if batch > 1 and not state.top_share:
                sample = scaling.spaced(self.rows, max(1024, 4 * batch))
                top = scaling.top_curvature(self.feed.design, sample, state.shift, ease)
                state.top_share = min(1.0, top / reach) or 1.0
            # A batch's mean evens out all of a row's reach but its steepest direction.
            share = state.top_share + (1 - state.top_share) / batch
            bold = BOLDNESS if plan.batch == 1 and self.loss.classes else 1.0
            first = 1 / (steepness * reach * share / bold + plan.l2 * levels.max())
            if horizon is None:
                horizon = HORIZON * (1 + float(state.sizes[0].sum()) / state.totals[0] * share)
        return Steps(
            first=float(first),
            horizon=float(horizon or 1),
            power=plan.power,
            damping=float(bend) if plan.first is None else 0.0,
            usual=float(steepness * reach / batch) if plan.first is None else 0.0,
            batch=batch,
            average_from=plan.average_from,
            l1=plan.l1,
            ease=ease,
            group=group,
            decay=plan.l2 * levels,
            fastest=int(levels.argmax()),
        )


def _padded(weights: Array) -> Array:
    """An aligned copy, with the intercept still last."""
    if not weights.size:
        return weights
    padded = kernels.aligned(*weights.shape)
    padded[:, : weights.shape[1] - 1], padded[:, -1] = weights[:, :-1], weights[:, -1]
    return padded
