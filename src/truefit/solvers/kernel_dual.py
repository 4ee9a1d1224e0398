"""The dual of a kernel support vector machine, for classification and regression alike:

    minimise  ½ β'Kβ − y·β + ε ‖β‖₁,   lower ≤ β ≤ upper,   Σβ = 0

The model is f(x) = Σ βᵢ K(xᵢ, x) + b. Each round solves a working set of offending rows and of
the multiples between their bounds, then updates every row's slope by one matrix product. The
slopes are kept for all rows in float64, so the duality gap is known after every round.
"""

from typing import NamedTuple

import numpy as np

from truefit import threads
from truefit.arrays import EPSILON, Array, inner
from truefit.certificate import DUALITY_GAP, KKT_VIOLATION, Certificate
from truefit.kernels.coordinates import Terms
from truefit.kernels.pairs import BLOCKED, smo
from truefit.problem.data import require_finite
from truefit.solvers.gram_model import GramModel
from truefit.solvers.kernel_cache import KernelMatrix
from truefit.solvers.result import Goal

METHOD = "working-set SMO"
LARGEST_SET = 4096


class Box(NamedTuple):
    y: Array
    lower: Array
    upper: Array
    epsilon: float = 0.0

    def part(self, rows: Array) -> "Box":
        return Box(self.y[rows], self.lower[rows], self.upper[rows], self.epsilon)


class Expansion(NamedTuple):
    multiples: Array
    intercept: float
    certificate: Certificate
    norm_squared: float = np.nan  # β'Kβ


def kernel_dual(
    matrix: KernelMatrix, box: Box, definite: bool, goal: Goal, wanted: float
) -> Expansion:
    """Aims for the gap `wanted`, which may be finer than the goal's.

    If the kernel is not `definite` there is no dual bound, and a local minimum is certified.
    """
    rows = len(box.y)
    state = _State(box, np.zeros(rows), -box.y.astype(np.float64))
    descent = _Descent(definite, goal, wanted)
    gap = descent.run(matrix, state)
    measure = DUALITY_GAP if definite else KKT_VIOLATION
    certificate = goal.certify(gap, METHOD, descent.steps, measure)
    return Expansion(state.multiples, state.intercept, certificate, state.norm_squared)


class _State:
    """Multiples, and the slope of the quadratic term there."""

    def __init__(self, box: Box, multiples: Array, slope: Array) -> None:
        self.box, self.multiples, self.slope = box, multiples, slope
        self.refresh()

    def refresh(self) -> None:
        box, multiples, slope = self.box, self.multiples, require_finite(self.slope)
        rises, falls = multiples < box.upper, multiples > box.lower
        # The objective's slope as each multiple rises, and as it falls.
        self.up = np.where(
            rises, slope + np.where(multiples >= 0, box.epsilon, -box.epsilon), BLOCKED
        )
        self.down = np.where(
            falls, slope + np.where(multiples > 0, box.epsilon, -box.epsilon), -BLOCKED
        )
        self.least, self.most = self.up.min(), self.down.max()
        self.violation = max(self.most - self.least, 0.0)
        self.inside = self.up == self.down
        middle = self.up[self.inside].mean() if self.inside.any() else (self.least + self.most) / 2
        self.intercept = -float(middle)

    @property
    def offenders(self) -> Array:
        """The rows that belong to some pair along which the objective falls, or nearly."""
        return (self.up <= self.most) | (self.down >= self.least)

    @property
    def norm_squared(self) -> float:
        return inner(self.multiples, self.slope + self.box.y)

    def gap_and_value(self) -> tuple[float, float]:
        box, errors = self.box, self.slope + self.intercept
        loss = inner(box.upper, np.maximum(-errors - box.epsilon, 0))
        loss -= inner(box.lower, np.maximum(errors - box.epsilon, 0))
        gap = loss + inner(self.multiples, errors) + box.epsilon * np.abs(self.multiples).sum()
        return max(gap, 0.0), 0.5 * self.norm_squared + loss


