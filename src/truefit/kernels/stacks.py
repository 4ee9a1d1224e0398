"""Products of dense rows with a stack of a few vectors, as a fit of several classes needs.

BLAS would first copy X into panels, which costs more than so few products. These loops shift and
convert each entry as they read it, and keep the sums of `GROUP` vectors in registers.
"""

from functools import partial
from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.kernels.jit import part, strict_kernel
from truefit.kernels.lanes import (
    LANES,
    add_product,
    aligned,
    load,
    load_double,
    multiply,
    prefetch,
    spread_double,
    store,
    subtract,
    total,
)

_bare = partial(strict_kernel, counted=False)  # strict, as the shift must precede the product
GROUP = 5
ROWS = 32  # that stay in the nearest caches from one group to the next


@strict_kernel
def _padded(stack: Array, height: int) -> Array:
    """A copy of that height, whose rows are whole lanes and start on cache lines."""
    padded = aligned(height, stack.shape[1])
    for k in range(len(stack)):
        for at in range(stack.shape[1]):
            padded[k, at] = stack[k, at]
    return padded


@part
def _entries(values: Array, shift: Array, row: int, at: int) -> Any:
    return subtract(load_double(values, (row, at), values.shape[1] - at), load(shift, (0, at)))


@part
def _fetch(values: Array, row: int, at: int) -> None:
    """Entries that are needed next, and would otherwise be waited for."""
    prefetch(values, (row, at))
    prefetch(values, (row, at + LANES // 2))


@part
def _load_group(stack: Array, k: int, at: int) -> Any:
    first = load(stack, (k, at)), load(stack, (k + 1, at)), load(stack, (k + 2, at))
    return first[0], first[1], first[2], load(stack, (k + 3, at)), load(stack, (k + 4, at))


@part
def _add_products(sums: Any, x: Any, group: Any) -> Any:
    return (
        add_product(sums[0], x, group[0]),
        add_product(sums[1], x, group[1]),
        add_product(sums[2], x, group[2]),
        add_product(sums[3], x, group[3]),
        add_product(sums[4], x, group[4]),
    )


@part
def _store_totals(out: Array, k: int, row: int, sums: Any) -> None:
    out[k, row], out[k + 1, row], out[k + 2, row] = total(sums[0]), total(sums[1]), total(sums[2])
    out[k + 3, row], out[k + 4, row] = total(sums[3]), total(sums[4])


@strict_kernel
def matmat(values: Array, shift: Array, coef: Array) -> Array:
    """coef · (values − shift)', for a shift of one row."""
    count, height = len(coef), len(coef) + -len(coef) % GROUP
    out = np.empty((height, len(values)))
    _matmat(values, _padded(shift, 1), _padded(coef, height), out)
    return out[:count]


@strict_kernel
def rmatmat(values: Array, shift: Array, residuals: Array, squared: bool) -> Array:
    """residuals · (values − shift), or the same with each of those entries squared."""
    height = len(residuals) + -len(residuals) % GROUP
    out = _padded(shift[:0], height)
    _rmatmat(values, _padded(shift, 1), _padded(residuals, height), squared, out)
    return out[: len(residuals), : values.shape[1]]


@strict_kernel
def bordered_times(values: Array, shift: Array, weights: Array, step: Array) -> Array:
    """Z'DZ·step, where Z has the shifted columns and then one of ones. `step` is one row."""
    width, (bent,) = values.shape[1], np.nonzero(weights)
    out, along = aligned(1, width + 1), _padded(step, 1)
    along[0, width] = 0
    out[0, width] = _push(values, _padded(shift, 1), weights, bent, along, step[0, width], out)
    return out[0, : width + 1]


@_bare
def _push(
    values: Array, shift: Array, weights: Array, rows: Array, step: Array, level: float, out: Array
) -> float:
    """Four rows at a time, which stay in the cache from their scores to their sums."""
    last, pushed = len(rows) - 1, 0.0
    for first in range(0, len(rows), 4):
        a, b = rows[first], rows[min(first + 1, last)]
        c, d = rows[min(first + 2, last)], rows[min(first + 3, last)]
        sa = sb = sc = sd = spread_double(0.0)
        for at in range(0, values.shape[1], LANES):
            along = load(step, (0, at))
            sa = add_product(sa, _entries(values, shift, a, at), along)
            sb = add_product(sb, _entries(values, shift, b, at), along)
            sc = add_product(sc, _entries(values, shift, c, at), along)
            sd = add_product(sd, _entries(values, shift, d, at), along)
        pa = (total(sa) + level) * weights[a]
        pb = (total(sb) + level) * weights[b] * (first + 1 <= last)
        pc = (total(sc) + level) * weights[c] * (first + 2 <= last)
        pd = (total(sd) + level) * weights[d] * (first + 3 <= last)
        pushed += pa + pb + pc + pd
        for at in range(0, values.shape[1], LANES):
            for ahead in range(4, 8):
                _fetch(values, rows[min(first + ahead, last)], at)
            sums = load(out, (0, at))
            sums = add_product(sums, _entries(values, shift, a, at), spread_double(pa))
            sums = add_product(sums, _entries(values, shift, b, at), spread_double(pb))
            sums = add_product(sums, _entries(values, shift, c, at), spread_double(pc))
            sums = add_product(sums, _entries(values, shift, d, at), spread_double(pd))
            store(out, (0, at), sums)
    return pushed


@_bare
def _matmat(values: Array, shift: Array, coef: Array, out: Array) -> None:
    zero = spread_double(0.0)
    for first in range(0, len(values), ROWS):
        for k in range(0, len(coef), GROUP):
            for row in range(first, min(first + ROWS, len(values)), 2):
                below = min(row + 1, len(values) - 1)  # two rows share each load of `coef`
                upper = lower = zero, zero, zero, zero, zero
                for at in range(0, values.shape[1], LANES):
                    _fetch(values, (below if k else row) + ROWS, at)
                    if len(coef) == GROUP:
                        _fetch(values, below + ROWS, at)
                    group = _load_group(coef, k, at)
                    upper = _add_products(upper, _entries(values, shift, row, at), group)
                    lower = _add_products(lower, _entries(values, shift, below, at), group)
                _store_totals(out, k, row, upper)
                _store_totals(out, k, below, lower)


@_bare
def _rmatmat(values: Array, shift: Array, residuals: Array, squared: bool, out: Array) -> None:
    for first in range(0, len(values), ROWS):
        for at in range(0, values.shape[1], LANES):
            for k in range(0, len(out), GROUP):
                sums = _load_group(out, k, at)
                for row in range(np.uint64(first), np.uint64(min(first + ROWS, len(values)))):
                    _fetch(values, np.intp(row) + ROWS, at)
                    x = _entries(values, shift, row, at)
                    group = (
                        spread_double(residuals[k, row]),
                        spread_double(residuals[k + 1, row]),
                        spread_double(residuals[k + 2, row]),
                        spread_double(residuals[k + 3, row]),
                        spread_double(residuals[k + 4, row]),
                    )
                    sums = _add_products(sums, multiply(x, x) if squared else x, group)
                for member in range(GROUP):
                    store(out, (k + member, at), sums[member])
