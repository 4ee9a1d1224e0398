"""The kernel matrix of a set of rows, never held whole, with a bounded cache of its rows."""

import threading
from collections.abc import Sequence

import numpy as np

from truefit.arrays import Array
from truefit.design.similarity import Kernel, Points

DEAR = 48  # entries in a row, from which reading a kernel value is cheaper than computing it


class Segments:
    """Kernel values between any row and one group of rows, such as a class.

    Rows are kept as they come until the room is used, and never evicted, so that problems on
    other threads can read them without a lock.
    """

    def __init__(self, kernel: Kernel, points: Points, group: slice, room: float) -> None:
        """`room` is in bytes."""
        self._kernel, self._points, self._group = kernel, points, points[group]
        dear = points.index is None and (points.entries >= DEAR or kernel.name == "laplacian")
        self.cached = dear
        slots = min(len(points), int(room / 8 / max(1, len(self._group)))) if dear else 0
        self._values = np.empty((slots, len(self._group)))
        self._slots = np.full(len(points), -1)
        self._used = 0
        self._lock = threading.Lock()

    def times(self, coefs: Array, rows: Array) -> Array:
        """Σ coefs[i] · K(rows[i], group)."""
        out = np.zeros(len(self._group))
        slots = self._slots[rows]
        for batch in np.array_split(held := np.flatnonzero(slots >= 0), 1 + len(held) // 64):
            out += coefs[batch] @ self._values[slots[batch]]
        missing = np.flatnonzero(slots < 0)
        with self._lock:
            first = self._used
            self._used = last = min(first + len(missing), len(self._values))
        kept, passing = np.split(missing, [last - first])
        for part, keep in ((kept, self._values[first:last]), (passing, None)):
            if len(part):
                centres = self._points[rows[part]]
                out += self._kernel.times(coefs[None, part], centres, self._group, keep)[0]
        self._slots[rows[kept]] = np.arange(first, last)
        return out


class KernelMatrix:
    """The matrix among the rows of some groups. `segments[a][b]` serves group a against group b."""

    def __init__(
        self,
        kernel: Kernel,
        points: Points,
        groups: Sequence[slice],
        segments: list[list[Segments]],
    ) -> None:
        self._kernel, self._points, self._segments = kernel, points, segments
        self.rows = np.concatenate([np.arange(group.start, group.stop) for group in groups])
        self._group_of = np.repeat(np.arange(len(groups)), [g.stop - g.start for g in groups])

    @classmethod
    def of(cls, kernel: Kernel, points: Points, room: float) -> "KernelMatrix":
        everyone = slice(0, len(points))
        return cls(kernel, points, [everyone], [[Segments(kernel, points, everyone, room)]])

    @property
    def cached(self) -> bool:
        return self._segments[0][0].cached

    def part(self, rows: Array) -> "KernelMatrix":
        return KernelMatrix.of(self._kernel, self._points[self.rows[rows]], 0)

    def block(self, first: Array, second: Array) -> Array:
        out = np.empty((len(first), len(second)))
        centres, rows = self._points[self.rows[first]], self._points[self.rows[second]]
        self._kernel.times(np.empty((0, len(first))), centres, rows, out)
        return out

    def times(self, coefs: Array, chosen: Array) -> Array:
        """Σ coefs[i] · K(chosen[i], ·)."""
        out = np.zeros(len(self.rows))
        for group, against in enumerate(self._segments):
            own = self._group_of[chosen] == group
            out += np.concatenate(
                [one.times(coefs[own], self.rows[chosen[own]]) for one in against]
            )
        return out
