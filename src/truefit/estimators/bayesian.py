"""Ridge regression as a posterior distribution."""

from dataclasses import replace
from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.intervals import WithIntervals
from truefit.estimators.reading import inputs
from truefit.estimators.regression import LinearRegressor
from truefit.inference.spread import Spread, read_level
from truefit.inference.summary import FitSummary
from truefit.losses import Loss
from truefit.problem import Data
from truefit.solvers import Solution
from truefit.solvers.squared.evidence import Gamma, Posterior, maximise_evidence


class BayesianRidge(LinearRegressor, WithIntervals):
    """Ridge regression, with the noise and the prior's strength chosen by the evidence:

        y ~ N(w·x + b, 1 / alpha_),   w ~ N(0, I / lambda_).

    Parameters
    ----------
    alpha_1, alpha_2 : The shape and rate of the Gamma prior on `alpha_`.
    lambda_1, lambda_2 : The same for `lambda_`.
    alpha_init, lambda_init : Where their search starts. By default at 1 / Var(y) and 1, or at least
        squares if that has more evidence.
    compute_score : Keep the log evidence of each step, as `scores_`.
    standardize : Whether the prior is on each coefficient times its column's standard deviation.
    tol : The relative change in `alpha_` and `lambda_` at which the search stops.

    Attributes
    ----------
    coef_, intercept_ : The posterior mean.
    sigma_ : The posterior covariance of `coef_`.
    alpha_, lambda_ : The precisions of the noise and of the prior.
    """

    compute_score: Any

    def __init__(
        self,
        *,
        alpha_1: float = 1e-6,
        alpha_2: float = 1e-6,
        lambda_1: float = 1e-6,
        lambda_2: float = 1e-6,
        alpha_init: float | None = None,
        lambda_init: float | None = None,
        compute_score: bool = False,
        fit_intercept: bool = True,
        standardize: Any = False,
        tol: float = 1e-6,
        max_iter: int | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With `return_std`, also the standard deviation of each row's y."""
        mean = super().predict(X)
        if not return_std:
            return mean
        return mean, np.sqrt(self._variances(X, self._spread()) + 1 / self.alpha_)

    @property
    def sigma_(self) -> Array:
        if "_posterior" not in vars(self):
            raise AttributeError("sigma_ is set by fit")
        spread = self._spread()
        known = spread.directions.T @ spread.directions
        return known if spread.prior is None else np.diag(spread.prior) - known

    def summary(self, *, level: float = 0.95) -> FitSummary:  # type: ignore[override]
        """Each coefficient's posterior mean, standard deviation and credible interval."""
        fit = replace(self._fitted(), title="Bayesian ridge regression")
        table = replace(fit.plain(), statistics=self._statistics, level=read_level(level))
        if (spread := self._posterior) is None:
            return table
        variances = np.square(spread.directions).sum(axis=0)
        variances = variances if spread.prior is None else np.maximum(spread.prior - variances, 0)
        if self.fit_intercept:
            variances = np.append(
                spread.variances(np.zeros((1, len(variances)))) + spread.level, variances
            )
        return replace(table, std_error=np.sqrt(variances), errors="posterior", df=spread.df)

    def _takes_chunks(self) -> bool:
        return False

    def _solve(self, data: Data, loss: Loss) -> Solution:
        problem = self._problem(data, loss, 1.0)
        found = maximise_evidence(
            problem, self._prior("alpha"), self._prior("lambda"), self._goal()
        )
        self.alpha_, self.lambda_ = found.steps[-1]
        self.scores_ = np.array([found.score(*step) for step in found.steps if self.compute_score])
        self.X_offset_ = found.means
        used = float((found.values / (found.values + self.lambda_ / self.alpha_)).sum())
        self._statistics = {
            "observations": data.total_weight,
            "noise_std": self.alpha_**-0.5,
            "prior_std": self.lambda_**-0.5,
            "effective_parameters": used,
            "log_evidence": float(found.score(self.alpha_, self.lambda_)),
        }
        self._posterior = None
        if found.axes is not None:
            directions, prior = self._directions(found, problem.penalty.l2[: len(found.means)])
            count, noise, df = data.total_weight, 1 / self.alpha_, np.inf
            level = noise / count * data.intercept
            if count >= len(found.values) + 2:  # the evidence does not count the intercept
                df = count - used - data.intercept
                noise *= (count - used) / df
            parts = found.means, directions, np.zeros(len(directions)), noise, 1.0
            self._posterior = Spread(*parts, df, level, prior)
        return found.solution

    def _prior(self, name: str) -> Gamma:
        def number(part: str) -> float:
            return inputs.read_number(f"{name}_{part}", getattr(self, f"{name}_{part}"))

        start = None if getattr(self, f"{name}_init") is None else number("init")
        return Gamma(number("1"), number("2"), start)

    def _directions(self, found: Posterior, l2: Array) -> tuple[Array, Array | None]:
        """Those of the posterior or, for wide X, what the rows take off the prior."""
        axes = found.axes
        assert axes is not None
        variances = 1 / (self.alpha_ * found.values + self.lambda_)
        if len(l2) > max(2 * len(axes), 200):
            taken = variances * found.values * (self.alpha_ / self.lambda_)
            return axes * np.sqrt(taken)[:, None], 1 / (self.lambda_ * l2)
        directions = axes * np.sqrt(variances)[:, None]
        if len(axes) == len(l2):
            return directions, None
        unseen = np.linalg.qr((axes * np.sqrt(l2)).T, "complete")[0].T[len(axes) :]
        return np.vstack([directions, unseen / np.sqrt(self.lambda_ * l2)]), None

    def _spread(self, weights: str | None = None) -> Spread:
        if self._posterior is None:
            raise InputError("X was too large for the posterior covariance to be kept.")
        return self._posterior
