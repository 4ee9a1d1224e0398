"""Regression for counts and rates."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import d2_tweedie_score

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.reading.elsewhere import where_the_rows_are
from truefit.estimators.reading.penalty import PenaltyShape
from truefit.estimators.regression import LinearRegressor
from truefit.estimators.tuning import Tuned
from truefit.losses import Loss, Poisson
from truefit.problem import Data


class PoissonModel(LinearRegressor):
    _mean_loss = True
    _separation = "y is always zero at one end of {}", "an alpha above zero"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags

    @where_the_rows_are
    def predict(self, X: Any) -> Array:
        """The expected count, exp(w·x + b)."""
        return Poisson().predictions(super().predict(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """D², the share of the deviance that the model explains."""
        return self._measure(partial(d2_tweedie_score, power=1), X, y, sample_weight)

    def _loss(self, targets: int) -> Loss:
        return Poisson()

    def _read_targets(
        self, y: Any, sample_weight: Any, rows: int
    ) -> tuple[Array, Array | None, Loss]:
        targets, weights, loss = super()._read_targets(y, sample_weight, rows)
        counts = targets[0]
        if counts[row := counts.argmin()] < 0:
            raise InputError(f"y is negative in row {row}: {counts[row]:g}. A count cannot be.")
        return targets, weights, loss

    def _penalty_shape(self, data: Data) -> PenaltyShape:
        if not np.any(data.digest.weigh(data.digest.y)):
            raise InputError("y is zero in every row with weight, so there is no rate to fit.")
        return super()._penalty_shape(data)


class PoissonRegressor(PoissonModel):
    """Poisson regression with a log link: minimises, for n rows or that total weight,

        Σ deviance / 2n + alpha · l1_ratio · ‖w‖₁ + ½ alpha · (1 − l1_ratio) · ‖w‖².

    For counts over unequal exposures, give the rates as y and the exposures as `sample_weight`.
    The parameters are those of `ElasticNet`.
    """

    _likelihood = "Poisson regression"

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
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
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())


class PoissonRegressorCV(Tuned, PoissonModel):
    """`PoissonRegressor`, with alpha chosen by held-out deviance. See `ElasticNetCV`."""

    _plain = PoissonRegressor

    def __init__(
        self,
        *,
        alphas: Any = 20,
        l1_ratio: Any = 0.0,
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
