"""The sizes of columns as rows go by, and what follows from them for the steps of descent.

`sizes` has three rows: how many of a column's entries are not zero, their squares and their sum.
A stream reads them in each call, and may have millions of columns.
"""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, kernel
from truefit.kernels.layouts import Rows, entry, span


@bare_kernel
def measure(rows: Rows, order: Array, shift: Array, sizes: Array) -> None:
    """For each column, add up the stored entries less their `shift`: how many are not zero, their
    squares, their sum, and how many there are."""
    for row in order:
        start, stop = span(rows, row)
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            value -= shift[column]
            sizes[0, column] += value != 0
            sizes[1, column] += value * value
            sizes[2, column] += value
            sizes[3, column] += 1


@bare_kernel
def small_totals(sizes: Array, most_entries: float, most_squares: float) -> tuple[float, ...]:
    """The entries and the squares of the columns below both limits, and the entries of all."""
    entries = squares = everything = 0.0
    for column in range(sizes.shape[1]):
        small = (sizes[0, column] < most_entries) & (sizes[1, column] < most_squares)
        entries, squares = entries + small * sizes[0, column], squares + small * sizes[1, column]
        everything += sizes[0, column]
    return entries, squares, everything


@kernel
def set_eases(
    sizes: Array, rows: float, floor: float, shared: float, ease: Array, group: Array
) -> Array:
    """Set each column's ease and, if there is a `floor`, its group. Returns the groups' eases."""
    for column in range(len(group)):
        count, squares = sizes[0, column], sizes[1, column]
        typical = squares / count if squares > 1e-280 else 1.0
        # All share one size but those that would then add more to a row's reach than a word does.
        typical = max(shared, squares / rows) if shared else typical
        ease[column] = 1 / typical
        # Half the exponent, which is biased. The mask keeps a damaged file's sizes within `slots`.
        group[column] = (np.float64(typical + floor).view(np.int64) + (2 << 52)) >> 53 & 1023
    slots, levels, used = np.zeros(1024, np.uint32), np.ones(1024), 0
    for power in group:
        slots[power] = 1
    for power in range(len(slots) if floor else 0):
        if slots[power]:
            slots[power], levels[used] = used, 4.0 ** float(512 - power)
            used += 1
    for column in range(len(group)):
        group[column] = slots[group[column]] if floor else 0
        ease[column] = levels[group[column]] if floor else ease[column]
    return levels[: max(used, 1)]
