"""The curves and interactions on offer, and a quick estimate of what each would gain."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from truefit import threads
from truefit.arrays import frozen
from truefit.kernels.splines import spline_sums
from truefit.model.curves.evidence import Prior, Residuals
from truefit.tables.features import spans
from truefit.tables.terms.base import Slots, Term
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
_FORMS = 3  # of a pair's many forms, about so many share their luck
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
    low, high = np.sort(x)[[round(share * (len(x) - 1)) for share in (0.005, 0.995)]].tolist()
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

    def offers(self, residuals: Residuals) -> Iterator[Offer]:
        """The curves and then the pairs, the best of each first."""
        if self.curves:
            yield from self._curve_offers(residuals)
        if self.factors:
            yield from self._pair_offers(residuals)

    def confirms(self, offer: Offer, residuals: Residuals) -> bool:
        """Whether a pair is beyond chance on its principal axes too.

        Its own features overlap, which flatters its score.
        """
        pair, places = offer.prior.term, dict(spans(self.factors))
        assert isinstance(pair, Product)
        gram, pull = np.zeros((pair.width,) * 2), np.zeros((pair.width, residuals.slope.shape[1]))
        for span, block in self._centred(residuals):
            left, right = block[:, places[pair.left]], block[:, places[pair.right]]
            products = (left[:, :, None] * right[:, None]).reshape(len(block), -1)
            gram += (products.T * residuals.curvature[span]) @ products
            pull += products.T @ residuals.slope[span]
        stiffness, axes = np.linalg.eigh(gram)
        pulls = np.square(axes.T @ pull).sum(axis=1) / residuals.noise
        (gain,), _ = _best_gains(pulls, stiffness.clip(0), [pair], residuals)
        return gain > np.log(offer.rivals / _FORMS)

    def _curve_offers(self, residuals: Residuals) -> Iterator[Offer]:
        slope, curvature = np.ascontiguousarray(residuals.slope), frozen(residuals.curvature)

        def of_column(curves: list[Spline]) -> np.ndarray:
            first, pieces = curves[0], np.array([curve.pieces for curve in curves])
            x = frozen(np.ascontiguousarray(self.rows.numbers(first.source, first.fill)))
            out = np.zeros((pieces.sum() + len(pieces), slope.shape[1] + 1))
            spline_sums(x, np.array(first.knots), pieces, slope, curvature, out)
            return out

        columns = [list(run) for _, run in groupby(self.curves, lambda curve: curve.source)]
        sums = np.vstack(self._each(of_column, columns))
        pulls = np.square(sums[:, :-1]).sum(axis=1) / residuals.noise
        gains, penalties = _best_gains(pulls, sums[:, -1], self.curves, residuals)
        for at in np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > 0)]:
            prior = Prior(self.curves[at], 1.0, 1 / penalties[at], _CURVE_HURDLE)
            yield Offer(gains[at], len(gains), prior)

    def _pair_offers(self, residuals: Residuals) -> Iterator[Offer]:
        gains, penalties = _best_gains(*self._pair_sums(residuals), self.factors, residuals)
        sources = np.unique([str(f.source) for f in self.factors], return_inverse=True)[1]
        widths = np.array([factor.width for factor in self.factors])
        allowed = np.triu((sources[:, None] != sources) & (np.outer(widths, widths) <= _PAIR_WIDTH))
        rivals, found = int(allowed.sum()), np.argwhere(allowed & (gains > 0))
        for i, j in found[np.argsort(-gains[tuple(found.T)], kind="stable")]:
            pair = Product(self.factors[i], self.factors[j])
            prior = Prior(pair, scale_of(pair, self.rows), 1 / penalties[i, j], _PAIR_HURDLE)
            yield Offer(gains[i, j], rivals, prior)

    def _each(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        shared = self.rows.count >= _BLOCK_ROWS
        return threads.parallel(task, items) if shared else list(map(task, items))

    @cached_property
    def _basis(self) -> Slots:
        """The factors' features, free of units, which could overflow single precision."""

        def encoded(factor: Factor) -> Slots:
            block = Slots.of(factor.encode(self.rows))
            value = block.value * scale_of(factor, self.rows) ** -0.5
            return Slots(block.index, value.astype(np.float32), block.width)

        return Slots.beside(list(map(encoded, self.factors)))

    def _centred(self, residuals: Residuals) -> Iterator[tuple[slice, np.ndarray]]:
        """Blocks of rows, and those features of them less their means."""
        means = self._basis.sums(residuals.curvature) / residuals.curvature.sum()
        for start in range(0, self.rows.count, _BLOCK_ROWS):
            span = slice(start, start + _BLOCK_ROWS)
            block = self._basis.rows(span).toarray()
            block -= means.astype(np.float32)
            yield span, block

    def _pair_sums(self, residuals: Residuals) -> tuple[np.ndarray, np.ndarray]:
        """The squared gradient and the curvature for each product of two centred features."""
        slopes = (residuals.slope / np.sqrt(residuals.noise)).astype(np.float32)
        gradients = np.zeros((slopes.shape[1], *(self._basis.width,) * 2), np.float32)
        stiffness = np.zeros(gradients.shape[1:], np.float32)
        for span, block in self._centred(residuals):

            def add(output: int, span: slice = span, block: np.ndarray = block) -> None:
                if output < len(gradients):
                    gradients[output] += (block * slopes[span, output, None]).T @ block
                    return
                squares = np.square(block)
                squares *= np.sqrt(residuals.curvature[span, None], dtype=np.float32)
                stiffness[:] += squares.T @ squares

            self._each(add, range(len(gradients) + 1))
        return np.square(gradients).sum(axis=0), stiffness


def _best_gains(
    pull: np.ndarray, stiffness: np.ndarray, terms: Sequence[Term], residuals: Residuals
) -> tuple[np.ndarray, np.ndarray]:
    """For each term or pair of terms, the highest log evidence and the penalty that gives it."""
    starts = [span.start for _, span in spans(terms)]
    gains = []
    for penalty in _STRENGTHS.tolist():
        gain = pull / (stiffness + penalty) - residuals.outputs * np.log1p(stiffness / penalty)
        for axis in range(gain.ndim):
            gain = np.add.reduceat(gain, starts, axis)
        gains.append(gain / 2)
    return np.max(gains, axis=0), _STRENGTHS[np.argmax(gains, axis=0)]
