"""Any number of rows under squared loss, held as their mean and a triangular factor.

The loss and the columns' scales depend on the rows only through their total weight, mean and
scatter. New rows join by Householder QR, which does not square the condition number.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import lapack, qr

from truefit.arrays import Array
from truefit.design import Dense, Design
from truefit.problem.data import Data, require_finite

TILE_ENTRIES = 2**19


@dataclass(frozen=True, eq=False)
class Scatter:
    """Of [X, y]. The mean is `origin + offset`, and root'·root is the scatter about it."""

    weight: float
    origin: Array
    offset: Array
    root: Array
    weighing: Array

    @classmethod
    def empty(cls, order: int) -> "Scatter":
        return cls(0.0, np.zeros(order), np.zeros(order), np.zeros((order, order)), np.zeros(3))

    def plus(self, features: Design, y: Array, weights: Array | None) -> "Scatter":
        rows = np.arange(features.shape[0]) if weights is None else np.flatnonzero(weights)
        step = max(TILE_ENTRIES // len(self.root), len(self.root))
        scatter = replace(self, weighing=self.weighing + Data(features, y, weights).weighing)
        for tile in (rows[start : start + step] for start in range(0, len(rows), step)):
            values = np.column_stack([features.rows(tile).toarray(raw=True), y[:, tile].T])
            scatter = scatter._joined(
                values, np.ones(len(tile)) if weights is None else weights[tile]
            )
        return scatter

    def spread_over(self, places: Array, order: int) -> "Scatter":
        """With its columns at those ascending places, among others that were zero in every row."""
        (origin, offset), root = np.zeros((2, order)), np.zeros((order, order))
        origin[places], offset[places], root[np.ix_(places, places)] = (
            self.origin,
            self.offset,
            self.root,
        )
        return replace(self, origin=origin, offset=offset, root=root)

    def stand_ins(self, width: int, centred: bool) -> tuple[Dense, Array, Array]:
        """X, y and weights of a few rows with this weight and scatter, and this mean or zero."""
        root = self._cleaned(width)
        steps = root * (len(root) / self.weight) ** 0.5
        rows = np.vstack([steps, -steps]) + (0 if centred else self.origin + self.offset)
        weights = np.full(len(rows), self.weight / len(rows))
        return Dense(rows[:, :width].copy()), rows[:, width:].T.copy(), weights

    @np.errstate(all="ignore")
    def _joined(self, values: Array, weights: Array) -> "Scatter":
        origin = self.origin if self.weight else values[0].copy()
        values -= origin
        added = float(weights.sum())
        weight, mean = self.weight + added, require_finite(weights @ values / added)
        values -= mean
        values *= np.sqrt(weights)[:, None]
        between = (mean - self.offset) * (self.weight * added / weight) ** 0.5
        block = min(32, len(origin))
        root = lapack.dtpqrt(0, block, self.root, np.vstack([values, between]), overwrite_b=1)[0]
        offset = self.offset + (mean - self.offset) * (added / weight)
        return replace(self, weight=weight, origin=origin, offset=offset, root=require_finite(root))

    def _cleaned(self, width: int) -> Array:
        """The root without what rounding has left of aliased columns, which a solver would fit."""
        norms = np.linalg.norm(self.root[:, :width], axis=0)
        means = np.abs(self.origin + self.offset)[:width]
        noise = np.maximum(1e-12 * norms, 1e-14 * means * self.weight**0.5) + 1e-300
        rotation, triangle, _ = qr(self.root[:width, :width] / noise, pivoting=True)
        root = self.root.copy()
        root[:width] = rotation.T @ root[:width]
        root[np.count_nonzero(np.abs(triangle.diagonal()) > 1) : width, :width] = 0
        return root
