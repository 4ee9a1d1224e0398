"""Grids of penalty strengths, derived from the data. They run from strong to weak."""

import numpy as np

from truefit.arrays import Array
from truefit.penalties import Penalty
from truefit.problem import Problem
from truefit.solvers import Goal, solve
from truefit.solvers.free_scale import at_null_scale
from truefit.solvers.squared.compressed import Compressed


def automatic_grid(problem: Problem, count: int, depth: float) -> Array:
    """`count` multiples of the problem's penalty, evenly spaced in their logarithm.

    With an L1 term they start where every penalised coefficient is zero, and fall to `depth` times
    that. With L2 alone they start at three times the sum of the loss's curvatures, and fall to
    `depth` times a typical one.
    """
    if problem.loss.free_scale:
        problem = at_null_scale(solve, problem)
    if problem.penalty.l1 is not None:
        strongest = _all_zero(problem)
        weakest = depth * strongest
    else:
        strongest, weakest = _curvatures(problem)
        strongest, weakest = 3 * strongest, depth * weakest
    return (
        np.geomspace(strongest, weakest, count) if strongest > 0 else np.geomspace(1, depth, count)
    )


def beyond(grid: Array, stronger: bool) -> Array:
    """About two more decades at the same spacing, on one side."""
    ratio = grid[1] / grid[0]
    steps = np.arange(1, int(np.clip(np.ceil(np.log(0.01) / np.log(ratio)), 2, len(grid))) + 1)
    return grid[0] * ratio ** -steps[::-1] if stronger else grid[-1] * ratio**steps


def _all_zero(problem: Problem) -> float:
    if problem.data.known_sums and not problem.loss.splits:  # spares a pass
        problem = Compressed(problem, problem.normal_equations()).reduced
    l1, l2, _, _ = problem.penalty.terms
    coef = problem.origin()
    free = np.flatnonzero(problem.penalty.free)
    if len(free) > problem.data.intercept:
        coef[:, free] = solve(
            problem.columns(free).with_penalty(problem.penalty.columns(free).scaled(0)), Goal()
        ).coef
    bounds_only = Penalty(np.zeros_like(l2), None, problem.penalty.bounds)
    pull = np.abs(bounds_only.excess(coef, -problem.start(coef).slope)).max(axis=0)
    return float((pull[l1 > 0] / l1[l1 > 0]).max(initial=0)) * (1 + 1e-10)  # clear of rounding


def _curvatures(problem: Problem) -> tuple[float, float]:
    """The sum of the null model's curvatures, in units of the penalty, and a typical one."""
    data, l2 = problem.data, problem.penalty.l2
    bend = problem.loss.curvature(problem.constant[:, None], data.digest.y[..., :1]).own.mean()
    bend = 1 / problem.loss.scale if problem.loss.stiffness else bend
    squares = data.variances * data.total_weight if data.intercept else data.moments.squares
    counted = (l2 > 0) & (squares > 0)
    sizes = np.sort(bend * squares[counted] / l2[counted])
    if not len(sizes):
        return 0.0, 0.0
    if len(sizes) > data.total_weight >= 2:  # no more directions than rows
        return sizes.sum(), min(sizes.sum() / data.total_weight, np.median(sizes) * len(sizes))
    return sizes.sum(), sizes[len(sizes) // 10]
