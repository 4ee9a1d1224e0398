"""Estimators that choose their own penalty by cross-validation."""

from typing import Any

from sklearn.base import MultiOutputMixin

from truefit.arrays import Array
from truefit.estimators.linear import LinearModel
from truefit.estimators.logistic import LogisticModel, LogisticRegression
from truefit.estimators.regression import ElasticNet, Lasso, LinearRegressor, Ridge
from truefit.estimators.tuning import Tuned
from truefit.problem import Data


class RidgeCV(MultiOutputMixin, Tuned, LinearRegressor):
    """`Ridge`, with alpha chosen by cross-validation and then fitted on all rows.

    Parameters
    ----------
    alphas : The values to try, or how many to derive from the data. A derived grid grows while
        the best value is at its edge.
    eps : How far a derived grid first reaches towards no penalty; smaller is further.
    cv : A fraction to hold out, a number of folds, a scikit-learn splitter, a list of
        (train, test) pairs, "loo" (exact leave-one-out) or "alo" (leave-one-out by formula).
        By default, leave-one-out by formula, or 5 folds where X is too large for that.
    scoring : "squared_error" (the default), "absolute_error", or a scikit-learn scorer or its name.
    rule : "best", or "1se" for the strongest penalty within one standard error of the best.
    random_state : Seeds a held-out fraction.
    n_jobs : The most threads to use. By default, as many as BLAS does.

    The other parameters are those of `Ridge`.

    Attributes
    ----------
    alpha_, alphas_ : The chosen value, and all that were tried, strongest first.
    curve_ : The mean score, its standard error and the model's size at each value.
    path_ : The model at each value, fitted on all rows.
    scores_ : Folds × values. best_score_ is the best of their means.
    """

    _plain = Ridge

    def __init__(
        self,
        alphas: Any = 50,
        *,
        eps: float = 1e-3,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "best",
        fit_intercept: bool = True,
        standardize: Any = False,
        penalty_factor: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    def _usual_cv(self, order: float) -> Any:
        return "alo" if order <= 5000 else 5

    def _has_closed_form(self, data: Data) -> bool:
        # The formula cannot learn the columns' scales afresh without each row.
        return not self._penalty_shape(data).standardized.any()


class ElasticNetCV(Tuned, LinearRegressor):
    """`ElasticNet`, with alpha chosen by cross-validation, by default on 5 folds.

    `l1_ratio` may be a list, to choose that too; it is kept as `l1_ratio_`. The other parameters
    and attributes are those of `RidgeCV` and `ElasticNet`.
    """

    _plain: type[LinearModel] = ElasticNet

    def __init__(
        self,
        *,
        l1_ratio: Any = 0.5,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "best",
        fit_intercept: bool = True,
        standardize: Any = False,
        penalty_factor: Any = None,
        positive: bool = False,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    @property
    def mse_path_(self) -> Array:
        """Alphas × folds, when the scoring is squared error."""
        if self.curve_.scoring != "neg_mean_squared_error":
            raise AttributeError(f"mse_path_ needs squared error, not {self.curve_.scoring}")
        return -self.scores_.T


class LassoCV(ElasticNetCV):
    """`Lasso`, with alpha chosen by cross-validation. See `ElasticNetCV`."""

    _plain = Lasso

    def __init__(
        self,
        *,
        alphas: Any = 100,
        eps: float = 1e-3,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "best",
        fit_intercept: bool = True,
        standardize: Any = False,
        penalty_factor: Any = None,
        positive: bool = False,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())


class LogisticRegressionCV(Tuned, LogisticModel):
    """`LogisticRegression`, with C chosen by cross-validation, by default on 5 stratified folds.

    Parameters
    ----------
    Cs : The values to try, or how many to derive from the data.
    l1_ratios : One L1 share, or a list to choose from; it is kept as `l1_ratio_`.
    scoring : "log_loss" (the default), "zero_one", "auc", or a scikit-learn scorer or its name.

    The other parameters and attributes are those of `RidgeCV` and `LogisticRegression`, with `C_`
    and `Cs_` in place of `alpha_` and `alphas_`.
    """

    _plain = LogisticRegression

    def __init__(
        self,
        *,
        Cs: Any = 20,
        l1_ratios: Any = 0.0,
        eps: float = 1e-3,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "best",
        fit_intercept: bool = True,
        class_weight: Any = None,
        multiclass: str = "argmax",
        reference_class: Any = None,
        standardize: Any = False,
        penalty_factor: Any = None,
        positive: bool = False,
        lower_bounds: Any = None,
        upper_bounds: Any = None,
        tol: float = 1e-6,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())
