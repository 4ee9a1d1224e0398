"""Ridge regression whose strength is chosen by the evidence:

    y = w·x + b + noise,   noise ~ N(0, 1/α),   wⱼ ~ N(0, 1/(λ·l2ⱼ)),   α and λ ~ Gamma

α and λ maximise their own posterior, with w integrated out, by the fixed-point updates of MacKay,
"Bayesian interpolation" (1992). Along the principal axes an update needs no pass over the rows.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from truefit.arrays import EPSILON, Array
from truefit.errors import InputError
from truefit.problem import Data, Problem
from truefit.solvers.costs import LARGEST_MATRIX
from truefit.solvers.result import Goal, Solution
from truefit.solvers.row_space import RowSpace
from truefit.solvers.squared.least_squares import refine
from truefit.solvers.squared.spectrum import Spectrum, lost_share

KEPT_ENTRIES = 2**27  # of the axes of a wide X: 1 GB


class Gamma(NamedTuple):
    """The prior of a precision, and where the search for it starts."""

    shape: float
    rate: float
    start: float | None

    def log_density(self, precision: float) -> float:
        """Per unit of its logarithm, and but for a constant."""
        return self.shape * np.log(precision) - self.rate * precision

    def update(self, count: float, squares: float) -> float:
        return min((count + 2 * self.shape) / max(squares + 2 * self.rate, 1e-200), 1e140)


class Posterior(NamedTuple):
    solution: Solution
    steps: list[tuple[float, float]]  # α and λ, from the start to the answer
    score: Callable[[float, float], float]  # the log evidence for an α and a λ
    values: Array  # the sum of squares along each axis
    axes: Array | None  # one to a row, without the intercept; None if too large
    means: Array  # of the columns, or zeros with no intercept


def maximise_evidence(problem: Problem, noise: Gamma, prior: Gamma, goal: Goal) -> Posterior:
    data = problem.data
    width = data.width - data.intercept
    if min(data.rows, width) > LARGEST_MATRIX:
        raise InputError(
            f"The evidence needs at most {LARGEST_MATRIX:,} rows or columns, but X has "
            f"{data.rows:,} and {width:,}. Use RidgeCV."
        )
    tall = data.rows > width / 2 and width <= LARGEST_MATRIX
    found = (_maximise if tall else _maximise_by_rows)(problem, noise, prior, goal)
    if len(found.values) < min(width, data.rows - data.intercept):
        (alpha, lambda_), solution = found.steps[-1], found.solution
        if lost := lost_share(problem, np.array([lambda_ / alpha]), solution.coef[None], None)[0]:
            certificate = goal.certify(lost, "principal axes", solution.certificate.iterations)
            return found._replace(solution=replace(solution, certificate=certificate))
    return found


def _maximise_by_rows(problem: Problem, noise: Gamma, prior: Gamma, goal: Goal) -> Posterior:
    data, space = problem.data, RowSpace(problem)
    width = data.width - data.intercept
    found = _maximise(space.reduced, noise, prior, goal)
    axes, means = None, data.moments.sums[:width] / data.total_weight * data.intercept
    if found.axes is not None and len(found.axes) * width <= KEPT_ENTRIES:
        axes = space.lift(np.pad(found.axes, [(0, 0), (0, int(data.intercept))]))[:, :width]
    solution = replace(found.solution, coef=space.lift(found.solution.coef))
    return found._replace(solution=solution, axes=axes, means=means + data.design.shift[:width])


def _maximise(problem: Problem, noise: Gamma, prior: Gamma, goal: Goal) -> Posterior:
    data, count = problem.data, problem.data.total_weight
    gram, slope, null_losses, _ = problem.normal_equations()
    basis, values, penalised = Spectrum.of(gram, problem.penalty.l2)
    pull = -(basis @ slope[0])
    left = 2 * null_losses[0] - pull @ (pull / values)  # by least squares
    if left < 1e-5 * null_losses[0]:  # the subtraction has cancelled
        left = _squared_error(data, problem.origin() + pull / values @ basis)
    sizes, fitted = values[penalised], np.square(pull[penalised])

    def weigh(alpha: float, lambda_: float) -> tuple[float, float, float]:
        """The effective number of coefficients, their squared length and the squared error."""
        ease = 1 / (sizes + lambda_ / alpha)
        error = left + (fitted / sizes) @ np.square(ease * (lambda_ / alpha))
        return float(sizes @ ease), float(fitted @ np.square(ease)), float(error)

    def score(alpha: float, lambda_: float) -> float:
        _, length, error = weigh(alpha, lambda_)
        fit = count * np.log(alpha / (2 * np.pi)) - alpha * error - lambda_ * length
        fit -= np.log1p(sizes * (alpha / lambda_)).sum()
        return fit / 2 + noise.log_density(alpha) + prior.log_density(lambda_)

    def climb(alpha: float, lambda_: float) -> tuple[list[tuple[float, float]], float]:
        steps = [(alpha, lambda_)]
        for _ in goal.steps(10_000):
            used, length, error = weigh(alpha, lambda_)
            steps.append((noise.update(max(count - used, 0), error), prior.update(used, length)))
            steps[-1] = max(steps[-1][0], 1e-150), max(steps[-1][1], 1e-150)
            change = max(abs(steps[-1][0] / alpha - 1), abs(steps[-1][1] / lambda_ - 1))
            alpha, lambda_ = steps[-1]
            if change <= goal.tol:
                break
        return steps, change

    variance = 2 * null_losses[0] / count + EPSILON
    steps, change = climb(noise.start or 1 / variance, prior.start or 1.0)
    # Columns in unlike units can give the evidence several peaks, so also climb from least squares.
    if not (noise.start or prior.start) and len(sizes) and count >= 2 * len(values):
        alpha = noise.update(count - len(values), left)
        lambda_ = prior.update(len(sizes), (fitted / sizes) @ (1 / sizes))
        if score(alpha, lambda_) > score(*steps[-1]):
            steps, change = climb(alpha, lambda_)
    strength = steps[-1][1] / steps[-1][0]

    def inverse(gradient: Array) -> Array:
        return (gradient @ basis.T / (values + strength * penalised)) @ basis

    ridge = problem.with_penalty(problem.penalty.scaled(strength))
    found = refine(ridge, inverse, slope, null_losses, goal, "principal axes")
    certificate = replace(found.certificate, iterations=len(steps) - 1)
    if change > goal.tol:
        certificate = goal.certify(change, "evidence", len(steps) - 1, "change in alpha or lambda")
    width = data.width - data.intercept
    return Posterior(
        replace(found, certificate=certificate),
        steps,
        score,
        sizes,
        basis[penalised, :width],
        gram[-1, :width] / count * data.intercept + data.design.shift[:width],
    )


def _squared_error(data: Data, coef: Array) -> float:
    def terms(block: Data) -> tuple[float]:
        return (block.weighted_sum(np.square(block.design.matvec(coef) - block.y))[0],)

    return float(data.total(terms)[0])
