"""Kernel functions of products between rows, and the products that BLAS would be slow at."""

from math import factorial, log

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel, part
from truefit.kernels.lanes import LANES, add, load, multiply, spread_double, store
from truefit.kernels.layouts import Rows, entry, span

EXPONENTIAL, POWER, SIGMOID = range(3)
TILE = 4 * LANES  # centres, whose products with a row stay in registers
STRIP = 16  # rows, whose values stay in the nearest cache

Form = tuple[int, float, float, int]  # a function, of scale · product + offset, and its degree

_SERIES = tuple(log(2) ** power / factorial(power) for power in range(12, -1, -1))
_PER_BIT = 1 / log(2)


@part
def _exp(x: float) -> float:
    """To a unit or two in the last place. Unlike the library's, it vectorises."""
    bits = min(max(x, -700.0), 700.0) * _PER_BIT
    whole = np.rint(bits)
    total, rest = 0.0, bits - whole
    for term in _SERIES:
        total = total * rest + term
    return total * np.int64((np.int64(whole) + 1023) << 52).view(np.float64)


@bare_kernel
def apply(form: Form, values: Array, row_sizes: Array, column_sizes: Array) -> None:
    """Turn products into the kernel's values. An exponent is less both points' sizes."""
    function, scale, offset, degree = form
    for row in range(len(row_sizes)):
        if function == EXPONENTIAL:
            size = row_sizes[row]
            for at in range(values.shape[1]):
                values[row, at] = _exp(scale * values[row, at] - size - column_sizes[at])
        elif function == SIGMOID:
            for at in range(values.shape[1]):
                values[row, at] = 1 - 2 / (1 + _exp(2 * (scale * values[row, at] + offset)))
        elif degree < 8:
            for at in range(values.shape[1]):
                base = scale * values[row, at] + offset
                low = (base if degree & 1 else 1.0) * (base * base if degree & 2 else 1.0)
                values[row, at] = low * (base * base * base * base if degree & 4 else 1.0)
        else:
            for at in range(values.shape[1]):
                values[row, at] = (scale * values[row, at] + offset) ** float(degree)


@part
def _pack(rows: Rows, members: Array, slots: Array, tile: Array) -> None:
    """Lay the members side by side, with a slot for each column that any has. Slot 0 is zeros."""
    used = 0
    for member in range(len(members)):
        start, stop = span(rows, members[member])
        for at in range(start, stop):
            column, value = entry(rows, members[member], at)
            if not slots[column]:
                slots[column] = used = used + 1
                for other in range(TILE):
                    tile[used, other] = 0
            tile[slots[column], member] = value


@part
def _unpack(rows: Rows, members: Array, slots: Array) -> None:
    for member in members:
        start, stop = span(rows, member)
        for at in range(start, stop):
            slots[entry(rows, member, at)[0]] = 0


@part
def _products(rows: Rows, members: Array, slots: Array, tile: Array, out: Array) -> None:
    for member in range(len(members)):
        a = b = c = d = spread_double(0.0)
        start, stop = span(rows, members[member])
        for at in range(start, stop):
            column, value = entry(rows, members[member], at)
            slot, factor = np.intp(slots[column]), spread_double(value)
            a = add(a, multiply(factor, load(tile, (slot, 0))))
            b = add(b, multiply(factor, load(tile, (slot, LANES))))
            c = add(c, multiply(factor, load(tile, (slot, 2 * LANES))))
            d = add(d, multiply(factor, load(tile, (slot, 3 * LANES))))
        store(out, (member, 0), a)
        store(out, (member, LANES), b)
        store(out, (member, 2 * LANES), c)
        store(out, (member, 3 * LANES), d)


@bare_kernel
def by_tiles(
    form: Form,
    rows: Rows,
    row_index: Array,
    row_sizes: Array,
    centres: Rows,
    centre_index: Array,
    centre_sizes: Array,
    slots: Array,
    room: Array,
    coefs: Array,
    out: Array,
) -> None:
    """Add coefs · K(centres, rows) to `out`, or with no `coefs` set it to K(rows, centres).

    `centre_sizes` and `coefs` are padded to whole tiles. `slots` is a zero for each column, and
    `room` is zeros, TILE wide, for a strip and for a tile.
    """
    values, tile = room[:STRIP], room[STRIP:]
    for first in range(0, len(centre_index), TILE):
        members = centre_index[first : first + TILE]
        _pack(centres, members, slots, tile)
        for top in range(0, len(row_index), STRIP):
            strip = row_index[top : top + STRIP]
            _products(rows, strip, slots, tile, values)
            apply(form, values, row_sizes[top : top + STRIP], centre_sizes[first:])
            for row in range(len(strip)):
                for k in range(len(coefs)):
                    total = 0.0
                    for at in range(TILE):
                        total += coefs[k, np.uint64(first + at)] * values[row, at]
                    out[k, top + row] += total
                for at in range(0 if len(coefs) else len(members)):
                    out[top + row, np.uint64(first + at)] = values[row, at]
        _unpack(centres, members, slots)


@bare_kernel
def add_rows(values: Array, rows: Array, coefs: Array, out: Array) -> None:
    """Add coefs · values[rows], without gathering them."""
    for place in range(len(rows)):
        row, coef = rows[place], coefs[place]
        for at in range(len(out)):
            out[at] += coef * values[row, at]
