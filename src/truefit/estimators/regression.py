"""Least squares, with and without a penalty."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import MultiOutputMixin, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import column_or_1d

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.incremental import Incremental
from truefit.estimators.intervals import WithIntervals
from truefit.estimators.linear import LinearModel
from truefit.estimators.reading import inputs
from truefit.estimators.reading.elsewhere import where_the_rows_are
from truefit.losses import Loss, Squared
from truefit.problem import Data
from truefit.solvers import Solution, solve, stack
from truefit.solvers.squared.components import regress_on_components


class LinearRegressor(RegressorMixin, LinearModel):
    _flattens_a_column = True  # of targets, as scikit-learn's penalised models do

    @where_the_rows_are
    def predict(self, X: Any) -> Array:
        scores = self._scores(X)
        return scores[0] if self.coef_.ndim == 1 else scores.T

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², the share of the variance that the model explains."""
        return self._measure(r2_score, X, y, sample_weight)

    def _takes_chunks(self) -> bool:
        loss = self._loss(1)
        return loss.smooth and not loss.stiffness

    def _read_targets(
        self, y: Any, sample_weight: Any, rows: int
    ) -> tuple[Array, Array | None, Loss]:
        targets = inputs.read_targets(y, rows)
        if targets.ndim > 1 and not isinstance(self, MultiOutputMixin):
            targets = column_or_1d(targets, warn=True)
        self._target_ndim = targets.ndim
        targets = np.atleast_2d(targets.T)
        return targets, inputs.read_weights(sample_weight, rows), self._loss(len(targets))

    def _loss(self, targets: int) -> Loss:
        return Squared(targets)

    def _assign(self, coef: Array, intercept: Array) -> None:
        flat = self._target_ndim == 1
        self.coef_ = coef[0] if flat or (len(coef) == 1 and self._flattens_a_column) else coef
        self.intercept_ = intercept[0] if flat or not self.fit_intercept else intercept


class LinearRegression(MultiOutputMixin, LinearRegressor, Incremental, WithIntervals):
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

    _likelihood = "Least squares"
    _flattens_a_column = False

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

    def _solve(self, data: Data, loss: Loss) -> Solution:
        solution = solve(self._problem(data, loss, 0.0), self._goal())
        self.rank_ = None if solution.rank is None else solution.rank - data.intercept
        self.aliased_ = None
        if solution.aliased is not None:
            aliased = solution.aliased[: data.features.shape[1]]
            self.aliased_ = self.coef_names_[aliased].tolist() if aliased.any() else []
        return solution


class Ridge(MultiOutputMixin, LinearRegressor, Incremental):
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

    def _solve(self, data: Data, loss: Loss) -> Solution:
        if not np.ndim(self.alpha):
            return super()._solve(data, loss)
        alphas = [inputs.read_number("alpha", alpha) for alpha in np.ravel(self.alpha).tolist()]
        if len(alphas) == 1:
            return solve(self._problem(data, loss, alphas[0]), self._goal())
        if len(alphas) != loss.outputs:
            raise InputError(f"alpha has {len(alphas)} values, but y has {loss.outputs} targets.")
        problems = (self._problem(data, loss, alpha).part(at) for at, alpha in enumerate(alphas))
        return stack([solve(problem, self._goal()) for problem in problems])


class ElasticNet(MultiOutputMixin, LinearRegressor):
    """The elastic net: minimises, for n rows or that total weight,

        ‖y − Xw − b‖² / 2n + alpha · l1_ratio · ‖w‖₁ + ½ alpha · (1 − l1_ratio) · ‖w‖².

    Parameters
    ----------
    alpha : The penalty's strength.
    l1_ratio : The L1 share of the penalty, from 0 (ridge) to 1 (lasso).
    warm_start : Start from the last fit.

    The other parameters are those of `Ridge`.
    """

    _mean_loss = True

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        standardize: Any = False,
        penalty_factor: Any = None,
        positive: bool = False,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self._set(locals())


class Lasso(ElasticNet):
    """The lasso: minimises ‖y − Xw − b‖² / 2n + alpha · ‖w‖₁. See `ElasticNet`."""

    l1_ratio = 1.0

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        standardize: Any = False,
        penalty_factor: Any = None,
        positive: bool = False,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self._set(locals())


class PrincipalComponentRegression(MultiOutputMixin, LinearRegressor):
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
    _flattens_a_column = False

    def __init__(
        self,
        n_components: float | None = None,
        *,
        fit_intercept: bool = True,
        standardize: Any = False,
        tol: float = 1e-6,
    ) -> None:
        self._set(locals())

    def _takes_chunks(self) -> bool:
        return False

    def _solve(self, data: Data, loss: Loss) -> Solution:
        wanted = self.n_components
        if isinstance(wanted, Integral):
            wanted = inputs.read_count("n_components", wanted)
            if wanted > (width := data.features.shape[1]):
                raise InputError(f"n_components is {wanted}, but X has only {width} feature(s).")
        elif wanted is not None:
            wanted = inputs.read_number("n_components", wanted, 0, 1)
        solution, found = regress_on_components(
            self._problem(data, loss, 1.0), wanted, self._goal()
        )
        signs = [np.sign(axis[np.abs(axis).argmax()]) for axis in found.axes]
        self.components_, self.n_components_ = found.axes * np.c_[signs], len(signs)
        self.explained_variance_ = found.sums_of_squares / max(data.total_weight - 1, 1)
        self.explained_variance_ratio_ = found.shares
        return solution
