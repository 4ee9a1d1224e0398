"""Least squares and ridge, for any number of targets:

    minimise  ½ Σᵢ weightᵢ (w·xᵢ − yᵢ)² + ½ Σⱼ l2ⱼ wⱼ²

One factor of X'X, in float32 where that is safe, then refinement against the rows until the steps
vanish, unless X'X is so well conditioned that it can vouch for itself. Small unpenalised problems
and badly conditioned ones are refined in twice the working precision, which makes the answer as
exact as float64 inputs allow. The objective is quadratic, so the Newton decrement is its exact
distance from the minimum; with a penalty it is the duality gap as well.
"""

from dataclasses import replace
from math import fsum

import numpy as np

from truefit.arrays import Array, frozen
from truefit.certificate import DUALITY_GAP, NEWTON_DECREMENT
from truefit.kernels import compensated
from truefit.losses import Squared
from truefit.problem import Data, Hessian, Point, Problem
from truefit.problem.normal_equations import KEPT_SHARE, NormalEquations, slope_and_loss
from truefit.problem.objective import PERFECT_FIT
from truefit.solvers.factor import Factor, factorise
from truefit.solvers.result import Goal, Inverse, Remains, Solution

WELL_CONDITIONED = 1e4  # X'X then gives the coefficients to about twelve digits
SUM_ROUNDING = 1e-14  # in an entry of X'X, relative to its columns' norms


def least_squares(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    data = problem.data
    if data.resident and data.design.dense and data.width > 64 and data.entries * data.width > 1e9:
        solution = _solve(problem, goal, rough=True)
        if solution.certificate.gap <= min(goal.tol, 1e-10):
            return solution
    return _solve(problem, goal, rough=False)


def _solve(problem: Problem, goal: Goal, rough: bool) -> Solution:
    data = problem.data
    gram, slope, null_losses, _ = sums = problem.normal_equations(rough)
    if gram.dtype == np.float32 and not np.isfinite(gram).all():
        return _solve(problem, goal, rough=False)
    method = "Cholesky (float32)" if gram.dtype == np.float32 else "Cholesky"
    exact = gram.dtype == np.float64
    factor = _factor(problem, gram.copy() if exact else gram)
    cells = data.rows * data.width
    small = data.resident and cells * len(slope) <= 2**17
    precise = small or (factor.condition > 1e8 and cells <= 20 * data.entries and data.on_host)
    direct = exact and factor.condition < WELL_CONDITIONED and not (small and problem.unpenalised)
    solution = _from_sums(problem, factor, sums, goal) if direct else None
    solution = solution or refine(problem, factor.solve, slope, null_losses, goal, method, precise)
    assert solution.values is not None
    remains = Remains(factor, solution.values, null_losses) if problem.unpenalised else None
    kept = sums if exact and factor.condition < 1e8 else None
    return replace(solution, aliased=factor.aliased, rank=factor.rank, remains=remains, sums=kept)


def _from_sums(
    problem: Problem, factor: Factor, sums: NormalEquations, goal: Goal
) -> Solution | None:
    """With no second pass, if rounding in the sums cannot have mattered."""
    l2 = problem.penalty.l2
    coef = problem.origin() - factor.solve(sums.slope)
    if (found := sums.evaluate(coef)) is None:
        return None
    pushed = l2 * coef
    gradient, values = found.slopes + pushed, found.losses + 0.5 * np.vecdot(pushed, coef)
    decrements = 0.5 * np.abs(np.vecdot(gradient, factor.inverse(gradient)))
    unseen = len(l2) * factor.condition * SUM_ROUNDING**2 / KEPT_SHARE
    if (gap := (decrements / values).max() + unseen) > min(goal.tol, 1e-10):
        return None
    measure = NEWTON_DECREMENT if problem.unpenalised else DUALITY_GAP
    return Solution(coef, goal.certify(gap, "Cholesky", 1, measure), values=values)


def refine(
    problem: Problem,
    inverse: Inverse,
    slope: Array,
    null_losses: Array,
    goal: Goal,
    method: str,
    precise: bool = False,
) -> Solution:
    """Take Newton steps with an approximate inverse, from the model without X."""
    data, l2 = problem.data, problem.penalty.l2
    step = -inverse(slope)
    decrements = -0.5 * (slope * step).sum(axis=1)
    coef = problem.origin() + step
    if precise:  # an intercept converted at the end would lose digits
        coef = data.raw(coef)
    for iteration in range(1, 13):
        slope, losses = _precise_slope(data, coef) if precise else _plain_slope(data, coef)
        gradient = slope + l2 * coef
        step = -inverse(gradient)
        before, decrements = decrements, np.abs(0.5 * (gradient * step).sum(axis=1))
        values = losses + 0.5 * np.square(coef) @ l2
        coef = coef + (data.raw(step) if precise else step)
        gap = (decrements / np.maximum(values, PERFECT_FIT * null_losses + 1e-300)).max()
        goal.report(method, iteration, gap)
        # Steps shrink by a steady ratio, which foretells the error that this one leaves.
        ratios = decrements / (before + 1e-300)
        vanished = decrements * ratios <= (1e-40 if precise else 1e-20) * null_losses
        if ((ratios > 0.1) | (vanished & (gap <= min(goal.tol, 1e-10)))).all():
            break
    measure = NEWTON_DECREMENT if problem.unpenalised else DUALITY_GAP
    certificate = goal.certify(gap, f"{method} with refinement", iteration, measure)
    values = np.maximum(values - decrements, 0)
    if precise:
        return Solution(data.shifted(coef), certificate, raw=coef, values=values)
    return Solution(coef, certificate, values=values)


def _factor(problem: Problem, gram: Array) -> Factor:
    """All targets share the Hessian of any one of them, at any point."""
    single = Problem(problem.data, Squared(), problem.penalty)
    zero = np.zeros(single.shape)
    return factorise(Hessian(single, Point(zero, 0.0, zero)), gram)


def _plain_slope(data: Data, coef: Array) -> list[Array]:
    return data.total(
        lambda block: slope_and_loss(block, block.design.matvec(coef) - block.y), coef.size
    )


def _precise_slope(data: Data, raw: Array) -> list[Array]:
    """The slope in the shifted columns, computed from the unshifted ones."""

    def terms(block: Data) -> tuple[list[Array], Array]:
        X = frozen(np.ascontiguousarray(block.design.toarray(raw=True)))
        weights = block.weigh(np.ones(block.rows))
        high, low = np.zeros((2, *raw.shape))
        losses = [
            compensated.gradient(X, np.array(y), weights, *rest)
            for y, *rest in zip(block.y, raw, high, low, strict=True)
        ]
        return [high.ravel(), low.ravel()], np.array(losses)

    pieces, losses = data.total(terms)
    sums = pieces[0] + pieces[1] if len(pieces) == 2 else list(map(fsum, np.transpose(pieces)))
    slope = np.reshape(sums, raw.shape)
    return [slope - slope[:, -1:] * data.design.shift if data.intercept else slope, losses]
