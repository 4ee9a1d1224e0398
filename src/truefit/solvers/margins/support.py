"""Linear support vector machines, with the dual variables that say which rows support them."""

from dataclasses import replace

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.problem import Problem
from truefit.solvers.margins.hard_margin import Margins, hard_margin
from truefit.solvers.result import Goal, Solution
from truefit.solvers.solving import solve, stack


def solve_with_support(problem: Problem, C: float, goal: Goal) -> Solution:
    """The problem with its penalty divided by C, which may be infinite.

    The solution's `dual` holds each row's signed multiple in the coefficients, for a unit penalty.
    """
    data = problem.data
    if parts := problem.loss.parts(data.y):

        def solve_part(at: int) -> Solution:
            subset = problem.part(at)
            found = solve_with_support(subset, C, goal)
            if subset.data.rows == data.rows:
                return found
            dual = np.zeros((1, data.rows))
            dual[:, parts[at].rows] = found.dual
            return replace(found, dual=dual)

        found = threads.parallel(solve_part, range(len(parts)))
        return replace(stack(found), dual=np.vstack([_dual(one) for one in found]))

    def soft(C: float) -> tuple[Solution, Margins]:
        found = solve(
            problem.with_penalty(problem.penalty.scaled(1 / C)), replace(goal, keep_dual=True)
        )
        sizes = np.abs(_dual(found)).max(axis=0) * data.weigh(np.ones(data.rows)).astype(bool)
        multiples = -C * data.weigh(_dual(found))
        norm_squared = 2 * problem.penalty.value(found.coef)
        margins = Margins(bool(sizes.max() > 0.999), float(np.abs(multiples).sum()), norm_squared)
        return replace(found, dual=multiples), margins

    if np.inf > C:
        return soft(C)[0]
    # A margin may lie along the narrowest column, however wide the others are.
    l2, squares = (
        problem.penalty.l2,
        data.variances if data.intercept else data.moments.squares / data.total_weight,
    )
    counted = (l2 > 0) & (squares > 0)
    return hard_margin(
        soft, float((squares[counted] / l2[counted]).min(initial=np.inf)) if counted.any() else 1.0
    )


def _dual(solution: Solution) -> Array:
    assert solution.dual is not None
    return solution.dual
