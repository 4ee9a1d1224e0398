"""Newton's method for a smooth loss with an L2 penalty, or with none:

    minimise  Σᵢ weightᵢ · loss(W xᵢ, yᵢ) + ½ Σⱼ l2ⱼ ‖Wⱼ‖²

Exact steps do not depend on the columns' units or origins. The last step also gives the dual
point, so the certificate costs one pass.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truefit.arrays import EPSILON, Array, inner
from truefit.certificate import NEWTON_DECREMENT, Certificate
from truefit.problem import Hessian, Point, Problem
from truefit.problem.duality import after_step
from truefit.problem.separation import runaway
from truefit.solvers.factor import Factor, factorise
from truefit.solvers.line_search import line_search
from truefit.solvers.result import Goal, Remains, Solution

SMALL = 2**20  # entries of X below which one more step costs nothing that anyone notices
MOVING = 0.3  # a change in a row's score, after which about a twentieth may remain
SHORT = 1e-3  # the relative decrement of a step that will not overshoot


class Step(NamedTuple):
    change: Array
    decrement: float  # the fall in the objective that it promises
    last: bool  # whether the point after it is worth trying to certify
    dual_bound: bool = True  # whether it gives a dual point
    anchor: Point | None = None  # where its curvature was taken, if not at its start
    factor: Factor | None = None  # of its Hessian, for the last step of an unpenalised fit
    spent: bool = False  # whether another method should take over


Direction = Callable[[Problem, Point, Goal], Step]


def exact_direction(problem: Problem, point: Point, goal: Goal) -> Step:
    return factored_step(problem, point, goal, factorise(Hessian(problem, point)))


def factored_step(problem: Problem, point: Point, goal: Goal, factor: Factor) -> Step:
    gradient = problem.gradient(point).reshape(1, -1)
    coef = point.coef.reshape(1, -1)
    change = -factor.solve(gradient)
    decrement = -0.5 * inner(gradient, change)
    if len(factor.null):
        change += factor.shortest(coef) - coef
    last = problem.relative(decrement, problem.value(point)) <= near_enough(problem, goal)
    kept = factor if last and problem.unpenalised else None
    return Step(change.reshape(problem.shape), decrement, last, not problem.unpenalised, None, kept)


def near_enough(problem: Problem, goal: Goal) -> float:
    """The relative decrement at which to take a last step, which about squares it."""
    if problem.loss.stiffness and (goal.hurry or not goal.prove):
        return goal.tol
    if not goal.prove:
        return max(goal.tol, min(10 * goal.tol, SHORT))
    if goal.hurry and not problem.unpenalised:
        return np.inf if problem.loss.quadratic else 0.3 * goal.tol**0.5
    if problem.unpenalised or problem.loss.stiffness:
        return max(min(goal.tol, 1e-10 if problem.data.entries < SMALL else 1e-5), EPSILON)
    if problem.data.entries < SMALL:
        return max(min(goal.tol, 1e-8), EPSILON)
    return (0.6 if problem.data.dear else 0.1) * min(goal.tol, 1e-5) ** 0.5


def newton(
    problem: Problem,
    start: Array | Point | None,
    goal: Goal,
    direction: Direction = exact_direction,
    method: str = "Newton",
    curved: bool = True,
) -> Solution:
    """`curved` says that each direction takes the whole Hessian."""
    curved = (
        curved
        and not problem.loss.quadratic
        and not (problem.loss.stiffness and problem.data.resident)
    )
    point = start if isinstance(start, Point) else problem.start(start, curved)
    steps = goal.steps(200)
    stalls, dear = 0, problem.data.design.row_entries > 100 or not (curved or problem.shape[0] > 1)
    for iteration in steps:
        step = direction(problem, point, goal)
        nearness = problem.relative(step.decrement, problem.value(point))
        goal.report(method, iteration, nearness)
        if step.last and _still_moving(problem, point, step, goal):
            step = step._replace(last=False)
        if step.last and not goal.prove:
            certificate = goal.certify(min(nearness, goal.tol), method, iteration, NEWTON_DECREMENT)
            # A class's loss has a bounded slope, so a longer step cannot overshoot by much.
            short = max(SHORT, goal.tol * problem.loss.probabilistic)
            if not problem.loss.stiffness and nearness <= short:
                return Solution(problem.penalty.move(point.coef, step.change), certificate)
            point = line_search(problem, replace(point, matrix=None), step.change) or point
            return Solution(point.coef, certificate, point=point)
        settled, separating = True, list[int]()
        if step.last or step.decrement <= 1e-6 * problem.null_loss:
            settled, separating = runaway(problem, step.change)
        elif problem.unpenalised and problem.loss.classes and point.loss < 0.01 * problem.null_loss:
            separating = runaway(problem, point.coef)[1]  # the fit itself may put every row right
        if separating:
            certificate = Certificate(np.inf, False, method, iteration, NEWTON_DECREMENT)
            return Solution(point.coef, certificate, separating=separating)
        done = step.last and settled
        found = _conclude(problem, point, step, nearness, goal, method, iteration) if done else None
        if found and found.certificate.converged:
            return found
        if found and found.point and problem.value(found.point) > 2 * problem.value(point):
            found = None  # rounding has spoilt the model, and with it the step
        stalls += nearness <= EPSILON and settled
        better = (found and found.point) or line_search(problem, point, step.change, dear)
        if better is None or stalls > 2 or step.spent or iteration == steps[-1]:
            break
        point = better
    if found:
        return found
    if better is not None or nearness > SHORT:
        # A full step may overshoot here, so certify the last point that a line search accepted.
        point, step = better or point, step._replace(change=np.zeros_like(step.change), factor=None)
    nearness = nearness if settled and not step.spent else np.inf  # a step cut short says little
    return _conclude(problem, point, step, nearness, goal, method, iteration)


def _still_moving(problem: Problem, point: Point, step: Step, goal: Goal) -> bool:
    """A rare level that is far from its optimum hardly shows in the objective, but it does in the
    loss of a held-out row. So a fit that is to be scored without a proof waits for it."""
    scored = not goal.prove and goal.tol < SHORT and not problem.loss.stiffness
    unsure = scored and problem.data.resident and step.decrement > 1e-12 * problem.value(point)
    return unsure and problem.data.largest_change(step.change) > MOVING


def _conclude(
    problem: Problem,
    point: Point,
    step: Step,
    nearness: float,
    goal: Goal,
    method: str,
    iteration: int,
) -> Solution:
    if nearness > max(goal.tol, 1e-3):  # so far out, a step can promise less than remains
        nearness = max(nearness, 1.0)
    by_decrement = goal.certify(nearness, method, iteration, NEWTON_DECREMENT)
    if not step.dual_bound and not goal.keep_dual:
        losses = np.array([[point.loss - step.decrement], [problem.null_loss]])
        remains = Remains(step.factor, losses[0], losses[1], step.change) if step.factor else None
        return Solution(point.coef + step.change, by_decrement, remains=remains)
    bound = after_step(problem, point, step.change, goal.tol, goal.keep_dual, step.anchor)
    certificate = goal.certify(bound.gap, method, iteration) if step.dual_bound else by_decrement
    return Solution(bound.coef, certificate, bound.dual, point=bound.point)
