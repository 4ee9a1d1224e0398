"""How far from a prediction a new row's target, or its mean, may lie."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.inference.information import Information

TILE_ENTRIES = 2**20


@dataclass(frozen=True, eq=False)
class Spread:
    """The error in a prediction has the variance `level` + ‖directions · (x − centre) + offsets‖².

    Given `prior`, a variance for each coefficient, the directions are instead what the rows have
    taken off that.
    """

    centre: Array
    directions: Array
    offsets: Array
    noise: float  # the variance of a row of weight one
    weight: float  # of an average row
    df: float
    level: float = 0.0
    prior: Array | None = None
    unknown: int = 0  # the last so many directions are those that the fitted rows never took

    @classmethod
    def of_least_squares(
        cls, found: Information, intercept: bool, frequencies: bool | None = None
    ) -> "Spread":
        root = found.root
        assert root is not None
        basis, count = root.basis(), found.count(frequencies)
        if count <= len(basis):
            raise InputError("The fit leaves no residuals, so the noise cannot be estimated.")
        noise = 2 * float(found.losses[0]) / (count - len(basis))
        null = root.null / np.abs(root.null * root.scale).max(axis=1, keepdims=True)
        empty = np.eye(len(root.empty))[root.empty]
        directions = np.vstack([basis, null, empty]) * np.sqrt(noise)
        width = len(root.shift) - intercept
        offsets = directions[:, -1] * intercept
        sizes = noise, found.weight / count, count - len(basis)
        parts = root.shift[:width], directions[:, :width], offsets
        return cls(*parts, *sizes, unknown=len(null) + len(empty))

    def variances(self, X: Any) -> Array:
        """For the rows of an array or CSR matrix. NaN where the fit does not determine the mean."""
        step = max(1, TILE_ENTRIES // max(1, len(self.directions)))
        tiles = [self._variances(X[start : start + step]) for start in range(0, X.shape[0], step)]
        return np.concatenate([np.empty(0), *tiles])

    def half_widths(
        self, variances: Array, level: Any, weights: Any = None, mean: bool = False
    ) -> Array:
        """Of the intervals for new rows, by default of average weight, or for their `mean`."""
        with np.errstate(divide="ignore"):
            noise = 0.0 if mean else self.noise / (self.weight if weights is None else weights)
        return critical_value(read_level(level), self.df) * np.sqrt(variances + self.level + noise)

    def _variances(self, X: Any) -> Array:
        dense = isinstance(X, np.ndarray)
        X, centre = (X - self.centre, 0 * self.centre) if dense else (X, self.centre)
        squares = np.square(X @ self.directions.T + (self.offsets - self.directions @ centre))
        known = len(self.directions) - self.unknown
        variances = squares[:, :known].sum(axis=1)
        if self.prior is not None:
            whole = (X * X) @ self.prior - X @ (2 * centre * self.prior) + centre**2 @ self.prior
            return np.maximum(whole - variances, 0)
        return np.where(squares[:, known:].sum(axis=1) > 1e-10 * variances, np.nan, variances)


def critical_value(level: float, df: float) -> float:
    """The t, or with infinite `df` the z, within ± which that share of the distribution lies."""
    from scipy.special import stdtrit

    return float(-stdtrit(df, (1 - level) / 2))


def read_level(level: Any, name: str = "level") -> float:
    if isinstance(level, Real) and 0 < float(level) < 1:
        return float(level)
    raise InputError(f"{name} must be a share between 0 and 1, such as 0.95, not {level!r}.")
