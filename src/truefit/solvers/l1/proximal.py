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
from truefit.solvers.costs import TINY, Costs
from truefit.solvers.factor import free_step
from truefit.solvers.l1.column_model import ColumnModel
from truefit.solvers.l1.gram_model import GramModel
from truefit.solvers.l1.product_model import ProductModel
from truefit.solvers.result import POLISHED, Goal, Solution
from truefit.solvers.smooth.newton import Step, near_enough, newton
from truefit.solvers.smooth.newton_cg import FREE_LIMIT

METHOD = "proximal Newton"
ROUNDING = 0.1 * DUAL_ROUNDING
WHOLE = 256  # columns, up to which squared loss takes the matrix of them all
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
        chosen = model.coordinates
        own = chosen % problem.data.width
        l1, l2, lower, upper = (term[own] for term in problem.penalty.terms)
        start, slope = point.coef.ravel()[chosen], point.slope.ravel()[chosen]
        coef, moving_slope = start.copy(), slope.copy()
        value, unbounded = problem.value(point), problem.penalty.unconstrained
        enough = near_enough(problem, goal)
        if isinstance(model, ColumnModel):  # whose exact solution is too dear to waste
            enough = min(enough, 10 * goal.tol)

        def advance(allowed: Array) -> Step:
            model.minimise(Terms(l1, l2, lower, upper, allowed), coef, moving_slope)
            change, moved = np.zeros(problem.shape), coef - start
            change.ravel()[chosen] = moved
            if problem.loss.shift_invariant:
                change[:, unbounded] -= change[:, unbounded].mean(axis=0)
            descent = inner(slope + l2 * start, moved) + inner(l1, np.abs(coef) - np.abs(start))
            near = problem.relative(-0.5 * descent, value) <= enough
            return Step(change, -0.5 * descent, near or problem.loss.quadratic)

        # Iterating cannot balance these to rounding, as the certificate needs; one exact step can.
        left = len(unbounded) - (isinstance(model, ColumnModel) and problem.data.intercept)
        later = not isinstance(model, GramModel) and 0 < left * len(point.coef) <= FREE_LIMIT
        tol = goal.aim(problem.data.entries < POLISHED, 1e-11) * 0.3 * 0.1 ** min(self._attempts, 6)
        exact = allowed_error(Terms(l1, l2, lower, upper, l1), tol, value, point, model)
        if later:
            exact += np.isin(own, unbounded) * 0.01 * tol * np.sqrt(2 * point.loss * model.bend)
        step, entering = None, 0
        if excess is not None:
            entering = int(((start == 0) & (excess[chosen] > 0)).sum())
            if not problem.loss.quadratic:  # far from the optimum, a rough solution will do
                roots = np.sqrt(model.bend + l2)
                worst = np.divide(excess[chosen], roots, out=np.zeros(len(own)), where=roots > 0)
                step = advance(np.maximum(exact, 0.1 * worst.max() * roots))
        if step is None or step.last:
            step = advance(exact)
        # While coordinates are still pouring in, a certificate that fails says nothing.
        self._attempts += step.last and entering <= 10 + 0.02 * len(chosen)
        self.stuck |= self._attempts > 3 or (isinstance(model, ColumnModel) and model.stuck)
        if isinstance(model, ColumnModel) and problem.loss.quadratic:
            self._sweeps += model.sweeps  # one matrix would have served all these models
        if step.last and later:
            gradient = point.slope + hessian.times(step.change)
            step.change[:] += free_step(hessian, gradient, unbounded)
        return step

    def _model(self, hessian: Hessian) -> tuple[Model, Array | None]:
        """And, unless it is small and whole, how far each coordinate is from its optimum."""
        problem, point = hessian.problem, hessian.point
        data, quadratic = problem.data, problem.loss.quadratic
        if point.coef.size <= TINY and not quadratic:
            return GramModel.of(hessian, np.arange(data.width)), None
        excess = np.abs(problem.penalty.excess(point.coef, -point.slope))
        at_once = quadratic and not self.stuck and _suits_all_at_once(problem, point, excess)
        working = np.ones(problem.shape, bool) if at_once else _working_set(problem, point, excess)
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


def allowed_error(terms: Terms, tol: float, value: float, point: Point, model: Model) -> Array:
    """In each optimality condition, for a relative gap of about `tol` at that objective."""
    bearable = tol * terms.l1 + np.sqrt(tol * value / len(terms.l2) * terms.l2)
    return bearable + ROUNDING * np.sqrt(2 * point.loss * model.bend)


def _covers(held: Array, wanted: Array) -> bool:
    """For positions in ascending order."""
    places = np.searchsorted(held, wanted)
    return bool((places < len(held)).all() and (held[places] == wanted).all())


def _suits_all_at_once(problem: Problem, point: Point, excess: Array) -> bool:
    """Whether sweeps of every column would be quicker than growing a set of them in rounds."""
    data = problem.data
    if not data.resident or data.width <= WHOLE:
        return False
    if not data.design.dense:
        return data.entries < POLISHED
    room = room_to_enter(data, int(np.count_nonzero(point.coef)))
    crowded = int(np.count_nonzero(excess)) > 2 * room
    worthwhile = Costs(problem).sweeps_for_a_gram(data.width, data.width) > 30
    return crowded and worthwhile and data.overlap < 2


def _working_set(problem: Problem, point: Point, excess: Array) -> Array:
    """The coordinates in use, those most wanted, and those that soon may be."""
    data, penalty = problem.data, problem.penalty
    held = (point.coef != 0) | penalty.free
    working = held | (excess > 0)
    if penalty.l1 is not None:
        room = room_to_enter(data, used := int(np.count_nonzero(held)))
        if np.count_nonzero(working) > used + room:
            wanted = np.where(held, 0, excess / (data.norms + 1e-300))
            least = np.partition(wanted[wanted > 0], -room)[-room] * (1 - 1e-9)
            working = held | (wanted > least)
        elif (
            np.count_nonzero(near := working | (np.abs(point.slope) > 0.9 * penalty.l1))
            <= used + room
        ):
            working = near
    working[0, 0] |= not working.any()
    return working


def room_to_enter(data: Data, used: int) -> int:
    """How many coefficients may leave zero at once. A sparse column is cheap to try."""
    if not data.resident:
        return max(100, used)
    return max(100, used, data.rows // (10 if data.design.dense else 1))
