"""Finding and merging the sparse columns that only one row has."""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, kernel
from truefit.kernels.layouts import SparseRows, entry, span


@bare_kernel
def count_uses(rows: SparseRows, uses: Array) -> None:
    """Up to two for each column."""
    for at in range(rows.starts[0], rows.starts[-1]):
        uses[rows.columns[at]] = min(uses[rows.columns[at]] + 1, 2)


@kernel
def merge(
    rows: SparseRows,
    uses: Array,
    l2: Array,
    first: int,
    out: SparseRows,
    places: Array,
    shares: Array,
) -> None:
    """Copy the shared columns to their `places`, and each row's own into one column, from `first`
    on, whose penalty is that of column 0. The lone columns are given their places and shares."""
    size, lone = np.uint64(0), np.empty(len(uses) + 1, np.uint64)
    for row in range(len(rows.starts) - 1):
        start, stop = span(rows, row)
        count, squares = 0, 0.0
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            # Always write, and advance only to keep: there is no branch to mispredict.
            out.columns[size], out.values[size], lone[count] = places[column], value, at
            size += np.uint64(uses[column] > 1)
            count += uses[column] == 1
        for at in lone[:count]:
            column, value = entry(rows, row, at)
            places[column], shares[column] = first + row, value * (l2[0] / l2[column])
            squares += value * shares[column]
        length = np.sqrt(squares)
        for at in lone[:count]:
            shares[rows.columns[at]] *= 1 / length if length else 0.0
        out.columns[size], out.values[size] = first + row, length
        size += np.uint64(length != 0)
        out.starts[row + 1] = size
