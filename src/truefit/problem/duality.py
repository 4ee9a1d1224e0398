"""Duality gaps: proofs that coefficients are near the optimum.

Any dual point u, one number for each score, bounds the optimum from below. With v = −X'Su,

    gap = Σᵢ weightᵢ · [loss(zᵢ) + loss*(uᵢ) − uᵢ·zᵢ] + [penalty(W) + penalty*(v) − v·W],

and no bracket is negative. The bound holds however u was found, so it needs no trust in a solver.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.problem.data import Data
from truefit.problem.objective import Point, Problem

# Rounding in X'u, relative to the column's norm times the norm of u, or of the scores behind u.
DUAL_ROUNDING = 1e-12
SCORE_ROUNDING = 2e-15

Pairing = Callable[[Data], tuple[Array, Array]]  # a block's scores and dual point


class Bound(NamedTuple):
    gap: float  # relative
    value: float  # the objective
    dual: Array | None  # K × n, if it was asked for


def duality_gap(problem: Problem, coef: Array, pairing: Pairing, keep: bool = False) -> Bound:
    """The gap between `coef` and a dual point, in one pass over all rows in float64."""
    loss = problem.loss

    def terms(block: Data) -> tuple[float, float, float, float, Array, list[Array]]:
        scores, dual = pairing(block)
        dual = loss.feasible(dual, block.y)
        value, slack = loss.slack(scores, dual, block.y)
        weighted = block.weigh(dual)
        return (
            block.weighted_sum(value),
            block.weighted_sum(slack),
            float(np.vdot(weighted, dual)),
            float(np.vdot(block.weigh(scores), scores)) if loss.quadratic else 0.0,
            block.design.rmatvec(weighted),
            [dual] if keep else [],
        )

    value, slack, dual_size, score_size, push, duals = problem.data.total(terms, coef.size)
    rounding = DUAL_ROUNDING * np.sqrt(dual_size) + SCORE_ROUNDING * np.sqrt(score_size)
    pull = np.negative(push, out=push)
    gap, objective = combine(problem, coef, value, slack, pull, rounding * problem.data.norms)
    return Bound(gap, objective, np.concatenate(duals, axis=1) if keep else None)


def combine(
    problem: Problem, coef: Array, loss: float, slack: float, pull: Array, rounding: Array
) -> tuple[float, float]:
    """The relative gap and the objective, from the sums over the rows."""
    scale, penalty_slack = problem.penalty.slack(coef, pull, rounding)
    # The loss's slack is convex in u, and equals the loss itself at u = 0.
    gap = scale * slack + (1 - scale) * loss + penalty_slack
    objective = float(loss + problem.penalty.value(coef))
    return float(problem.relative(gap, objective)), objective


def after_step(
    problem: Problem, point: Point, step: Array, anchor: Point | None = None, keep: bool = False
) -> Bound:
    """The gap at `point.coef + step`, for a step that minimises a quadratic model of the loss.

    The dual point is the model's own derivative after the step. It meets the conditions of the
    intercept and of unpenalised columns, and is tight however weak the penalty. The model's
    curvature is that of `anchor`, by default the point itself.
    """
    loss = problem.loss

    def pairing(block: Data) -> tuple[Array, Array]:
        scores, change = point.scores(block), block.design.matvec(step)
        curvature = loss.curvature(scores if anchor is None else anchor.scores(block), block.y)
        return scores + change, loss.evaluate(scores, block.y)[1] + curvature.times(change)

    return duality_gap(problem, point.coef + step, pairing, keep)
