"""The kernel matrix of a set of rows, never held whole, with a bounded cache of its rows."""

import threading
from collections.abc import Sequence

import numpy as np

from truefit.arrays import Array
from truefit.design.similarity import Kernel, Points
from truefit.kernels.similarity import add_rows

DEAR = 60  # entries in a row, from which reading a kernel value is cheaper than computing it


class Segments:
    """Kernel values between any row and one group of rows, such as a class.

    Rows are kept as they come until the room is used, and never evicted, so that problems on
    other threads can read them without a lock.
    """

    def __init__(self, kernel: Kernel, points: Points, group: slice, room: float) -> None:
        """`room` is in bytes."""
        self._kernel, self._points, self._group = kernel, points, points[group]
        self.cached = room > 0 and (points.entries >= DEAR or kernel.name == "laplacian")
        slots = min(len(points), int(room / 8 / max(1, len(self._group)))) if self.cached else 0
        self._values = np.empty((slots, len(self._group)))
        self._slots = np.full(len(points), -1)
        self._used = 0
        self._lock = threading.Lock()

    def times(self, coefs: Array, rows: Array) -> Array:
        """Σ coefs[i] · K(rows[i], group)."""
        missing = rows[self._slots[rows] < 0]
        with self._lock:
            first = self._used
            self._used = last = min(first + len(missing), len(self._values))
        if last > first:
            kept = missing[: last - first]
            self._kernel.between(self._points[kept], self._group, self._values[first:last])
            self._slots[kept] = np.arange(first, last)
        slots = self._slots[rows]
        held = slots >= 0
        out = self._kernel.times(coefs[None, ~held], self._points[rows[~held]], self._group)[0]
        if held.any():
            add_rows(self._values, slots[held], coefs[held], out)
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
        return self._kernel.between(self._points[self.rows[first]], self._points[self.rows[second]])

    def times(self, coefs: Array, chosen: Array) -> Array:
        """Σ coefs[i] · K(chosen[i], ·)."""
        if not self.cached:
            centres = self._points[self.rows[chosen]]
            return self._kernel.times(coefs[None], centres, self._points[self.rows])[0]
        out = np.zeros(len(self.rows))
        for group, against in enumerate(self._segments):
            own = self._group_of[chosen] == group
            out += np.concatenate(
                [one.times(coefs[own], self.rows[chosen[own]]) for one in against]
            )
        return out
