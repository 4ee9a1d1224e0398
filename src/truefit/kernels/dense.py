"""Sums over dense rows that shift and convert each entry as they read it.

BLAS would need a shifted float64 copy first, and is slow to form X'X from few columns.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from truefit.arrays import Array
from truefit.kernels.jit import kernel, part
from truefit.kernels.lanes import less, on_lines, prefetch

intrinsic: Any = extending.intrinsic

SIDE = 8  # of the square of sums that stays in registers
WIDE = "+avx512f" in get_host_cpu_features()  # whether three of them do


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
            total += less(values[row, column], shift[column]) * coef[column]
        out[row] = total


@kernel
def rmatvec(values: Array, shift: Array, residuals: Array, squared: bool, out: Array) -> None:
    last = len(values) - 1
    for row in range(0, len(values), 4):  # four rows at a time spare most of the traffic on `out`
        second, third, fourth = min(row + 1, last), min(row + 2, last), min(row + 3, last)
        ra, rb = residuals[row], residuals[second] * (row + 1 <= last)
        rc, rd = residuals[third] * (row + 2 <= last), residuals[fourth] * (row + 3 <= last)
        for column in range(len(shift)):
            a = less(values[row, column], shift[column])
            b = less(values[second, column], shift[column])
            c = less(values[third, column], shift[column])
            d = less(values[fourth, column], shift[column])
            if squared:
                a, b, c, d = a * a, b * b, c * c, d * d
            out[column] += a * ra + b * rb + c * rc + d * rd


@kernel
def transpose(values: Array, out: Array) -> None:
    """In bands of rows that stay in the cache, which NumPy's copy does not keep to."""
    whole = len(values) - len(values) % 16
    for first in range(0, whole, 16):
        for column in range(len(out)):
            for row in range(np.uint64(first), np.uint64(first + 16)):
                out[column, row] = values[row, column]
    for row in range(whole, len(values)):
        for column in range(len(out)):
            out[column, row] = values[row, column]


@kernel
def bordered(values: Array, shift: Array, weights: Array, border: Array, out: Array) -> None:
    """Z'DZ, where Z has the shifted columns, then one of ones, then the rows of `border`.

    No weights means weights of one.
    """
    width, order = len(shift), len(out)
    padded = order + -order % SIDE
    tile, sums = on_lines(max(48, 2048 // padded), padded), on_lines(padded, padded)
    filled = 0
    for row in range(len(values)):
        root = np.sqrt(weights[row]) if len(weights) else 1.0
        if width > 24:  # the next tile then arrives while this one is summed
            for column in range(0, width, 8):
                prefetch(values, (row + len(tile), column))
        for column in range(width):
            tile[filled, column] = less(values[row, column], shift[column]) * root
        tile[filled, width] = root
        for extra in range(len(border)):
            tile[filled, width + 1 + extra] = border[extra, row] * root
        # A row with no weight is written over, unless it has a NaN to pass on.
        filled += root != 0 or tile[filled].sum() != 0
        if filled == len(tile) or row == len(values) - 1:
            _add_tile(tile, filled, sums)
            filled = 0
    for down in range(order):
        for across in range(down + 1):
            out[down, across] = out[across, down] = sums[down, across]


@part
def _add_tile(tile: Array, rows: int, sums: Array) -> None:
    """The lower triangle of tile'·tile, in strips of as many squares as the registers hold."""
    for down in range(0, len(sums), SIDE):
        across = 0
        while WIDE and across + 2 * SIDE <= down:
            _add_three(tile, rows, down, across, sums)
            across += 3 * SIDE
        if WIDE and across + SIDE == down:
            _add_two(tile, rows, down, across, sums)
            continue
        for left in range(across, down + 1, SIDE):
            _add_one(tile, rows, down, left, sums)


def _adder(squares: int) -> Any:
    """sums[down:, across:] += tile[:rows, down:]' · tile[:rows, across:], for that many squares."""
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
        starts = [builder.add(across, across.type(SIDE * k)) for k in range(squares)]
        totals = [[cgutils.alloca_once_value(builder, vector(None)) for _ in starts] for _ in lines]
        with cgutils.for_range(builder, rows) as loop:
            rights = [builder.load(run(0, loop.index, start), align=8) for start in starts]
            for line, own in zip(lines, totals, strict=True):
                left = builder.load(cell(0, loop.index, line))
                left = builder.insert_element(vector(ir.Undefined), left, lane(0))
                left = builder.shuffle_vector(left, left, ir.VectorType(lane, SIDE)(None))
                for right, total in zip(rights, own, strict=True):
                    builder.store(
                        builder.fadd(builder.load(total), builder.fmul(left, right)), total
                    )
        for line, own in zip(lines, totals, strict=True):
            for start, total in zip(starts, own, strict=True):
                target = run(4, line, start)
                added = builder.fadd(builder.load(target, align=8), builder.load(total))
                builder.store(added, target, align=8)

    def typed(_: Any, tile: Any, rows: Any, down: Any, across: Any, sums: Any) -> Any:
        return types.void(tile, types.intp, types.intp, types.intp, sums), emit

    return intrinsic(typed)


_add_one, _add_two, _add_three = map(_adder, (1, 2, 3))
