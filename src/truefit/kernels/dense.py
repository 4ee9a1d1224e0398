"""Sums over dense rows that shift and convert each entry as they read it.

BLAS would need a shifted float64 copy first, and is slow to form X'X from few columns.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from truefit.arrays import Array
from truefit.kernels.jit import kernel
from truefit.kernels.lanes import prefetch

intrinsic: Any = extending.intrinsic

SIDE = 8  # of the square of sums that stays in registers


@kernel
def survey(sample: Array, shift: Array, spread: Array) -> None:
    """Each column's mean, and a quarter of its reach from the first row."""
    for column in range(sample.shape[1]):
        shift[column] = spread[column] = 0.0
    for row in range(len(sample)):
        for column in range(sample.shape[1]):
            # Measured from a row of the data, a constant column shifts to exactly zero.
            offset = sample[row, column] - sample[0, column]
            shift[column] += offset
            spread[column] = max(spread[column], abs(offset) / 4)
    for column in range(sample.shape[1]):
        mean = sample[0, column] + shift[column] / len(sample)
        shift[column] = mean if np.isfinite(mean) else 0.0


@kernel
def matvec(values: Array, shift: Array, coef: Array, out: Array) -> None:
    for row in range(len(values)):
        total = 0.0
        for column in range(len(shift)):
            total += _less(values[row, column], shift[column]) * coef[column]
        out[row] = total


@kernel
def rmatvec(values: Array, shift: Array, residuals: Array, squared: bool, out: Array) -> None:
    last = len(values) - 1
    for row in range(0, len(values), 4):  # four rows at a time spare most of the traffic on `out`
        second, third, fourth = min(row + 1, last), min(row + 2, last), min(row + 3, last)
        ra, rb = residuals[row], residuals[second] * (row + 1 <= last)
        rc, rd = residuals[third] * (row + 2 <= last), residuals[fourth] * (row + 3 <= last)
        for column in range(len(shift)):
            a = _less(values[row, column], shift[column])
            b = _less(values[second, column], shift[column])
            c = _less(values[third, column], shift[column])
            d = _less(values[fourth, column], shift[column])
            if squared:
                a, b, c, d = a * a, b * b, c * c, d * d
            out[column] += a * ra + b * rb + c * rc + d * rd


@kernel
def bordered(values: Array, shift: Array, weights: Array, border: Array, out: Array) -> None:
    """Z'DZ, where Z has the shifted columns, then one of ones, then the rows of `border`.

    No weights means weights of one.
    """
    width, order = len(shift), len(out)
    padded = order + -order % SIDE
    tile, sums = np.zeros((max(32, 2048 // padded), padded)), np.zeros((padded, padded))
    filled = 0
    for row in range(len(values)):
        root = np.sqrt(weights[row]) if len(weights) else 1.0
        if width > 24:  # the next tile then arrives while this one is summed
            for column in range(0, width, 8):
                prefetch(values, (row + len(tile), column))
        for column in range(width):
            tile[filled, column] = _less(values[row, column], shift[column]) * root
        tile[filled, width] = root
        for extra in range(len(border)):
            tile[filled, width + 1 + extra] = border[extra, row] * root
        # A row with no weight is written over, unless it has a NaN to pass on.
        filled += root != 0 or tile[filled].sum() != 0
        if filled == len(tile) or row == len(values) - 1:
            for down in range(0, padded, SIDE):
                for across in range(0, down + 1, SIDE):
                    _add_square(tile, filled, down, across, sums)
            filled = 0
    for down in range(order):
        for across in range(down + 1):
            out[down, across] = out[across, down] = sums[down, across]


@intrinsic
def _less(_: Any, value: Any, shift: Any) -> Any:
    """value − shift, which the compiler may not move out of the product that it is in."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.cast(builder, arguments[0], signature.args[0], types.float64)
        return builder.fsub(first, arguments[1], flags=["contract"])

    return types.float64(value, types.float64), emit


@intrinsic
def _add_square(_: Any, tile: Any, rows: Any, down: Any, across: Any, sums: Any) -> Any:
    """sums[down:, across:] += tile[:rows, down:]' · tile[:rows, across:], for `SIDE` of each."""
    vector, lane = ir.VectorType(ir.DoubleType(), SIDE), ir.IntType(32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def cell(at: int, row: Any, column: Any) -> Any:
            array = context.make_array(signature.args[at])(context, builder, arguments[at])
            where = signature.args[at], array, [row, column]
            return cgutils.get_item_pointer(context, builder, *where)

        def run(at: int, row: Any, column: Any) -> Any:
            return builder.bitcast(cell(at, row, column), vector.as_pointer())

        _, rows, down, across, _ = arguments
        lines = [builder.add(down, down.type(k)) for k in range(SIDE)]
        totals = [cgutils.alloca_once_value(builder, vector(None)) for _ in lines]
        with cgutils.for_range(builder, rows) as loop:
            right = builder.load(run(0, loop.index, across), align=8)
            for line, total in zip(lines, totals, strict=True):
                left = builder.load(cell(0, loop.index, line))
                left = builder.insert_element(vector(ir.Undefined), left, lane(0))
                left = builder.shuffle_vector(left, left, ir.VectorType(lane, SIDE)(None))
                builder.store(builder.fadd(builder.load(total), builder.fmul(left, right)), total)
        for line, total in zip(lines, totals, strict=True):
            target = run(4, line, across)
            added = builder.fadd(builder.load(target, align=8), builder.load(total))
            builder.store(added, target, align=8)

    return types.void(tile, types.intp, types.intp, types.intp, sums), emit
