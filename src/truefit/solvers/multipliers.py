"""The method of multipliers, for a loss with corners such as the hinge:

    minimise  Σᵢ weightᵢ · loss(W xᵢ, yᵢ) + penalty(W)

Each round minimises the loss with its corners rounded, which any smooth solver can do, and moves
the rounding by the slopes that it ends with. Those slopes converge to the dual solution without
the rounding having to vanish. Newton's method inside makes it indifferent to units and to C.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from truefit.arrays import Array
from truefit.losses import Recentred
from truefit.problem import Data, Point, Problem
from truefit.problem.duality import balanced, given_dual
from truefit.solvers.newton import SMALL
from truefit.solvers.result import Goal, Solution

METHOD = "multipliers"
GROWTH = 3.0  # of the stiffness in a round; more makes the smooth problems hard
STIFFEST = 1e6  # times the first stiffness
ROUNDS = 40

Solve = Callable[[Problem, Goal, Array | None], Solution]


def multipliers(solve: Solve, problem: Problem, start: Array | None, goal: Goal) -> Solution:
    data, loss = problem.data, problem.loss
    wanted = goal.aim(data.entries < SMALL // 16, 1e-13)
    # At first, round the corners over about the size of an error.
    first = 1 / ((1.0 if loss.classes else problem.null_loss / data.total_weight) or 1.0)
    stiffness = first if start is None else GROWTH * first
    coef, gap, steps, best = problem.start(start).coef, 1.0, 0, None
    targets = np.vstack([data.y, np.zeros((loss.outputs, data.rows))])
    _ = data.moments  # for the rounds to share
    for round_ in range(1, ROUNDS + 1):
        recentred = Recentred(loss.rounded(stiffness))
        rounded = Problem(data.with_targets(targets), recentred, problem.penalty)
        left = goal.max_iter and max(1, goal.max_iter - steps)
        rough = Goal(
            max(0.1 * gap * min(1, 1e4 * gap), 1e-18), left, goal.seed, hurry=True, prove=False
        )
        found = solve(rounded, rough, coef)
        coef, steps = found.coef, steps + found.certificate.iterations
        dual, gap = _slopes(problem, rounded, found.point or rounded.evaluate(coef))
        goal.report(METHOD, round_, gap)
        spent = round_ == ROUNDS or steps >= (goal.max_iter or np.inf)
        if gap <= 0.8 * goal.tol or spent:
            # Only an exact solution of the rounded problem has a feasible dual point.
            found = solve(
                rounded,
                replace(rough, tol=max(wanted, 1e-12) / 10, prove=True, keep_dual=True),
                coef,
            )
            coef, dual = found.coef, dual if found.dual is None else found.dual
            steps += found.certificate.iterations
            if (proven := given_dual(problem, coef, dual).gap) > goal.tol:
                proven = min(proven, given_dual(problem, coef, balanced(data, dual)).gap)
            before = best.certificate.gap if best else np.inf
            if best is None or proven < before:
                method = f"{METHOD} with {found.certificate.method}"
                best = Solution(coef, goal.certify(proven, method, steps), dual)
            if before <= min(goal.tol, 1e-9) and proven > before / 2:
                break  # rounding has stopped the polishing
            if proven <= wanted or spent:
                break
        stiffness = min(GROWTH * stiffness, STIFFEST * first)
        np.divide(dual, stiffness, out=targets[1:])
        del dual, found
    assert best is not None
    return best


def _slopes(problem: Problem, rounded: Problem, point: Point) -> tuple[Array, float]:
    """The rounded loss's slopes, and the true loss's share of the gap with them as dual point."""
    dual = np.empty((problem.loss.outputs, problem.data.rows))

    def terms(block: Data) -> tuple[float, ...]:
        scores = point.scores(block)
        dual[:, block.span] = slopes = rounded.loss.evaluate(scores, block.y)[1]
        return tuple(map(block.weighted_sum, problem.loss.slack(scores, slopes, block.y[0])))

    value, slack = rounded.data.total(terms)
    return dual, problem.relative(slack, value + problem.penalty.value(point.coef))
