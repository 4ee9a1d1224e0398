"""Dense X of any numeric type and memory order, converted a block at a time."""

import numpy as np

from truefit.arrays import Array, frozen, plain
from truefit.caching import cached_property
from truefit.design.base import FAR_FROM_ZERO, Design, Index
from truefit.design.columns import ColumnList
from truefit.kernels import dense as kernels
from truefit.kernels import stacks
from truefit.kernels.layouts import DenseColumns, DenseRows
from truefit.threads import count, parallel

TILE_ENTRIES = 2**19  # what one temporary copy may hold
TILE_ROWS = 1024  # below this, BLAS spends its time on the result and not on the sum
THIN = 160  # columns, up to which our own loop forms X'X faster than BLAS does
# With wide registers it does so up to here, or against float32 up to there.
WIDEST, ROUGH = (1200, 400) if kernels.WIDE else (THIN, THIN)

_FLOATS = (np.dtype(np.float64), np.dtype(np.float32))
_WHOLE = (np.dtype(np.uint8), np.dtype(np.int64))  # read in place where that repays compiling
_NO_WEIGHTS, _NO_BORDER = frozen(np.empty(0)), frozen(np.empty((0, 0)))


class Dense(Design):
    """A two-dimensional array. `spread` is about each column's standard deviation."""

    dense = True

    def __init__(
        self, values: "Array | ColumnList", shift: Array | None = None, spread: Array | None = None
    ) -> None:
        self.values = values
        self.shape = (values.shape[0], values.shape[1])
        self._shift, self._spread = shift, spread

    @property
    def shift(self) -> Array:
        return super().shift if self._shift is None else self._shift

    @property
    def row_entries(self) -> float:
        return self.shape[1]

    @property
    def copies(self) -> bool:  # type: ignore[override]
        return not self._in_place

    def matvec(self, coef: Array) -> Array:
        if len(coef) == 1 and not self._suits_blas and (rows := self._by_row) is not None:
            scores = np.empty((1, self.shape[0]))
            kernels.matvec(rows, self.shift, plain(coef[0]), scores[0])
            return scores
        if (rows := self._for_a_stack(coef)) is not None:
            return stacks.matmat(rows, plain(self.shift[None]), plain(coef))
        if not self._in_place:
            return coef @ self._shifted.T
        scores = coef @ np.asarray(self.values).T
        if self._shift is not None:
            scores -= (coef @ self._shift)[:, None]
        return scores

    def rough_matvec(self, coef: Array) -> Array:
        if not self._single:
            return self.matvec(coef)
        return coef.astype(np.float32) @ self._converted(np.float32).T

    def rmatvec(self, residuals: Array, squared: bool = False) -> Array:
        own_loop = len(residuals) == 1 and (squared or not self._suits_blas)
        if own_loop and (rows := self._by_row) is not None:
            sums = np.zeros((1, self.shape[1]))
            kernels.rmatvec(rows, self.shift, plain(residuals[0]), squared, sums[0])
            return sums
        if (rows := self._for_a_stack(residuals)) is not None:
            return stacks.rmatmat(rows, plain(self.shift[None]), plain(residuals), squared)
        if squared or not self._in_place:
            return residuals @ (np.square(self._shifted) if squared else self._shifted)
        sums = residuals @ np.asarray(self.values)
        if self._shift is not None:
            sums -= residuals.sum(axis=1, keepdims=True) * self._shift
        return sums

    def bordered(
        self, weights: Array | None, border: Array | None = None, rough: bool = False
    ) -> Array | None:
        order = self.shape[1] + 1 + (0 if border is None else len(border))
        if order > THIN and (order > (ROUGH if rough else WIDEST) or not self._as_rows):
            return None
        values, shift = self.values, self.shift
        if not self._readable:
            values, shift = self._shifted, np.zeros(len(shift))
        out = np.empty((order, order))
        kernels.bordered(
            frozen(np.asarray(values)),
            shift,
            _NO_WEIGHTS if weights is None else plain(weights),
            _NO_BORDER if border is None else plain(border),
            out,
        )
        return out

    def bordered_times(self, weights: Array, step: Array) -> Array | None:
        if not self._as_rows:
            return None
        shift = plain(self.shift[None])
        values = frozen(np.asarray(self.values))
        return stacks.bordered_times(values, shift, plain(weights), plain(step[None]))

    def gram(self, weights: Array | None, rough: bool = False) -> Array:
        dtype = np.float32 if rough and self.shape[1] >= THIN and self._single else np.float64
        step = max(TILE_ROWS, TILE_ENTRIES // max(1, self.shape[1]))
        if self.shape[0] <= 2 * step and (whole := self.bordered(weights, None, rough)) is not None:
            return whole[:-1, :-1].copy()
        if weights is not None and np.count_nonzero(weights) < 0.7 * len(weights):
            counted = np.flatnonzero(weights)
            return self.rows(counted).gram(weights[counted], rough)
        if self.shape[0] > 2 * step:
            total = np.zeros((self.shape[1],) * 2, dtype)
            for start in range(0, self.shape[0], step):
                tile = slice(start, start + step)
                total += self.rows(tile).gram(None if weights is None else weights[tile], rough)
            return total
        if weights is None and dtype is np.float64:
            values = self._shifted
        else:
            values = self._converted(dtype)
        if weights is not None:
            values *= np.sqrt(weights).astype(dtype, copy=False)[:, None]
        return values.T @ values

    def outer(self, weights: Array) -> Array:
        n, p = self.shape
        step = max(TILE_ROWS // 2, TILE_ENTRIES // n // 4)
        starts, roots = np.arange(0, p, step), np.sqrt(weights)

        def share(starts: Array) -> Array:
            total = np.zeros((n, n))
            for start in starts:
                tile = slice(start, start + step)
                values = self.columns(tile)._converted(np.float64)
                values *= roots[tile]
                total += values @ values.T
            return total

        return sum(parallel(share, np.array_split(starts, min(count(), len(starts)))))  # type: ignore[return-value]

    def rows(self, index: Index) -> "Dense":
        some = Dense(_part(self.values, index, 0), self._shift, self._spread)
        if isinstance(index, slice):  # a block, of which there are many
            some._in_place = self._in_place
        return some

    def columns(self, index: Index) -> "Dense":
        shift, spread = (None if one is None else one[index] for one in (self._shift, self._spread))
        return Dense(_part(self.values, index, 1), shift, spread)

    def toarray(self, raw: bool = False) -> Array:
        return np.asarray(self.values, dtype=np.float64) if raw else self._shifted

    def centred(self, sample: Array, shift: Array | None = None) -> "Dense":
        values = np.ascontiguousarray(_part(self.values, sample, 0), np.float64)
        mean, spread = np.empty((2, self.shape[1]))
        kernels.survey(values, mean, spread)
        return Dense(self.values, mean if shift is None else np.array(shift), spread)

    @property
    def layout(self) -> DenseRows:
        values = np.asarray(self.values)
        dtype = values.dtype if values.dtype in (np.float32, np.uint8) else np.float64
        return DenseRows(frozen(np.ascontiguousarray(values, dtype)), frozen(self.shift))

    def transposed(self) -> DenseColumns:
        values = np.asarray(self.values)
        values = values if values.dtype in _FLOATS else values.astype(np.float64)
        if values.flags.c_contiguous:
            kernels.transpose(frozen(values), columns := np.empty(self.shape[::-1], values.dtype))
        else:
            columns = np.ascontiguousarray(values.T)
        return DenseColumns(frozen(columns), plain(self.shift))

    @cached_property
    def _in_place(self) -> bool:
        """Whether BLAS may read the values as they are, and the shift be applied to its results."""
        if not isinstance(self.values, np.ndarray) or self.values.dtype != np.float64:
            return False
        spread = 0.0 if self._spread is None else self._spread
        return self._shift is None or bool((np.abs(self._shift) <= FAR_FROM_ZERO * spread).all())

    @property
    def _suits_blas(self) -> bool:
        return self.shape[1] > THIN and self._in_place

    @property
    def _single(self) -> bool:
        """Whether the squares of the shifted values fit float32."""
        spread = self._spread
        return spread is not None and bool(
            ((spread == 0) | ((spread > 1e-8) & (spread < 1e8))).all()
        )

    @property
    def _readable(self) -> bool:
        """Whether our loops can read the values where they lie."""
        if not isinstance(values := self.values, np.ndarray):
            return False
        return values.dtype in _FLOATS or (values.dtype in _WHOLE and values.size > 2**16)

    @property
    def _as_rows(self) -> bool:
        return self._readable and np.asarray(self.values).flags.c_contiguous

    @cached_property
    def _by_row(self) -> Array | None:
        """The values, if our loops can read them and BLAS would not do as well."""
        if not self._as_rows:
            return None
        values = np.asarray(self.values)
        unchanged = self._shift is None and (values.dtype == np.float64 or len(values) < TILE_ROWS)
        return None if unchanged else frozen(values)

    def _for_a_stack(self, stack: Array) -> Array | None:
        """The same, for a product with a few vectors that is large enough to repay compiling."""
        rows, width = self.shape
        return (
            self._by_row if 2 < len(stack) <= 20 and width >= 40 and rows * width > 2**16 else None
        )

    @cached_property
    def _shifted(self) -> Array:
        return self.toarray(raw=True) if self._shift is None else self._converted(np.float64)

    def _converted(self, dtype: type) -> Array:
        values = self.values
        if isinstance(values, ColumnList):
            return values.less(self.shift, dtype)
        # Tall, thin arrays are faster column by column.
        out: Array = np.empty_like(values, dtype=dtype, order="F" if self.shape[1] <= 16 else "K")
        return np.subtract(values, self.shift, out=out, dtype=np.float64, casting="same_kind")


def _part(values: "Array | ColumnList", index: Index, axis: int) -> "Array | ColumnList":
    if (
        isinstance(values, np.ndarray)
        and values.flags.c_contiguous
        and values.flags.aligned  # or `take` would first copy them all
        and not isinstance(index, slice)
    ):
        return values.take(index, axis)  # faster than indexing, and the result is by rows too
    return values[:, index] if axis else values[index, :]
