"""The rows of a kernel machine that are being moved, with their part of the kernel matrix."""

import numpy as np

from truefit.arrays import Array
from truefit.kernels.pairs import place_rows
from truefit.solvers.kernel.cache import KernelMatrix

LARGEST_SET = 4096


class WorkingSet:
    """A row keeps its place in `gram` for as long as it is a member."""

    def __init__(self, matrix: KernelMatrix, entering: int, staying: int) -> None:
        """A renewal admits at most `entering` rows, and keeps at most `staying` free ones."""
        self._matrix, self.entering, self.staying = matrix, entering, staying
        self.members, self.gram = np.empty(0, np.intp), np.empty((0, 0))
        self._ages = np.empty(0, np.intp)

    def renew(self, prices: Array, offenders: Array) -> None:
        """Keep the newest members that are between their bounds, and add the worst offenders."""
        newest = np.argsort(self._ages, kind="stable")
        inside = newest[np.equal(*prices[:, self.members[newest]])]
        kept = self.members[inside[: min(self.staying, LARGEST_SET - self.entering)]]
        wanted = offenders.copy()
        wanted[kept] = False
        rows, half = np.flatnonzero(wanted), self.entering // 2
        if len(rows) > self.entering:
            wanted[:] = False
            for side in (prices[0, rows], -prices[1, rows]):
                wanted[rows[np.argpartition(side, half)[:half]]] = True
        self._ages = np.where(wanted[self.members], 0, self._ages + 1)
        wanted[kept] = True
        vacant = newest[~wanted[self.members[newest]]][::-1]
        wanted[self.members] = False
        if len(new := np.flatnonzero(wanted)):
            self._admit(new, vacant[: len(new)])

    def _admit(self, new: Array, places: Array) -> None:
        if more := len(new) - len(places):
            size = len(self.members)
            places = np.append(places, np.arange(size, size + more))
            self.members, self._ages = (
                np.resize(a, size + more) for a in (self.members, self._ages)
            )
            self.gram, before = np.empty((size + more,) * 2), self.gram
            self.gram[:size, :size] = before
        self.members[places], self._ages[places] = new, 0
        place_rows(self.gram, places, self._matrix.block(new, self.members))
