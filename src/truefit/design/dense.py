"""Dense X of any numeric type and memory order, converted a block at a time."""

from collections.abc import Sequence

import numpy as np

from truefit.arrays import Array, frozen
from truefit.caching import cached_property
from truefit.design.base import FAR_FROM_ZERO, Design, Index
from truefit.kernels.layouts import DenseRows
from truefit.threads import count, parallel

TILE_ENTRIES = 2**19  # what one temporary copy may hold
TILE_ROWS = 1024  # below this, BLAS spends its time on the result and not on the sum


class Dense(Design):
    """A two-dimensional array.

    `in_place` says that BLAS may read the values as they are, and the shift be applied to its
    results. `single` says that the squares of the shifted values fit float32.
    """

    dense = True

    def __init__(
        self,
        values: "Array | ColumnList",
        shift: Array | None = None,
        in_place: bool = True,
        single: bool = False,
    ) -> None:
        self.values = values
        self.shape = (values.shape[0], values.shape[1])
        self._shift = shift
        self._in_place = in_place and isinstance(values, np.ndarray) and values.dtype == np.float64
        self._single = single
        self.copies = not self._in_place

    @property
    def shift(self) -> Array:
        return super().shift if self._shift is None else self._shift

    @property
    def row_entries(self) -> float:
        return self.shape[1]

    def matvec(self, coef: Array) -> Array:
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
        values = np.asarray(self.values) if self._in_place else self._shifted
        sums = residuals @ (np.square(values) if squared else values)
        if not self._in_place or self._shift is None:
            return sums
        moved = residuals.sum(axis=1, keepdims=True) * self._shift
        if squared:
            return np.maximum(sums - (2 * (residuals @ values) - moved) * self._shift, 0)
        return sums - moved

    def gram(self, weights: Array | None, rough: bool = False) -> Array:
        if weights is not None and np.count_nonzero(weights) < 0.7 * len(weights):
            counted = np.flatnonzero(weights)
            return self.rows(counted).gram(weights[counted], rough)
        dtype = np.float32 if rough and self._single else np.float64
        step = max(TILE_ROWS, TILE_ENTRIES // max(1, self.shape[1]))
        if self.shape[0] > 2 * step:
            total = np.zeros((self.shape[1],) * 2, dtype)
            for start in range(0, self.shape[0], step):
                tile = slice(start, start + step)
                total += self.rows(tile).gram(None if weights is None else weights[tile], rough)
            return total
        values = self._shifted if dtype is np.float64 else self._converted(dtype)
        if weights is not None:
            roots = np.sqrt(weights).astype(dtype, copy=False)[:, None]
            values = np.multiply(values, roots, out=None if dtype is np.float64 else values)
        return values.T @ values

    def outer(self, weights: Array) -> Array:
        n, p = self.shape
        step = max(TILE_ROWS, TILE_ENTRIES // n)
        starts = np.arange(0, p, step)

        def share(starts: Array) -> Array:
            total = np.zeros((n, n))
            for start in starts:
                tile = slice(start, start + step)
                values = self.columns(tile)._shifted * np.sqrt(weights[tile])
                total += values @ values.T
            return total

        return sum(parallel(share, np.array_split(starts, min(count(), len(starts)))))  # type: ignore[return-value]

    def rows(self, index: Index) -> "Dense":
        return Dense(self.values[index, :], self._shift, self._in_place, self._single)

    def columns(self, index: Index) -> "Dense":
        shift = None if self._shift is None else self._shift[index]
        values = self.values
        if (
            isinstance(values, np.ndarray)
            and values.flags.c_contiguous
            and not isinstance(index, slice)
        ):
            return Dense(values.take(index, axis=1), shift, self._in_place, self._single)
        return Dense(values[:, index], shift, self._in_place, self._single)

    def toarray(self, raw: bool = False) -> Array:
        return np.asarray(self.values, dtype=np.float64) if raw else self._shifted

    def centred(self, sample: Array, shift: Array | None = None) -> "Dense":
        values = self.rows(sample).toarray(raw=True)
        # Measured from a row of the data, a constant column shifts to exactly zero.
        offsets = values - values[0]
        mean = offsets.sum(axis=0) / len(values)
        spread = np.abs(offsets, out=offsets).max(axis=0) / 4
        if shift is None:
            shift = values[0] + mean
            shift[~np.isfinite(shift)] = 0
        in_place = bool((np.abs(shift) <= FAR_FROM_ZERO * spread).all())
        single = bool(((spread == 0) | ((spread > 1e-8) & (spread < 1e8))).all())
        return Dense(self.values, shift, in_place, single)

    @property
    def layout(self) -> DenseRows:
        values = np.asarray(self.values)
        dtype = values.dtype if values.dtype in (np.float32, np.uint8) else np.float64
        return DenseRows(frozen(np.ascontiguousarray(values, dtype)), frozen(self.shift))

    @cached_property
    def _shifted(self) -> Array:
        return self.toarray(raw=True) if self._shift is None else self._converted(np.float64)

    def _converted(self, dtype: type) -> Array:
        values = np.asarray(self.values)
        # Tall, thin arrays are faster column by column.
        out: Array = np.empty_like(values, dtype=dtype, order="F" if self.shape[1] <= 16 else "K")
        return np.subtract(values, self.shift, out=out, dtype=np.float64, casting="same_kind")


class ColumnList:
    """The separate columns of a large data frame, indexed and converted like one array."""

    def __init__(self, columns: Sequence[Array], rows: slice = slice(None)) -> None:
        self._columns = columns
        self._rows = range(len(columns[0]))[rows]
        self.shape = (len(self._rows), len(columns))

    def __getitem__(self, index: tuple[Index, Index]) -> "ColumnList | Array":
        rows, columns = index
        if isinstance(columns, slice):
            chosen = self._columns[columns]
        else:
            chosen = [self._columns[column] for column in columns]
        if isinstance(rows, slice):
            kept = self._rows[rows]
            return ColumnList(chosen, slice(kept.start, kept.stop))
        return np.array([column[rows + self._rows.start] for column in chosen], np.float64).T

    def __array__(self, dtype: None = None, copy: None = None) -> Array:
        rows = slice(self._rows.start, self._rows.stop)
        return np.array([column[rows] for column in self._columns], np.float64).T
