"""A sum over rows, taken in blocks that fit the cache and shared among the threads."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.design.base import Index
from truefit.sources.base import add_up

if TYPE_CHECKING:
    from truefit.problem.data import Data

BLOCK_ENTRIES = 2**19  # a block stays in cache from its first product to its last
BLOCK_ROWS = 2**15  # and so do its vectors of scores
SHARED_ENTRIES = 2**20  # below this, waking a second thread costs more than it saves
DEVICE_ENTRIES = 2**27  # a block whose copy is small beside a GPU's memory

Terms = Callable[["Data"], tuple[Any, ...]]


@np.errstate(all="ignore")  # what overflows is found in the sums
def total(data: "Data", terms: Terms, size: int, rows: Array | None) -> list[Any]:
    threads.stop_if_abandoned()
    if not data.on_host:
        return add_up(_on_device(data, terms)) or []
    step = _block_rows(data, max(size, data.width))
    if rows is None and step >= data.rows:
        return list(terms(data))

    def share(starts: range) -> list[Any] | None:
        spans = (slice(start, start + step) for start in starts)
        blocks = (data.subset(span if rows is None else _run(rows[span])) for span in spans)
        return add_up(list(terms(block)) for block in blocks)

    starts = range(0, data.rows if rows is None else len(rows), step)
    each = max(1, -(-len(starts) // threads.count()))
    shares = [starts[first : first + each] for first in range(0, len(starts), each)]
    return add_up(threads.parallel(share, shares)) or []


def _on_device(data: "Data", terms: Terms) -> Iterable[list[Any]]:
    step = max(1, DEVICE_ENTRIES // data.width)
    for start in range(0, data.rows, step):
        found = terms(data.subset(slice(start, min(start + step, data.rows))))
        yield [term if isinstance(term, list) else np.array(term)[()] for term in found]


def _block_rows(data: "Data", size: int) -> int:
    design = data.design
    products = min(size / data.width, design.row_entries)  # that each entry takes part in
    share = products / (16 if design.dense else 4)  # of a plain product's time
    if data.entries * max(1, share) <= SHARED_ENTRIES and data.rows <= 2 * BLOCK_ROWS:
        return data.rows
    # A block must hold enough work to repay adding its terms. Dense blocks may be copied.
    entries = max(BLOCK_ENTRIES, (3 if design.dense else 8) * size)
    wanted = min(entries / max(1.0, design.row_entries), max(BLOCK_ROWS, size))
    blocks = threads.count() * -(-data.rows // max(1, int(threads.count() * wanted)))
    return -(-data.rows // blocks)


def _run(rows: Array) -> Index:
    """Consecutive rows as a slice, which copies nothing."""
    return slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
