"""Products of X with vectors and with itself, for layouts that BLAS cannot read.

Each adds its result to `out`. Several vectors are laid side by side, one to a column.
"""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel
from truefit.kernels.layouts import Rows, SparseRows, entry, span


@kernel
def matvec(rows: Rows, coef: Array, out: Array) -> None:
    for row in range(len(out)):
        start, stop = span(rows, row)
        total = 0.0
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            total += value * coef[column]
        out[row] += total


@kernel
def rmatvec(rows: Rows, residuals: Array, squared: bool, out: Array) -> None:
    for row in range(len(residuals)):
        residual = residuals[row]
        if residual == 0:
            continue
        start, stop = span(rows, row)
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            out[column] += residual * (value * value if squared else value)


@kernel
def matmat(rows: Rows, coef: Array, out: Array) -> None:
    one, four = np.uint64(1), np.uint64(4)
    for row in range(len(out)):
        at, stop = span(rows, row)
        while at + four <= stop:  # four entries at a time spare most of the traffic on `out`
            a, xa = entry(rows, row, at)
            b, xb = entry(rows, row, at + one)
            c, xc = entry(rows, row, at + one + one)
            d, xd = entry(rows, row, at + four - one)
            for k in range(out.shape[1]):
                out[row, k] += xa * coef[a, k] + xb * coef[b, k] + xc * coef[c, k] + xd * coef[d, k]
            at += four
        for rest in range(at, stop):
            column, value = entry(rows, row, rest)
            for k in range(out.shape[1]):
                out[row, k] += value * coef[column, k]


@kernel
def rmatmat(rows: Rows, residuals: Array, squared: bool, out: Array) -> None:
    for row in range(len(residuals)):
        start, stop = span(rows, row)
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            factor = value * value if squared else value
            for k in range(out.shape[1]):
                out[column, k] += factor * residuals[row, k]


@kernel
def half_gram(rows: Rows, weights: Array, out: Array) -> None:
    """A matrix A with A + A' = X'DX: each pair of entries is visited once, in any order."""
    for row in range(len(weights)):
        if weights[row] == 0:
            continue
        start, stop = span(rows, row)
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            weighted = weights[row] * value
            out[column, column] += 0.5 * weighted * value
            for before in range(start, at):
                other, other_value = entry(rows, row, before)
                out[column, other] += weighted * other_value


@kernel
def cross(left: Rows, right: Rows, weights: Array, out: Array) -> None:
    """L'DR."""
    for row in range(len(weights)):
        start, stop = span(left, row)
        right_start, right_stop = span(right, row)
        for at in range(start, stop):
            column, value = entry(left, row, at)
            weighted = weights[row] * value
            for right_at in range(right_start, right_stop):
                other, other_value = entry(right, row, right_at)
                out[column, other] += weighted * other_value


@kernel
def audit(rows: SparseRows, last_row: Array) -> int:
    """-1 if an index is out of range, else how many entries repeat a cell. `last_row` is zeros."""
    repeats = 0
    for row in range(len(rows.starts) - 1):
        start, stop = span(rows, row)
        if start > stop or stop > np.uint64(len(rows.columns)):
            return -1
        for at in range(start, stop):
            column = rows.columns[at]
            if column >= len(last_row):
                return -1
            repeats += last_row[column] == row + 1
            last_row[column] = row + 1
    return repeats


@kernel
def quadratic_forms(rows: Rows, matrix: Array, out: Array) -> None:
    """x'Mx for each row x."""
    for row in range(len(out)):
        start, stop = span(rows, row)
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            total = 0.0
            for other_at in range(start, stop):
                other, other_value = entry(rows, row, other_at)
                total += matrix[column, other] * other_value
            out[row] += value * total


@kernel
def select(rows: Rows, position: Array, starts: Array, columns: Array, values: Array) -> None:
    """Copy the entries whose column has a `position` (−1 is none) into compressed sparse rows."""
    size = np.uint64(0)
    for row in range(len(starts) - 1):
        start, stop = span(rows, row)
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            # Always write, and advance only to keep: there is no branch to mispredict.
            columns[size], values[size] = position[column], value
            size += np.uint64((position[column] >= 0) & (value != 0))
        starts[row + 1] = size
