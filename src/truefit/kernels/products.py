"""Products of X with vectors and with itself, for layouts that BLAS cannot read.

`out` starts as zeros.
"""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import kernel
from truefit.kernels.lanes import LANES, add_four, add_product, load_double, spread_double, store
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
def bordered_times(rows: Rows, weights: Array, step: Array, out: Array) -> None:
    """Z'DZ·step, where Z has the columns of X and then one of ones."""
    level = 0.0
    for row in range(len(weights)):
        if weights[row] == 0:
            continue
        start, stop = span(rows, row)
        push = step[-1]
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            push += value * step[column]
        push *= weights[row]
        level += push
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            out[column] += push * value
    out[-1] = level


@kernel
def matmat(rows: Rows, coef: Array, out: Array) -> None:
    """For p × K coefficients and K × n scores."""
    count, sums = len(out), np.empty(LANES)
    for row in range(out.shape[1]):
        start, stop = span(rows, row)
        for first in range(0, count, LANES):
            total = spread_double(0.0)
            for at in range(start, stop):
                column, value = entry(rows, row, at)
                some = load_double(coef, (column, first), count - first)
                total = add_product(total, spread_double(value), some)
            store(sums, (0,), total)
            for k in range(min(LANES, count - first)):
                out[first + k, row] = sums[k]


@kernel
def rmatmat(rows: Rows, residuals: Array, squared: bool, out: Array) -> None:
    """For K × n residuals, and p sums with room for K rounded up to a multiple of four."""
    own = np.zeros((16, out.shape[1]))  # the residuals of a few rows, side by side
    for first in range(0, residuals.shape[1], len(own)):
        count = min(len(own), residuals.shape[1] - first)
        for k in range(len(residuals)):
            for row in range(count):
                own[row, k] = residuals[k, first + row]
        for row in range(count):
            start, stop = span(rows, first + row)
            for k in range(0, out.shape[1], 4):
                for at in range(start, stop):
                    column, value = entry(rows, first + row, at)
                    add_four(out, (column, k), value * value if squared else value, own, (row, k))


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
def add_transpose(matrix: Array) -> None:
    """In place, and in bands of rows that stay in the cache."""
    for first in range(0, len(matrix), 16):
        for across in range(min(first + 16, len(matrix))):
            for down in range(max(first, across), min(first + 16, len(matrix))):
                both = matrix[down, across] + matrix[across, down]
                matrix[down, across] = matrix[across, down] = both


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


@kernel
def transpose(rows: Rows, count: int, starts: Array, places: Array, values: Array) -> None:
    """Sort that many rows' entries by column. `starts` is zeros, and has one to spare."""
    for row in range(count):
        start, stop = span(rows, row)
        for at in range(start, stop):
            starts[entry(rows, row, at)[0] + np.uint64(2)] += np.uint64(1)
    for column in range(1, len(starts)):
        starts[column] += starts[column - 1]
    for row in range(count):
        start, stop = span(rows, row)
        for at in range(start, stop):
            column, value = entry(rows, row, at)
            end = starts[column + np.uint64(1)]
            places[end], values[end] = row, value
            starts[column + np.uint64(1)] = end + np.uint64(1)
