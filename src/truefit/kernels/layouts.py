"""How kernels read a row of X, whatever its layout.

A layout is a named tuple with two accessors. `span` gives the range of a row's stored entries,
and `entry` gives the column and value of one of them. Numba picks them by the tuple's class.
Indices are unsigned, which spares every look-up a test for negative positions.
"""

from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import by_class
from truefit.kernels.lanes import less


class SparseRows(NamedTuple):
    starts: Array
    columns: Array
    values: Array

    def span(self, row):  # type: ignore[no-untyped-def]
        return self.starts[row], self.starts[row + 1]

    def entry(self, row, at):  # type: ignore[no-untyped-def]
        return self.columns[at], np.float64(self.values[at])


class CodeRows(NamedTuple):
    codes: Array
    offsets: Array

    def span(self, row):  # type: ignore[no-untyped-def]
        return np.uint64(0), np.uint64(self.codes.shape[1])

    def entry(self, row, at):  # type: ignore[no-untyped-def]
        code = self.codes[row, at]
        return np.uint32(self.offsets[at] + max(code, 0)), np.float64(code >= 0)


class DenseRows(NamedTuple):
    values: Array
    shift: Array

    def span(self, row):  # type: ignore[no-untyped-def]
        return np.uint64(0), np.uint64(self.values.shape[1])

    def entry(self, row, at):  # type: ignore[no-untyped-def]
        return at, self.values[row, at] - self.shift[at]


class DenseColumns(NamedTuple):
    """The rows of X', so that each has one shift."""

    values: Array
    shift: Array

    def span(self, row):  # type: ignore[no-untyped-def]
        return np.uint64(0), np.uint64(self.values.shape[1])

    def entry(self, row, at):  # type: ignore[no-untyped-def]
        return at, less(self.values[row, at], self.shift[row])


Rows = SparseRows | CodeRows | DenseRows | DenseColumns
span, entry = by_class("span"), by_class("entry")
