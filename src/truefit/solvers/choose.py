"""The rule that picks a solver: cheapest first, each handing over to a sturdier one."""

from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from truefit.arrays import Array
from truefit.certificate import Certificate, worst
from truefit.problem import Hessian, Problem
from truefit.problem.duality import after_step
from truefit.solvers.costs import Costs
from truefit.solvers.dual_descent import dual_descent, suits_the_dual
from truefit.solvers.factor import free_step
from truefit.solvers.free_scale import with_free_scale
from truefit.solvers.lasso_run import one_lasso
from truefit.solvers.lbfgs import lbfgs
from truefit.solvers.least_squares import least_squares
from truefit.solvers.margin_choice import margin_solvers, quicker_in_turn
from truefit.solvers.multipliers import approach, multipliers
from truefit.solvers.newton import SMALL, newton
from truefit.solvers.newton_cg import newton_cg
from truefit.solvers.proximal import ProximalNewton
from truefit.solvers.result import Goal, Solution
from truefit.solvers.row_space import Solver, in_row_space
from truefit.solvers.sampling import from_a_sample, sample_size
from truefit.solvers.screening import screened, worth_screening

THIN = 160  # columns, up to which X'X costs too little to weigh up
SHARE_A_FACTOR = (least_squares, in_row_space(least_squares))  # among all targets


def solvers_for(problem: Problem, goal: Goal) -> list[Solver]:
    if not problem.penalty.smooth and problem.loss.smooth:
        narrow = problem.loss.quadratic and problem.data.width <= THIN and not goal.max_iter
        if problem.data.known_sums or narrow:
            return [one_lasso]
        return [screened if worth_screening(problem) and goal.prove else ProximalNewton()]
    thin = problem.data.width <= min(THIN, problem.data.rows)
    if problem.data.known_sums or (thin and problem.loss.quadratic):
        return [least_squares, newton_cg]
    costs = Costs(problem)
    if problem.loss.quadratic:
        tall, wide, steps = *SHARE_A_FACTOR, 1
    elif problem.loss.smooth:
        tall, wide, steps = newton, in_row_space(newton), 5 if sample_size(problem) else 7
    else:
        tall = partial(multipliers, solve)
        wide, steps = in_row_space(tall), 7
        if not problem.penalty.smooth:
            return [tall]
    exact = [
        (steps * costs.newton_step, tall),
        (costs.row_space(steps) if goal.prove else np.inf, wide),
    ]
    exact.sort(key=lambda option: option[0])
    cost = exact[0][0]
    sturdy = [solver for time, solver in exact if time < np.inf]
    iterative = newton_cg if problem.loss.smooth else tall
    curved = not problem.loss.quadratic and not problem.loss.stiffness
    # A diagonal preconditions sparse columns well, so they repay a factor less.
    repays = costs.sampled_factors < (60 if costs.dense else 10) * costs.one_pass
    if curved and costs.rows > 3 * costs.width and repays:
        return sturdy if cost < max(2e7, 25 * costs.one_pass) else [lbfgs, *sturdy, newton_cg]
    # Only an exact factor finds aliased columns and the shortest solution, so it is worth more.
    # So it is where the loss has corners, which make conjugate gradients slow.
    patience = (
        30 if problem.unpenalised and problem.loss.quadratic else 3 if problem.loss.stiffness else 1
    )
    if cost < patience * max(2e7, 200 * costs.one_pass):
        return list(dict.fromkeys([*sturdy, iterative]))
    # For a loss with corners, `margin_solvers` has tried the dual already.
    dual = problem.data.resident and not problem.loss.stiffness and suits_the_dual(problem)
    first = [dual_descent] if dual else []
    return list(dict.fromkeys([*first, iterative, *sturdy]))


def solve(problem: Problem, goal: Goal, start: Array | None = None) -> Solution:
    """The first certified solution, or failing that the nearest."""
    if problem.loss.free_scale:
        return with_free_scale(solve, problem, start, goal)
    chain = solvers_for(problem, goal)
    if problem.loss.splits:
        chain = list(takewhile(lambda solver: solver in SHARE_A_FACTOR, chain))
        if not chain:

            def solve_part(at: int) -> Solution:
                return solve(problem.part(at), goal, None if start is None else start[[at]])

            if quicker_in_turn(problem):
                return stack(list(map(solve_part, range(problem.loss.outputs))))
            return stack(problem.data.together(solve_part, range(problem.loss.outputs)))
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
            found = replace(found, certificate=_following(tried[-1].certificate, found.certificate))
        if found.certificate.converged or found.separating or spent:
            return found
        tried.append(found)
    return min(tried, key=lambda solution: solution.certificate.gap)


def solve_near(problem: Problem, goal: Goal, near: Solution) -> Solution:
    """As `solve`, from a point on a path. On large data that point may only need confirming."""
    direct = problem.loss.smooth and not problem.loss.splits and problem.data.resident
    if (
        direct
        and problem.data.entries >= SMALL
        and problem.penalty.free.sum() == problem.data.intercept
    ):
        point = problem.start(near.coef)
        free = np.flatnonzero(problem.penalty.free)
        bound = after_step(problem, point, free_step(Hessian(problem, point), point.slope, free))
        if bound.gap <= goal.tol:
            return Solution(bound.coef, replace(near.certificate, gap=bound.gap, converged=True))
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
