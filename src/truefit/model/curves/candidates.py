"""The curves and interactions on offer, and a quick estimate of what each would gain."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from truefit.model.curves.evidence import Prior, Residuals
from truefit.tables.features import spans, to_sparse
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.numeric import Missing, Slope, Spline, find_knots
from truefit.tables.terms.product import Factor, Product

_CURVE_PIECES = 2, 5, 16, 64
_PAIR_PIECES = 3, 8
_PAIR_LEVELS = 32
_PAIR_WIDTH = 400
_CURVE_HURDLE, _PAIR_HURDLE = 0.0, 1.0  # in log evidence; there are many more pairs
_SURPRISE = 5.0
_STRENGTHS = 4.0 ** np.arange(-1, 7)  # candidate penalties, times the noise
_BLOCK_ROWS = 4096


class Offer(NamedTuple):
    gain: float  # in log evidence
    rivals: int  # the terms of its kind that were screened
    prior: Prior

    @property
    def beyond_chance(self) -> bool:
        """Among m useless terms, the chance of a Bayes factor above k·m is at most 1/k."""
        return self.gain > np.log(_SURPRISE * self.rivals)


def curves_of(term: Term, rows: Rows) -> list[Spline]:
    """Spline bases from coarse to fine. Together they can be as smooth as the data suggest."""
    return _splines(term, rows, _CURVE_PIECES)


def factors_of(term: Term, rows: Rows) -> list[Factor]:
    """The forms in which a linear term may enter an interaction."""
    if isinstance(term, Levels):
        if term.width <= _PAIR_LEVELS:
            return [term]
        return [Levels(term.source, term.levels[: _PAIR_LEVELS - 1], other=True)]
    if not isinstance(term, Slope):
        return [term] if isinstance(term, Missing) else []
    x = rows.numbers(term.source, term.fill)
    low, high = np.quantile(x, [0.005, 0.995], method="nearest").tolist()
    if low == high:
        return []
    line = Slope(term.source, term.fill, (low, high), float(x.clip(low, high).mean()))
    whole = len(_knots(term, rows)) - 1
    pieces = (_PAIR_PIECES[0], whole) if whole < _PAIR_LEVELS else _PAIR_PIECES
    return [line, *_splines(term, rows, pieces)]


def _knots(term: Slope, rows: Rows) -> tuple[float, ...]:
    return rows.once(
        (term.source, "knots"), lambda: find_knots(rows.numbers(term.source, term.fill))
    )


def _splines(term: Term, rows: Rows, pieces: Sequence[int]) -> list[Spline]:
    if not isinstance(term, Slope) or len(knots := _knots(term, rows)) < 3:
        return []
    counts = sorted({min(count, len(knots) - 1) for count in pieces})
    return [Spline(term.source, term.fill, knots, count) for count in counts]


def scale_of(term: Term, rows: Rows) -> float:
    if isinstance(term, Product):
        return scale_of(term.left, rows) * scale_of(term.right, rows)
    if not isinstance(term, Slope):
        return 1.0
    return rows.once((term, "scale"), lambda: float(term.encode(rows).var()) or 1.0)


class Screen:
    """Scores every curve, and every pair of factors, against the residuals of a fit.

    The score is the evidence that a term would have if its features were orthogonal to each other
    and to the model's. It takes two matrix products for all pairs at once.
    """

    def __init__(self, curves: Sequence[Spline], factors: Sequence[Factor], rows: Rows) -> None:
        self.curves, self.factors, self.rows = curves, factors, rows
        self.pair_basis: Any = None
        if factors:  # free of units, which could overflow single precision
            units = np.repeat(
                [scale_of(f, rows) ** -0.5 for f in factors], [f.width for f in factors]
            )
            basis = to_sparse(factors, rows)
            basis.data *= units[basis.indices]
            self.pair_basis = basis.astype(np.float32)

    def curve_offers(self, residuals: Residuals) -> Iterator[Offer]:
        if not self.curves:
            return
        pulls, stiffness = [], []
        for curve in self.curves:
            block = curve.encode(self.rows)
            pulls.append(np.square(block.sums(residuals.slope)).sum(axis=1) / residuals.noise)
            squares = replace(block, value=np.square(block.value))
            stiffness.append(squares.sums(residuals.curvature[:, None])[:, 0])
        gains, penalties = _best_gains(
            np.concatenate(pulls), np.concatenate(stiffness), self.curves, residuals
        )
        for curve, gain, penalty in zip(self.curves, gains, penalties, strict=True):
            yield Offer(gain, len(gains), Prior(curve, 1.0, 1 / penalty, _CURVE_HURDLE))

    def pair_offers(self, residuals: Residuals) -> Iterator[Offer]:
        if self.pair_basis is None:
            return
        gains, penalties = _best_gains(*self._pair_sums(residuals), self.factors, residuals)
        sources = np.unique([str(f.source) for f in self.factors], return_inverse=True)[1]
        widths = np.array([factor.width for factor in self.factors])
        allowed = np.triu((sources[:, None] != sources) & (np.outer(widths, widths) <= _PAIR_WIDTH))
        rivals = int(allowed.sum())
        for i, j in zip(*np.nonzero(allowed & (gains > 0)), strict=True):
            pair = Product(self.factors[i], self.factors[j])
            prior = Prior(pair, scale_of(pair, self.rows), 1 / penalties[i, j], _PAIR_HURDLE)
            yield Offer(gains[i, j], rivals, prior)

    def _pair_sums(self, residuals: Residuals) -> tuple[np.ndarray, np.ndarray]:
        """The squared gradient and the curvature for each product of two centred features."""
        basis, width = self.pair_basis, self.pair_basis.shape[1]
        means = (residuals.curvature @ basis / residuals.curvature.sum()).astype(np.float32)
        slopes = (residuals.slope / np.sqrt(residuals.noise)).astype(np.float32)
        gradients = np.zeros((slopes.shape[1], width, width), np.float32)
        stiffness = np.zeros(gradients.shape[1:])
        for start in range(0, self.rows.count, _BLOCK_ROWS):
            span = slice(start, start + _BLOCK_ROWS)
            block = basis[span].toarray() - means
            for gradient, slope in zip(gradients, slopes[span].T, strict=True):
                gradient += (block * slope[:, None]).T @ block
            squares = np.square(block) * np.sqrt(residuals.curvature[span, None], dtype=np.float32)
            stiffness += squares.T @ squares
        return np.square(gradients).sum(axis=0), stiffness


def _best_gains(
    pull: np.ndarray, stiffness: np.ndarray, terms: Sequence[Term], residuals: Residuals
) -> tuple[np.ndarray, np.ndarray]:
    """For each term or pair of terms, the highest log evidence and the penalty that gives it."""
    starts = [span.start for _, span in spans(terms)]
    gains = []
    for penalty in _STRENGTHS:
        gain = pull / (stiffness + penalty) - residuals.outputs * np.log1p(stiffness / penalty)
        for axis in range(gain.ndim):
            gain = np.add.reduceat(gain, starts, axis)
        gains.append(gain / 2)
    return np.max(gains, axis=0), _STRENGTHS[np.argmax(gains, axis=0)]
