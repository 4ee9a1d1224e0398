"""Visiting rows in a random order: drawing it, and asking memory for the rows that come next."""

from typing import Any

import numpy as np
from numba.extending import overload

from truefit.arrays import Array
from truefit.kernels.jit import bare_kernel
from truefit.kernels.lanes import prefetch
from truefit.kernels.layouts import DenseRows, Rows, SparseRows

RUN = 16  # rows that are dealt together
AHEAD = 4  # how many rows early a row is fetched


@bare_kernel
def shuffle(order: Array, seed: int, turn: int) -> None:
    """Fisher and Yates's shuffle, from the SplitMix64 stream of this seed and turn."""
    state = np.uint64(seed) * np.uint64(0xD1342543DE82EF95) + (np.uint64(turn) << np.uint64(40))
    for last in range(len(order) - 1, 0, -1):
        state += np.uint64(0x9E3779B97F4A7C15)
        bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        other = np.uint64(np.int64(bits >> np.uint64(12)) * 2.0**-52 * (last + 1))
        order[last], order[other] = order[other], order[last]


@bare_kernel
def deal(rows: Array, runs: Array, within: Array, out: Array) -> None:
    """Take `runs` of consecutive rows a window at a time, each window in the order `within`."""
    done = 0
    for first in range(0, len(runs), len(within) // RUN):
        for place in within:
            at = runs[np.uint64(first + place // RUN)] * RUN + place % RUN
            if at < len(rows):
                out[np.uint64(done)] = rows[np.uint64(at)]
                done += 1


def fetch(rows: Rows, row: int, later: int, share: int, shares: int) -> None:
    """Ask for one share of a row that will be read soon, and for where a `later` one starts."""


@overload(fetch, strict=False, jit_options={"forceinline": True})
def _fetch_by_layout(rows: Any, *_: Any) -> Any:
    def dense(rows: Any, row: int, later: int, share: int, shares: int) -> None:
        line = 64 // rows.values.itemsize
        at = share * line
        while at < rows.values.shape[1] + line - 1:  # a range with this step would cost a division
            prefetch(rows.values, (row, at))
            at += shares * line

    def sparse(rows: Any, row: int, later: int, share: int, shares: int) -> None:
        if share:
            return
        prefetch(rows.starts, (later,))
        start = np.intp(rows.starts[row])
        for at in range(start, min(np.intp(rows.starts[row + 1]) + 7, start + 128), 16):
            prefetch(rows.columns, (at,))
            prefetch(rows.values, (at,))
            prefetch(rows.values, (at + 8,))

    def codes(rows: Any, row: int, later: int, share: int, shares: int) -> None:
        prefetch(rows.codes, (row, 0))

    return {DenseRows: dense, SparseRows: sparse}.get(rows.instance_class, codes)
