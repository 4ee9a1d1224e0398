"""A start for a curved loss on many rows: the rough solution for a sample of them.

Newton's first steps only find the neighbourhood of the optimum, which a tenth of the rows shows as
well as all of them do. One or two steps on all rows then finish.
"""

import numpy as np

from truefit.arrays import Array
from truefit.problem import Data, Problem
from truefit.solvers.result import Goal, Solve


def sample_size(problem: Problem) -> int:
    """Zero where a sample would say too little, or save too little."""
    data, loss = problem.data, problem.loss
    if data.entries < data.least_sampled or loss.quadratic or loss.stiffness:
        return 0
    size = min(data.rows // 10, 20_000 * data.width)
    each = 8 if data.entries > 4 * data.least_sampled else 40  # rows for a coefficient
    return (
        size if size >= max(20 * loss.outputs, each * data.width * max(1, loss.outputs / 5)) else 0
    )


def from_a_sample(solve: Solve, problem: Problem, goal: Goal) -> Array | None:
    data, size = problem.data, sample_size(problem)
    if not (rows := data.sample(size, goal.seed)).total_weight:
        return None
    penalty = problem.penalty.scaled(rows.total_weight / data.total_weight)
    small = Problem(rows, problem.loss, penalty)
    if np.abs(small.constant - problem.constant).max() > 1:  # it has missed a class, or nearly
        return None
    rough = min(1e-2, 0.3 * (problem.loss.outputs * data.width / size) ** 0.5)
    found = solve(small, Goal(rough, 12, goal.seed, hurry=True, prove=False), None)
    if not found.certificate.converged:
        return None
    if size >= 100 * found.coef.size:  # so nearly right that a few other rows would only mislead
        return found.coef
    if not (others := data.sample(min(size, 4000), goal.seed + 1)).total_weight:
        return None
    return _shrunk(Problem(others, problem.loss, penalty), small.origin(), found.coef)


def _shrunk(unseen: Problem, origin: Array, coef: Array) -> Array | None:
    """A sample's fit is too sure of itself, and may even separate classes that all rows do not.
    Other rows tell how much of it to keep."""
    shares = np.array([1.0, 0.85, 0.7, 0.5, 0.0])

    def losses(block: Data) -> tuple[Array]:
        base, change = block.design.matvec(origin), block.design.matvec(coef - origin)
        each = (unseen.loss.evaluate(base + share * change, block.y)[0] for share in shares)
        return (np.array([float(block.weighted_sum(values)) for values in each]),)

    share = shares[np.nan_to_num(unseen.data.total(losses)[0], nan=np.inf).argmin()]
    return origin + share * (coef - origin) if share else None
