"""Kernel functions between sets of rows, computed in tiles by matrix products."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances

from truefit import threads
from truefit.arrays import Array, frozen
from truefit.design.base import FAR_FROM_ZERO, Design, Index
from truefit.design.sparse import Sparse
from truefit.kernels import products

KERNELS = ("linear", "poly", "rbf", "laplacian", "sigmoid", "precomputed")
SPARSE_BELOW = 0.15  # the share of entries at which skipping zeros beats BLAS
NARROW = 4096  # columns, up to which a tile of sparse centres is spread out


@dataclass(frozen=True)
class Points:
    """Rows in float64, dense or sparse. If precomputed, `index` picks rows of `values`.

    Gaussian rows are scaled by √(2·gamma) and end in −gamma·‖x‖² and 1. With those two swapped in
    one of two rows, their product is the kernel's exponent. `reach` bounds gamma·‖x‖².
    """

    values: Any
    index: Array | None = None
    reach: float | None = None  # for Gaussian rows only

    def __len__(self) -> int:
        return self.values.shape[0] if self.index is None else len(self.index)

    def __getitem__(self, rows: Index) -> "Points":
        if self.index is not None:
            return Points(self.values, self.index[rows])
        return Points(
            self.values.rows(rows) if self.sparse else self.values[rows], None, self.reach
        )

    @property
    def sparse(self) -> bool:
        return isinstance(self.values, Sparse)

    @property
    def entries(self) -> float:
        """For each row."""
        return self.values.row_entries if self.sparse else self.values.shape[1]

    @cached_property
    def dense(self) -> Array:
        return self.values.toarray() if self.sparse else self.values

    @cached_property
    def columns(self) -> Any:
        """Transposed, for other rows to be multiplied by."""
        order = np.arange(width := self.values.shape[1])
        if self.reach is not None:
            order[-2:] = width - 1, width - 2
        if not self.sparse:
            return self.values.take(order, axis=1).T
        return (
            self.values.tocsr().T.tocsr()[order]
            if width > NARROW
            else frozen(np.ascontiguousarray(self.dense.T[order]))
        )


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

    def frame(self, design: Design) -> Frame:
        """Judged on a sample of the rows."""
        rows, width = design.shape
        sample = design.rows(np.arange(0, rows, -(-rows // 100))).tocsr().copy()
        sparse = sample.nnz < SPARSE_BELOW * sample.shape[0] * width
        origin = np.zeros(width)
        if self.name == "rbf":
            origin = sample.mean(axis=0)
            if sparse:
                spread = np.sqrt(np.abs(sample.power(2).mean(axis=0) - origin**2))
                origin *= np.abs(origin) > FAR_FROM_ZERO * spread
        return Frame(origin.astype(np.float64), sparse)

    def points(self, design: Design, frame: Frame, rows: Array | None = None) -> Points:
        """A working copy of the rows of an unshifted design, or of some of them."""
        rows = np.arange(design.shape[0]) if rows is None else rows
        if self.name == "precomputed":
            return Points(design.toarray(), rows)
        gaussian, width = self.name == "rbf", design.shape[1]
        scale = (2 * self.gamma) ** 0.5 if gaussian else 1.0
        if frame.sparse:
            values = design.rows(rows).tocsr().astype(np.float64, copy=True)
            if frame.origin.any():
                values -= sp.csr_array(np.ones((len(rows), 1))) @ sp.csr_array(frame.origin[None])
            if not gaussian:
                return Points(Sparse.of(values))
            sizes = self.gamma * values.power(2).sum(axis=1)
            ends = sp.csr_array(np.column_stack([-sizes, np.ones(len(rows))]))
            return Points(Sparse.of(sp.hstack([scale * values, ends], "csr")), None, sizes.max())
        values = np.ones((len(rows), width + 2 * gaussian))
        for start in range(0, len(rows), 256):
            tile = values[start : start + 256, :width]
            np.subtract(design.rows(rows[start : start + 256]).toarray(), frame.origin, out=tile)
            tile *= scale
        if not gaussian:
            return Points(values)
        values[:, -2] = -0.5 * np.vecdot(values[:, :width], values[:, :width])
        return Points(values, None, -values[:, -2].min())

    def between(self, centres: Points, rows: Points) -> Array:
        """Centres × rows."""
        if rows.index is not None and centres.index is not None:
            return rows.values[np.ix_(rows.index, centres.index)].T
        if self.name == "laplacian":
            if rows.sparse:
                out = manhattan_distances(centres.values.tocsr().copy(), rows.values.tocsr().copy())
            else:
                out = cdist(centres.values, rows.values, "cityblock")
            return np.exp(np.multiply(out, -self.gamma, out=out), out=out)
        if (rows.reach or 0) + (centres.reach or 0) > 1e6 and rows.values.shape[1] <= NARROW:
            # So far out, the exponent would cancel in a product.
            return np.exp(-0.5 * cdist(centres.dense[:, :-2], rows.dense[:, :-2], "sqeuclidean"))
        out = _dots(centres, rows)
        if self.name == "rbf":
            return np.exp(out, out=out)
        if self.name == "linear":
            return out
        out *= self.gamma
        out += self.coef0
        return np.tanh(out, out=out) if self.name == "sigmoid" else _power(out, self.degree)

    def times(
        self, coefs: Array, centres: Points, rows: Points, keep: Array | None = None
    ) -> Array:
        """coefs · between(centres, rows), a tile at a time. `keep` receives the kernel's values."""
        out = np.zeros((len(coefs), len(rows)))
        # BLAS wants large tiles, and sparse products ones that stay in cache.
        across, down = (128, 2048) if rows.sparse or rows.entries < 64 else (512, 1024)
        tiles = [
            (slice(at, at + across), centres[at : at + across])
            for at in range(0, len(centres), across)
        ]

        def block(start: int) -> None:
            span = slice(start, start + down)
            some = rows[span]
            for tile, few in tiles:
                threads.stop_if_abandoned()
                with np.errstate(all="ignore"):
                    values = self.between(few, some)
                    out[:, span] += coefs[:, tile] @ values
                if keep is not None:
                    keep[tile, span] = values

        threads.parallel(block, range(0, len(rows), down))
        return out


def _dots(centres: Points, rows: Points) -> Array:
    if not rows.sparse:
        return centres.columns.T @ rows.values.T
    if sp.issparse(centres.columns):
        return (rows.values.tocsr() @ centres.columns).toarray().T
    out = np.zeros((len(rows), len(centres)))
    products.matmat(rows.values.layout, centres.columns, out)
    return out.T


def _power(base: Array, degree: int) -> Array:
    """By multiplication, which is many times faster than `**`."""
    out = np.ones_like(base)
    for _ in range(degree):
        out *= base
    return out
