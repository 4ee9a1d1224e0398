"""Logistic and softmax regression."""

from typing import Any

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from truefit.arrays import Array
from truefit.design import Design
from truefit.estimators import inputs
from truefit.estimators.classification import LinearClassifier
from truefit.losses import Logistic, Loss, Softmax
from truefit.problem import Data
from truefit.solvers import Solution


class LogisticModel(LinearClassifier):
    reference_class: Any = None
    _strength_name = "C"

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        scores = self._scores(X)
        if len(scores) == 1:
            return expit(scores.T * (-1.0, 1.0))
        odds = np.exp(scores - scores.max(axis=0))
        return (odds / odds.sum(axis=0)).T

    def predict_log_proba(self, X: Any) -> Array:
        scores = self._scores(X).T
        return log_expit(scores * (-1.0, 1.0)) if scores.shape[1] == 1 else log_softmax(scores, 1)

    def _read_rows(self, design: Design, y: Any, sample_weight: Any) -> tuple[Data, Loss]:
        labels, weights = self._read_classes(y, sample_weight, design.shape[0])
        classes, reference = len(self.classes_), self._reference()
        loss: Loss
        if classes == 2:
            loss, labels = Logistic(), 2.0 * labels - 1
        else:
            loss = Softmax(classes, reference is not None)
            if reference is not None:  # the loss wants it last
                labels = np.where(labels == reference, classes - 1, labels - (labels > reference))
        return Data.of(design, labels, weights, self.fit_intercept), loss

    def _reference(self) -> int | None:
        if self.reference_class is None:
            return None
        classes = self.classes_.tolist()
        return classes.index(inputs.read_choice("reference_class", self.reference_class, classes))

    def _assign(self, coef: Array, intercept: Array) -> None:
        if len(self.classes_) > 2 and (reference := self._reference()) is not None:
            coef, intercept = (np.insert(part, reference, 0, axis=0) for part in (coef, intercept))
        self.coef_, self.intercept_ = coef, intercept

    def _keep(self, data: Data, solution: Solution) -> None:
        super()._keep(data, solution)
        self.n_iter_ = np.array([self.n_iter_])


class LogisticRegression(LogisticModel):
    """Logistic regression, and with more than two classes softmax regression. Minimises

        C · Σ log loss + l1_ratio · ‖w‖₁ + ½ (1 − l1_ratio) · ‖w‖².

    Parameters
    ----------
    C : The inverse of the penalty's strength. `np.inf` is no penalty.
    l1_ratio : The L1 share of the penalty, from 0 (ridge) to 1 (lasso).
    class_weight : None, "balanced", or a dict from class to weight.
    reference_class : With more than two classes, one whose row of `coef_` is held at zero, so that
        the other K − 1 rows are log odds against it.
    warm_start : Start from the last fit.

    The other parameters are those of `Ridge`.

    Attributes
    ----------
    classes_, coef_, intercept_, certificate_, coef_names_
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        class_weight: Any = None,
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
