"""Kernel functions between sets of rows, computed a tile at a time."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances

from truefit import threads
from truefit.arrays import Array
from truefit.design.base import FAR_FROM_ZERO, Design, Index
from truefit.design.dense import Dense
from truefit.design.sparse import Sparse
from truefit.kernels import similarity
from truefit.kernels.dual_descent import row_norms
from truefit.kernels.lanes import aligned
from truefit.kernels.similarity import EXPONENTIAL, POWER, SIGMOID, STRIP, TILE, Form

KERNELS = ("linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed")
SPARSE_BELOW = 0.25  # the share of entries at which skipping zeros beats BLAS
WIDE = 80  # dense columns, from which BLAS is faster than our own loops
FEW = 2000  # dense rows, up to which those loops would not repay compiling them
FAR = 1e6  # a size at which the Gaussian's exponent would cancel in a product
SHARED = 2**24  # products, from which a second thread is worth waking


@dataclass(frozen=True)
class Points:
    """The rows `index` of a design in float64, or of a precomputed matrix.

    For the Gaussian kernel `sizes` is gamma·‖x‖², and `reach` bounds it. Otherwise they are zero.
    """

    design: Any
    layout: Any
    index: Array
    sizes: Array
    reach: float = 0.0

    @classmethod
    def given(cls, matrix: Array | None, index: Array) -> "Points":
        return cls(matrix, None, index, np.zeros(len(index)))

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, rows: Index) -> "Points":
        index, sizes = (np.ascontiguousarray(part[rows]) for part in (self.index, self.sizes))
        return Points(self.design, self.layout, index, sizes, self.reach)

    @property
    def entries(self) -> float:
        """For each row, what a kernel value costs."""
        return 0 if self.layout is None else self.design.row_entries

    @property
    def values(self) -> Any:
        """As an array or a sparse matrix, which must not be written to."""
        if not self.design.dense:
            return self.design.tocsr()[self.index]
        first, unbroken = self.index[0], (self.index[1:] - self.index[:-1] == 1).all()
        return self.design.values[slice(first, first + len(self)) if unbroken else self.index]


class Frame(NamedTuple):
    """How rows are held for one model: less `origin`, so that distances do not cancel."""

    origin: Array
    sparse: bool


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 0.0

    @property
    def definite(self) -> bool:
        """Whether its matrices are known to be positive semidefinite."""
        return self.name in ("linear", "rbf", "laplacian") or (
            self.name == "poly" and self.coef0 >= 0
        )

    def frame(self, design: Design, exact: bool = True) -> Frame:
        """Judged on a sample. Unless `exact`, only far columns are moved, to spare a copy."""
        rows, width = design.shape
        sample = design.rows(np.arange(0, rows, -(-rows // 100)))
        stored = np.count_nonzero(sample.toarray()) if design.dense else sample.tocsr().nnz
        sparse, origin = bool(stored < SPARSE_BELOW * sample.shape[0] * width), np.zeros(width)
        if self.name in ("rbf", "linear"):
            shares = np.full((1, sample.shape[0]), 1 / sample.shape[0])
            origin = sample.rmatvec(shares)[0]
            if sparse or not exact:
                spread = np.sqrt(np.abs(sample.rmatvec(shares, squared=True)[0] - origin**2))
                origin *= np.abs(origin) > FAR_FROM_ZERO * spread
        return Frame(origin, sparse)

    def points(self, design: Design, frame: Frame, rows: Array | None = None) -> Points:
        """The rows of an unshifted design, or some of them, copied unless they suit as they are."""
        if self.name == "precomputed":
            return Points.given(
                design.toarray(), np.arange(design.shape[0]) if rows is None else rows
            )
        held = (_sparse_copy if frame.sparse else _dense_copy)(design, rows, frame.origin)
        sizes = np.zeros(held.shape[0])
        if self.name == "rbf":
            row_norms(held.layout, np.full(1, self.gamma), True, sizes)
        return Points(held, held.layout, np.arange(len(sizes)), sizes, sizes.max())

    def between(self, first: Points, second: Points, out: Array | None = None) -> Array:
        """First × second."""
        out = np.empty((len(first), len(second))) if out is None else out
        shares = _shares(first, len(second), TILE) if out.size else []
        threads.parallel(lambda span: self._fill(first[span], second, out[span]), shares)
        return out

    def times(self, coefs: Array, centres: Points, rows: Points) -> Array:
        """coefs · between(centres, rows), with little memory."""
        if not len(centres) or not len(rows):
            return np.zeros((len(coefs), len(rows)))
        fused = self._tiled(rows, centres) and len(coefs) <= 8
        shares = _shares(rows, len(centres), STRIP, np.inf if fused else 1024)
        # Centres at a time: what the cache holds, or a few hundredths of a second of work.
        held = 2**30 / (20 + rows.entries) if fused else 2**19
        step = TILE * max(4, int(held / shares[0].stop / TILE))

        def share(span: slice) -> Array:
            some = rows[span]
            out = np.zeros((len(coefs), len(some)))
            for start in range(0, len(centres), step):
                threads.stop_if_abandoned()
                few, own = centres[start : start + step], coefs[:, start : start + step]
                if fused:
                    self._by_tiles(some, few, own, out)
                else:
                    self._fill(some, few, values := np.empty((len(some), len(few))))
                    with np.errstate(all="ignore"):
                        out += own @ values.T
            return out

        return np.hstack(threads.parallel(share, shares))

    @property
    def _form(self) -> Form:
        gamma, coef0 = float(self.gamma), float(self.coef0)
        return {
            "rbf": (EXPONENTIAL, 2 * gamma, 0.0, 0),
            "linear": (POWER, 1.0, 0.0, 1),
            "poly": (POWER, gamma, coef0, self.degree),
            "sigmoid": (SIGMOID, gamma, coef0, 0),
        }[self.name]

    def _metric(self, first: Points, second: Points) -> str | None:
        """The distance to take directly, if the kernel is not to come from products."""
        if first.reach + second.reach > FAR and first.design.shape[1] <= 4096:
            return "sqeuclidean"
        return "cityblock" if self.name == "laplacian" else None

    def _tiled(self, first: Points, second: Points) -> bool:
        if self.name == "precomputed" or self._metric(first, second):
            return False
        many = len(first) >= TILE and max(first.design.shape[0], second.design.shape[0]) > FEW
        return not first.design.dense or (first.entries < WIDE and many)

    def _fill(self, first: Points, second: Points, out: Array) -> None:
        if self.name == "precomputed":
            out[:] = first.design[np.ix_(first.index, second.index)]
        elif self._tiled(first, second):
            self._by_tiles(first, second, np.empty((0, len(second))), out)
        elif metric := self._metric(first, second):
            out[:] = _distances(first.values, second.values, metric)
            zeros = np.zeros(len(first)), np.zeros(len(second))
            similarity.apply((EXPONENTIAL, -float(self.gamma), 0.0, 0), out, *zeros)
        else:
            with np.errstate(all="ignore"):
                np.matmul(first.values, second.values.T, out=out)
            similarity.apply(self._form, out, first.sizes, second.sizes)

    def _by_tiles(self, rows: Points, centres: Points, coefs: Array, out: Array) -> None:
        padded = np.zeros((1 + len(coefs), len(centres) + -len(centres) % TILE))
        padded[0, : len(centres)], padded[1:, : len(centres)] = centres.sizes, coefs
        columns = width = rows.design.shape[1]
        if width > 1000:  # a tile holds only the columns that its centres have
            starts, index = centres.layout.starts, centres.index
            lengths = np.add.reduceat(starts[index + 1] - starts[index], range(0, len(index), TILE))
            columns = min(width, int(lengths.max()))
        similarity.by_tiles(
            self._form,
            *(rows.layout, rows.index, rows.sizes),
            *(centres.layout, centres.index, padded[0]),
            np.zeros(width, np.uint32),
            aligned(STRIP + 1 + columns, TILE),
            padded[1:],
            out,
        )


def _shares(rows: Points, others: int, least: int, most: float = np.inf) -> list[slice]:
    """Spans of the rows, for the threads to take."""
    large = len(rows) * others * (20 + rows.entries) > SHARED
    size = int(min(most, max(least, -(-len(rows) // (threads.count() if large else 1)))))
    return [slice(start, start + size) for start in range(0, len(rows), size)]


def _distances(first: Any, second: Any, metric: str) -> Array:
    if sp.issparse(first) and metric == "cityblock":
        return manhattan_distances(first, second)
    return cdist(
        *(part.toarray() if sp.issparse(part) else part for part in (first, second)), metric
    )


def _sparse_copy(design: Design, rows: Array | None, origin: Array) -> Sparse:
    values = (design if rows is None else design.rows(rows)).tocsr().astype(np.float64, copy=False)
    if origin.any():
        values = values - sp.csr_array(np.ones((values.shape[0], 1))) @ sp.csr_array(origin[None])
    return Sparse.of(values)


def _dense_copy(design: Design, rows: Array | None, origin: Array) -> Dense:
    if rows is None and not origin.any() and isinstance(design, Dense):
        return Dense(np.ascontiguousarray(design.toarray()))
    values = np.empty((design.shape[0] if rows is None else len(rows), len(origin)))
    step = max(256, 2**18 // len(origin))
    for start in range(0, len(values), step):
        span = slice(start, start + step)
        np.subtract(
            design.rows(span if rows is None else rows[span]).toarray(), origin, values[span]
        )
    return Dense(values)
