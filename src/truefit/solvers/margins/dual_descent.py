"""Coordinate ascent in the dual, for an L2 penalty on every feature:

    maximise  −Σᵢ weightᵢ · loss*(uᵢ) − ½ Σⱼ (X'Su)ⱼ² / l2ⱼ,   subject to Σᵢ weightᵢ uᵢ = 0

A step costs one row's entries, which suits wide, sparse X, and rows whose dual is stuck at a limit
sit out until the rest have settled. Between sweeps, the duals glide on along their last move, as
in Nesterov's method. The constraint, which comes from the free intercept, is met by the method of
multipliers: within a sweep the intercept is tied to its last value, and after it the tie moves.
If progress is slow the caller hands over to Newton's method.
"""

from typing import Any

import numpy as np

from truefit import threads
from truefit.arrays import Array, frozen, inner
from truefit.design.reading import read_in_place
from truefit.kernels import dual_descent as kernels
from truefit.kernels.order import shuffle
from truefit.losses import CrammerSinger
from truefit.problem import Problem
from truefit.problem.data import require_finite
from truefit.problem.duality import Bound, balanced, given_dual
from truefit.solvers.result import Goal, Solution

METHOD = "dual coordinate ascent"
TIE = 0.1  # the intercept's reach within a sweep, as a share of a typical row's
DAMPING = 0.75, 0.4  # of the tie's move, without glides and with; more would oscillate
GLIDE = 0.99  # the most of a move that is repeated
LONG = 300  # sweeps, beyond which the mean of the latest is tried as well


def suits_the_dual(problem: Problem) -> bool:
    loss, data = problem.loss, problem.data
    has_sweep = loss.row_rule is not None or isinstance(loss, CrammerSinger)
    # Dense rows are dear to sweep, and may have to be copied, which tall ones do not repay.
    copied = 2**26 if data.rows < 100 * data.width else 2**22
    at_hand = read_in_place(data.features) or data.entries <= copied
    readable = not data.design.dense or (loss.stiffness > 0 and at_hand)
    # With many rows to a column, conjugate gradients are faster on a loss without corners.
    shaped = not loss.smooth or 2 * data.width > data.rows
    return has_sweep and readable and shaped and problem.fully_penalised


