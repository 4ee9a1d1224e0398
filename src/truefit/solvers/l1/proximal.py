"""Proximal Newton's method, for a smooth loss with an L1 term or bounds:

    minimise  Σᵢ weightᵢ · loss(W xᵢ, yᵢ) + Σⱼ l1ⱼ ‖Wⱼ‖₁ + ½ l2ⱼ ‖Wⱼ‖²,   lower ≤ W ≤ upper

Each step minimises a quadratic model of the loss, plus the penalty itself, over the coordinates
that are not zero or most want to move. Zeros are exact.
"""

import numpy as np

from truefit.arrays import Array, inner
from truefit.kernels.coordinates import Terms
from truefit.kernels.layouts import Rows
from truefit.problem import Data, Hessian, Point, Problem
from truefit.problem.duality import DUAL_ROUNDING
from truefit.solvers.costs import TINY, WHOLE, Costs
from truefit.solvers.factor import free_step
from truefit.solvers.l1.column_model import ColumnModel
from truefit.solvers.l1.gram_model import GramModel
from truefit.solvers.l1.product_model import ProductModel
from truefit.solvers.l1.working_set import suits_all_at_once, working_set
from truefit.solvers.result import POLISHED, Goal, Solution
from truefit.solvers.smooth.newton import SMALL, Step, near_enough, newton
from truefit.solvers.smooth.newton_cg import FREE_LIMIT

METHOD = "proximal Newton"
ROUNDING = 0.1 * DUAL_ROUNDING
MOST_SWEEPS = 2400  # for one model


Model = GramModel | ColumnModel | ProductModel


class ProximalNewton:
    """A solver for one set of rows, which keeps what it can from one penalty to the next."""

    def __init__(self, stuck: bool = False) -> None:
        self._gram: GramModel | None = None
        self._transposed: tuple[Array, Rows] | None = None
        self._point: Point | None = None
        self._attempts, self._sweeps = 0, 0.0
        self.stuck = stuck  # whether sweeps have proved slower than a matrix

    def __call__(self, problem: Problem, start: Array | None, goal: Goal) -> Solution:
        self._attempts, self._sweeps = 0, 0.0
        first = self._point if self._point and self._point.coef is start else start
        few = Costs(problem).are_few(problem.data.width)
        found = newton(problem, first, goal, self._direction, METHOD, curved=few)
        self._point = found.point
        return found

    def _direction(self, problem: Problem, point: Point, goal: Goal) -> Step:
        hessian = Hessian(problem, point)
        model, excess = self._model(hessian)
        local, step, entering = _Subproblem(hessian, model, goal), None, 0
        if excess is not None:
            excess = excess[model.coordinates]
            entering = int(((local.start == 0) & (excess > 0)).sum())
        small = SMALL if problem.loss.quadratic and problem.data.design.dense else POLISHED
        tol = goal.aim(problem.data.entries < small, 1e-11)
        exact = local.allowed(tol * 0.3 * 0.1 ** min(self._attempts, 6))
        if excess is not None and not problem.loss.quadratic:
            step = local.advance(np.maximum(exact, local.rough(excess)))
        if step is None or step.last:
            step = local.advance(exact)
        # While coordinates are still pouring in, a certificate that fails says nothing.
        self._attempts += step.last and entering <= 10 + 0.02 * len(exact)
        self.stuck |= self._attempts > 3 or (isinstance(model, ColumnModel) and model.stuck)
        if isinstance(model, ColumnModel) and problem.loss.quadratic:
            self._sweeps += model.sweeps  # one matrix would have served all these models
        if step.last and local.balanced_later:
            gradient = point.slope + hessian.times(step.change)
            step.change[:] += free_step(hessian, gradient, problem.penalty.unconstrained)
        return step

    def _model(self, hessian: Hessian) -> tuple[Model, Array | None]:
        """And, unless it is small and whole, how far each coordinate is from its optimum."""
        problem, point = hessian.problem, hessian.point
        data, quadratic = problem.data, problem.loss.quadratic
        if point.coef.size <= TINY and not quadratic:
            return GramModel.of(hessian, np.arange(data.width)), None
        excess = np.abs(problem.penalty.excess(point.coef, -point.slope))
        at_once = quadratic and not self.stuck and suits_all_at_once(problem, point, excess)
        working = np.ones(problem.shape, bool) if at_once else working_set(problem, point, excess)
        columns, excess = np.flatnonzero(working.any(axis=0)), excess.ravel()
        if self._gram and _covers(self._gram.columns, columns):
            return self._gram, excess
        patience = Costs(problem).sweeps_for_a_gram(len(columns), int(working.sum())) - self._sweeps
        if patience == np.inf and not data.resident:
            return ProductModel(hessian, np.flatnonzero(working)), excess
        if patience == np.inf or (patience > (15 if quadratic else 10) and not self.stuck):
            copied, patience = self._copied(data, columns), min(patience, MOST_SWEEPS)
            return ColumnModel(hessian, np.flatnonzero(working), copied, patience), excess
        # Squared loss keeps its matrix, so it pays to take in more than is wanted now.
        reach = max(WHOLE, 2 * len(columns)) if quadratic else 1.2 * len(columns)
        whole = data.width <= reach or point.matrix is not None
        model = GramModel.of(hessian, np.arange(data.width) if whole else columns)
        self._gram = model if quadratic else None
        return model, excess

    def _copied(self, data: Data, columns: Array) -> tuple[Array, Rows]:
        features = data.features
        columns = columns[: len(columns) - data.intercept]
        if not self._transposed or not _covers(self._transposed[0], columns):
            if not features.dense or features.shape[1] <= 2 * len(columns):
                self._transposed = np.arange(features.shape[1]), features.transposed()
            else:
                self._transposed = columns, features.columns(columns).transposed()
        return self._transposed


