"""The rule that picks a solver: cheapest first, each handing over to a sturdier one."""

from dataclasses import replace
from itertools import takewhile

import numpy as np

from truefit.arrays import Array
from truefit.certificate import Certificate
from truefit.losses import Squared
from truefit.problem import Hessian, Problem
from truefit.problem.duality import after_step
from truefit.solvers.costs import Costs
from truefit.solvers.dual_descent import dual_descent
from truefit.solvers.factor import free_step
from truefit.solvers.lbfgs import lbfgs
from truefit.solvers.least_squares import least_squares
from truefit.solvers.newton import SMALL, newton
from truefit.solvers.newton_cg import newton_cg
from truefit.solvers.proximal import ProximalNewton
from truefit.solvers.result import Goal, Solution
from truefit.solvers.row_space import Solver, in_row_space
from truefit.solvers.screening import screened, worth_screening

SHARE_A_FACTOR = (least_squares, in_row_space(least_squares))  # among all targets


def solvers_for(problem: Problem) -> list[Solver]:
    if not problem.penalty.smooth:
        return [screened if worth_screening(problem) else ProximalNewton()]
    costs = Costs(problem)
    quadratic = problem.loss.quadratic
    tall, wide = SHARE_A_FACTOR if quadratic else (newton, in_row_space(newton))
    steps = 1 if quadratic else 7
    exact = [(steps * costs.newton_step, tall), (costs.row_space(steps), wide)]
    exact.sort(key=lambda option: option[0])
    cost = exact[0][0]
    sturdy = [solver for time, solver in exact if time < np.inf]
    # Only an exact factor finds aliased columns and the shortest solution, so it is worth more.
    patience = 30 if problem.unpenalised and quadratic else 1
    if not quadratic and costs.rows > costs.width and costs.sampled_factors < 60 * costs.one_pass:
        if cost < max(2e7, 25 * costs.one_pass):
            return sturdy
        return [lbfgs, *sturdy, newton_cg]
    if cost < patience * max(2e7, 200 * costs.one_pass):
        return [*sturdy, newton_cg]
    if _suits_the_dual(problem):
        return [dual_descent, newton_cg, *sturdy]
    return [newton_cg, *sturdy]


def _suits_the_dual(problem: Problem) -> bool:
    data = problem.data
    return (
        problem.loss.row_rule is not None
        and not data.design.dense
        and problem.penalty.free.sum() == data.intercept
    )


def solve(problem: Problem, goal: Goal, start: Array | None = None) -> Solution:
    """The first certified solution, or failing that the nearest."""
    chain = solvers_for(problem)
    if problem.loss.quadratic and problem.loss.outputs > 1:
        chain = list(takewhile(lambda solver: solver in SHARE_A_FACTOR, chain))
        if not chain:
            return _each_target(problem, goal, start)
    tried: list[Solution] = []
    for solver in chain:
        found = solver(problem, tried[-1].coef if tried else start, goal)
        spent = found.certificate.iterations >= (goal.max_iter or np.inf)
        if tried:
            found = replace(found, certificate=_following(tried[-1].certificate, found.certificate))
        if found.certificate.converged or found.separating or spent:
            return found
        tried.append(found)
    return min(tried, key=lambda solution: solution.certificate.gap)


def solve_near(problem: Problem, goal: Goal, near: Solution) -> Solution:
    """As `solve`, from a point on a path. On large data that point may only need confirming."""
    if problem.data.entries >= SMALL and problem.penalty.free.sum() == problem.data.intercept:
        point = problem.start(near.coef)
        free = np.flatnonzero(problem.penalty.free)
        bound = after_step(problem, point, free_step(Hessian(problem, point), point.slope, free))
        if bound.gap <= goal.tol:
            return Solution(bound.coef, replace(near.certificate, gap=bound.gap, converged=True))
    return solve(problem, goal, near.coef)


def _following(first: Certificate, then: Certificate) -> Certificate:
    method = f"{first.method}, then {then.method}"
    return replace(then, method=method, iterations=first.iterations + then.iterations)


def _each_target(problem: Problem, goal: Goal, start: Array | None) -> Solution:
    data = problem.data
    singles = [Problem(data.with_targets(y[None]), Squared(), problem.penalty) for y in data.y]
    return stack(
        [solve(one, goal, None if start is None else start[[k]]) for k, one in enumerate(singles)]
    )


def stack(solutions: list[Solution]) -> Solution:
    """Independent problems as one, which is as far from the optimum as the farthest of them."""
    worst = max(solutions, key=lambda solution: solution.certificate.gap)
    coef = np.vstack([solution.coef for solution in solutions])
    return replace(worst, coef=coef, dual=None, raw=None)
