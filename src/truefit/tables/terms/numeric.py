"""Terms of a number: its slope, whether it is missing, and a spline basis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from truefit.tables.terms.base import Slots, Term
from truefit.tables.terms.inputs import Input, Rows

_BLOCK_NUMBERS = 1 << 17  # which stay in the cache


@dataclass(frozen=True)
class Slope(Term):
    """The number itself: `fill` where missing, held within `limits`, less `centre`."""

    source: Input
    fill: float
    limits: tuple[float, float] | None = None
    centre: float = 0.0

    storage = "dense"
    width = 1

    def names(self) -> list[str]:
        return [f"({self.source} - {self.centre:.4g})" if self.centre else str(self.source)]

    def encode(self, rows: Rows) -> np.ndarray:
        x = rows.numbers(self.source, self.fill)
        if self.limits is not None:
            x = x.clip(*self.limits)
        return (x - self.centre if self.centre else x)[:, None]


class Slopes:
    """The slopes of many columns, applied to their weights by matrix products."""

    def __init__(self, slopes: Sequence[Slope], coef: np.ndarray) -> None:
        self.columns, self.coef = [slope.source.column for slope in slopes], coef
        settings = [(s.fill, s.centre, *(s.limits or (-np.inf, np.inf))) for s in slopes]
        self.fills, self.centres, self.low, self.high = np.array(settings).reshape(-1, 4).T
        self.plain = not any(slope.limits or slope.centre for slope in slopes)

    def add_to(self, scores: np.ndarray, rows: Rows) -> None:
        step = max(4, self.coef.shape[1], _BLOCK_NUMBERS // max(rows.count, 1))
        for start in range(0, len(self.columns), step):
            some = slice(start, start + step)
            X = rows.matrix(self.columns[some], self.fills[some]).T
            if not self.plain:
                X = X.clip(self.low[some], self.high[some]) - self.centres[some]
            scores += X @ self.coef[some]


@dataclass(frozen=True)
class Missing(Term):
    source: Input

    storage = "dense"
    width = 1

    def names(self) -> list[str]:
        return [f"{self.source} is missing"]

    def encode(self, rows: Rows) -> np.ndarray:
        return rows.absent(self.source).astype(np.float64)[:, None]


@dataclass(frozen=True)
class Spline(Term):
    """Linear B-splines on equal `pieces` of the scale on which the `knots` are evenly spaced.

    Any weighting of them is a broken line in the number, level beyond the outer knots.
    """

    source: Input
    fill: float
    knots: tuple[float, ...]
    pieces: int

    storage = "sparse"

    def __post_init__(self) -> None:
        if not 0 < self.pieces < len(self.knots):
            raise ValueError("a spline needs more knots than pieces")

    @property
    def width(self) -> int:
        return self.pieces + 1

    def __hash__(self) -> int:
        return hash((self.source, self.pieces))

    @cached_property
    def _scale(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.knots), np.linspace(0, 1, len(self.knots))

    def peaks(self) -> np.ndarray:
        """The number at which each feature is 1."""
        return np.interp(np.linspace(0, 1, self.width), *self._scale[::-1])

    def names(self) -> list[str]:
        return [f"{self.source} near {peak:.6g}" for peak in self.peaks()]

    def ranks(self, rows: Rows) -> np.ndarray:
        """Each number's place among the knots, from 0 to 1."""
        return rows.once(
            (self.source, self.fill, self.knots),
            lambda: np.interp(rows.numbers(self.source, self.fill), *self._scale),
        )

    def encode(self, rows: Rows) -> Slots:
        place = self.ranks(rows) * self.pieces
        piece = np.minimum(place.astype(np.int32), self.pieces - 1)
        along = place - piece
        return Slots(np.array([piece, piece + 1]), np.array([1 - along, along]), self.width)


def find_knots(x: np.ndarray, most: int = 65) -> tuple[float, ...]:
    """Quantiles of `x`. Where ties swallow many of them, quantiles of its distinct values too."""
    ordered = np.sort(x)
    distinct = ordered[np.r_[True, ordered[1:] > ordered[:-1]]]
    if len(distinct) <= most:
        return tuple(distinct.tolist())

    def quantiles(values: np.ndarray, count: int) -> np.ndarray:
        return values[np.linspace(0, len(values) - 1, count).round().astype(int)]

    knots = np.unique(quantiles(ordered, most))
    return tuple(np.union1d(knots, quantiles(distinct, most - len(knots))).tolist())
