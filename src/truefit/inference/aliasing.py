"""Where many coefficients give the same fit, the one set with zeros in the columns left out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from truefit.arrays import Array
from truefit.inference.information import Root

TAKES_PART = 1e-6  # of a dependency among scaled columns


@dataclass(frozen=True)
class Aliasing:
    """Each of the `dropped` columns is minus its row of `recipes` times the other columns."""

    dropped: Array
    recipes: Array  # for the unshifted columns, with 1 in the dropped column's own place
    shares: Array  # the same, in size and for scaled columns
    references: list[int]  # those among the dropped that are a category's reference level
    empty: Array  # which columns never vary

    @classmethod
    def of(
        cls,
        root: Root,
        categories: Sequence[Sequence[int]],
        intercept: bool,
        spared: Sequence[int] = (),
    ) -> "Aliasing":
        """Drop the first level of each category, and then, as R does, the later columns.

        The `spared` are dropped only if no others will do.
        """
        width = len(root.shift)
        empty = root.empty.reshape(-1, width).min(axis=0)
        scale = np.where(empty, 1.0, root.scale.reshape(-1, width).max(axis=0))
        null = _orthonormal(root.null.reshape(-1, width) * scale * ~empty)
        firsts = [int(j) for levels in categories for j in [j for j in levels if not empty[j]][:1]]
        # With no intercept, the first category takes its place and keeps every level.
        firsts = firsts if intercept else firsts[:0:-1]
        later = np.setdiff1d(np.arange(width - intercept), spared)[::-1].tolist()
        candidates = dict.fromkeys([*firsts, *later, *reversed(spared)])
        dropped = _independent(null, list(candidates))
        shares = np.linalg.solve(null[:, dropped], null)
        shares[np.abs(shares) < 1e-11] = 0
        recipes = root.raw(shares / scale * scale[dropped, None])
        references = [column for column in firsts if column in dropped or empty[column]]
        return cls(dropped, recipes, np.abs(shares), references, empty)

    def restate(self, raw: Array) -> Array:
        """Coefficients, or changes in them, that give the same scores without the dropped."""
        return raw - raw[..., self.dropped] @ self.recipes if len(self.dropped) else raw

    def causes(self, column: int) -> Array:
        """The columns that determine a dropped one."""
        shares = self.shares[self.dropped.tolist().index(column)]
        return np.setdiff1d(np.flatnonzero(shares > 1e-9 * shares.max()), [column])


def _orthonormal(rows: Array) -> Array:
    """A basis of the rows' span. With several outputs, they repeat each dependency."""
    lengths = np.linalg.norm(rows, axis=1)
    if not lengths.any():
        return rows[:0]
    real = lengths > 1e-9 * lengths.max()
    _, sizes, axes = np.linalg.svd(rows[real] / lengths[real, None], full_matrices=False)
    return axes[sizes > 1e-8]


def _independent(null: Array, candidates: list[int]) -> Array:
    """The earliest candidates whose leaving out removes every dependency."""
    left, chosen = null.copy(), list[int]()
    for column in candidates:
        if len(chosen) < len(null) and (size := np.linalg.norm(left[:, column])) > TAKES_PART:
            direction = left[:, column] / size
            left -= np.outer(direction, direction @ left)
            chosen.append(column)
    return np.array(chosen, np.intp)
