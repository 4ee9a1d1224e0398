"""What an online model remembers between calls."""

import copy
from dataclasses import dataclass, replace

import numpy as np

from truefit.arrays import Array

FAR = 0.55  # of the mean square; a median leaves at most a half of it to the mean


@dataclass(eq=False)
class OnlineState:
    """All that a later call needs to go on. Weights are for the shifted columns, intercept last."""

    seed: int
    shift: np.ndarray
    weights: np.ndarray
    sums: np.ndarray  # of the weights over the averaged steps
    averaged: np.ndarray  # how many steps that is, for each output
    paid: np.ndarray
    owed: np.ndarray
    steps: np.ndarray
    sizes: np.ndarray  # of the columns: see `scaling.measure`
    totals: np.ndarray  # over the rows measured: their number, their weight, and weighted y and y²
    passes: int = 0
    cut: float = 1.0  # what stalls have left of the step
    top_share: float = 0.0  # of a row's reach, the part along the steepest direction

    def __post_init__(self) -> None:
        # Kernels check no index, and these may come from a file.
        outputs, width = self.weights.shape
        matrices = {self.sums.shape, self.paid.shape} - {(outputs, 0), (outputs, width)}
        vectors = {self.averaged.shape, self.owed.shape, self.steps.shape} - {(outputs,)}
        if (
            matrices
            or vectors
            or (self.shift.shape, self.sizes.shape) != ((width - 1,), (3, width - 1))
        ):
            raise ValueError("the parts of the online state do not match in size")

    @classmethod
    def start(cls, outputs: int, shift: Array, seed: int) -> "OnlineState":
        unused, counts = np.zeros((outputs, 0)), np.zeros(outputs, np.int64)
        weights, sizes = np.zeros((outputs, len(shift) + 1)), np.zeros((3, len(shift)))
        owed = np.zeros(outputs)
        return cls(
            seed, shift, weights, unused, counts, unused, owed, counts.copy(), sizes, np.zeros(4)
        )

    def copy(self) -> "OnlineState":
        return replace(self, **{name: copy.copy(value) for name, value in vars(self).items()})

    def recentre(self) -> bool:
        """Shift to its mean each column that a stream has carried far from its first median."""
        rows, (_, squares, sums) = self.totals[0], self.sizes
        full = np.flatnonzero(self.sizes[0] > FAR * rows)  # no other's mean can be so large
        far = full[sums[full] * (sums[full] / rows) > FAR * squares[full]]
        means = sums[far] / rows
        self.shift[far] += means
        for part in (self.weights, self.sums) if self.sums.size else (self.weights,):
            part[:, -1] += part[:, far] @ means
        spreads = np.maximum(squares[far] - rows * means**2, 1e-12 * squares[far])
        self.sizes[0, far], self.sizes[1, far], self.sizes[2, far] = rows, spreads, 0
        return bool(len(far))

    def widened(self, places: list[int]) -> "OnlineState":
        """With a column that has always been zero before each of these."""
        parts = {
            name: getattr(self, name) for name in ("shift", "weights", "sums", "paid", "sizes")
        }
        wider = {name: np.insert(part, places, 0, -1) for name, part in parts.items() if part.size}
        return replace(self, **wider)  # type: ignore[arg-type]
