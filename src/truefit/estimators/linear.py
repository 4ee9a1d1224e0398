"""An estimator that is one linear problem: a loss, a penalty and its strength."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from math import isfinite
from typing import Any, Self

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.design import Design
from truefit.estimators.base import Finish, as_they_are
from truefit.estimators.reading import inputs
from truefit.estimators.reading.chunks import Chunk, is_elsewhere
from truefit.estimators.reading.partitions import ChunkReader
from truefit.estimators.reading.penalty import PenaltyShape
from truefit.estimators.summaries import Summarised
from truefit.losses import Loss
from truefit.problem import Data, Problem
from truefit.solvers import Solution, solve

TINY = 2**16  # entries of X, up to which holding BLAS to one thread is a share of a fit's time


def _is_tiny(design: Design) -> bool:
    return isinstance(design, Design) and design.shape[0] <= min(8000, TINY / design.shape[1])


def _threads_for_a_tiny_x(
    data: Data, loss: Loss, tuned: bool, limit: Any
) -> AbstractContextManager[None]:
    """With many outputs or strengths, a tiny X would still wake the threads of BLAS."""
    order = loss.outputs * data.width
    if order > 48 or order * data.rows > TINY or tuned:
        return threads.managed(1 if data.entries <= 2**13 else limit)
    return nullcontext()


class LinearModel(Summarised):
    coef_: Array
    intercept_: Any
    n_iter_: Any
    l1_ratio: Any = 0.0
    warm_start: Any = False
    _strength_name = "alpha"
    _mean_loss = False  # whether alpha weighs against the mean of the loss, and not its sum
    _in_passing = False  # whether only its coefficients are wanted, to guide a choice

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """X is an array, a sparse matrix, a data frame that may hold categories, or `Chunks`."""
        with self._reading(X, y, sample_weight) as (data, loss):
            self._keep(data, self._solve(data, loss))
        return self

    def _threads(self, design: Design) -> AbstractContextManager[None]:
        return nullcontext() if _is_tiny(design) else super()._threads(design)

    def _takes_chunks(self) -> bool:
        """Whether sums over the rows are all that it needs."""
        return False

    @contextmanager
    def _reading(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None
    ) -> Iterator[tuple[Data, Loss]]:
        """The rows, in memory or wherever they are, for a fit."""
        if is_elsewhere(X) and self._takes_chunks():
            reader = ChunkReader(self, Chunk(X, y, sample_weight, None, groups))
            with self._fitting(X, reader.read_columns):
                yield self._read_chunks(reader)
        else:
            with self._fitting(X) as design:
                data, loss = self._read_rows(design, y, sample_weight)
                with _threads_for_a_tiny_x(data, loss, "cv" in vars(self), self.n_jobs):
                    yield data, loss

    def _read_chunks(self, reader: ChunkReader) -> tuple[Data, Loss]:
        return reader.read_rows()

    def _read_rows(self, design: Design, y: Any, sample_weight: Any) -> tuple[Data, Loss]:
        targets, weights, loss = self._read_targets(y, sample_weight, design.shape[0])
        return Data.of(design, targets, weights, self.fit_intercept), loss

    def _read_targets(
        self, y: Any, sample_weight: Any, rows: int
    ) -> tuple[Array, Array | None, Loss]:
        """The targets as the loss wants them, the weights and the loss."""
        raise NotImplementedError

    def _assign(self, coef: Array, intercept: Array) -> None:
        """Set `coef_` and `intercept_` from K × p coefficients and K intercepts."""
        self.coef_, self.intercept_ = coef, intercept

    def _solve(self, data: Data, loss: Loss) -> Solution:
        strength = inputs.read_strength(self._strength_name, getattr(self, self._strength_name))
        problem = self._problem(data, loss, strength)
        goal, curved = self._goal(), not (loss.quadratic or loss.stiffness)
        if self._in_passing and curved and problem.penalty.smooth and data.dear:
            goal = replace(goal, prove=False)
        return solve(problem, goal, self._warm_start(problem))

    def _penalty_shape(self, data: Data) -> PenaltyShape:
        shape = PenaltyShape.read(self, data.features.shape[1], self.l1_ratio, self._mean_loss)
        if (unitless := shape.unitless) is not None:
            inputs.require_squarable(data, unitless, lambda: self.coef_names_.tolist())
        return shape

    def _problem(self, data: Data, loss: Loss, strength: float) -> Problem:
        if not strength:
            inputs.require_squarable(data, True, lambda: self.coef_names_.tolist())
        return Problem(data, loss, self._penalty_shape(data)(data).scaled(strength))

    def _keep(self, data: Data, solution: Solution) -> None:
        self._assign_raw(data.raw(solution.coef) if solution.raw is None else solution.raw)
        self.n_iter_ = solution.certificate.iterations
        self._certify(solution)
        if not self._in_passing:
            self._inform(data, solution)

    def _assign_raw(self, raw: Array) -> None:
        """From coefficients of the user's columns, with the intercept last if there is one."""
        if self.fit_intercept:
            self._assign(np.ascontiguousarray(raw[:, :-1]), raw[:, -1].copy())
        else:
            self._assign(np.ascontiguousarray(raw), np.zeros(len(raw)))

    def _warm_start(self, problem: Problem) -> Array | None:
        """The last fit's coefficients, if they are wanted and still apply."""
        if not self.warm_start or not hasattr(self, "coef_"):
            return None
        raw = np.atleast_2d(self.coef_)
        if problem.data.intercept:
            raw = np.column_stack([raw, np.broadcast_to(self.intercept_, len(raw))])
        return problem.data.shifted(raw) if raw.shape == problem.shape else None

    def _scores(self, X: Any, finish: Finish = as_they_are) -> Array:
        """K × n, or what `finish` makes of that."""
        plain = type(X) is np.ndarray and X.ndim == 2 and 0 < X.size <= 2**14
        if plain and (scores := self._few_scores(X)) is not None:
            return finish(scores)
        design = self._read_new(X)
        return self._linear_scores(design, np.atleast_2d(self.coef_), self.intercept_, finish)

    @np.errstate(all="ignore")
    def _few_scores(self, X: Array) -> Array | None:
        """For a few rows, checks cost more than scores. So they wait until something is amiss."""
        coef = self.__dict__.get("coef_")
        if coef is None or X.shape[1] != coef.shape[-1] or X.dtype.kind != "f" or self.categories_:
            return None
        scores = X.dot(coef.T)
        if not isfinite(np.vdot(scores, scores)):
            return None
        scores += self.intercept_
        return scores[None] if scores.ndim == 1 else scores.T
