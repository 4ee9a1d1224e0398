"""A fit's coefficients, and the words for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from truefit.arrays import Array
from truefit.inference.summary import FitSummary
from truefit.losses import Loss


@dataclass(frozen=True)
class Fitted:
    title: str
    loss: Loss
    raw: Array  # K × p, with any intercept last
    intercept: bool
    names: Sequence[str]
    outputs: Sequence[str] = ()
    categories: Sequence[Sequence[int]] = ()  # each one's columns, the reference level first
    spared: Sequence[int] = ()  # columns to keep in place of others that they are aliased with

    def plain(self, *notes: str) -> FitSummary:
        """The coefficients alone."""
        order = self.order(np.ones(self.raw.shape[1], bool))
        coef = self.raw[:, order]
        names = tuple(map([*self.names, "(intercept)"].__getitem__, order.tolist()))
        outputs = tuple(self.outputs) if len(coef) > 1 else ()
        return FitSummary(self.title, names, coef if outputs else coef[0], outputs, notes=notes)

    def order(self, shown: Array) -> Array:
        """The positions of those columns, with the intercept first."""
        return np.roll(np.flatnonzero(shown), int(self.intercept))

    def by_target(self) -> list["Fitted"]:
        """Least squares may have several targets, and each gets a table of its own."""
        if not self.loss.quadratic or len(self.raw) == 1:
            return [self]
        return [
            replace(self, title=f"{self.title}, target {at}", raw=raw[None])
            for at, raw in enumerate(self.raw)
        ]
