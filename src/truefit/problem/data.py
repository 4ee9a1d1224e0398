"""Rows of data, and sums over them. Solvers learn about the rows through these sums."""

import copy
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.caching import cached_property
from truefit.design import Design, WithIntercept
from truefit.design.base import Index
from truefit.problem import summing
from truefit.problem.normal_equations import NormalEquations, slope_and_loss

SAMPLE_ROWS = 128
GLANCE = 48  # rows


class NotFinite(ArithmeticError):
    """A sum over the rows overflowed or met NaN. The caller knows the columns' names."""


class Moments(NamedTuple):
    """The weighted sums of each shifted column and of its squares."""

    sums: Array
    squares: Array


class Data:
    """A design, targets (rows last) and optional weights. `span` places a block in the whole."""

    resident = True  # whether `design`, `y` and `weights` can be read whole
    least_sampled: float = 2**17  # entries, below which a pass over a sample saves too little
    dear = False  # whether a pass costs so much that none is spent on more than `tol` asks
    largest_matrix = np.inf  # the order of the largest square sum that may be asked for

    def __init__(
        self, design: Design, y: Array, weights: Array | None = None, span: Index = slice(None)
    ) -> None:
        self.design = design
        self.y = y
        self.weights = weights
        self.span = span
        self.rows, self.width = design.shape
        self.intercept = isinstance(design, WithIntercept)
        self.entries = self.rows * design.row_entries
        self.on_host = design.on_host

    @classmethod
    def of(
        cls,
        features: Design,
        y: Array,
        weights: Array | None,
        intercept: bool,
        shift: Array | None = None,
    ) -> "Data":
        """With an intercept to absorb the difference, the columns are shifted towards zero."""
        beside = features.beside(y), None if weights is None else features.beside(weights)
        if not intercept:
            return cls(features, *beside)
        rows = features.shape[0]
        size = min(rows, SAMPLE_ROWS, max(16, 2**18 // features.shape[1]))
        if weights is None:
            sample = np.arange(rows, 2 * rows * size, 2 * rows) // (2 * size)
        else:
            cumulative = np.cumsum(weights)
            sample = np.searchsorted(cumulative, (np.arange(size) + 0.5) / size * cumulative[-1])
        return cls(WithIntercept(features.centred(sample, shift)), *beside)

    @property
    def features(self) -> Design:
        """The design without its intercept."""
        return self.design.features if isinstance(self.design, WithIntercept) else self.design

    @cached_property
    def total_weight(self) -> float:
        return float(self.rows if self.weights is None else self.weights.sum())

    @cached_property
    def weighing(self) -> Array:
        """The rows with weight, those whose weight is not whole, and the sum of its logarithms."""
        if self.weights is None:
            return np.array([self.rows, 0.0, 0.0])
        weights = np.asarray(self.weights)
        weights = weights[weights > 0]
        return np.array([len(weights), np.count_nonzero(weights % 1), np.log(weights).sum()])

    @cached_property
    def moments(self) -> Moments:
        def sums(block: Data) -> tuple[Array, Array]:
            weights = block.weigh(np.ones((1, block.rows)))
            return block.design.rmatvec(weights)[0], block.design.rmatvec(weights, True)[0]

        return Moments(*map(require_finite, self.total(sums)))

    @cached_property
    def norms(self) -> Array:
        return np.sqrt(self.moments.squares)

    @property
    def least_norms(self) -> Array:
        """The norms if they are at hand, and otherwise a bound below them that takes no pass."""
        if "moments" in vars(self):
            return self.norms
        return np.append(np.zeros(self.width - 1), self.intercept * self.total_weight**0.5)

    @cached_property
    def variances(self) -> Array:
        sums, squares = self.moments
        about_shift = squares / self.total_weight
        variances = about_shift - np.square(sums / self.total_weight)
        return np.where(variances > 1e-14 * about_shift, variances, 0.0)

    @cached_property
    def overlap(self) -> float:
        """About the mean square of the eigenvalues of the columns' correlations: 1 if they have
        none. That is also the variance of two standardised rows' product, for each column."""
        if not (self.resident and self.on_host and self.design.dense and self.rows >= GLANCE):
            return np.inf
        values = self.features.rows(np.arange(GLANCE) * self.rows // GLANCE).toarray()
        with np.errstate(all="ignore"):
            values = values - values.sum(axis=0) / GLANCE
            sizes = np.vecdot(values.T, values.T) / GLANCE
            products = (values / np.where(sizes > 0, sizes, np.inf)) @ values.T
            pairs = products.ravel()[1:].reshape(GLANCE - 1, -1)[:, :-1]  # off the diagonal
            return float(pairs.var() / np.count_nonzero(sizes))

    @property
    def digest(self) -> "Data":
        """Targets and weights at hand that have the same class totals, or mean and variance."""
        return self

    @property
    def known_sums(self) -> NormalEquations | None:
        """The normal equations, if they would take no pass."""
        return None

    def largest_change(self, step: Array) -> float:
        """In any row's score. No row's curvature has changed by a larger share than about that."""
        if not self.resident:  # a pass to find out would cost what forming the Hessian again does
            return np.inf

        def terms(block: "Data") -> tuple[list[float]]:
            changes = np.abs(block.design.matvec(step))
            return ([(changes if block.weights is None else changes * (block.weights > 0)).max()],)

        return float(max(self.total(terms)[0]))

    def normal_equations(
        self, constant: Array, rough: bool = False, rows: Array | None = None
    ) -> NormalEquations:
        """One pass over all rows, or some."""

        def terms(block: Data) -> tuple[Array, Array, Array]:
            residuals = constant[:, None] - block.y
            if (whole := block.features.bordered(block.weights, residuals, rough)) is None:
                return block.design.gram(block.weights, rough), *slope_and_loss(block, residuals)
            own, border = slice(block.width), slice(-len(residuals), None)
            return whole[own, own].copy(), whole[border, own], 0.5 * whole.diagonal()[border]

        gram, slope, losses = self.total(terms, self.width**2, rows)
        if gram.dtype == np.float64:
            require_finite(gram.diagonal())
            if rows is None and self.intercept:
                self.moments = Moments(gram[-1].copy(), gram.diagonal().copy())
        return NormalEquations(gram, require_finite(slope), losses, constant)

    def raw(self, coef: Array) -> Array:
        """Coefficients of the shifted design, restated for the user's columns."""
        return self._move_intercept(coef, -1.0)

    def shifted(self, raw: Array) -> Array:
        return self._move_intercept(raw, 1.0)

    def _move_intercept(self, coef: Array, sign: float) -> Array:
        moved = coef.copy()
        if self.intercept:
            moved[..., -1] += sign * (coef[..., :-1] @ self.features.shift)
        return moved

    def weigh(self, values: Array) -> Array:
        return values if self.weights is None else values * self.weights

    def weighted_sum(self, values: Array) -> Any:
        return values.sum(axis=-1) if self.weights is None else values @ self.weights

    def subset_weight(self, rows: Array) -> float:
        return float(len(rows) if self.weights is None else self.weights[rows].sum())

    def reweighted(self, weights: Array | None) -> "Data":
        return Data(self.design, self.y, weights)

    def with_targets(self, y: Array) -> "Data":
        other = copy.copy(self)  # keeps the moments
        other.y = y
        return other

    def mapped(self, change: Callable[["Data"], "Data"]) -> "Data":
        """After a change that treats each row on its own."""
        return change(self)

    def together(self, task: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
        """`task` of each item, for tasks that all read these rows."""
        return threads.parallel(task, items)

    def subset(self, index: Index) -> "Data":
        weights = None if self.weights is None else self.weights[index]
        return Data(self.design.rows(index), self.y[..., index], weights, index)

    def sample(self, count: int, seed: int) -> "Data":
        """One row from each stretch, so that neither sorted nor periodic rows can mislead."""
        offsets = np.random.default_rng([seed, count]).random(count)
        chosen = ((np.arange(count) + offsets) * (self.rows / count)).astype(np.intp) % self.rows
        some = self.subset(chosen)
        return Data(some.design, some.y, some.weights)

    def columns(self, index: Array) -> "Data":
        subset = Data(self.design.columns(index), self.y, self.weights)
        if "moments" in self.__dict__:
            subset.moments = Moments(*(moment[index] for moment in self.moments))
        return subset

    def total(
        self, terms: Callable[["Data"], tuple[Any, ...]], size: int = 0, rows: Array | None = None
    ) -> list[Any]:
        """Sum `terms` over blocks of all rows, or of the given ones.

        The terms must be new arrays or numbers, or lists, which are joined in row order. `size` is
        about how many numbers they hold.
        """
        return summing.total(self, terms, size, rows)

    def each_row(self, values: Callable[["Data"], Array], rows: Array | None = None) -> Array:
        """Join what `values` gives for each block along its last axis."""
        (pieces,) = self.total(lambda block: ([values(block)],), rows=rows)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=-1)

    def correlations(self, residuals: Array) -> Array:
        """X' times the weighted residuals, which are given for all rows."""
        return self.total(
            lambda block: (block.design.rmatvec(block.weigh(residuals[:, block.span])),),
            len(residuals) * self.width * (1 if self.design.copies else 20),  # no second product
        )[0]


def require_finite(sums: Array) -> Array:
    if not np.isfinite(sums).all():
        raise NotFinite
    return sums