def dual_descent(
    problem: Problem, start: Array | None, goal: Goal, patience: float = np.inf
) -> Solution:
    """`patience` is the work, in sweeps of all rows, that another method would cost."""
    patience = min(patience, 20_000 if problem.loss.stiffness else 200)
    ascent = _Ascent(problem, start)
    history = [(0.0, np.inf)] * 4  # the work done, and the least gap by then
    value, failures, due = 0.0, 0, 4
    for sweep in goal.steps(10**6):
        threads.stop_if_abandoned()
        seen, gap, whole = ascent.sweep(goal.seed, sweep)
        value, work = seen if whole else value, ascent.work
        gap = problem.relative(gap, value)
        goal.report(METHOD, sweep, gap)
        rate = min(1.0, gap / (history[-3][1] + 1e-300)) ** (1 / 3)
        history.append((work, min(gap, history[-1][1])))
        near = sweep >= due and gap * rate <= 0.5 * goal.tol
        if near or ascent.summed > LONG / 10 + sweep / 10:
            bound = ascent.bound(goal, mean=not near)
            if bound.gap <= goal.tol:
                return Solution(bound.coef, goal.certify(bound.gap, METHOD, sweep), bound.dual)
            ascent.recall_everyone()
            failures += near  # sweeps do not see how far the intercept has still to go
            due = sweep + failures + 1
            history[-1] = work, bound.gap if near else min(bound.gap, history[-1][1])
        (then, earlier), least = history[-max(4, sweep // 2)], history[-1][1]
        foreseen = least * min(1.0, least / (earlier + 1e-300)) ** (patience / (work - then))
        if work > patience or (work > min(patience / 4, 150) and not foreseen <= goal.tol):
            break
    bound = ascent.bound(goal)
    best = bound.coef if bound.loss < problem.null_loss else problem.origin()
    return Solution(best, goal.certify(bound.gap, METHOD, sweep), bound.dual)


class _Ascent:
    """The duals, their coefficients, and the rows that are still moving."""

    def __init__(self, problem: Problem, start: Array | None) -> None:
        self._problem, data = problem, problem.data
        self._rows, self._rule = data.features.layout, problem.loss.row_rule
        self._y = frozen(np.array(data.y.ravel(), np.float64))
        self._weights = data.weigh(np.ones(data.rows))
        ease = np.append(1 / problem.penalty.l2[: data.features.shape[1]], 0.0)
        self._uniform = bool((ease[:-1] == ease[0]).all())
        reach = np.empty(data.rows)
        kernels.row_norms(self._rows, ease, self._uniform, reach)
        require_finite(reach)
        duals, coefs = (np.zeros((size, problem.loss.outputs)) for size in (data.rows, len(ease)))
        self._dual, self._coef = duals.T, coefs.T[:, : data.width]
        if start is not None and problem.loss.smooth:
            self._dual[:], self._coef[:] = _resume(problem, start, ease[: data.width])
        if data.intercept:
            ease[-1] = TIE * np.median(reach) + 1 / data.total_weight
            reach += ease[-1]
            coefs[-1] = problem.constant if start is None else start[:, -1]
        # The logistic dual has no meaning beyond its limits, where a glide may end.
        self._glides = bool(problem.loss.stiffness)
        last = (duals.copy(), coefs.copy()) if self._glides else (duals, coefs)
        self._state = kernels.DualState(duals, coefs, *last, ease, reach)
        self._everyone = np.flatnonzero(self._weights)
        self._order, self._leeway = self._everyone.copy(), 1e100
        self.summed = 0
        self._sums: tuple[Any, Any] = 0.0, 0.0  # of the coefficients and of the duals
        self.work, self._age, self._gap = 0.0, 0.0, np.inf

    def sweep(self, seed: int, turn: int) -> tuple[float, float, bool]:
        """About the objective and the gap of the rows that took part, and whether all did."""
        order, state = self._order, self._state
        if turn > 1:
            state.coefs[-1] -= (
                DAMPING[self._glides] * state.ease[-1] * (self._weights @ state.duals)
            )
        if self._glides and turn > 2:
            share = min(GLIDE, max(0.0, self._age - 2) / (self._age + 2))
            kernels.glide(order, *state[:4], share)
        shuffle(order, seed, turn)
        shared = self._rows, self._y, self._weights, order, state, self._leeway
        value, gap, kept, self._leeway = (
            kernels.joint_sweep(*shared)
            if self._rule is None
            else kernels.sweep(*shared, self._rule, self._uniform)
        )
        self._age = 0.8 * self._age if gap > 1.05 * self._gap else self._age + 1  # it overshot
        self._order, self._gap = order[:kept], gap
        if turn > LONG:
            self.summed += 1
            self._sums = self._sums[0] + self._coef, self._sums[1] + self._dual
        self.work += len(order) / len(self._everyone) + 0.01
        return value, gap, len(order) == len(self._everyone)

    def recall_everyone(self) -> None:
        self._order, self._gap = self._everyone.copy(), np.inf

    def bound(self, goal: Goal, mean: bool = False) -> Bound:
        """The `mean` of the sweeps since the last such bound is rid of much of their noise."""
        coef, dual = self._coef, self._dual
        if mean:
            coef, dual = (total / self.summed for total in self._sums)
            self.summed, self._sums = 0, (0.0, 0.0)
        dual = balanced(self._problem.data, dual)
        return given_dual(self._problem, np.array(coef, order="C"), dual, goal.keep_dual, goal.tol)


def _resume(problem: Problem, start: Array, ease: Array) -> tuple[Array, Array]:
    """The duals that the loss has at `start`, scaled down to give about its coefficients."""
    data, loss = problem.data, problem.loss
    dual = data.each_row(lambda block: loss.evaluate(block.design.matvec(start), block.y)[1])
    coef = -data.correlations(dual) * ease
    scale = np.clip(inner(coef, start) / (inner(coef, coef) + 1e-300), 0, 1)
    return scale * dual, scale * coef
