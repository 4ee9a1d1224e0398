"""Duality gaps: proofs that coefficients are near the optimum.

Any dual point u, one number for each score, bounds the optimum from below. With v = −X'Su,

    gap = Σᵢ weightᵢ · [loss(zᵢ) + loss*(uᵢ) − uᵢ·zᵢ] + [penalty(W) + penalty*(v) − v·W],

and no bracket is negative. The bound holds however u was found, so it needs no trust in a solver.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from truefit.arrays import Array, inner
from truefit.problem.data import Data
from truefit.problem.normal_equations import NormalEquations
from truefit.problem.objective import PERFECT_FIT, Point, Problem

# Rounding in X'u, relative to the column's norm times the norm of u, or of the scores behind u.
DUAL_ROUNDING = 1e-12
SCORE_ROUNDING = 2e-15

Pairing = Callable[[Data], tuple[Array, Array]]  # a block's scores and dual point


class Bound(NamedTuple):
    coef: Array
    gap: float  # relative
    loss: float
    push: Array  # X'Su
    dual: Array | None  # K × n, if it was asked for
    point: Point | None = None


def duality_gap(
    problem: Problem, coef: Array, pairing: Pairing, keep: bool = False, enough: float = 0.0
) -> Bound:
    """The gap between `coef` and a dual point, in one pass over all rows in float64.

    Allowing for rounding takes the columns' norms, which a gap that is small `enough` is spared.
    """
    loss, data = problem.loss, problem.data

    def terms(block: Data) -> tuple[float, float, float, float, Array, list[Array]]:
        scores, dual = pairing(block)
        dual = loss.feasible(dual, block.y)
        value, slack = loss.slack(scores, dual, block.y)
        weighted = block.weigh(dual)
        return (
            block.weighted_sum(value),
            block.weighted_sum(slack),
            inner(weighted, dual),
            inner(block.weigh(scores), scores)
            if loss.quadratic or 0 < loss.stiffness < 10
            else 0.0,
            block.design.rmatvec(weighted),
            [dual] if keep else [],
        )

    def relative_gap(norms: Array) -> float:
        rounding = _rounding(norms, dual_size, score_size)
        (scale, *_), penalty_slacks = problem.penalty.slack(coef, -push, rounding)
        # The dual point is scaled to be feasible. The loss's slack is convex in it, and at zero
        # is the loss itself.
        gap = scale * slack + (1 - scale) * value + penalty_slacks.sum()
        return problem.relative(gap, value + problem.penalty.value(coef))

    value, slack, dual_size, score_size, push, duals = data.total(terms, coef.size)
    if (gap := relative_gap(data.least_norms if enough else data.norms)) > enough > 0:
        gap = relative_gap(data.norms)
    return Bound(coef, float(gap), float(value), push, np.hstack(duals) if keep else None)


def least_squares_gaps(
    problem: Problem,
    strengths: Array,
    coefs: Array,
    keep: bool,
    sums: NormalEquations | None = None,
) -> tuple[Array, Array | None]:
    """The gap of each row of `coefs` at its multiple of the penalty, all in one pass.

    The residuals are the dual points, and are returned if `keep`. Otherwise `sums` may spare the
    pass.
    """

    def terms(block: Data) -> tuple[Array, Array, Array, list[Array]]:
        scores = block.design.matvec(coefs)
        weighted = block.weigh(residuals := scores - block.y)
        sizes = np.vecdot(weighted, residuals), np.vecdot(block.weigh(scores), scores)
        return *sizes, block.design.rmatvec(weighted), [residuals] if keep else []

    if sums and not keep and (found := sums.evaluate(coefs[:, None])):
        dual_sizes, pushes = 2 * found.losses[:, 0], found.slopes[:, 0]
        score_sizes, duals = np.abs(np.vecdot(coefs @ sums.gram, coefs)), []
    else:
        dual_sizes, score_sizes, pushes, duals = problem.data.total(terms, coefs.size)
    per_unit = 1 / strengths[:, None]
    norms = np.sqrt(sums.gram.diagonal()) if sums else problem.data.norms
    rounding = _rounding(norms, dual_sizes[:, None], score_sizes[:, None]) * per_unit
    scales, slacks = problem.penalty.slack(coefs, -pushes * per_unit, rounding, together=False)
    gaps = 0.5 * (1 - scales) ** 2 * dual_sizes + strengths * slacks
    values = 0.5 * dual_sizes + strengths * problem.penalty.values(coefs)
    if sums and values.min() > PERFECT_FIT * sums.losses[0] and np.isfinite(gaps).all():
        gaps = np.maximum(gaps, 0) / values
    else:
        gaps = np.array(list(map(problem.relative, gaps.tolist(), values.tolist())))
    return gaps, np.hstack(duals) if keep else None


def _rounding(norms: Array, dual_size: Any, score_size: Any) -> Array:
    return (DUAL_ROUNDING * dual_size**0.5 + SCORE_ROUNDING * score_size**0.5) * norms


def given_dual(
    problem: Problem, coef: Array, dual: Array, keep: bool = False, enough: float = 0.0
) -> Bound:
    """The gap with a dual point that is at hand for all rows."""

    def pairing(block: Data) -> tuple[Array, Array]:
        return block.design.matvec(coef), dual[:, block.span]

    return duality_gap(problem, coef, pairing, keep, enough)


def balanced(data: Data, dual: Array) -> Array:
    """Shrink groups of rows until the duals sum to zero, as an intercept asks."""
    if not data.intercept:
        return dual
    groups = (dual[0] > 0).astype(np.intp) if len(dual) == 1 else data.y
    sums = np.array([np.bincount(groups, row, max(2, len(dual))) for row in data.weigh(dual)])
    used = np.abs(sums).sum(axis=0) > 0
    if not used.any():
        return dual
    factors = np.zeros(len(used))
    factors[used] = np.abs(np.linalg.svd(sums[:, used])[2][-1])
    return dual * (factors / factors.max())[groups]


def after_step(
    problem: Problem,
    point: Point,
    step: Array,
    tol: float,
    keep: bool = False,
    anchor: Point | None = None,
) -> Bound:
    """The gap at `point.coef + step`, for a step that minimises a quadratic model of the loss.

    The dual point is the model's own derivative after the step. It meets the conditions of the
    intercept and of unpenalised columns, and is tight however weak the penalty. The model's
    curvature is that at `anchor`, by default the point itself.
    """
    loss = problem.loss
    kept = problem.room_for_scores() if loss.quadratic else None
    point, anchor = point.place, anchor and anchor.place

    def pairing(block: Data) -> tuple[Array, Array]:
        scores, change = point.scores(block), block.design.matvec(step)
        dual = loss.curvature(anchor.scores(block) if anchor else scores, block.y).times(change)
        dual += loss.evaluate(scores, block.y)[1]
        change += scores
        if kept is not None:
            kept[:, block.span] = change
        return change, dual

    bound = duality_gap(problem, problem.penalty.move(point.coef, step), pairing, keep, tol)
    if loss.quadratic:  # the model is the loss, so this pass has also evaluated it
        return bound._replace(point=Point(bound.coef, bound.loss, bound.push, kept))
    return bound
