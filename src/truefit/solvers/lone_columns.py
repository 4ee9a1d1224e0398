"""Sparse columns that only one row has, as most pairs of words are, under an L2 penalty.

Those of one row can only move that row's score, and the cheapest way to do so is in proportion to
their entries over their penalties. So one column for each row stands for them all.
"""

import numpy as np

from truefit.arrays import Array, frozen
from truefit.design import Sparse, WithIntercept
from truefit.kernels import lone as kernels
from truefit.kernels.layouts import SparseRows
from truefit.penalties import Penalty
from truefit.problem import Data, Problem


class LoneColumns:
    """An equivalent problem, `reduced`: the shared columns, then one for each row."""

    def __init__(self, problem: Problem) -> None:
        data, l2, features = problem.data, problem.penalty.l2, problem.data.features
        assert isinstance(features, Sparse)
        (shared,) = (features.uses > 1).nonzero()
        width, room = len(shared) + data.rows, round(data.entries) + data.rows + 1
        # Each column's coefficient is a share of one of the reduced problem's.
        self._places, self._shares = np.zeros(data.width, np.int32), np.zeros(data.width)
        self._places[shared], self._shares[shared] = np.arange(len(shared)), 1
        self._places[features.shape[1] :], self._shares[features.shape[1] :] = width, 1
        merged = SparseRows(
            np.zeros(data.rows + 1, np.uint64), np.empty(room, np.uint32), np.empty(room)
        )
        given = features.layout, features.uses, frozen(l2), len(shared)
        kernels.merge(*given, merged, self._places, self._shares)
        design = Sparse(SparseRows._make(map(frozen, merged)), width)
        self._l2 = l2
        self.reduced = Problem(
            Data(WithIntercept(design) if data.intercept else design, data.y, data.weights),
            problem.loss,
            Penalty(
                np.concatenate([l2[shared], np.full(data.rows, l2[0]), l2[features.shape[1] :]])
            ),
        )

    @staticmethod
    def suit(problem: Problem) -> bool:
        """Whether the vectors that they lengthen outweigh a copy of X."""
        data, penalty = problem.data, problem.penalty
        least = max(2 * data.rows, data.entries / 8 / problem.loss.outputs, 5000)
        return bool(
            data.resident
            and penalty.smooth
            and data.width > least
            and isinstance(features := data.features, Sparse)
            and problem.fully_penalised
            and np.count_nonzero(features.uses == 1) > least
        )

    def lift(self, reduced: Array) -> Array:
        return reduced.take(self._places, axis=1) * self._shares

    def lower(self, coef: Array) -> Array:
        """Coefficients that give the same scores."""
        l2 = self.reduced.penalty.l2
        sizes = self._shares * np.divide(
            self._l2, l2[self._places], out=np.ones(len(self._l2)), where=self._l2 > 0
        )
        return np.array([np.bincount(self._places, row * sizes, len(l2)) for row in coef])
