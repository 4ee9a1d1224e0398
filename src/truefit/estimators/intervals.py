"""Prediction intervals for the estimators."""

from typing import Any

import numpy as np

from truefit import threads
from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.reading import inputs
from truefit.estimators.summaries import Summarised, read_weights_kind
from truefit.inference import gathering
from truefit.inference.spread import Spread
from truefit.problem import Data


class WithIntervals(Summarised):
    """For a regression with normal noise."""

    def predict_interval(
        self,
        X: Any,
        level: float = 0.95,
        *,
        mean: bool = False,
        sample_weight: Any = None,
        weights: str | None = None,
    ) -> Array:
        """Rows × 2: the limits within which that share of new targets lies, or their `mean`.

        They are NaN where the fitted rows do not determine the mean, as for an unseen level.
        `sample_weight` is the precision of the new rows, and `weights` is as for `summary`.
        """
        predictions = self.predict(X)  # type: ignore[attr-defined]
        spread = self._spread(weights)
        precisions = inputs.read_weights(sample_weight, len(predictions))
        half = spread.half_widths(self._variances(X, spread), level, precisions, mean)
        return predictions.reshape(-1, 1) + np.outer(half, [-1, 1])

    def _spread(self, weights: str | None = None) -> Spread:
        if len(np.atleast_2d(self.coef_)) > 1:
            raise InputError("Intervals are for one target. Fit the targets one at a time.")
        if not self._unbiased:
            raise InputError("A fit with bounds has no prediction intervals.")
        if (found := self._information) is None or found.root is None:
            raise InputError(
                f"Prediction intervals need at most {gathering.KEPT_ORDER:,} coefficients, and "
                "more rows than that. BayesianRidge has no such limit."
            )
        return Spread.of_least_squares(found, self.fit_intercept, read_weights_kind(weights))

    def _variances(self, X: Any, spread: Spread) -> Array:
        design = self._read_new(X)

        def variances(block: Data) -> Array:
            rows = block.design
            return spread.variances(rows.toarray() if rows.dense else rows.tocsr())

        with threads.managed(self.n_jobs):
            return Data(design, np.empty((0, design.shape[0]))).each_row(variances)
