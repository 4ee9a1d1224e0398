"""Running the chosen solvers, each from where the last one stopped, until one is certified."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from truefit.arrays import Array
from truefit.certificate import Certificate, worst
from truefit.problem import Hessian, NormalEquations, Problem
from truefit.problem.duality import after_step, least_squares_gaps
from truefit.solvers.choose import SHARE_A_FACTOR, solvers_for
from truefit.solvers.factor import free_step
from truefit.solvers.free_scale import with_free_scale
from truefit.solvers.l1.lasso_run import lasso_run, suits_a_run
from truefit.solvers.lone_columns import LoneColumns
from truefit.solvers.margins.choose import margin_solvers, quicker_in_turn
from truefit.solvers.margins.multipliers import approach
from truefit.solvers.result import Goal, Solution
from truefit.solvers.smooth.newton import SMALL
from truefit.solvers.smooth.sampling import from_a_sample, sample_size


def solve(problem: Problem, goal: Goal, start: Array | None = None) -> Solution:
    """The first certified solution, or failing that the nearest."""
    if LoneColumns.suit(problem):
        fewer = LoneColumns(problem)
        found = solve(fewer.reduced, goal, None if start is None else fewer.lower(start))
        return Solution(fewer.lift(found.coef), found.certificate, found.dual)
    if (columns := problem.needed_columns) is not None:
        found = solve(problem.columns(columns), goal, None if start is None else start[:, columns])
        return found.spread(columns, problem.data.width)
    if problem.loss.free_scale:
        return with_free_scale(solve, problem, start, goal)
    chain = solvers_for(problem, goal, solve)
    if problem.loss.splits:
        chain = list(takewhile(lambda solver: solver in SHARE_A_FACTOR, chain))
        if not chain:
            return _part_by_part(problem, goal, start)
    special = margin_solvers(problem)
    if start is None and goal.prove and 0 < problem.loss.stiffness < np.inf and not special:
        start = approach(solve, problem, goal)
    if start is None and sample_size(problem):
        start = from_a_sample(solve, problem, goal)
    tried: list[Solution] = []
    for solver in [*special, *chain]:
        useful = tried and (tried[-1].certificate.gap < 0.5 or not special)
        found = solver(problem, tried[-1].coef if useful else start, goal)
        spent = found.certificate.iterations >= (goal.max_iter or np.inf)
        if tried:
            certificate = _following(tried[-1].certificate, found.certificate)
            found = replace(found, certificate=certificate, by=solver)
        if found.certificate.converged or found.separating or spent:
            return found
        tried.append(found)
    return min(tried, key=lambda solution: solution.certificate.gap)


def _part_by_part(problem: Problem, goal: Goal, start: Array | None) -> Solution:
    data, sums = problem.data, None
    tall = data.width <= min(data.rows, 300 * problem.loss.outputs) and not goal.max_iter
    if tall and suits_a_run(problem, [1.0, 1.0]):  # the targets share one X'X, as a path does
        sums = problem.normal_equations()

    def solve_part(at: int) -> Solution:
        near = None if start is None else start[[at]]
        if sums:
            return lasso_run(problem.part(at), [1.0], near, goal, sums.target(at))[0]
        return solve(problem.part(at), goal, near)

    outputs = range(problem.loss.outputs)
    if quicker_in_turn(problem):
        return stack(list(map(solve_part, outputs)))
    return stack(problem.data.together(solve_part, outputs))


def solve_near(
    problem: Problem, goal: Goal, near: Solution, sums: NormalEquations | None
) -> Solution:
    """As `solve`, from a point on a path, which may only need confirming."""
    data, loss, penalty = problem.data, problem.loss, problem.penalty
    small, gap, coef = data.entries < SMALL, np.inf, near.coef
    wanted = goal.aim(small, 1e-13)
    if loss.smooth and not loss.splits and data.resident and problem.fully_penalised:
        if loss.quadratic:
            # Under a ridge so weak, rounding in the sums could hide a gap.
            weak = (
                sums
                and penalty.smooth
                and (sums.gram.diagonal() * ~penalty.free > 1e10 * penalty.l2).any()
            )
            gap = least_squares_gaps(problem, np.ones(1), coef, False, None if weak else sums)[0][0]
        if gap > wanted and not small:
            point = problem.start(coef)
            balance = free_step(Hessian(problem, point), point.slope, penalty.unconstrained)
            coef, gap, *_ = after_step(problem, point, balance, wanted)
    if gap <= wanted:
        return Solution(coef, replace(near.certificate, gap=float(gap), converged=True))
    return solve(problem, goal, near.coef)


def _following(first: Certificate, then: Certificate) -> Certificate:
    method = f"{first.method}, then {then.method}"
    return replace(then, method=method, iterations=first.iterations + then.iterations)


def stack(solutions: list[Solution]) -> Solution:
    """Independent problems as one, which is as far from the optimum as the farthest of them."""
    certificate = worst(solution.certificate for solution in solutions)
    separating = sorted({column for solution in solutions for column in solution.separating})
    coef = np.vstack([solution.coef for solution in solutions])
    return Solution(coef, certificate, separating=separating)
