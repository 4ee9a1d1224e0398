"""The rule that picks solvers: cheapest first, each handing over to a sturdier one."""

from dataclasses import replace
from functools import partial

import numpy as np

from truefit.arrays import Array
from truefit.design.dense import THIN
from truefit.problem import Problem
from truefit.solvers.costs import WHOLE, Costs
from truefit.solvers.l1.lasso_run import one_lasso
from truefit.solvers.l1.proximal import ProximalNewton
from truefit.solvers.l1.screening import screened, worth_screening
from truefit.solvers.margins.dual_descent import dual_descent, suits_the_dual
from truefit.solvers.margins.multipliers import multipliers
from truefit.solvers.result import Goal, Solution, Solve, Solver
from truefit.solvers.row_space import in_row_space
from truefit.solvers.smooth.lbfgs import lbfgs
from truefit.solvers.smooth.newton import newton
from truefit.solvers.smooth.newton_cg import newton_cg
from truefit.solvers.smooth.sampling import sample_size
from truefit.solvers.squared.least_squares import least_squares

AT_ONCE = 5e6  # nanoseconds, below which an exact method is never worth avoiding
POLISH = 1e-9
SHARE_A_FACTOR = (least_squares, in_row_space(least_squares))  # among all targets


def solvers_for(problem: Problem, goal: Goal, solve: Solve) -> list[Solver]:
    """`solve` is for the methods that solve easier problems on their way."""
    if not problem.loss.smooth:
        return _for_corners(problem, goal, partial(multipliers, solve))
    if not problem.penalty.smooth:
        return _for_exact_zeros(problem, goal)
    return (_for_squares if problem.loss.quadratic else _for_smooth)(problem, goal)


def _for_squares(problem: Problem, goal: Goal) -> list[Solver]:
    data = problem.data
    if data.known_sums or data.width <= min(THIN, data.rows):
        return [least_squares, newton_cg]
    costs = Costs(problem)
    cost, exact = _exact(costs, goal, 1, *SHARE_A_FACTOR)
    return _either(problem, goal, costs, cost, exact)


def _for_smooth(problem: Problem, goal: Goal) -> list[Solver]:
    costs = Costs(problem)
    steps = 5 if sample_size(problem) else 7
    cost, exact = _exact(costs, goal, steps, newton, in_row_space(newton))
    if problem.loss.stiffness:  # a loss in pieces makes conjugate gradients slow
        return _either(problem, goal, costs, cost / 3, exact)
    if cost > AT_ONCE and costs.lbfgs < min(cost, 400 * costs.one_pass):
        cost, exact = costs.lbfgs, [lbfgs, *exact]
    return _either(problem, goal, costs, cost, exact)


def _for_exact_zeros(problem: Problem, goal: Goal) -> list[Solver]:
    data = problem.data
    if data.known_sums or (problem.loss.quadratic and data.width <= WHOLE and not goal.max_iter):
        return [one_lasso]
    # A pass over sparse rows costs little more than selecting from them would.
    screen = worth_screening(problem) and (data.design.dense or 5 * data.width > data.entries)
    return [screened if screen and goal.prove else ProximalNewton()]


def _for_corners(problem: Problem, goal: Goal, rounded: Solver) -> list[Solver]:
    if not problem.penalty.smooth:
        return [rounded]
    costs = Costs(problem)
    cost, exact = _exact(costs, goal, 7, rounded, in_row_space(rounded))
    return list(
        dict.fromkeys([*exact, rounded] if _is_cheap(costs, cost / 3) else [rounded, *exact])
    )


def _exact(
    costs: Costs, goal: Goal, steps: int, tall: Solver, wide: Solver
) -> tuple[float, list[Solver]]:
    """The methods that factor a matrix and can afford to, cheapest first, and the least cost."""
    options = [
        (steps * costs.newton_step, tall),
        (costs.row_space(steps) if goal.prove else np.inf, wide),
    ]
    options.sort(key=lambda option: option[0])
    return options[0][0], [solver for cost, solver in options if cost < np.inf]


def _either(
    problem: Problem, goal: Goal, costs: Costs, cost: float, exact: list[Solver]
) -> list[Solver]:
    """The exact methods and the iterative ones, in the order that `cost` suggests."""
    # With no penalty, only a factor finds aliased columns, separation and the shortest solution.
    if problem.unpenalised or problem.loss.stiffness:
        if _is_cheap(costs, cost / (30 if problem.unpenalised else 1)):
            factored = problem.loss.probabilistic and exact[-1] is not lbfgs
            return exact if factored else [*exact, newton_cg]
        return [newton_cg, *exact]  # `margin_solvers` has tried the dual already
    # Dense columns are often so correlated that iterating would be wasted.
    passes = (200 if problem.loss.quadratic else 70) if costs.dense else 40
    if cost < max(AT_ONCE * costs.dense, (1000 if goal.overlapping else passes) * costs.one_pass):
        return [*exact, newton_cg]
    patience = cost / costs.one_pass / (3 if goal.hurry else 1)
    iterative: list[Solver] = [partial(newton_cg, patience=patience)]
    # Along a path, a near start is worth more to Newton's method, unless its vectors are far
    # longer than the dual's.
    wide = costs.width / costs.rows
    if (wide > 10 or not goal.hurry) and problem.data.resident and suits_the_dual(problem):
        iterative.insert(0, partial(dual_descent, patience=12 + 4 * wide))
    if goal.aim(cost < 4 * AT_ONCE, POLISH) < goal.tol:
        iterative = [partial(_polished, solver) for solver in iterative]
    return [*iterative, *exact, newton_cg] if exact else iterative


def _polished(solver: Solver, problem: Problem, start: Array | None, goal: Goal) -> Solution:
    """A small problem is solved well past `tol`, as an exact method would have done."""
    found = solver(problem, start, replace(goal, tol=POLISH))
    converged = found.certificate.gap <= goal.tol
    return replace(found, certificate=replace(found.certificate, converged=converged))


def _is_cheap(costs: Costs, cost: float) -> bool:
    return cost < max(4 * AT_ONCE, 200 * costs.one_pass)