class _Descent:
    def __init__(self, definite: bool, goal: Goal, wanted: float) -> None:
        self._definite, self._goal, self._wanted = definite, goal, wanted
        self.steps = 0

    def run(self, matrix: KernelMatrix, state: _State, scale: float | None = None) -> float:
        """Returns the gap, relative to `scale` if these are only some of a problem's rows."""
        rows = len(state.slope)
        working, gram = np.empty(0, np.intp), np.empty((0, 0))
        entering = rows if rows <= 400 else int(np.clip(rows // 96, 128, 1024))
        gaps = [np.inf]
        while True:
            threads.stop_if_abandoned()
            gap, value = state.gap_and_value()
            if not self._definite:
                gap, value = state.violation, np.ptp(state.box.y) / 2
            gaps.append(gap / abs(scale or value) if gap else 0.0)
            self._goal.report(METHOD, self.steps, gaps[-1])
            patience = 5 if len(working) == rows else 50 + 8 * rows // entering
            stalled = len(gaps) > patience and min(gaps[-patience:]) > 0.9 * min(gaps[:-patience])
            if stalled and len(working) < rows and entering < LARGEST_SET // 2:
                entering, gaps, stalled = 2 * entering, gaps[-1:], False
            size = gram.diagonal().mean() * np.linalg.norm(state.multiples) if len(gram) else 0
            blur = 4 * EPSILON * abs(size)  # what the kernel's own rounding does to the slopes
            rounding = blur + 64 * EPSILON * np.abs(state.slope).max()
            exact = state.violation <= 2 * rounding
            if gaps[-1] <= 0.95 * self._wanted or exact or stalled or not self._steps_left:
                doubt = blur * np.abs(state.multiples).sum() if self._definite else blur
                return gaps[-1] + (doubt / abs(scale or value) if doubt else 0.0)

            chosen = np.flatnonzero(state.offenders)
            if self._definite and rows > 4000 and 3 * len(chosen) < rows and not matrix.cached:
                # The other rows' slopes can wait, and then be brought up to date just once.
                few = _State(state.box.part(chosen), state.multiples[chosen], state.slope[chosen])
                self.run(matrix.part(chosen), few, 0.7 * (scale or value - gap / 2))
                moved = few.multiples
            else:
                if len(working) < rows:
                    working, gram = self._renew(matrix, state, working, gram, entering)
                chosen, moved = working, self._solve(state, working, gram, rounding)
            change = moved - state.multiples[chosen]
            state.multiples[chosen] = moved
            if len(working) == rows:
                state.slope[working] += gram @ change
            else:
                state.slope += matrix.times(change[change != 0], chosen[change != 0])
            state.refresh()

    @property
    def _steps_left(self) -> int:
        return (self._goal.max_iter or 2**62) - self.steps

    def _solve(self, state: _State, working: Array, gram: Array, rounding: float) -> Array:
        box, moved, slope = state.box.part(working), state.multiples[working], state.slope[working]
        allowed = state.violation * (1e-3 if len(working) == len(state.slope) else 0.1) + rounding
        budget = min(30 * len(working) + 1000, self._steps_left)
        taken = smo(gram, moved, slope, box.lower, box.upper, box.epsilon, allowed, budget)
        self.steps += taken
        if taken == budget and self._definite and self._steps_left:
            return _finish_exactly(gram, box, moved, slope, allowed)
        return moved

    def _renew(
        self, matrix: KernelMatrix, state: _State, working: Array, gram: Array, count: int
    ) -> tuple[Array, Array]:
        """Keep the newest members that are between their bounds, and add the worst offenders."""
        kept = np.flatnonzero(state.inside[working])[-min(3 * count, LARGEST_SET - count) :]
        others = np.ones(len(state.slope), bool)
        others[working[kept]] = False
        new = np.flatnonzero(others)
        if len(new) > count:
            sides = state.up[new], -state.down[new]
            new = new[np.union1d(*(np.argpartition(s, count // 2)[: count // 2] for s in sides))]
            new = new[state.offenders[new]]
        members = np.append(working[kept], new)
        renewed = np.empty((len(members),) * 2)
        renewed[: len(kept), : len(kept)] = gram.take(kept, axis=0).take(kept, axis=1)
        renewed[len(kept) :] = matrix.block(new, members)
        renewed[: len(kept), len(kept) :] = renewed[len(kept) :, : len(kept)].T
        return members, renewed


def _finish_exactly(gram: Array, box: Box, start: Array, slope: Array, allowed: float) -> Array:
    """Pairs crawl where the kernel is badly conditioned, as at a large C, and active sets do not.

    The sum is held by the method of multipliers.
    """
    tie, zeros = gram.diagonal().mean(), np.zeros(len(start))
    model = GramModel(gram + tie)
    terms = Terms(zeros + box.epsilon, zeros, box.lower, box.upper, zeros + allowed / 4)
    multiples, moving_slope = start.copy(), slope - np.median(slope)
    for _ in range(30):
        model.minimise(terms, multiples, moving_slope)
        excess = (multiples - start).sum()
        if abs(excess) * tie <= allowed / 100:
            break
        moving_slope += tie * excess
    room = np.where(multiples != 0, np.minimum(multiples - box.lower, box.upper - multiples), 0)
    multiples[room.argmax()] -= excess
    change = multiples - start
    fall = inner(slope + 0.5 * gram @ change, change)
    fall += box.epsilon * (np.abs(multiples) - np.abs(start)).sum()
    return multiples if abs(excess) <= room.max() and fall < 0 else start
