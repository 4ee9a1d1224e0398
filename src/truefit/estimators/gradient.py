"""Regression and classification by stochastic, mini-batch or full-batch gradient descent."""

from typing import Any, Self

import numpy as np
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from truefit.arrays import Array
from truefit.estimators.online import OnlineClassifier, OnlineModel, Targets
from truefit.estimators.reading import inputs
from truefit.estimators.regression import LinearRegressor
from truefit.kernels.rules import MISTAKE, RowRule
from truefit.losses import CrammerSinger, Hinge, Insensitive, Logistic, Loss, Softmax, Squared


class SGDRegressor(OnlineModel, LinearRegressor):
    """Minimises  mean loss + alpha · (l1 share · ‖w‖₁ + ½ (1 − l1 share) · ‖w‖²)  by descent.

    Parameters
    ----------
    loss : "squared_error" (the LMS rule), "epsilon_insensitive" or "squared_epsilon_insensitive".
    penalty : "l2", "l1", "elasticnet" (with the share `l1_ratio`) or None.
    batch_size : The rows whose mean gradient makes a step. None takes them all.
    learning_rate : "auto", or scikit-learn's "constant", "invscaling" (eta0 / t^power_t),
        "optimal" or "adaptive".
    eta0 : The first step. By default it comes from the data, and cannot diverge.
    rescale : Whether steps are taken as if the columns were centred and scaled, which leaves the
        objective as it is. "auto" does so if the step comes from the data.
    average : Return the mean of the weights over all steps, or from that many rows on.
    tol, n_iter_no_change : Stop once so many checks in a row lower the loss by less than this
        share. With `tol=None`, all `max_iter` passes are made.
    early_stopping : Judge by the loss on a `validation_fraction` of the rows, and keep the best.

    Attributes
    ----------
    coef_, intercept_, coef_names_, n_iter_, t_
    loss_history_ : For each pass, the mean objective, each row's loss being taken before its step.
    validation_history_ : With early stopping, the held-out loss after each pass.
    """

    loss: Any
    epsilon: Any

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        epsilon: float = 0.1,
        fit_intercept: bool = True,
        batch_size: int | None = 1,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float = 0.25,
        rescale: bool | str = "auto",
        average: bool | int = False,
        shuffle: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self._set(locals())

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over these rows, going on from the last."""
        return self._partial_fit(X, y, sample_weight)

    def _loss(self, targets: int = 1) -> Loss:
        names = "squared_error", "epsilon_insensitive", "squared_epsilon_insensitive"
        if inputs.read_choice("loss", self.loss, names) == names[0]:
            return Squared()
        return Insensitive(inputs.read_number("epsilon", self.epsilon), self.loss == names[2])

    def _rule(self) -> RowRule:
        return _row_rule(self._loss())

    def _read_targets(self, y: Any, sample_weight: Any, rows: int) -> Targets:
        targets = inputs.read_targets(y, rows)
        targets = column_or_1d(targets, warn=True) if targets.ndim > 1 else targets
        return targets, inputs.read_weights(sample_weight, rows), self._loss()

    def _assign(self, coef: Array, intercept: Array) -> None:
        self.coef_, self.intercept_ = coef[0], intercept


class SGDClassifier(OnlineClassifier):
    """A linear classifier by gradient descent, with the objective of `SGDRegressor`.

    Parameters
    ----------
    loss : "hinge", "log_loss", "squared_hinge" or "perceptron".
    multiclass : "ovr", "ovo" or "argmax", which is softmax for "log_loss", and otherwise sets the
        right class against its strongest rival.
    class_weight : None, "balanced", or a dict from class to weight.

    The other parameters and the attributes are those of `SGDRegressor`.
    """

    loss: Any

    def __init__(
        self,
        loss: str = "hinge",
        *,
        penalty: str | None = "l2",
        alpha: float = 1e-4,
        l1_ratio: float = 0.15,
        multiclass: str = "ovr",
        fit_intercept: bool = True,
        class_weight: Any = None,
        batch_size: int | None = 1,
        learning_rate: str = "auto",
        eta0: float | None = None,
        power_t: float = 0.5,
        rescale: bool | str = "auto",
        average: bool | int = False,
        shuffle: bool = True,
        max_iter: int = 1000,
        tol: float | None = 1e-3,
        n_iter_no_change: int = 5,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    @available_if(lambda self: self.loss == "log_loss")
    def predict_log_proba(self, X: Any) -> Array:
        scores = self._scores(X)
        return self._loss().log_probabilities(scores).T

    @available_if(lambda self: self.loss == "log_loss")
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))

    def _binary(self) -> Loss:
        names = "log_loss", "hinge", "squared_hinge", "perceptron"
        loss = inputs.read_choice("loss", self.loss, names)
        return Logistic() if loss == "log_loss" else Hinge(loss == "squared_hinge")

    def _loss(self) -> Loss:
        return self._scheme(self._binary(), Softmax if self.loss == "log_loss" else CrammerSinger)

    def _rule(self) -> RowRule:
        return RowRule(MISTAKE) if self.loss == "perceptron" else _row_rule(self._binary())


def _row_rule(loss: Loss) -> RowRule:
    assert loss.row_rule is not None
    return loss.row_rule
