"""The method of multipliers, for a loss with corners such as the hinge:

    minimise  Σᵢ weightᵢ · loss(W xᵢ, yᵢ) + penalty(W)

Each round minimises the loss with its corners rounded, which any smooth solver can do, and moves
the rounding by the slopes that it ends with. Those slopes converge to the dual solution without
the rounding having to vanish. Newton's method inside makes it indifferent to units and to C.
"""

from dataclasses import replace

import numpy as np

from truefit.arrays import Array
from truefit.losses import Recentred
from truefit.problem import Data, Hessian, Point, Problem
from truefit.problem.duality import balanced, given_dual
from truefit.solvers.factor import free_step
from truefit.solvers.result import POLISHED, Goal, Solution, Solve
from truefit.solvers.smooth.newton_cg import FREE_LIMIT

METHOD = "multipliers"
GROWTH = 3.0  # of the stiffness in a round; more makes the smooth problems hard
STIFFEST = 1e6  # times the natural stiffness
START = 100.0  # the most that a typical row's curvature first outweighs the penalty
ROUNDS = 50
STEPS = 60  # in a round


def multipliers(solve: Solve, problem: Problem, start: Array | None, goal: Goal) -> Solution:
    data = problem.data
    if problem.loss.classes or not data.intercept:
        return _rounds(solve, problem, start, goal)
    level = problem.origin()  # a target far from zero would blur the corners
    centred = Problem(data.with_targets(data.y - problem.constant), problem.loss, problem.penalty)
    found = _rounds(solve, centred, None if start is None else start - level, goal)
    return replace(found, coef=found.coef + level)


def approach(solve: Solve, problem: Problem, goal: Goal) -> Array | None:
    """A start for a squared hinge or the like, by way of stronger penalties if its own is weak.

    From far off, Newton's method would cross the loss's pieces a few rows at a time.
    """
    natural, first = stiffnesses(problem)
    strength, coef = natural / first, None
    while strength > 100:
        easier = problem.with_penalty(problem.penalty.scaled(strength))
        coef = solve(
            easier, Goal(1e-3, goal.max_iter, goal.seed, hurry=True, prove=False), coef
        ).coef
        strength /= 10
    return coef


def natural_stiffness(problem: Problem) -> float:
    """That which rounds the corners over about the size of an error."""
    error = 1.0 if problem.loss.classes else problem.null_loss / problem.data.total_weight
    return 1 / (error or 1.0)


def stiffnesses(problem: Problem) -> tuple[float, float]:
    """The natural stiffness, and one to start at.

    Under a weak penalty the start is softer, so that the first smooth problems are easy.
    """
    data, penalty, natural = problem.data, problem.penalty, natural_stiffness(problem)
    counted = (penalty.l2 > 0) & (data.moments.squares > 0)
    if not counted.any():
        return natural, natural
    reach = counted.sum() * np.median(data.moments.squares[counted] / penalty.l2[counted])
    return natural, float(np.clip(START * data.total_weight / reach, 1e-12 * natural, natural))


def _rounds(solve: Solve, problem: Problem, start: Array | None, goal: Goal) -> Solution:
    data, loss = problem.data, problem.loss
    wanted = goal.aim(data.entries < POLISHED, 1e-13)
    natural, stiffness = stiffnesses(problem)
    stiffness *= 1 if start is None else GROWTH
    point, gap, steps, best = problem.start(start), 1.0, 0, None
    coef, value = point.coef, problem.value(point)
    targets = np.vstack([data.y, np.zeros((loss.outputs, data.rows))])
    del point
    for round_ in range(1, ROUNDS + 1):
        recentred = Recentred(loss.rounded(stiffness))
        rounded = Problem(data.with_targets(targets), recentred, problem.penalty)
        # An error in the scores counts in full at a corner, but only squared once it is rounded.
        care = min(1, 1e4 * gap, 100 * stiffness * value / data.total_weight)
        left = min(STEPS, max(1, (goal.max_iter or 2**62) - steps))
        rough = Goal(max(0.1 * gap * care, 1e-16), left, goal.seed, hurry=True, prove=False)
        found = solve(rounded, rough, coef)
        coef, steps = found.coef, steps + found.certificate.iterations
        dual, gap, value = _slopes(problem, rounded, found.point or rounded.evaluate(coef))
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
            proven, dual = _proof(problem, rounded, coef, dual, goal.tol)
            before = best.certificate.gap if best else np.inf
            if best is None or proven < before:
                method = f"{METHOD} with {found.certificate.method}"
                best = Solution(coef, goal.certify(proven, method, steps), dual)
            if before <= min(goal.tol, 1e-10) and proven > before / 2:
                break  # rounding has stopped the polishing
            if proven <= wanted or spent:
                break
        growth = GROWTH**2 if gap > 0.3 and stiffness < natural else GROWTH
        # The duals are the stiffness times errors in the scores, and must keep their digits.
        stiffness = min(growth * stiffness, STIFFEST * natural * (np.abs(dual).max() or 1))
        np.divide(dual, stiffness, out=targets[1:])
        del dual, found
    assert best is not None
    return best


def _proof(
    problem: Problem, rounded: Problem, coef: Array, dual: Array, tol: float
) -> tuple[float, Array]:
    """The gap and its dual point, which must be orthogonal to the columns with no penalty.

    A stiff rounding magnifies the scores' last digits, which can leave the slopes short of that.
    """
    data, free = problem.data, problem.penalty.unconstrained
    first = given_dual(problem, coef, dual)
    if first.gap <= tol:
        return first.gap, dual
    mended = [balanced(data, dual)]
    if data.intercept < len(free) <= FREE_LIMIT / len(coef):
        hessian = Hessian(rounded, point := rounded.evaluate(coef))
        step = free_step(hessian, first.push, free)

        def change(block: Data) -> Array:
            bends = rounded.loss.curvature(point.scores(block), block.y)
            return bends.times(block.design.matvec(step))

        mended.append(dual + rounded.data.each_row(change))
    bounds = [first, *(given_dual(problem, coef, one, keep=True) for one in mended)]
    best = min(bounds, key=lambda bound: bound.gap)
    return best.gap, dual if best.dual is None else best.dual


def _slopes(problem: Problem, rounded: Problem, point: Point) -> tuple[Array, float, float]:
    """The rounded loss's slopes, the true loss's gap with them as dual point, and its objective."""
    dual = np.empty((problem.loss.outputs, problem.data.rows))

    def terms(block: Data) -> tuple[float, ...]:
        scores = point.scores(block)
        dual[:, block.span] = slopes = rounded.loss.evaluate(scores, block.y)[1]
        return tuple(map(block.weighted_sum, problem.loss.slack(scores, slopes, block.y[0])))

    loss, slack = rounded.data.total(terms)
    value = loss + problem.penalty.value(point.coef)
    return dual, problem.relative(slack, value), value