class _Subproblem:
    """One step's model with the penalty of its coordinates, solved as exactly as is asked."""

    def __init__(self, hessian: Hessian, model: Model, goal: Goal) -> None:
        problem, point, chosen = hessian.problem, hessian.point, model.coordinates
        self._problem, self._point, self._model = problem, point, model
        self._columns = chosen % problem.data.width
        l1, l2, lower, upper = (term[self._columns] for term in problem.penalty.terms)
        self._terms = Terms(l1, l2, lower, upper, l1)
        self.start, self._first_slope = point.coef.ravel()[chosen], point.slope.ravel()[chosen]
        self._coef, self._slope = self.start.copy(), self._first_slope.copy()
        self._value, self._enough = problem.value(point), near_enough(problem, goal)
        left = len(problem.penalty.unconstrained)
        if isinstance(model, ColumnModel):  # whose exact solution is too dear to waste
            self._enough, left = min(self._enough, 10 * goal.tol), left - problem.data.intercept
        # Iterating cannot balance free columns to rounding, as a certificate needs. One step can.
        few = 0 < left * len(point.coef) <= FREE_LIMIT
        self.balanced_later = few and not isinstance(model, GramModel)

    def allowed(self, tol: float) -> Array:
        allowed = allowed_error(self._terms, tol, self._value, self._point, self._model)
        if self.balanced_later:
            free = np.isin(self._columns, self._problem.penalty.unconstrained)
            allowed += free * 0.01 * tol * np.sqrt(2 * self._point.loss * self._model.bend)
        return allowed

    def rough(self, excess: Array) -> Array:
        """The error that will do far from the optimum: a tenth of the worst at the start."""
        roots = np.sqrt(self._model.bend + self._terms.l2)
        worst = np.divide(excess, roots, out=np.zeros(len(roots)), where=roots > 0).max()
        return 0.1 * worst * roots

    def advance(self, allowed: Array) -> Step:
        problem, start, coef = self._problem, self.start, self._coef
        l1, l2, lower, upper, _ = self._terms
        self._model.minimise(Terms(l1, l2, lower, upper, allowed), coef, self._slope)
        change, moved = np.zeros(problem.shape), coef - start
        change.ravel()[self._model.coordinates] = moved
        if problem.loss.shift_invariant:
            free = problem.penalty.unconstrained
            change[:, free] -= change[:, free].mean(axis=0)
        descent = inner(self._first_slope + l2 * start, moved)
        descent += inner(l1, np.abs(coef) - np.abs(start))
        near = problem.relative(-0.5 * descent, self._value) <= self._enough
        return Step(change, -0.5 * descent, near or problem.loss.quadratic)


def allowed_error(terms: Terms, tol: float, value: float, point: Point, model: Model) -> Array:
    """In each optimality condition, for a relative gap of about `tol` at that objective."""
    bearable = tol * terms.l1 + np.sqrt(tol * value / len(terms.l2) * terms.l2)
    return bearable + ROUNDING * np.sqrt(2 * point.loss * model.bend)


def _covers(held: Array, wanted: Array) -> bool:
    """For positions in ascending order."""
    places = np.searchsorted(held, wanted)
    return bool((places < len(held)).all() and (held[places] == wanted).all())
