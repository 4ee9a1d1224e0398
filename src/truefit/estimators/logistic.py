"""Logistic and softmax regression."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.classification import LinearClassifier
from truefit.estimators.reading import inputs
from truefit.estimators.reading.elsewhere import where_the_rows_are
from truefit.losses import Logistic, Loss, Softmax

_EITHER_CLASS = np.array([[-1.0], [1.0]])


class LogisticModel(LinearClassifier):
    reference_class: Any = None
    _strength_name = "C"

    @where_the_rows_are
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        return self._scores(X, self._probabilities).T

    @where_the_rows_are
    def predict_log_proba(self, X: Any) -> Array:
        return self._scores(X, self._log_probabilities).T

    def _probabilities(self, scores: Array) -> Array:
        if len(scores) == 1 and scores.shape[1] < 100:
            return expit(scores * _EITHER_CLASS)
        if len(scores) == 1:  # NumPy's exp is several times faster on long vectors
            return 1 / (1 + np.exp(np.minimum(scores * -_EITHER_CLASS, 709.0)))
        if self.multiclass != "argmax":
            return np.exp(self._log_probabilities(scores))
        odds = np.exp(scores - scores.max(axis=0))
        return odds / odds.sum(axis=0)

    def _log_probabilities(self, scores: Array) -> Array:
        # `coef_` has a row of zeros for a reference class, so the scores cover every class.
        return self._scheme(Logistic(), Softmax).log_probabilities(scores)

    def _takes_chunks(self) -> bool:
        return True

    def _loss(self) -> Loss:
        if self._reference() is not None and self.multiclass != "argmax":
            raise InputError("reference_class applies only with multiclass='argmax'.")
        return self._scheme(Logistic(), partial(Softmax, reference=self._reference() is not None))

    def _read_targets(
        self, y: Any, sample_weight: Any, rows: int
    ) -> tuple[Array, Array | None, Loss]:
        labels, weights, loss = super()._read_targets(y, sample_weight, rows)
        if loss.classes > 2 and (reference := self._reference()) is not None:  # it goes last
            labels = np.where(labels == reference, loss.classes - 1, labels - (labels > reference))
        return labels, weights, loss

    def _reference(self) -> int | None:
        if self.reference_class is None:
            return None
        classes = self.classes_.tolist()
        return classes.index(inputs.read_choice("reference_class", self.reference_class, classes))

    def _assign(self, coef: Array, intercept: Array) -> None:
        if len(self.classes_) > 2 and (reference := self._reference()) is not None:
            coef, intercept = (np.insert(part, reference, 0, axis=0) for part in (coef, intercept))
        super()._assign(coef, intercept)


class LogisticRegression(LogisticModel):
    """Logistic regression, and with more than two classes softmax regression. Minimises

        C · Σ log loss + l1_ratio · ‖w‖₁ + ½ (1 − l1_ratio) · ‖w‖².

    Parameters
    ----------
    C : The inverse of the penalty's strength. `np.inf` is no penalty.
    l1_ratio : The L1 share of the penalty, from 0 (ridge) to 1 (lasso).
    class_weight : None, "balanced", or a dict from class to weight.
    multiclass : "argmax" (softmax), "ovr" (each class against the rest) or "ovo" (each pair).
    reference_class : With more than two classes, one whose row of `coef_` is held at zero, so that
        the other K − 1 rows are log odds against it.
    warm_start : Start from the last fit.

    The other parameters are those of `Ridge`.

    Attributes
    ----------
    classes_, coef_, intercept_, certificate_, coef_names_
    """

    _likelihood = "Logistic regression"

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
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
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())
