"""A start for a curved loss on many rows: the rough solution for a sample of them.

Newton's first steps only find the neighbourhood of the optimum, which a tenth of the rows shows as
well as all of them do. One or two steps on all rows then finish.
"""

from collections.abc import Callable

import numpy as np

from truefit.arrays import Array
from truefit.problem import Problem
from truefit.solvers.result import Goal, Solution

Solve = Callable[[Problem, Goal], Solution]


def sample_size(problem: Problem) -> int:
    """Zero where a sample would say too little, or save too little."""
    data, loss = problem.data, problem.loss
    if data.entries < data.least_sampled or loss.quadratic or loss.stiffness:
        return 0
    size = min(data.rows // 10, 20_000 * data.width)
    return size if size >= max(20 * loss.outputs, 8 * data.width * max(1, loss.outputs / 5)) else 0


def from_a_sample(solve: Solve, problem: Problem, goal: Goal) -> Array | None:
    data, size = problem.data, sample_size(problem)
    if not (rows := data.sample(size, goal.seed)).total_weight:
        return None
    penalty = problem.penalty.scaled(rows.total_weight / data.total_weight)
    small = Problem(rows, problem.loss, penalty)
    if np.abs(small.constant - problem.constant).max() > 1:  # it has missed a class, or nearly
        return None
    rough = min(1e-2, 0.3 * (problem.loss.outputs * data.width / size) ** 0.5)
    found = solve(small, Goal(rough, 12, goal.seed, hurry=True, prove=False))
    if not found.certificate.converged:
        return None
    # The sample may nearly separate the classes where all rows do not. Other rows will tell.
    others = data.sample(min(size, 4000), goal.seed + 1)
    check = Problem(others, problem.loss, penalty)
    useful = others.total_weight and check.evaluate(found.coef).loss < check.null_loss
    return found.coef if useful else None
