"""Penalties on coefficients. A penalty never sees X or the loss."""

from dataclasses import dataclass

import numpy as np

from truefit.arrays import Array, inner, plain
from truefit.caching import cached_property
from truefit.kernels import penalty as kernels

_NO_BOUNDS = np.array([[-np.inf], [np.inf]])
_ABSENT = plain(np.empty(0))


@dataclass(frozen=True)
class Penalty:
    """Σ l1·|w| + ½ l2·w² over the columns, with w held to lower ≤ w ≤ upper.

    Each field has one entry for a column, and applies to all K outputs. `None` is no such term.
    """

    l2: Array
    l1: Array | None = None
    bounds: tuple[Array, Array] | None = None

    @property
    def smooth(self) -> bool:
        return self.l1 is None and self.bounds is None

    @cached_property
    def free(self) -> Array:
        """Which columns carry no penalty, though they may be bounded."""
        return self.l2 == 0 if self.l1 is None else (self.l2 == 0) & (self.l1 == 0)

    @cached_property
    def unconstrained(self) -> Array:
        """The positions of the columns with neither a penalty nor a bound."""
        if self.bounds is None:
            return np.flatnonzero(self.free)
        return np.flatnonzero(self.free & np.isinf(self.bounds).all(axis=0))

    @cached_property
    def terms(self) -> tuple[Array, Array, Array, Array]:
        """l1, l2, lower and upper, with the absent terms filled in."""
        l1 = np.zeros(len(self.l2)) if self.l1 is None else self.l1
        lower, upper = self.bounds or _NO_BOUNDS.repeat(len(l1), axis=1)
        return l1, self.l2, lower, upper

    def scaled(self, strength: float) -> "Penalty":
        l1 = None if self.l1 is None or strength == 0 else self.l1 * strength
        return Penalty(self.l2 * strength, l1, self.bounds)

    def columns(self, index: Array) -> "Penalty":
        l1 = None if self.l1 is None else self.l1[index]
        bounds = self.bounds and (self.bounds[0][index], self.bounds[1][index])
        return Penalty(self.l2[index], l1, bounds)

    def value(self, coef: Array) -> float:
        value = 0.5 * inner(coef * self.l2, coef)
        return value if self.l1 is None else value + float((np.abs(coef) @ self.l1).sum())

    def values(self, coef: Array) -> Array:
        """For each output."""
        values = 0.5 * np.vecdot(coef * self.l2, coef)
        return values if self.l1 is None else values + np.abs(coef) @ self.l1

    def clip(self, coef: Array) -> Array:
        return coef if self.bounds is None else np.clip(coef, *self.bounds)

    def move(self, coef: Array, step: Array) -> Array:
        """coef + step, landing exactly on a bound that the step was aimed at."""
        moved = coef + step
        for bound in self.bounds or ():
            moved = np.where(step == bound - coef, bound, moved)
        return self.clip(moved)

    def nearest(self, pull: Array, metric: Array) -> Array:
        """The minimum of ½ metric·w² − pull·w + penalty(w): the proximal step."""
        l1 = self.terms[0]
        return self.clip((pull - np.clip(pull, -l1, l1)) / (metric + self.l2))

    def excess(self, coef: Array, pull: Array) -> Array:
        """How far each `pull` lies outside the subgradients at `coef`: zero at the optimum."""
        out = np.empty(coef.shape)
        stacks = plain(np.atleast_2d(coef)), plain(np.atleast_2d(pull)), np.atleast_2d(out)
        kernels.excess(self._columns, *stacks)
        return out

    def slack(
        self, coef: Array, pull: Array, rounding: Array, together: bool = True
    ) -> tuple[Array, Array]:
        """For each output, the largest s ≤ 1 that makes the conjugate finite at s·pull, and

            penalty(coef) + conjugate(s·pull) − s·pull·coef.

        Outputs that belong `together` share one s. An excess no larger than `rounding` is not in
        the data but in the sum that gave `pull`.
        """
        out, noise = np.empty((2, len(coef))), plain(rounding.reshape(-1, len(self.l2)))
        kernels.slack(self._columns, plain(coef), plain(pull), noise, together, out)
        return out[0], out[1]

    @cached_property
    def _columns(self) -> kernels.Columns:
        lower, upper = map(plain, self.bounds) if self.bounds else (_ABSENT, _ABSENT)
        l1 = _ABSENT if self.l1 is None else plain(self.l1)
        return kernels.Columns(l1, plain(self.l2), lower, upper)


def movable(coef: Array, l1: Array, lower: Array, upper: Array) -> Array:
    """The coefficients that are held neither at a bound nor, by an L1 term, at zero."""
    return (lower < coef) & (coef < upper) & ((coef != 0) | (l1 == 0))
