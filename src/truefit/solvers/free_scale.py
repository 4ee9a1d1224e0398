"""A loss whose scale σ is fitted along with the coefficients:

    minimise over W and σ ≥ 0   Σᵢ weightᵢ · [loss_σ(W xᵢ, yᵢ) + σ / 2] + penalty(W)

where loss_σ = max over u of u·(z − y) − σu² / 2, with u in an interval. That is convex in W and σ
together (Owen, "A robust hybrid of lasso and ridge regression", 2007). The other solvers find W for
each σ, and secant steps find the σ that its own residuals ask for.

Minimising over σ leaves the dual of the loss at σ = 0, with one more condition: that the mean of
u² is at most 1. So a dual point of any round, shrunk to meet that, bounds the whole problem.
"""

from dataclasses import replace

import numpy as np

from truefit.arrays import Array
from truefit.losses import Insensitive, Loss
from truefit.problem import Data, Problem
from truefit.problem.data import require_finite
from truefit.problem.duality import duality_gap
from truefit.problem.objective import PERFECT_FIT
from truefit.solvers.result import Goal, Solution, Solve
from truefit.solvers.smooth.newton import SMALL

ROUNDS = 50
STEPS = 60  # in a round
LONGEST = float(np.log(30))  # step in log σ: from further off, Newton's method has a poor start
ROUGH = (3e-2, 1e-4, 1e-5)  # the tolerances of the first rounds
NEAR = 1e-3  # the drift in log σ below which a round is worth proving


def with_free_scale(solve: Solve, problem: Problem, start: Array | None, goal: Goal) -> Solution:
    wanted = goal.aim(problem.data.entries < SMALL, 1e-11)
    fine = replace(goal, tol=0.3 * goal.tol, keep_dual=True, hurry=wanted == goal.tol)
    coef = problem.start().coef
    usual = scale = _judge(problem, coef, np.inf)[0]
    if start is not None:
        scale = _judge(problem, coef := problem.penalty.clip(start), np.inf)[0]
    wide = 2 * problem.data.width > problem.data.rows
    search = _Search(scale, usual or _mean_error(problem), wide)
    best, least, bound, gap, steps, stalls = coef, np.inf, 0.0, np.inf, 0, 0
    for round_ in range(ROUNDS):
        exact = round_ >= len(ROUGH) or abs(search.drift) < NEAR or bool(goal.max_iter)
        exact = exact or wide or not search.scale
        aim = fine if exact else replace(goal, tol=ROUGH[round_], prove=False)
        aim = replace(aim, max_iter=goal.max_iter and goal.max_iter - steps)
        found = _solve_at(solve, problem, search.scale, aim, coef)
        coef, steps = found.coef, steps + found.certificate.iterations
        scale, value = _judge(problem, coef, search.scale or np.inf)
        if value < least * (1 + 1e-14):
            best, least = coef, value
        if exact:
            bound = max(bound, _dual_value(problem, search.scale, found))
            before, gap = gap, problem.relative(least - bound, least)
            gap = 0.0 if least <= PERFECT_FIT * problem.null_loss else gap
            stalls = stalls + 1 if gap > 0.9 * before else 0
            settled = gap <= goal.tol and (stalls or not search.scale)
            if gap <= wanted or settled or stalls > 8 or steps >= (goal.max_iter or np.inf):
                break
        search.advance(scale, exact)
    method = f"{found.certificate.method}, and a search for the scale"
    return Solution(best, goal.certify(gap, method, steps))


def _solve_at(solve: Solve, problem: Problem, scale: float, goal: Goal, start: Array) -> Solution:
    if scale:
        goal = replace(goal, max_iter=min(goal.max_iter or STEPS, STEPS))
        return solve(problem.with_loss(problem.loss.at_scale(scale)), goal, start)
    # At σ = 0 the loss is a multiple of the absolute error.
    slope = problem.loss.feasible(np.array(np.inf), np.zeros(0))
    absolute = Problem(problem.data, Insensitive(), problem.penalty.scaled(float(1 / slope)))
    found = solve(absolute, goal, start)
    return replace(found, dual=None if found.dual is None else slope * found.dual)


