"""Rows in the order of a pass, as the kernels read them, with no copy of a large X."""

from collections.abc import Iterator

import numpy as np

from truefit import threads
from truefit.arrays import Array, frozen
from truefit.design import Design
from truefit.design.reading import read_in_place
from truefit.kernels.layouts import DenseRows, Rows, SparseRows
from truefit.kernels.order import RUN, deal, shuffle
from truefit.kernels.weights import Shift

COPIED_ENTRIES = 2**22  # up to here, a layout that kernels cannot read is converted once
PIECE_ENTRIES = 2**19  # beyond it, so much at a time
SHARED_ENTRIES = 2**19  # below this, a pass is not worth a second thread
WINDOW = 8192


def shuffled(rows: Array, seed: int, turn: int) -> Array:
    """Short runs of rows are dealt at random into windows, and each window is shuffled.

    This mixes sorted data as well as a full shuffle does, and reads memory in whole cache lines.
    """
    order = rows.copy()
    if len(rows) <= 2 * WINDOW:
        shuffle(order, seed, turn)
        return order
    runs, within = np.arange(-(-len(rows) // WINDOW) * WINDOW // RUN), np.arange(WINDOW)
    shuffle(runs, seed, 2 * turn)
    shuffle(within, seed, 2 * turn + 1)
    deal(rows, runs, within, order)
    return order


class Feed:
    """The rows of a design less `shift`."""

    def __init__(self, design: Design, shift: Array) -> None:
        self.design, self.by = design, frozen(shift)
        self._entries, self.shift = max(1.0, design.row_entries), None
        if not design.dense:
            columns = np.flatnonzero(shift != 0)
            slot = np.full(len(shift) if len(columns) else 0, -1, np.int32)
            slot[columns] = np.arange(len(columns))
            self.shift = Shift(columns.astype(np.uint32), shift[columns], slot)
        whole = design.shape[0] * design.row_entries <= COPIED_ENTRIES or read_in_place(design)
        self._whole = self._layout(design) if whole else None
        self.longest = design.shape[1] + 1  # the entries of a shifted row, and a spare one
        if isinstance(self._whole, SparseRows):
            self.longest = int(np.diff(self._whole.starts).max()) + len(columns) + 1

    def holds(self, batch: int) -> bool:
        """Whether a batch of this size can be read at once."""
        return self._whole is not None or batch == 1 or batch * self._entries <= PIECE_ENTRIES

    def repays_threads(self, rows: int, outputs: int) -> bool:
        return rows * (self._entries + 16) * outputs > SHARED_ENTRIES

    def pieces(self, order: Array, batch: int = 1) -> Iterator[tuple[Rows, Array, Array]]:
        """Whole batches at a time: a layout, the rows to read in it, and their places in X."""
        entries = PIECE_ENTRIES * (1 if self._whole is None else 16)
        size = batch * max(1, int(entries / self._entries) // batch)
        for start in range(0, len(order), size):
            threads.stop_if_abandoned()
            places = order[start : start + size]
            if self._whole is not None:
                yield self._whole, places, places
            else:
                yield self._layout(self.design.rows(places)), np.arange(len(places)), places

    def _layout(self, design: Design) -> Rows:
        layout = design.layout
        return layout._replace(shift=self.by) if isinstance(layout, DenseRows) else layout
