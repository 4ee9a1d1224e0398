"""Classes that unpenalised columns separate, so that no optimum exists."""

import numpy as np

from truefit.arrays import Array
from truefit.problem.data import Data
from truefit.problem.objective import Problem

SETTLED = 0.1  # towards a separation, a Newton step raises some margin by about one, for ever


def runaway(problem: Problem, step: Array) -> tuple[bool, list[int]]:
    """Judge a Newton step taken when the objective has nearly stopped falling.

    Returns whether the margins have settled, and the columns to blame if the step raises some
    margins and lowers none: along it the loss falls without end. If neither, keep iterating.
    """
    data, loss = problem.data, problem.loss
    free = problem.penalty.free
    if problem.fully_penalised or not (loss.probabilistic or loss.separable):
        return True, []
    _, _, lower, upper = problem.penalty.terms
    direction = step * (free & np.isinf(np.where(step > 0, upper, lower)))

    def terms(block: Data) -> tuple[list[float], Array]:
        change = block.design.matvec(direction)
        margins = loss.margins(change, block.y)
        if margins is None:
            margins = np.zeros_like(change)
        if block.weights is not None:
            margins = margins * (block.weights > 0)
        return [margins.min(), margins.max()], block.design.rmatvec(block.weigh(change))

    extremes, products = data.total(terms, step.size)
    if max(extremes) < SETTLED:
        return True, []
    if min(extremes) < -1e-6 * max(extremes):
        return False, []
    if data.intercept:
        products = products - products[:, -1:] * (data.moments.sums / data.total_weight)
    # Each column's share of the variance of the change in scores.
    shares = (direction * products).sum(axis=0)[: data.width - data.intercept]
    order = np.argsort(-shares)
    return False, [int(column) for column in order[shares[order] >= 0.1 * shares.max()]]
