"""The dual of a kernel support vector machine, for classification and regression alike:

    minimise  ½ β'Kβ − y·β + ε ‖β‖₁,   lower ≤ β ≤ upper,   Σβ = 0

The model is f(x) = Σ βᵢ K(xᵢ, x) + b. Each round solves a working set of offending rows and of
the multiples between their bounds, then updates every row's slope by one matrix product. The
slopes are kept for all rows in float64, so the duality gap is known after every round.
"""

from math import isfinite
from typing import NamedTuple

import numpy as np

from truefit import threads
from truefit.arrays import EPSILON, Array, inner
from truefit.certificate import DUALITY_GAP, KKT_VIOLATION, Certificate
from truefit.kernels.coordinates import Terms
from truefit.kernels.pairs import smo, standing
from truefit.problem import NotFinite
from truefit.solvers.kernel.cache import KernelMatrix
from truefit.solvers.kernel.working_set import LARGEST_SET, WorkingSet
from truefit.solvers.l1.gram_model import GramModel
from truefit.solvers.result import Goal

METHOD = "working-set SMO"


class Expansion(NamedTuple):
    multiples: Array
    intercept: float
    certificate: Certificate
    norm_squared: float = np.nan  # β'Kβ


def kernel_dual(
    matrix: KernelMatrix | Array,
    box: Array,
    epsilon: float,
    definite: bool,
    goal: Goal,
    wanted: float,
) -> Expansion:
    """`box` is y, lower and upper. The gap `wanted` may be finer than the goal's.

    If the kernel is not `definite` there is no dual bound, and a local minimum is certified.
    """
    state = _State(box, float(epsilon), np.zeros(box.shape[1]), -box[0])
    descent = _Descent(definite, goal, wanted)
    if isinstance(matrix, KernelMatrix):
        gap = descent.in_rounds(matrix, state)
    else:
        gap = descent.at_once(matrix, state)
    certificate = goal.certify(
        gap, METHOD, descent.steps, DUALITY_GAP if definite else KKT_VIOLATION
    )
    return Expansion(state.multiples, state.intercept, certificate, state.norm_squared)


class _State:
    """Multiples, and the slope of the quadratic term there."""

    def __init__(self, box: Array, epsilon: float, multiples: Array, slope: Array) -> None:
        self.box, self.epsilon, self.multiples, self.slope = box, epsilon, multiples, slope
        self.prices = np.empty((2, len(slope)))
        self.refresh(0.0)

    def refresh(self, diagonal: float) -> None:
        """`diagonal` is the kernel's typical value for a row with itself."""
        found = standing(self.box, self.epsilon, self.multiples, self.slope, self.prices)
        self._least, self._most, self.intercept, self.gap, loss, self.norm_squared = found[:6]
        self.value = loss + 0.5 * self.norm_squared
        if not isfinite(self.value):
            raise NotFinite
        self.violation = max(self._most - self._least, 0.0)
        self.blur = 4 * EPSILON * abs(diagonal) * found[6]  # by the kernel's own rounding
        self.rounding = self.blur + found[7]

    @property
    def offenders(self) -> Array:
        """The rows that belong to some pair along which the objective falls, or nearly."""
        return (self.prices[0] <= self._most) | (self.prices[1] >= self._least)

    def part(self, rows: Array) -> "_State":
        return _State(self.box.take(rows, 1), self.epsilon, self.multiples[rows], self.slope[rows])