def at_null_scale(solve: Solve, problem: Problem) -> Problem:
    """The problem at the scale of the model that has only the unpenalised columns."""
    coef, free = problem.origin(), np.flatnonzero(problem.penalty.free)
    if len(free):
        coef[:, free] = solve(problem.columns(free), Goal(tol=1e-10), None).coef
    usual = _mean_error(problem)
    scale = max(_judge(problem, coef, usual)[0], 1e-6 * usual)
    return Problem(problem.data, problem.loss.at_scale(scale), problem.penalty)


def best_scale(data: Data, loss: Loss, residuals: Array, guess: float) -> float:
    """The σ at which the slopes have a mean square of 1.

    That mean is concave and piecewise linear in 1 / σ², so Newton's method ends exactly.
    """

    def squares(block: Data) -> tuple[float, float]:
        own = residuals[:, block.span]
        slopes = loss.feasible(scaled := own / scale, block.y)
        inside = slopes == scaled
        return (
            block.weighted_sum(np.square(own * inside))[0],
            block.weighted_sum(np.square(slopes * ~inside))[0],
        )

    scale = guess
    for _ in range(100):
        inside, outside = data.total(squares)
        room, before = data.total_weight - outside, scale
        if not inside and room > -1e-12 * data.total_weight:
            return 0.0
        scale = float(np.sqrt(inside / room)) if room > 0 else np.inf
        if abs(scale - before) < 1e-13 * scale:
            break
    return scale


def _judge(problem: Problem, coef: Array, guess: float) -> tuple[float, float]:
    """The best scale for these coefficients, and the objective there."""
    data = problem.data
    residuals = require_finite(data.each_row(lambda block: block.design.matvec(coef) - block.y))
    loss = problem.loss.at_scale(best_scale(data, problem.loss, residuals, guess))

    def terms(block: Data) -> tuple[float]:
        own = residuals[:, block.span]
        return (block.weighted_sum(loss.evaluate(own, np.zeros_like(own))[0] + loss.scale / 2),)

    return loss.scale, float(data.total(terms)[0] + problem.penalty.value(coef))


def _mean_error(problem: Problem) -> float:
    return problem.null_loss / problem.data.total_weight or 1.0


def _dual_value(problem: Problem, scale: float, found: Solution) -> float:
    """A lower bound on the objective."""
    data, coef = problem.data, found.coef

    def dual(block: Data) -> Array:
        if found.dual is None:
            return problem.loss.at_scale(scale).evaluate(block.design.matvec(coef), block.y)[1]
        return found.dual[:, block.span]

    (size,) = data.total(lambda block: (block.weighted_sum(np.square(dual(block)))[0],))
    share = (data.total_weight / max(size, data.total_weight)) ** 0.5
    bound = duality_gap(
        problem, coef, lambda block: (block.design.matvec(coef), share * dual(block))
    )
    value = bound.loss + problem.penalty.value(coef)
    return value - bound.gap * max(value, PERFECT_FIT * problem.null_loss)


class _Search:
    """Finds the σ with no drift, the drift being the change in log σ that its fit asks for.

    Where much of y can be fitted exactly, σ drifts down for ever. So at any sign of that, zero is
    tried, once.
    """

    def __init__(self, scale: float, usual: float, wide: bool) -> None:
        self._least = 0.1 if wide else 0.0  # a share of σ that it is such a sign to ask for
        self.scale, self.drift = scale * (scale > 1e-5 * usual), np.inf
        self._step = 0.0  # the last, if both of its ends were fitted exactly
        self._low, self._high = 0.0, np.inf
        self._after_zero = 0.0 if self.scale else 0.03 * usual

    def advance(self, asked: float, exact: bool) -> None:
        if not self.scale:
            self.scale = self._after_zero
            return
        drift = float(np.log(max(asked / self.scale, 1e-30)))
        give = np.clip((self.drift - drift) / self._step, 1e-3, 1) if self._step else 1.0
        if exact:
            self._low, self._high = (
                (self.scale, self._high) if drift > 0 else (self._low, self.scale)
            )
        scale = self.scale * float(np.exp(np.clip(drift / give, -LONGEST, LONGEST)))
        if not self._low <= scale <= self._high:
            scale = (self._low * self._high) ** 0.5
        self._step = float(np.log(scale / self.scale)) * exact
        self.scale, self.drift = scale, drift
        sinking = not asked or np.exp(drift) < self._least or (give < 0.3 and drift / give < -1.5)
        if sinking and not self._low and not self._after_zero:
            self.scale, self._after_zero = 0.0, scale
