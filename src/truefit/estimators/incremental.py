"""`partial_fit` for least squares and ridge, which is exact."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from truefit.arrays import Array
from truefit.design import Design
from truefit.errors import InputError
from truefit.estimators.linear import LinearModel
from truefit.estimators.reading import frames
from truefit.estimators.reading.chunks import Chunks
from truefit.estimators.reading.dask_collections import is_dask
from truefit.problem import Data, NormalEquations
from truefit.problem.scatter import Scatter
from truefit.solvers import Solution
from truefit.solvers.costs import LARGEST_MATRIX
from truefit.solvers.factor import square_root
from truefit.solvers.squared.spectrum import partial_out

KEPT_WIDTH = 200  # columns, up to which `fit` keeps its sums: 320 kB
WIDEST = LARGEST_MATRIX // 2


class Incremental(LinearModel):
    _scatter: Scatter | None = None  # after `partial_fit`
    _sums: tuple[NormalEquations, Array, Array] | None = None  # after `fit`; shift and weighing

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The model is then the one that `fit` would give for all the rows so far."""
        if is_dask(X) or isinstance(X, Chunks):
            raise InputError("partial_fit takes rows in memory. Give Chunks or Dask data to fit.")
        before = self.coef_names_ if hasattr(self, "coef_") else None
        if before is not None and sample_weight is not None and not np.any(sample_weight):
            self._read_new(X)
            return self
        with self._fitting(X, None if before is None else self._read_more) as design:
            targets, weights, loss = self._read_targets(y, sample_weight, design.shape[0])
            width = design.shape[1]
            if width > WIDEST:
                raise InputError(
                    f"partial_fit takes up to {WIDEST:,} columns. Use fit with Chunks."
                )
            scatter = self._so_far(before, width + len(targets)).plus(design, targets, weights)
            rows = scatter.stand_ins(width, self.fit_intercept)
            data = Data.of(*rows, self.fit_intercept, np.zeros(width))
            data.total_weight, data.weighing = scatter.weight, scatter.weighing
            self._keep(data, self._solve(data, loss))
            if self.fit_intercept:  # the stand-ins are X and y less their means
                self._move_origin(*np.split(scatter.origin + scatter.offset, [width]))
            self._scatter, self._sums = scatter, None
        return self

    def _keep(self, data: Data, solution: Solution) -> None:
        super()._keep(data, solution)
        self._scatter = self._sums = None
        if solution.sums and data.intercept and data.width <= KEPT_WIDTH:
            self._sums = solution.sums, data.features.shift, data.weighing

    def _move_origin(self, mean_x: Array, mean_y: Array) -> None:
        coef = np.atleast_2d(self.coef_)
        self._assign(coef, self.intercept_ + mean_y - coef @ mean_x)
        if (found := self._information) and found.root:
            root = replace(found.root, shift=np.append(mean_x, 0.0))
            self._information = replace(found, root=root)

    def _read_more(self, X: Any) -> Design:
        """A level that is new gets a column."""
        if self.categories_ and frames.is_frame(X):
            self._read_new(X)
            found = frames.read_frame(X)[1]
            self.categories_ = {
                at: frames.in_order({*levels, *found.get(at, ())})
                for at, levels in self.categories_.items()
            }
        return self._read_new(X)

    def _so_far(self, names: Array | None, order: int) -> Scatter:
        if names is None:
            return Scatter.empty(order)
        if (scatter := self._scatter or (self._sums and _from_sums(*self._sums))) is None:
            raise InputError(
                "partial_fit cannot go on from this fit, which kept no exact sums. Give the first "
                "rows to partial_fit too."
            )
        targets = len(scatter.root) - len(names)
        if order - self._width() != targets:
            raise InputError(f"y had {targets} target(s) before, and has {order - self._width()}.")
        kept = np.flatnonzero(np.isin(self.coef_names_, names))
        places = np.append(kept, np.arange(order - targets, order))
        return scatter if order == len(scatter.root) else scatter.spread_over(places, order)


def _from_sums(sums: NormalEquations, shift: Array, weighing: Array) -> Scatter:
    """Targets are fitted apart, so nothing depends on the sums between them, which are unknown."""
    weight, width = sums.gram[-1, -1], len(shift)
    offset = np.append(sums.gram[-1, :-1], -sums.slope[:, -1]) / weight
    lower, pivots = square_root(
        partial_out(sums.gram[:-1, :-1], offset[None, :width] * weight**0.5)
    )
    cross = -sums.slope[:, :-1].T - weight * np.outer(offset[:width], offset[width:])
    explained = np.linalg.solve(lower[pivots], cross[pivots])
    left = 2 * sums.losses - weight * offset[width:] ** 2 - np.square(explained).sum(axis=0)
    rows = np.zeros((len(offset), len(offset)))
    rows[: len(pivots)] = np.column_stack([lower.T, explained])
    rows[width:, width:] = np.diag(np.sqrt(np.maximum(left, 0)))
    root = np.asarray(np.linalg.qr(rows, mode="r"))
    return Scatter(float(weight), np.append(shift, sums.constant), offset, root, weighing)
