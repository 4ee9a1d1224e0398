"""Layouts that store a few entries for each row, and compressed sparse rows among them."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from truefit.arrays import Array, frozen, plain
from truefit.caching import cached_property
from truefit.design.base import FAR_FROM_ZERO, Design, Index, gram_of
from truefit.design.dense import Dense
from truefit.errors import InputError
from truefit.kernels import products
from truefit.kernels.lanes import on_lines
from truefit.kernels.layouts import SparseRows
from truefit.kernels.lone import count_uses


class Scattered(Design):
    """A design whose products are kernels run over its `layout`."""

    def matvec(self, coef: Array) -> Array:
        out = np.zeros((len(coef), self.shape[0]))
        if len(coef) == 1:
            products.matvec(self.layout, plain(coef[0]), out[0])
        else:
            products.matmat(self.layout, plain(coef.T), out)
        return out

    def rmatvec(self, residuals: Array, squared: bool = False) -> Array:
        if (count := len(residuals)) == 1:
            out = np.zeros((1, self.shape[1]))
            products.rmatvec(self.layout, plain(residuals[0]), squared, out[0])
            return out
        out = on_lines(self.shape[1], count + -count % 4)
        products.rmatmat(self.layout, plain(residuals), squared, out)
        return out[:, :count].T

    def gram(self, weights: Array | None, rough: bool = False) -> Array:
        return gram_of(self.layout, self._row_weights(weights), self.shape[1])

    def bordered_times(self, weights: Array, step: Array) -> Array:
        out = np.zeros(len(step))
        products.bordered_times(self.layout, plain(weights), plain(step), out)
        return out

    def cross(self, other: Design, weights: Array | None) -> Array:
        """X'DZ for another design Z over the same rows."""
        out = np.zeros((self.shape[1], other.shape[1]))
        products.cross(self.layout, other.layout, self._row_weights(weights), out)
        return out

    def columns(self, index: Array) -> "Sparse":
        position = np.full(self.shape[1], -1, np.int32)
        position[index] = np.arange(len(index))
        room = round(self.shape[0] * self.row_entries) + 1
        starts, columns, values = (
            np.zeros(self.shape[0] + 1, np.uint64),
            np.empty(room, np.uint32),
            np.empty(room),
        )
        products.select(self.layout, position, starts, columns, values)
        kept = slice(int(starts[-1]))
        layout = SparseRows(frozen(starts), frozen(columns[kept]), frozen(values[kept]))
        return Sparse(layout, len(index))

    def toarray(self, raw: bool = False) -> Array:
        return self.tocsr().toarray().astype(np.float64, copy=False)

    def _row_weights(self, weights: Array | None) -> Array:
        return plain(np.ones(self.shape[0]) if weights is None else weights)


class Sparse(Scattered):
    """Compressed sparse rows. Columns may come in any order, but each once in a row."""

    def __init__(self, layout: SparseRows, width: int) -> None:
        self._layout = layout
        self.shape = (len(layout.starts) - 1, width)

    @classmethod
    def of(cls, matrix: Any) -> "Sparse":
        """A view of a well-formed CSR matrix."""
        dtype = np.float32 if matrix.dtype == np.float32 else np.float64
        layout = SparseRows(
            frozen(matrix.indptr.astype(np.uint64)),
            frozen(np.ascontiguousarray(matrix.indices, np.int32).view(np.uint32)),
            frozen(np.ascontiguousarray(matrix.data, dtype)),
        )
        return cls(layout, matrix.shape[1])

    @classmethod
    def checked(cls, matrix: Any) -> "Sparse":
        """A view of any SciPy sparse matrix, copied only if it is not CSR or repeats a cell."""
        if matrix.shape[1] >= 2**31:
            raise InputError(f"X has {matrix.shape[1]:,} columns; the limit is {2**31 - 1:,}.")
        design = cls.of(matrix.tocsr())
        repeats = products.audit(design.layout, seen := np.zeros(design.shape[1], np.uint32))
        if repeats < 0:
            raise InputError("X is a malformed sparse matrix: an index is out of range.")
        if repeats:
            summed = design.tocsr().copy()
            summed.sum_duplicates()
            design = cls.of(summed)
        if 0 < np.count_nonzero(seen) < len(seen) / 2 - 1000:  # as among hashed features
            design.occupied = np.flatnonzero(seen > 0)
        return design

    @property
    def layout(self) -> SparseRows:
        return self._layout

    @property
    def row_entries(self) -> float:
        return int(self._layout.starts[-1] - self._layout.starts[0]) / max(1, self.shape[0])

    @cached_property
    def uses(self) -> Array:
        """Whether each column has no entry, one, or two and more."""
        count_uses(self._layout, uses := np.zeros(self.shape[1], np.uint8))
        return uses

    def rows(self, index: Index) -> "Sparse":
        if not isinstance(index, slice):
            return Sparse.of(self.tocsr()[index])
        start, stop, _ = index.indices(self.shape[0])
        starts = self._layout.starts[start : stop + 1]
        return Sparse(self._layout._replace(starts=starts), self.shape[1])

    def tocsr(self) -> sp.csr_array:
        starts, columns, values = self._layout
        stored = slice(int(starts[0]), int(starts[-1]))
        pointers = (starts - starts[0]).astype(np.int32 if len(values) < 2**31 else np.int64)
        return sp.csr_array((values[stored], columns[stored].view(np.int32), pointers), self.shape)

    def centred(self, sample: Array, shift: Array | None = None) -> Design:
        """Hold as dense the full columns that lie far from zero, as timestamps do."""
        from truefit.design.blocks import Blocks

        far = self._far_columns(sample) if shift is None else np.flatnonzero(shift)
        if not len(far):
            return self
        rest = np.setdiff1d(np.arange(self.shape[1]), far)
        full = Dense(self.columns(far).toarray()).centred(
            sample, None if shift is None else shift[far]
        )
        return Blocks.of([(full, far), (self.columns(rest), rest)])

    def _far_columns(self, sample: Array) -> Array:
        # Such a column has about one value in every row, so a few rows leave few candidates.
        starts, columns, entries = self._layout
        spans = (slice(starts[row], starts[row + 1]) for row in sample[:: 1 + len(sample) // 6])
        each = (dict(zip(columns[at].tolist(), entries[at].tolist(), strict=True)) for at in spans)
        first = next(each)
        for row in each:
            first = {at: v for at, v in first.items() if abs(row.get(at, 0) - v) < abs(v) / 7}
        if not len(candidates := np.array(sorted(first), np.intp)):
            return candidates
        values = self.rows(sample).columns(candidates).toarray()
        with np.errstate(all="ignore"):
            spread = np.ptp(values, axis=0) / 4
        return candidates[np.abs(values).min(axis=0) / FAR_FROM_ZERO > spread]

    def first_above(self, limit: float) -> tuple[int, int, float] | None:
        cells = self.tocsr().tocoo()
        for at in np.flatnonzero(~(np.abs(cells.data, dtype=np.float64) <= limit))[:1]:
            return int(cells.row[at]), int(cells.col[at]), float(cells.data[at])
        return None
