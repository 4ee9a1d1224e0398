"""Least squares, with and without a penalty."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin

from truefit.arrays import Array
from truefit.design import Design
from truefit.errors import InputError
from truefit.estimators import inputs
from truefit.estimators.base import LinearModel
from truefit.estimators.penalty import PenaltyShape
from truefit.losses import Squared
from truefit.problem import Data, Problem
from truefit.solvers import Solution, solve, stack
from truefit.solvers.components import regress_on_components


class LinearRegressor(MultiOutputMixin, RegressorMixin, LinearModel):
    _flattens_a_column = False  # of targets, as scikit-learn's penalised models do

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to X (an array, sparse matrix or data frame) and one or more targets."""
        with self._fitting(X) as design:
            data = self._read_rows(design, y, sample_weight)
            self._keep(data, self._solve(data))
        return self

    def predict(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[0] if self.coef_.ndim == 1 else scores.T

    def _solve(self, data: Data) -> Solution:
        raise NotImplementedError

    def _read_rows(self, design: Design, y: Any, sample_weight: Any) -> Data:
        targets = inputs.read_targets(y, design.shape[0])
        weights = inputs.read_weights(sample_weight, design.shape[0])
        self._target_ndim = targets.ndim
        return Data.of(design, np.atleast_2d(targets.T), weights, self.fit_intercept)

    def _keep(self, data: Data, solution: Solution) -> None:
        coef, intercept = self._split(data, solution)
        flat = self._target_ndim == 1
        self.coef_ = coef[0] if flat or (len(coef) == 1 and self._flattens_a_column) else coef
        self.intercept_ = intercept[0] if flat or not data.intercept else intercept
        self.n_iter_ = solution.certificate.iterations
        self._certify(solution)

    def _problem(
        self, data: Data, strength: float, l1_ratio: Any = 0.0, per_row: bool = False
    ) -> Problem:
        shape = PenaltyShape.read(self, data.features.shape[1], l1_ratio, per_row)
        return Problem(data, Squared(len(data.y)), shape(data).scaled(strength))


class LinearRegression(LinearRegressor):
    """Least squares: minimises ‖y − Xw − b‖².

    Where many solutions fit equally well, as with aliased columns or more columns than rows, it
    gives the shortest w.

    Parameters
    ----------
    fit_intercept : Whether to fit b.
    positive : Keep every coefficient at or above zero.
    lower_bounds, upper_bounds : One value, one for each coefficient, or a dict by column name.
    tol : The relative gap that `certificate_.converged` requires.
    n_jobs : The most threads to use. By default, as many as BLAS does.

    Attributes
    ----------
    coef_, intercept_, certificate_, coef_names_
    rank_ : The rank of the centred X, or None where an iterative method was used.
    aliased_ : The names of the columns that take part in a linear dependency, or None likewise.
    """

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        positive: bool = False,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        tol: float = 1e-6,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    def _solve(self, data: Data) -> Solution:
        solution = solve(self._problem(data, 0.0), self._goal())
        self.rank_ = None if solution.rank is None else solution.rank - data.intercept
        self.aliased_ = None
        if solution.aliased is not None:
            aliased = solution.aliased[: data.features.shape[1]]
            self.aliased_ = self.coef_names_[aliased].tolist() if aliased.any() else []
        return solution


class Ridge(LinearRegressor):
    """Ridge regression: minimises ‖y − Xw − b‖² + alpha · ‖w‖².

    Parameters
    ----------
    alpha : The penalty's strength: one number, or one for each target.
    standardize : Whether the penalty applies to each coefficient times its column's standard
        deviation. `coef_` is in the columns' own units either way.
    penalty_factor : Multiplies each coefficient's penalty. Zero leaves it unpenalised.
    max_iter : The most steps of an iterative method. By default, each method's own limit.
    random_state : Seeds the order or sample of rows, in the methods that take one.

    `standardize` and `penalty_factor` take one value, one for each coefficient, or a dict by column
    name. The other parameters are those of `LinearRegression`.
    """

    alpha: Any
    _flattens_a_column = True

    def __init__(
        self,
        alpha: Any = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: Any = False,
        penalty_factor: Any = None,
        positive: bool = False,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set(locals())

    def _solve(self, data: Data) -> Solution:
        given = np.ravel(self.alpha).tolist() if np.ndim(self.alpha) else [self.alpha]
        alphas = [inputs.read_number("alpha", alpha) for alpha in given]
        if len(alphas) not in (1, len(data.y)):
            raise InputError(f"alpha has {len(alphas)} values, but y has {len(data.y)} targets.")
        if len(alphas) == 1:
            return solve(self._problem(data, alphas[0]), self._goal())
        return stack(
            [
                solve(self._problem(data.with_targets(y[None]), alpha), self._goal())
                for y, alpha in zip(data.y, alphas, strict=True)
            ]
        )


class PrincipalComponentRegression(LinearRegressor):
    """Least squares on the leading principal components of X.

    Parameters
    ----------
    n_components : A count, a share of the variance between 0 and 1, or None for all of them.
    standardize : Whether to take the components of the columns scaled to unit variance.

    Attributes
    ----------
    coef_, intercept_ : In the units of the original columns.
    components_ : One row for each component, which is the centred X times that row.
    n_components_, explained_variance_, explained_variance_ratio_, certificate_
    """

    n_components: Any

    def __init__(
        self,
        n_components: float | None = None,
        *,
        fit_intercept: bool = True,
        standardize: Any = False,
        tol: float = 1e-6,
    ) -> None:
        self._set(locals())

    def _solve(self, data: Data) -> Solution:
        wanted = self.n_components
        if isinstance(wanted, Integral):
            wanted = inputs.read_count("n_components", wanted)
            if wanted > (width := data.features.shape[1]):
                raise InputError(f"n_components is {wanted}, but X has only {width} feature(s).")
        elif wanted is not None:
            wanted = inputs.read_number("n_components", wanted, 0, 1)
        solution, found = regress_on_components(self._problem(data, 1.0), wanted, self._goal())
        self.components_, self.n_components_ = found.axes, len(found.axes)
        self.explained_variance_ = found.sums_of_squares / max(data.total_weight - 1, 1)
        self.explained_variance_ratio_ = found.shares
        return solution
