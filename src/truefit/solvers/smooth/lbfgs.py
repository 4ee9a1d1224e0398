"""L-BFGS for the same problem as Newton's method, when a pass is cheap but the Hessian is dear.

The memory of recent steps corrects a rough guess at the inverse Hessian, and supplies the coupling
between classes.
"""

from collections import deque

import numpy as np

from truefit.arrays import Array, inner
from truefit.problem import Hessian, Problem
from truefit.problem.duality import after_step
from truefit.solvers.factor import free_step
from truefit.solvers.line_search import line_search
from truefit.solvers.result import Goal, Inverse, Solution
from truefit.solvers.smooth.guesses import Guesses
from truefit.solvers.smooth.newton_cg import FREE_LIMIT, inverse_penalty, loose_columns

METHOD = "preconditioned L-BFGS"
MEMORY = 30


def lbfgs(problem: Problem, start: Array | None, goal: Goal) -> Solution:
    """Stops uncertified once only an exact Newton step could prove more."""
    point = problem.start(start)
    gradient = problem.gradient(point)
    loose = loose_columns(problem)
    provable = len(loose) * problem.loss.outputs <= FREE_LIMIT
    provable &= problem.fully_penalised
    ease = inverse_penalty(problem, loose)
    guesses = Guesses(problem, goal)
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=MEMORY)
    for iteration in goal.steps(300):
        value = problem.value(point)
        step = _two_loops(gradient, memory, guesses.at(point, value), guesses.diagonal)
        decrement = -0.5 * inner(gradient, step)
        gap = problem.relative(max(decrement, 0.5 * inner(gradient * ease, gradient)), value)
        guesses.gaps.append(gap)
        goal.report(METHOD, iteration, gap)
        if provable and gap <= 0.9 * goal.tol:
            balance = free_step(Hessian(problem, point), gradient, loose)
            bound = after_step(problem, point, balance, goal.tol, goal.keep_dual)
            if bound.gap <= goal.tol:
                certificate = goal.certify(bound.gap, METHOD, iteration)
                return Solution(point.coef + balance, certificate, bound.dual)
        if decrement <= (1e-14 * value if provable else 0.1 * goal.tol * value):
            break
        if not provable and decrement <= 1e-7 * problem.null_loss:
            break  # the classes may be separable, which Newton's method can tell
        if (better := line_search(problem, point, step)) is None:
            break
        moved, before = better.coef - point.coef, gradient
        point, gradient = better, problem.gradient(better)
        if (bend := inner(moved, turned := gradient - before)) > 0:
            memory.append((moved, turned, bend))
    bound = after_step(problem, point, np.zeros_like(gradient), goal.tol, goal.keep_dual)
    return Solution(point.coef, goal.certify(bound.gap, METHOD, iteration), bound.dual)


def _two_loops(
    gradient: Array, memory: deque[tuple[Array, Array, float]], inverse: Inverse, rescale: bool
) -> Array:
    step = -gradient
    shares = []
    for moved, turned, bend in reversed(memory):
        shares.append(inner(moved, step) / bend)
        step -= shares[-1] * turned
    step = inverse(step)
    if rescale and memory:  # to the curvature that the last step met
        _, turned, bend = memory[-1]
        step *= bend / inner(turned, inverse(turned))
    for moved, turned, bend in memory:
        step += (shares.pop() - inner(turned, step) / bend) * moved
    return step
