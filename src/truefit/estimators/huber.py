"""Regression that outliers in y cannot pull far."""

from typing import Any

import numpy as np

from truefit.estimators.reading import inputs
from truefit.estimators.regression import LinearRegressor
from truefit.estimators.tuning import Tuned
from truefit.losses import Huber, Loss
from truefit.problem import Data
from truefit.solvers import Solution
from truefit.solvers.free_scale import best_scale


class HuberModel(LinearRegressor):
    epsilon: Any

    def _loss(self, targets: int) -> Loss:
        return Huber(inputs.read_number("epsilon", self.epsilon, least=1))

    def _keep(self, data: Data, solution: Solution) -> None:
        super()._keep(data, solution)
        residuals = data.each_row(lambda block: block.design.matvec(solution.coef) - block.y)
        self.scale_ = best_scale(data, self._loss(1), residuals, np.inf)
        self.outliers_ = np.abs(residuals[0]) > self.epsilon * self.scale_


class HuberRegressor(HuberModel):
    """Huber regression: minimises, over w, b and the scale σ together,

        Σ [σ + σ · H((y − w·x − b) / σ)] + alpha · (2 l1_ratio · ‖w‖₁ + (1 − l1_ratio) · ‖w‖²),

    where H(t) is t² within ±epsilon, and 2·epsilon·|t| − epsilon² beyond.

    Parameters
    ----------
    epsilon : How many σ from the fit a row counts as an outlier. At least 1, which gives least
        absolute deviations.

    The other parameters are those of `ElasticNet`.

    Attributes
    ----------
    scale_ : σ. It is zero, or nearly, where much of y is fitted exactly.
    outliers_ : Which of the fitted rows lie beyond epsilon · σ.
    """

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
        alpha: float = 1e-4,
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


class HuberRegressorCV(Tuned, HuberModel):
    """`HuberRegressor`, with alpha chosen by held-out absolute error. See `ElasticNetCV`."""

    _plain = HuberRegressor

    def __init__(
        self,
        *,
        epsilon: float = 1.35,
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
