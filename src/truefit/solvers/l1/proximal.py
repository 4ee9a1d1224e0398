"""Proximal Newton's method, for a smooth loss with an L1 term or bounds:

    minimise  Σᵢ weightᵢ · loss(W xᵢ, yᵢ) + Σⱼ l1ⱼ ‖Wⱼ‖₁ + ½ l2ⱼ ‖Wⱼ‖²,   lower ≤ W ≤ upper

Each step minimises a quadratic model of the loss, plus the penalty itself, over the coordinates
that are not zero or most want to move. Zeros are exact.
"""

import numpy as np

from truefit.arrays import Array, inner
from truefit.kernels.coordinates import Terms
from truefit.kernels.layouts import Rows
from truefit.problem import Hessian, Point, Problem
from truefit.problem.duality import DUAL_ROUNDING
from truefit.solvers.costs import Costs
from truefit.solvers.factor import free_step
from truefit.solvers.l1.column_model import ColumnModel
from truefit.solvers.l1.gram_model import GramModel
from truefit.solvers.l1.product_model import ProductModel
from truefit.solvers.result import Goal, Solution
from truefit.solvers.smooth.newton import SMALL, Step, near_enough, newton
from truefit.solvers.smooth.newton_cg import FREE_LIMIT

METHOD = "proximal Newton"


class ProximalNewton:
    """A solver for one set of rows, which keeps what it can from one penalty to the next."""

    def __init__(self) -> None:
        self._gram: GramModel | None = None
        self._transposed: tuple[Array, Rows] | None = None
        self._point: Point | None = None
        self._attempts = 0

    def __call__(self, problem: Problem, start: Array | None, goal: Goal) -> Solution:
        self._attempts = 0
        known = self._point is not None and self._point.coef is start
        first, narrow = (
            self._point if known else start,
            problem.data.width * problem.loss.outputs <= 200,
        )
        found = newton(problem, first, goal, self._direction, METHOD, curved=narrow)
        self._point = found.point
        return found

    def _direction(self, problem: Problem, point: Point, goal: Goal) -> Step:
        hessian = Hessian(problem, point)
        excess = np.abs(problem.penalty.excess(point.coef, -point.slope))
        working = _working_set(problem, point, excess)
        entering = int(np.count_nonzero(working & (point.coef == 0) & (excess > 0)))
        model = self._model(hessian, working, goal)
        chosen = model.coordinates
        own = chosen % problem.data.width
        terms = Terms._make([*(term[own] for term in problem.penalty.terms), np.empty(0)])
        start, slope = point.coef.ravel()[chosen], point.slope.ravel()[chosen]
        coef, moving_slope = start.copy(), slope.copy()
        value, unbounded = problem.value(point), problem.penalty.unconstrained

        def advance(allowed: Array) -> Step:
            model.minimise(terms._replace(allowed=allowed), coef, moving_slope)
            change = np.zeros(problem.shape)
            change.ravel()[chosen] = coef - start
            if problem.loss.shift_invariant:
                change[:, unbounded] -= change[:, unbounded].mean(axis=0)
            descent = inner(slope + terms.l2 * start, coef - start)
            decrement = -0.5 * (descent + inner(terms.l1, np.abs(coef) - np.abs(start)))
            near = problem.relative(decrement, value) <= near_enough(problem, goal)
            return Step(change, decrement, near or problem.loss.quadratic)

        # Sweeps cannot balance these to rounding, as the certificate needs; one exact step can.
        swept = not isinstance(model, GramModel) and len(unbounded) * len(point.coef) <= FREE_LIMIT
        free = unbounded if swept else unbounded[:0]
        exact = self._allowed(
            problem, goal, terms, model.bend, value, point.loss, np.isin(own, free)
        )
        if not problem.loss.quadratic:
            # Far from the optimum the model is only worth a rough solution.
            roots = np.sqrt(model.bend + terms.l2) + 1e-300
            rough = 0.03 * (excess.ravel()[chosen] / roots).max() * roots
            if not (step := advance(np.maximum(exact, rough))).last:
                return step
        step = advance(exact)
        # While coordinates are still pouring in, a certificate that fails says nothing.
        self._attempts += step.last and entering <= 10 + 0.02 * len(chosen)
        if step.last and len(free):
            gradient = point.slope + hessian.times(step.change)
            step.change[:] += free_step(hessian, gradient, free)
        return step

    def _allowed(
        self,
        problem: Problem,
        goal: Goal,
        terms: Terms,
        bend: Array,
        value: float,
        loss: float,
        balanced_later: Array,
    ) -> Array:
        """The error in each optimality condition that the certificate can bear."""
        tol = goal.aim(problem.data.entries < SMALL, 1e-11) * 0.1 ** min(1 + self._attempts, 6)
        natural = np.sqrt(2 * loss * bend)
        allowed = tol * terms.l1 + np.sqrt(2 * tol * value / len(bend) * terms.l2)
        return allowed + natural * np.where(balanced_later, 0.01 * tol, 0.1 * DUAL_ROUNDING)

    def _model(
        self, hessian: Hessian, working: Array, goal: Goal
    ) -> GramModel | ColumnModel | ProductModel:
        problem = hessian.problem
        data = problem.data
        columns = np.flatnonzero(working.any(axis=0))
        if self._gram and np.isin(columns, self._gram.columns).all():
            return self._gram
        if not Costs(problem).prefers_gram(len(columns), int(working.sum()), self._attempts > 2):
            if not data.resident:
                return ProductModel(hessian, np.flatnonzero(working))
            if not self._transposed or not np.isin(columns, self._transposed[0]).all():
                columns = np.arange(data.width) if data.width <= 4 * len(columns) else columns
                self._transposed = columns, data.design.columns(columns).transposed()
            return ColumnModel(hessian, np.flatnonzero(working), self._transposed, goal.seed)
        # Squared loss keeps its matrix, so it pays to take in more than is wanted now.
        reach = max(256, 2 * len(columns)) if problem.loss.quadratic else 1.2 * len(columns)
        model = GramModel.of(hessian, np.arange(data.width) if data.width <= reach else columns)
        self._gram = model if problem.loss.quadratic else None
        return model


def _working_set(problem: Problem, point: Point, excess: Array) -> Array:
    """The coordinates in use, and those most wanted: under an L1 term, at most as many again."""
    held = (point.coef != 0) | problem.penalty.free
    wanted = np.where(held, 0, excess / (problem.data.norms + 1e-300))
    room = held.size if problem.penalty.l1 is None else max(100, int(held.sum()))
    least = 0.0
    if np.count_nonzero(wanted) > room:
        least = np.partition(wanted[wanted > 0], -room)[-room] * (1 - 1e-9)
    working = held | (wanted > least)
    working[0, 0] |= not working.any()
    return working
