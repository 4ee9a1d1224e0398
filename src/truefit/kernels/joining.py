"""Layouts side by side, joined into compressed sparse rows."""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel
from truefit.kernels.layouts import Rows, entry, span


@bare_kernel
def count(rows: Rows, lengths: Array) -> None:
    """Add each row's entries that are not zero."""
    for row in range(len(lengths)):
        start, stop = span(rows, row)
        for at in range(start, stop):
            lengths[row] += np.uint64(entry(rows, row, at)[1] != 0)


@bare_kernel
def append(rows: Rows, places: Array, ends: Array, columns: Array, values: Array) -> None:
    """Write those entries at each row's end, which moves on. `places` renumbers the columns."""
    for row in range(len(ends)):
        (start, stop), end = span(rows, row), ends[row]
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            if value != 0:
                columns[end], values[end] = places[column], value
                end += np.uint64(1)
        ends[row] = end
