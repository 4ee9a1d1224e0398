"""A data frame's columns, read where they lie."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.design.base import Index


class ColumnList:
    """The separate columns of a large data frame, indexed and converted like one array."""

    def __init__(self, columns: Sequence[Any], rows: slice = slice(None)) -> None:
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
        return self.less(np.zeros(self.shape[1]), np.float64)

    def less(self, shift: Array, dtype: type) -> Array:
        rows = slice(self._rows.start, self._rows.stop)
        out: Array = np.empty(self.shape[::-1], dtype)
        for column, origin, line in zip(self._columns, shift, out, strict=True):
            np.subtract(column[rows], origin, out=line, dtype=np.float64, casting="same_kind")
        return out.T


class ChunkedColumn:
    """One column in several arrays, as Arrow holds a table that came from several files."""

    def __init__(self, chunks: Sequence[Array]) -> None:
        self._chunks = chunks
        self._starts = np.cumsum([0, *map(len, chunks)])

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, rows: Index) -> Array:
        if isinstance(rows, slice):
            start, stop, _ = rows.indices(len(self))
            first, last = np.searchsorted(self._starts[1:-1], (start, stop - 1), side="right")
            spans = zip(self._chunks[first : last + 1], self._starts[first:], strict=False)
            parts = [chunk[max(start - at, 0) : stop - at] for chunk, at in spans]
            return parts[0] if len(parts) == 1 else np.concatenate(parts or [np.empty(0)])
        owners, out = np.searchsorted(self._starts, rows, side="right") - 1, np.empty(len(rows))
        order = np.argsort(owners, kind="stable")
        for own in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1) if len(rows) else ():
            at = owners[own[0]]
            out[own] = self._chunks[at][rows[own] - self._starts[at]]
        return out
