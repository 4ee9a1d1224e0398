"""Outputs that learn from the same rows in one sweep, with their weights as kernels want them."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.kernels import descent
from truefit.kernels.descent import CLOCK, INTERCEPTS, OWED, TAKEN, THEIR_SUMS, Examples, Steps
from truefit.kernels.lanes import aligned
from truefit.kernels.rules import RowRule
from truefit.kernels.weights import (
    DECAY,
    INVERSE,
    LEVEL,
    SHRUNK,
    DenseWeights,
    ScatteredWeights,
    Weights,
    fold,
    with_own_room,
)
from truefit.solvers.online.feed import Feed
from truefit.solvers.online.scaling import Eases
from truefit.solvers.online.state import OnlineState


class Team:
    """A working copy of some outputs' state. If `rows` marks any, it learns from those alone."""

    def __init__(
        self,
        state: OnlineState,
        outputs: slice,
        rows: Array | None,
        feed: Feed,
        examples: Examples,
        rule: RowRule,
        eases: Eases,
    ) -> None:
        self._own, self._rows, self._feed = outputs, rows, feed
        self._dense, self._width = feed.design.dense, len(state.shift)
        self._size = len(state.steps[outputs])
        self._outputs = aligned(4, self._size)
        self._outputs[INTERCEPTS, : self._size] = state.weights[outputs, -1]
        if state.sums.size:
            self._outputs[THEIR_SUMS, : self._size] = state.sums[outputs, -1]
        self._outputs[CLOCK, :2] = state.steps[outputs.start], state.owed[outputs.start]
        self._held = self._hold(state, eases)
        self._task = examples._replace(signs=examples.signs[outputs]), rule

    def _hold(self, state: OnlineState, eases: Eases) -> Weights:
        levels, shift, longest = eases.levels, self._feed.shift, self._feed.longest
        factors = aligned(5, len(levels))
        factors[SHRUNK] = factors[INVERSE] = 1
        factors[DECAY, : len(levels)], factors[LEVEL, : len(levels)] = eases.l2 * levels, levels
        weights, sums, paid = (self._arranged(part[self._own]) for part in _parts(state))
        common = weights, sums, paid, factors, aligned(6, max(longest, self._size))
        if shift is None:
            ease = self._arranged(eases.columns[None])[0]
            return DenseWeights(*common, ease, len(levels) > 1, eases.plain)
        ease, alike = (
            eases.columns[: 0 if eases.by_group else -1],
            eases.by_group and len(levels) == 1,
        )
        places = np.empty((2, longest), np.uint32)
        return ScatteredWeights(*common, ease, alike, eases.group, shift, places)

    def sweep(self, order: Array, steps: Steps) -> tuple[float, int, float, float]:
        """The mean loss, the mistakes, and then the sums of the weights' squares and sizes."""
        order, total, pushed = self._among(order), 0.0, 0
        for call in self._calls(order, steps):
            value, count = descent.descend(*call, *self._task, self._held, self._outputs)
            total, pushed = total + value, pushed + count
        squares, sizes = fold(self._held)
        return total / max(1, len(order)), pushed, squares, sizes

    def mean_loss(self, rows: Array, steps: Steps) -> float:
        """At the present weights, which threads can share as long as each has its own room."""
        rows, steps = self._among(rows), steps._replace(batch=1)

        def total(part: Array, held: Weights, outputs: Array) -> float:
            rest = steps, descent.SCORE, np.empty((1, self._size)), *self._task, held, outputs
            return sum(descent.descend(*piece, *rest)[0] for piece in self._feed.pieces(part))

        if threads.count() == 1 or not self._feed.repays_threads(len(rows), self._size):
            return total(rows, self._held, self._outputs) / max(1, len(rows))
        sums = threads.parallel(
            lambda part: total(part, with_own_room(self._held), self._outputs.copy()),
            np.array_split(rows, threads.count()),
        )
        return sum(sums) / len(rows)

    def shorten(self, factor: float) -> None:
        """Cut the L1 debts with the step, since short steps could never repay them."""
        self._outputs[CLOCK, OWED] *= factor
        self._held.paid[:] *= factor

    def write(self, state: OnlineState) -> None:
        own, size, width = self._own, self._size, self._width
        for whole, held in zip(_parts(state), self._held[:3], strict=True):
            if whole.size:
                whole[own, :-1] = held[:, :width] if self._dense else held.T
        state.weights[own, -1] = self._outputs[INTERCEPTS, :size]
        if state.sums.size:
            state.sums[own, -1] = self._outputs[THEIR_SUMS, :size]
        state.steps[own], state.owed[own] = self._outputs[CLOCK, TAKEN], self._outputs[CLOCK, OWED]

    def _among(self, rows: Array) -> Array:
        return rows if self._rows is None else rows[self._rows[rows]]

    def _arranged(self, part: Array) -> Array:
        """A copy without the intercept."""
        if not part.size:
            return np.empty((0, 0))
        if self._dense:
            held = aligned(len(part), self._width)
            held[:, : self._width] = part[:, :-1]
            return held
        held = aligned(1, part.size)[0, : self._width * len(part)].reshape(-1, len(part))
        if part.any():  # pages that are never written take no time
            held[:] = part[:, :-1].T
        return held

    def _calls(self, order: Array, steps: Steps) -> Iterator[tuple[Any, ...]]:
        """For each call of the kernel: its piece of the rows, its steps, stages and pushes."""
        pushes = np.empty((steps.batch + 16, self._size))  # the spare rows keep threads apart
        if self._feed.holds(steps.batch):
            for piece in self._feed.pieces(order, steps.batch):
                yield *piece, steps, descent.ALL, pushes
            return
        stages = [stage for stage in descent.STAGES if steps.l1 or stage != descent.PAY]
        for start, stage in product(range(0, len(order), steps.batch), stages):
            batch, done = order[start : start + steps.batch], 0
            rows = batch[:1] if stage in (descent.SHRINK, descent.COUNT) else batch
            for piece in self._feed.pieces(rows):
                yield *piece, steps._replace(batch=len(batch)), stage, pushes[done:]
                done += len(piece[1])


def _parts(state: OnlineState) -> tuple[Array, Array, Array]:
    return state.weights, state.sums, state.paid
