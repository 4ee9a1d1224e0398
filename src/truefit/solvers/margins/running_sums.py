"""The gradient and Hessian of a loss in linear and quadratic pieces, from each row's slope."""

import numpy as np

from truefit.arrays import Array
from truefit.problem import Data

HELD = 2**16  # entries of X, up to which it is copied


class HeldSums:
    """For a small X, as plain products."""

    def __init__(self, data: Data) -> None:
        self._values = data.design.toarray()
        self._weighted = np.ascontiguousarray(data.weigh(self._values.T).T)

    def scores(self, coef: Array) -> Array:
        return self._values @ coef

    def at(self, slopes: Array, bent: Array) -> tuple[Array, Array]:
        """The weighted sum of slope · x, and that of xx' over the bent rows."""
        rows = bent.nonzero()[0]
        return slopes @ self._weighted, self._values.take(rows, 0).T @ self._weighted.take(rows, 0)


class RunningSums:
    """The same sums, each corrected by the rows that have changed since the last."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self._slopes, self._bent = np.zeros(data.rows), np.zeros(data.rows, bool)
        self._slope, self._gram = np.zeros(data.width), np.zeros((data.width,) * 2)

    def scores(self, coef: Array) -> Array:
        return self._data.each_row(lambda block: block.design.matvec(coef[None]))[0]

    def at(self, slopes: Array, bent: Array) -> tuple[Array, Array]:
        def terms(block: Data) -> tuple[Array, Array | float]:
            now, before = bent[block.span], self._bent[block.span]
            gram: Array | float = 0.0
            for sign, rows in ((1, now > before), (-1, now < before)):
                if rows.any():
                    gram += sign * block.design.gram(block.weigh(1.0 * rows))
            more = block.weigh(slopes[block.span] - self._slopes[block.span])
            return block.design.rmatvec(more[None])[0], gram

        changed = _changes(self._slope, self._slopes, slopes) | _changes(
            self._gram, self._bent, bent
        )
        if count := np.count_nonzero(changed):
            few = count < len(changed) / (4 if self._data.design.dense else 16)
            rows = np.flatnonzero(changed) if few else None
            slope, gram = self._data.total(terms, self._gram.size, rows)
            self._slope += slope
            self._gram += gram
        self._slopes[:], self._bent[:] = slopes, bent
        return self._slope, self._gram


def sums_for(data: Data) -> HeldSums | RunningSums:
    return HeldSums(data) if data.rows * data.width < HELD else RunningSums(data)


def _changes(total: Array, held: Array, wanted: Array) -> Array:
    """The rows whose terms must change. If it is no more work, the `total` starts again from
    zero, which also clears its rounding."""
    changed, needed = wanted != held, wanted != 0
    if np.count_nonzero(needed) > np.count_nonzero(changed):
        return changed
    total[:], held[:] = 0, 0
    return needed