class _Descent:
    def __init__(self, definite: bool, goal: Goal, wanted: float) -> None:
        self._definite, self._goal, self._wanted = definite, goal, 0.95 * wanted
        self.steps = 0

    def at_once(self, gram: Array, state: _State) -> float:
        """With the whole matrix at hand. Returns the gap."""
        gaps, diagonal = [self._gap(state)], gram.trace() / len(gram)
        while not self._done(state, gaps[-1]) and not _stalled(gaps, 5):
            self._goal.report(METHOD, self.steps, gaps[-1])
            allowed = state.violation * (1e-9 if self._definite else 1e-3) + state.rounding
            self._solve(gram, state, allowed, 0.9 * self._wanted * self._definite)
            state.slope = gram @ state.multiples - state.box[0]
            state.refresh(diagonal)
            gaps.append(self._gap(state))
        return self._gap(state, doubting=True)

    def in_rounds(self, matrix: KernelMatrix, state: _State, scale: float | None = None) -> float:
        """Returns the gap, relative to `scale` if these are only some of a problem's rows."""
        rows = len(state.slope)
        entering = min(max(rows // 40, 256), 1024)
        working = WorkingSet(matrix, entering, 3 * entering)
        gaps, diagonal = [self._gap(state, scale)], 0.0
        while not self._done(state, gaps[-1]):
            self._goal.report(METHOD, self.steps, gaps[-1])
            if _stalled(gaps, 50 + 8 * rows // working.entering):
                if working.entering >= min(rows, LARGEST_SET // 2):
                    break
                working.entering, working.staying = 2 * working.entering, LARGEST_SET
                gaps = gaps[-1:]
            offenders = state.offenders
            few = rows > 4000 and 3 * np.count_nonzero(offenders) < rows
            if few and self._definite and not matrix.cached:
                # The other rows' slopes can wait, and then be brought up to date just once.
                part = state.part(chosen := np.flatnonzero(offenders))
                least = scale or state.value - state.gap / 2
                self.in_rounds(matrix.part(chosen), part, 0.7 * least)
            else:
                working.renew(state.prices, offenders)
                part, before = state.part(chosen := working.members), self.steps
                self._solve(working.gram, part, 0.1 * state.violation + state.rounding)
                diagonal = working.gram.trace() / len(chosen)
                if self.steps - before > 2 * len(chosen):
                    # The free multiples depend on each other, so they are best moved together.
                    working.staying = LARGEST_SET
            change = part.multiples - state.multiples[chosen]
            state.multiples[chosen] = part.multiples
            state.slope += matrix.times(change[change != 0], chosen[change != 0])
            state.refresh(diagonal)
            gaps.append(self._gap(state, scale))
        return self._gap(state, scale, doubting=True)

    def _gap(self, state: _State, scale: float | None = None, doubting: bool = False) -> float:
        """If `doubting`, with what the kernel's rounding may hide."""
        if not self._definite:
            gap, value = state.violation + doubting * state.blur, np.ptp(state.box[0]) / 2
        else:
            doubt = state.blur * np.abs(state.multiples).sum() if doubting else 0.0
            gap, value = state.gap + doubt, scale or state.value
        return gap / (abs(value) or 1e-300) if gap else 0.0

    def _done(self, state: _State, gap: float) -> bool:
        threads.stop_if_abandoned()
        return gap <= self._wanted or state.violation <= 2 * state.rounding or not self._steps_left

    @property
    def _steps_left(self) -> int:
        return (self._goal.max_iter or 2**62) - self.steps

    def _solve(self, gram: Array, state: _State, allowed: float, wanted: float = 0.0) -> None:
        """Move the multiples and slopes of a state whose whole matrix is `gram`."""
        budget, room = min(30 * len(gram) + 1000, self._steps_left), np.empty((5, len(gram)))
        problem = gram, state.box, state.epsilon, state.multiples, state.slope
        taken = smo(*problem, allowed, wanted, budget, room)
        self.steps += taken
        if taken == budget and self._definite and self._steps_left:
            state.multiples[:] = _finish_exactly(*problem, allowed)


def _stalled(gaps: list[float], patience: int) -> bool:
    return len(gaps) > patience and min(gaps[-patience:]) > 0.9 * min(gaps[:-patience])


def _finish_exactly(
    gram: Array, box: Array, epsilon: float, start: Array, slope: Array, allowed: float
) -> Array:
    """Pairs crawl where the kernel is badly conditioned, as at a large C, and active sets do not.

    The sum is held by the method of multipliers.
    """
    tie, zeros, (_, lower, upper) = gram.diagonal().mean(), np.zeros(len(start)), box
    model = GramModel(gram + tie)
    terms = Terms(zeros + epsilon, zeros, lower, upper, zeros + allowed / 4)
    multiples, moving_slope = start.copy(), slope - np.median(slope)
    for _ in range(30):
        model.minimise(terms, multiples, moving_slope)
        excess = (multiples - start).sum()
        if abs(excess) * tie <= allowed / 100:
            break
        moving_slope += tie * excess
    room = np.where(multiples != 0, np.minimum(multiples - lower, upper - multiples), 0)
    multiples[room.argmax()] -= excess
    change = multiples - start
    fall = inner(slope + 0.5 * gram @ change, change)
    fall += epsilon * (np.abs(multiples) - np.abs(start)).sum()
    return multiples if abs(excess) <= room.max() and fall < 0 else start
