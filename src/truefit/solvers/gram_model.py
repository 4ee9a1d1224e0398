"""A quadratic model of the loss on some columns, held as a matrix G:

    minimise  slope·Δ + ½ Δ'GΔ + penalty(coef + Δ)

Coordinate descent runs until it has spent what a Cholesky factor would cost. Then an active-set
method finishes exactly, however correlated the columns are. Along a least-squares path G does not
change, so the matrix grows with the columns and the factor is only ever updated.
"""

import numpy as np
from scipy.linalg import lapack

from truefit import threads
from truefit.arrays import Array
from truefit.kernels.active_set import Support, active_set
from truefit.kernels.coordinates import Terms, gram_sweeps
from truefit.problem import Data, Hessian
from truefit.problem.data import require_finite

LIFT = 1e-12  # of the diagonal


class GramModel:
    def __init__(self, hessian: Hessian, columns: Array) -> None:
        outputs, width = hessian.problem.shape
        self.columns = columns
        self.coordinates = (np.arange(outputs)[:, None] * width + columns).ravel()
        self._gram = require_finite(hessian.of_loss(None if len(columns) == width else columns))
        self._support: Support | None = None

    @property
    def bend(self) -> Array:
        return self._gram.diagonal()[: len(self.coordinates)]

    def extend(self, data: Data, new: Array) -> None:
        """Take in more columns of a least-squares problem."""
        old = len(self.columns)
        self.columns = self.coordinates = np.append(self.columns, new)
        size = len(self.columns)
        if size > len(self._gram):
            grown = np.empty((min(2 * size, data.width),) * 2)
            grown[:old, :old] = self._gram[:old, :old]
            self._gram = grown

        def terms(block: Data) -> tuple[Array]:
            entering = block.weigh(block.design.columns(new).toarray().T)
            return (block.design.rmatvec(entering),)

        rows = data.total(terms, len(new) * data.width)[0][:, self.columns]
        self._gram[old:size, :size] = rows
        self._gram[:old, old:size] = rows[:, :old].T

    def minimise(self, terms: Terms, coef: Array, slope: Array) -> None:
        """Move `coef` to the minimum, and `slope` with it."""
        self._keep_lift_near(terms.l2)
        patience = 10.0 + len(coef) / 50  # sweeps
        for _ in range(50):
            threads.stop_if_abandoned()
            if self._support and active_set(self._gram, terms, self._support, coef, slope, 12):
                return
            budget = patience * (1 + np.count_nonzero(coef))
            if gram_sweeps(self._gram, terms, coef, slope, budget):
                return
            self._support = self._factor(terms, coef)

    def _lift(self, l2: Array) -> Array:
        return l2 + LIFT * self.bend

    def _keep_lift_near(self, l2: Array) -> None:
        """A factor made for a slightly larger L2 term still gives good steps."""
        if self._support:
            lift, held = self._lift(l2), self._support.lift
            ratios = (held + 1e-300) / (lift[: len(held)] + 1e-300)
            lift[: len(held)] = held
            usable = 1 <= ratios.min() <= ratios.max() <= 1.2
            self._support = self._support._replace(lift=lift) if usable else None

    def _factor(self, terms: Terms, coef: Array) -> Support | None:
        inside = (terms.lower < coef) & (coef < terms.upper) & ((coef != 0) | (terms.l1 == 0))
        members = np.flatnonzero(inside & (self.bend > 0))
        size, lift = len(members), self._lift(terms.l2)
        room = 2 * size + 100 if size < 1000 else size + size // 4
        support = Support(np.empty((room, room)), np.resize(members, room), np.array([size]), lift)
        if size:
            matrix = self._gram[np.ix_(members, members)]
            np.einsum("ii->i", matrix)[:] += lift[members]
            with threads.lend_to_blas(size):
                root, failed = lapack.dpotrf(matrix.T, lower=1, overwrite_a=1, clean=0)
            if failed:
                return None
            support.root[:size, :size] = root.T
        return support
