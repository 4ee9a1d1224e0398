"""Least squares on the leading principal components:

    minimise  ½ Σᵢ weightᵢ (w·xᵢ + b − yᵢ)²   over w in the span of the first k principal axes

The problem's L2 weights are not a penalty here. They give the metric that the axes are taken in.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.problem import Data, Problem
from truefit.solvers.costs import LARGEST_MATRIX
from truefit.solvers.result import Goal, Solution
from truefit.solvers.row_space import RowSpace
from truefit.solvers.solving import solve
from truefit.solvers.squared.least_squares import refine
from truefit.solvers.squared.spectrum import Spectrum

LANCZOS_FROM = 1000  # rows and columns, beyond which a few axes are found without the rest


class Components(NamedTuple):
    axes: Array  # one to a row; X times an axis is a component
    sums_of_squares: Array
    shares: Array  # of the total variance


def regress_on_components(
    problem: Problem, wanted: float | None, goal: Goal
) -> tuple[Solution, Components]:
    """`wanted` is a count, a share of the variance, or None for every component."""
    data = problem.data
    order = min(data.rows, data.width)
    few = isinstance(wanted, int) and order > max(LANCZOS_FROM, 20 * wanted)
    if order > LARGEST_MATRIX and not few:
        raise InputError(
            f"With over {LARGEST_MATRIX:,} rows and columns, n_components must be a whole "
            f"number below {order // 20:,}."
        )
    if 2 * data.rows <= data.width and not few:
        space = RowSpace(problem)
        found, components = _regress(space.reduced, wanted, goal, few=False)
        axes = space.lift(_with_intercept(data, components.axes))[:, : data.features.shape[1]]
        found = replace(found, coef=space.lift(found.coef))
        components = components._replace(axes=axes)
    else:
        found, components = _regress(problem, wanted, goal, few)
    most = min(data.rows, data.width) - data.intercept
    short = not isinstance(wanted, float) and len(components.axes) < min(wanted or most, most)
    return _against_least_squares(problem, found, goal) if short and not few else found, components


def _against_least_squares(problem: Problem, found: Solution, goal: Goal) -> Solution:
    """With every axis in use the two are equal, unless huge values have drowned some axes."""
    plain = problem.with_penalty(problem.penalty.scaled(0))
    ours, least = (plain.evaluate(one.coef).loss for one in (found, solve(plain, goal)))
    if ours - least <= goal.tol * ours + 1e-9 * plain.null_loss:
        return found
    return replace(found, certificate=goal.certify(1 - least / ours, "principal axes", 1))


def _regress(
    problem: Problem, wanted: float | None, goal: Goal, few: bool
) -> tuple[Solution, Components]:
    data = problem.data
    if few:
        slope, null_losses = problem.start().slope, np.full(len(data.y), problem.null_loss)
        (basis, values, penalised), total = _leading_axes(problem, int(wanted or 0), goal.seed)
    else:
        gram, slope, null_losses, _ = problem.normal_equations()
        basis, values, penalised = Spectrum.of(gram, problem.penalty.l2)
        total = values[penalised].sum()
    shares = values[penalised] / total
    if isinstance(wanted, float):
        wanted = int(np.searchsorted(np.cumsum(shares), wanted, side="right")) + 1
    shares = shares[:wanted]
    basis, values = basis[: data.intercept + len(shares)], values[: data.intercept + len(shares)]

    def inverse(gradient: Array) -> Array:
        return (gradient @ basis.T / values) @ basis

    unpenalised = problem.with_penalty(problem.penalty.scaled(0))
    found = refine(unpenalised, inverse, slope, null_losses, goal, "principal axes")
    axes = basis[int(data.intercept) :, : data.features.shape[1]]
    return found, Components(axes, values[int(data.intercept) :], shares)


def _with_intercept(data: Data, axes: Array, intercepts: Array | float = 0.0) -> Array:
    if not data.intercept:
        return axes
    return np.column_stack([axes, np.broadcast_to(intercepts, len(axes))])


def _leading_axes(problem: Problem, count: int, seed: int) -> tuple[Spectrum, float]:
    """Lanczos iteration, which never forms the Gram matrix. Also the sum of all the values."""
    data = problem.data
    width = data.features.shape[1]
    unit = problem.penalty.l2[:width] ** -0.5
    means = data.moments.sums[:width] / data.total_weight * data.intercept

    def directions(vectors: Array) -> Array:
        return _with_intercept(data, vectors * unit, -(vectors * unit) @ means)

    def times(vector: Array) -> Array:
        coef = directions(vector.reshape(1, -1))
        (sums,) = data.total(lambda b: (b.design.rmatvec(b.weigh(b.design.matvec(coef))),))
        return sums[0, :width] * unit

    start = np.random.default_rng(seed).standard_normal(width)
    values, vectors = eigsh(LinearOperator((width, width), times, dtype=float), count, v0=start)
    real = np.flatnonzero(values > 1e-13 * values.max())[::-1]
    basis, values = directions(vectors.T[real]), values[real]
    if data.intercept:
        basis = np.vstack([np.eye(1, data.width, width), basis])
        values = np.append(data.total_weight, values)
    total = (data.moments.squares[:width] - data.total_weight * means**2) @ unit**2
    return Spectrum(basis, values, np.arange(len(values)) >= data.intercept), float(total)
