"""X, seen only through its products."""

from abc import ABC, abstractmethod

import numpy as np
import scipy.sparse as sp

from truefit.arrays import Array, frozen, plain
from truefit.kernels import products
from truefit.kernels.layouts import Rows, SparseRows

Index = slice | Array

# A column whose mean is more than this many standard deviations loses digits unless centred.
FAR_FROM_ZERO = 30.0


class Design(ABC):
    """The matrix X − `shift`, of n rows and p columns.

    Vectors come in stacks, one to a row: coefficients are K × p, and scores and residuals K × n.
    Products are meant for a block of rows at a time, as `problem.Data` hands them out.
    """

    shape: tuple[int, int]
    dense = False  # whether BLAS does the products
    copies = False  # whether a product works on a converted copy of its rows
    on_host = True  # whether its vectors over the rows are NumPy's
    occupied: Array | None = None  # the columns with any entry, if most are known to have none

    @property
    def shift(self) -> Array:
        """What has been subtracted from each column, so that products do not cancel."""
        return np.zeros(self.shape[1])

    @property
    @abstractmethod
    def row_entries(self) -> float:
        """The mean number of entries stored for a row."""

    def __sizeof__(self) -> int:
        """Roughly. Dask weighs this before it moves or spills a design."""
        return int(8 * self.shape[0] * self.row_entries)

    def beside(self, values: Array) -> Array:
        """A vector over the rows, in the memory that the rows are in."""
        return values

    @abstractmethod
    def matvec(self, coef: Array) -> Array:
        """coef · X'."""

    def rough_matvec(self, coef: Array) -> Array:
        """The same, in float32 if the layout is faster so."""
        return self.matvec(coef)

    @abstractmethod
    def rmatvec(self, residuals: Array, squared: bool = False) -> Array:
        """residuals · X, or the same with every entry of X squared."""

    @abstractmethod
    def gram(self, weights: Array | None, rough: bool = False) -> Array:
        """X'DX for weights D ≥ 0. If `rough`, the layout may answer in float32."""

    def bordered(
        self, weights: Array | None, border: Array | None = None, rough: bool = False
    ) -> Array | None:
        """The same for [X, 1, border'], if the layout has a loop that gives it all at once."""
        return None

    def bordered_times(self, weights: Array, step: Array) -> Array | None:
        """That matrix of [X, 1] times one vector, if the layout has a loop that reads X once."""
        return None

    @abstractmethod
    def rows(self, index: Index) -> "Design":
        """Some rows. A slice copies nothing."""

    @abstractmethod
    def columns(self, index: Array) -> "Design":
        """One or more columns, given in ascending order."""

    @abstractmethod
    def toarray(self, raw: bool = False) -> Array:
        """The entries in float64, without the shift if `raw`. Do not write to them."""

    def tocsr(self) -> sp.csr_array:
        return sp.csr_array(self.toarray())

    def outer(self, weights: Array) -> Array:
        """XDX' for a weight on each column."""
        return gram_of(self.transposed(), weights, self.shape[0])

    def centred(self, sample: Array, shift: Array | None = None) -> "Design":
        """The design with that shift, or else with one judged on the sampled rows."""
        return self

    @property
    def layout(self) -> Rows:
        """The rows as kernels read them."""
        from truefit.design.sparse import Sparse

        return Sparse.of(self.tocsr()).layout

    def transposed(self) -> Rows:
        """The columns, as kernels read rows. This is nearly always a copy."""
        layout, (rows, width) = self.layout, self.shape
        room = round(rows * self.row_entries)
        starts = np.zeros(width + 2, np.uint64)
        places, values = np.empty(room, np.uint32), np.empty(room)
        products.transpose(layout, rows, starts, places, values)
        return SparseRows(frozen(starts[:-1]), frozen(places), frozen(values))

    def quadratic_forms(self, matrix: Array) -> Array:
        """x'Mx for each row x."""
        if self.dense:
            values = self.toarray()
            return np.vecdot(values @ matrix, values)
        out = np.zeros(self.shape[0])
        products.quadratic_forms(self.layout, np.ascontiguousarray(matrix), out)
        return out

    def first_above(self, limit: float) -> tuple[int, int, float] | None:
        """The row, column and value of the first entry that is NaN or beyond ±`limit`."""
        step = max(1, 2**20 // self.shape[1])
        for start in range(0, self.shape[0], step):
            values = self.rows(slice(start, start + step)).toarray(raw=True)
            for row, column in np.argwhere(~(np.abs(values) <= limit))[:1]:
                return start + int(row), int(column), float(values[row, column])
        return None


def gram_of(rows: Rows, weights: Array, width: int) -> Array:
    half = np.zeros((width, width))
    products.half_gram(rows, plain(weights), half)
    products.add_transpose(half)
    return half
