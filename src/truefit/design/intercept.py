"""The intercept, as a last column of ones that is never stored."""

import numpy as np
import scipy.sparse as sp

from truefit.arrays import Array
from truefit.caching import cached_property
from truefit.design.base import Design, Index
from truefit.design.dense import Dense


class WithIntercept(Design):
    def __init__(self, features: Design) -> None:
        self.features = features
        self.shape = (features.shape[0], features.shape[1] + 1)
        self.dense, self.on_host = features.dense, features.on_host

    @property
    def copies(self) -> bool:  # type: ignore[override]
        return self.features.copies

    @property
    def occupied(self) -> Array | None:  # type: ignore[override]
        some = self.features.occupied
        return None if some is None else np.append(some, self.shape[1] - 1)

    @cached_property
    def shift(self) -> Array:
        shift = np.zeros(self.shape[1])
        shift[:-1] = self.features.shift
        return shift

    @property
    def row_entries(self) -> float:
        return self.features.row_entries + 1

    def beside(self, values: Array) -> Array:
        return self.features.beside(values)

    def matvec(self, coef: Array) -> Array:
        # Every solver starts with the intercept alone. A few entries rule that out for most calls.
        if (
            self.on_host
            and not coef[0, : -1 : 1 + self.shape[1] // 64].any()
            and not coef[:, :-1].any()
        ):
            return np.repeat(coef[:, -1:], self.shape[0], axis=1)
        scores = self.features.matvec(coef[:, :-1])
        scores += coef[:, -1:]
        return scores

    def rough_matvec(self, coef: Array) -> Array:
        scores = self.features.rough_matvec(coef[:, :-1])
        scores += coef[:, -1:].astype(scores.dtype)
        return scores

    def rmatvec(self, residuals: Array, squared: bool = False) -> Array:
        out = np.empty((len(residuals), self.shape[1]))
        out[:, :-1] = self.features.rmatvec(residuals, squared)
        out[:, -1] = residuals.sum(axis=1)
        return out

    def gram(self, weights: Array | None, rough: bool = False) -> Array:
        if (whole := self.features.bordered(weights, None, rough)) is not None:
            return whole
        inner = self.features.gram(weights, rough)
        out = np.empty((self.shape[1],) * 2, inner.dtype)
        out[:-1, :-1] = inner
        column = np.ones(self.shape[0]) if weights is None else weights
        out[-1] = out[:, -1] = self.rmatvec(column[None])[0]
        return out

    def outer(self, weights: Array) -> Array:
        return self.features.outer(weights[:-1]) + weights[-1]

    def rows(self, index: Index) -> "WithIntercept":
        return WithIntercept(self.features.rows(index))

    def columns(self, index: Array) -> Design:
        if index[-1] < self.features.shape[1]:
            return self.features.columns(index)
        if len(index) == 1 and self.on_host:
            return WithIntercept(Dense(np.empty((self.shape[0], 0))))
        return WithIntercept(self.features.columns(index[:-1]))

    def toarray(self, raw: bool = False) -> Array:
        out = np.ones(self.shape)
        out[:, :-1] = self.features.toarray(raw)
        return out

    def tocsr(self) -> sp.csr_array:
        ones = sp.csr_array(np.ones((self.shape[0], 1)))
        return sp.hstack([self.features.tocsr(), ones], format="csr")

    def first_above(self, limit: float) -> tuple[int, int, float] | None:
        return self.features.first_above(limit)
