"""Which of the methods made for support vector machines to try before the general ones."""

from functools import partial

import numpy as np

from truefit.losses import Insensitive
from truefit.problem import Problem
from truefit.problem.summing import SHARED_ENTRIES
from truefit.solvers.costs import Costs
from truefit.solvers.margins.dual_descent import dual_descent, suits_the_dual
from truefit.solvers.margins.multipliers import natural_stiffness
from truefit.solvers.margins.piecewise import piecewise
from truefit.solvers.result import POLISHED, Solver
from truefit.solvers.row_space import in_row_space
from truefit.solvers.smooth.newton_cg import newton_cg

LIKELY_SWEEPS = 100  # the dual method takes from ten to many thousands
TALL_SWEEPS = 50  # what conjugate gradients take on tall, sparse X, if the loss has no corners
WIDE_SWEEPS = 20  # and far fewer with more columns than rows, which then hardly overlap


def margin_solvers(problem: Problem) -> list[Solver]:
    """They keep a number for each row, and need an L2 penalty on every feature."""
    data, loss, penalty = problem.data, problem.loss, problem.penalty
    ridge = penalty.smooth and problem.fully_penalised
    if not (loss.stiffness and ridge and data.resident and data.on_host):
        return []
    costs = Costs(problem)
    cost, exact = _exact(problem, costs)
    entries = data.entries * (0.2 if costs.dense else 1.2) * (1 + loss.outputs / 4)
    sweeps = cost / (3e4 + entries + 10 * data.rows + loss.outputs * data.width)
    polished = data.rows * data.width * loss.outputs**2 < POLISHED
    tall = loss.smooth and not costs.dense and not suits_the_dual(problem)
    if exact and tall and TALL_SWEEPS < sweeps <= 5 * LIKELY_SWEEPS:
        return [partial(newton_cg, patience=sweeps), *exact]
    if polished or sweeps < (WIDE_SWEEPS if data.width > 2 * data.rows else LIKELY_SWEEPS):
        return exact
    if sweeps > (5 if loss.smooth else 300) * LIKELY_SWEEPS and not _is_stiff(problem, cost):
        exact = []  # conjugate gradients are likely to be cheaper
    return [partial(dual_descent, patience=sweeps), *exact] if suits_the_dual(problem) else exact


def _is_stiff(problem: Problem, cost: float) -> bool:
    """Whether the penalty is so weak that they would crawl along the corners."""
    if problem.loss.smooth or cost == np.inf:
        return False
    data, l2 = problem.data, problem.penalty.l2
    some, features = data.subset(slice(200)), slice(data.features.shape[1])
    squares = some.design.rmatvec(some.weigh(np.ones((1, some.rows))), squared=True)[0]
    reach = (squares[features] / l2[features]).sum() / some.rows  # of a row's dual, on its score
    return bool(reach * natural_stiffness(problem) > 1000)


def _exact(problem: Problem, costs: Costs) -> tuple[float, list[Solver]]:
    """What Newton's method would cost, and its form for this loss, if it has one of its own."""
    steps = 10 if problem.loss.smooth else 30
    if not isinstance(problem.loss, Insensitive):
        return steps * (costs.newton_step + 10 * costs.one_pass), []
    tall = steps * (costs.cholesky(costs.width) + 2 * costs.one_pass) + 2 * costs.gram(costs.rows)
    wide = costs.row_space(steps) + steps * 6e4  # the calls that each step makes
    return min(tall, wide), [piecewise if tall <= wide else in_row_space(piecewise)]


def quicker_in_turn(problem: Problem) -> bool:
    """Whether a loss's parts take steps so short that threads would only wait for each other."""
    if not (problem.loss.stiffness and problem.data.resident):
        return False
    part = problem.part(0)
    brief = part.data.entries + part.data.width < POLISHED
    return brief or (
        part.data.entries <= SHARED_ENTRIES and margin_solvers(part)[:1] == [piecewise]
    )
