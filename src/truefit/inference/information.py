"""What an unpenalised fit keeps for its standard errors: sums over the rows, and never the rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from truefit.arrays import Array


@dataclass(frozen=True, eq=False)
class Root:
    """The factor of a Hessian H, as the solver left it, over K × p coefficients of X − `shift`."""

    shift: Array
    scale: Array
    kept: Array  # the coordinates that `packed` covers
    packed: Array  # their scaled Cholesky factor, column by column
    weak: Array  # further directions, of unit curvature
    null: Array  # directions that change no score
    empty: Array  # coordinates that change none
    rounding: float  # the precision in which H was formed
    stale: float  # the share by which any row's curvature has changed since

    @cached_property
    def error(self) -> float:
        """About the most by which a variance can be off, as a share of it."""
        if not self.rounding or not len(self.kept):
            return self.stale
        scaled = (self.basis() * self.scale)[: len(self.kept), self.kept]
        inverse = scaled.T @ scaled
        growth = (np.square(inverse).sum(axis=0) / inverse.diagonal()).max()
        # Sums of rounded data, such as pixels, have been seen to lose 16 units in the last place.
        return self.stale + 30 * self.rounding * float(growth)

    def basis(self) -> Array:
        """Rows B with B·H·B' = I, so that B'B is an inverse of H."""
        from scipy.linalg import lapack

        basis = np.zeros((len(self.kept), len(self.scale)))
        if len(self.kept):
            lower = np.tril(lapack.dtpttr(len(self.kept), self.packed, uplo="L")[0])
            basis[:, self.kept] = lapack.dtrtri(lower, lower=1)[0] / self.scale[self.kept]
        return np.vstack([basis, self.weak])

    def raw(self, directions: Array) -> Array:
        """Directions of the last axis's p coordinates, restated for the unshifted columns."""
        moved = directions.copy()
        moved[..., -1] -= directions @ self.shift
        return moved


@dataclass(frozen=True, eq=False)
class Information:
    rows: int  # with any weight
    weight: float  # their total
    whole: bool  # whether every weight is a whole number
    log_weights: float  # Σ log weight
    saturated: float  # the log-likelihood at which the loss would be zero
    losses: Array  # for each target
    null_losses: Array  # of the model without X
    root: Root | None  # None where it is too large to keep, or the solver had none
    earlier: Root | None = None  # where there is no optimum, the root one step before

    def of_target(self, at: int) -> "Information":
        own = slice(at, at + 1)
        return replace(self, losses=self.losses[own], null_losses=self.null_losses[own])

    def count(self, frequencies: bool | None = None) -> float:
        """The number of observations. By default, whole weights count rows and others do not."""
        return self.weight if (self.whole if frequencies is None else frequencies) else self.rows
