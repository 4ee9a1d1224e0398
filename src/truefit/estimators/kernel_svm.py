"""Kernel support vector machines."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import column_or_1d
from sklearn.utils.metaestimators import available_if

from truefit.arrays import Array
from truefit.design import Design
from truefit.errors import InputError
from truefit.estimators import calibration
from truefit.estimators.classification import Classifier
from truefit.estimators.kernel_base import KernelModel
from truefit.estimators.reading import inputs
from truefit.losses import CrammerSinger, Hinge, Insensitive, Loss, OneVsOne
from truefit.solvers.kernel.machine import Machine, pairs_of


class SVC(KernelModel, Classifier):
    """A kernel support vector classifier. Minimises C · Σ max(1 − y·(f(x) + b), 0) + ½ ‖f‖².

    Parameters
    ----------
    C : The cost of errors. `np.inf` asks for the hard margin, and fails if there is none.
    kernel : "rbf", exp(−gamma·‖x − z‖²); "laplacian", exp(−gamma·‖x − z‖₁); "linear", x·z; "poly",
        (gamma·x·z + coef0)^degree; "sigmoid", tanh(gamma·x·z + coef0); or "precomputed".
    gamma : A number, "scale" for 1 / (columns × the variance of all entries of X), or "auto" for
        1 / columns.
    multiclass : "ovo" (each pair of classes), "ovr" or "argmax" (Crammer–Singer).
    decision_function_shape : "ovr" gives a score for each class, and "ovo" the raw scores.
    probability : Calibrate `predict_proba` on five folds. Its likeliest class is the predicted one.
    nystrom : Approximate the kernel by its values at this many rows, and fit a linear machine.
    cache_size : The most megabytes of kernel values to keep.
    tol : The relative duality gap, or for an indefinite kernel the KKT violation. By default 1e-4.
    max_iter, class_weight, random_state, n_jobs : As for `LogisticRegression`.

    Attributes
    ----------
    support_, support_vectors_, n_support_, dual_coef_, intercept_ : As in scikit-learn. With
        `nystrom` the support vectors are the landmarks, and `dual_coef_` has a row for each output.
    coef_ : With the linear kernel only.
    gamma_, classes_, certificate_
    """

    probability: Any
    decision_function_shape: Any

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        multiclass: str = "ovo",
        decision_function_shape: str = "ovr",
        probability: bool = False,
        class_weight: Any = None,
        nystrom: int | None = None,
        cache_size: float = 1000,
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X) as design:
            inputs.read_choice(
                "decision_function_shape", self.decision_function_shape, ("ovr", "ovo")
            )
            targets, weights, loss = self._read_targets(y, sample_weight, design.shape[0])
            self._read_gamma(design, inputs.read_weights(sample_weight, design.shape[0]))
            self.__dict__.pop("slopes_", None)
            if inputs.read_choice("probability", self.probability, (True, False)):
                self._calibrate(design, targets, weights, loss)
            self._certify(self._train(design, targets, weights, loss))
        return self

    def decision_function(self, X: Any) -> Array:
        if self.decision_function_shape == "ovo" and len(getattr(self, "classes_", ())) > 2:
            return self._scores(X).T
        return super().decision_function(X)

    @available_if(lambda self: self.probability)
    def predict_proba(self, X: Any) -> Array:
        return np.exp(self.predict_log_proba(X))

    @available_if(lambda self: self.probability)
    def predict_log_proba(self, X: Any) -> Array:
        scores = self._scores(X)
        if not hasattr(self, "slopes_"):
            raise InputError("Probabilities need a fit with probability=True.")
        return calibration.log_probabilities(
            scores, self.slopes_, len(self.classes_), self.multiclass
        ).T

    def _loss(self) -> Loss:
        return self._scheme(Hinge(), CrammerSinger)

    def _calibrate(self, design: Design, y: Array, weights: Array | None, loss: Loss) -> None:
        labels = loss.labels(y).astype(np.intp)
        weights = np.ones(len(y)) if weights is None else weights
        folds = calibration.assign_folds(labels, weights, self._seed())
        scores = np.zeros((loss.outputs, len(y)))
        for fold in range(folds.max() + 1):
            self._train(design, y, weights * (folds != fold), loss)
            scores[:, folds == fold] = self._scores_of(design.rows(np.flatnonzero(folds == fold)))
        held = folds >= 0
        self.slopes_ = np.ones(2)
        if held.any():
            self.slopes_ = calibration.fit_slopes(
                scores[:, held], labels[held], weights[held], loss.classes, self.multiclass
            )

    def _arranged(self, machine: Machine, y: Array, loss: Loss) -> Machine:
        """Also sorted by class."""
        machine = super()._arranged(machine, y, loss)
        labels = loss.labels(y[machine.rows])
        order = np.lexsort((machine.rows, labels))
        self.n_support_ = np.bincount(labels, minlength=loss.classes)
        return machine._replace(rows=machine.rows[order], multiples=machine.multiples[:, order])

    def _terms(self) -> list[tuple[Array | slice, slice]]:
        loss = self._loss()
        if not isinstance(loss, OneVsOne) or self.nystrom is not None:
            return super()._terms()
        ends = np.cumsum(self.n_support_)
        return list(zip(pairs_of(loss), map(slice, ends - self.n_support_, ends), strict=True))


class SVR(RegressorMixin, KernelModel):
    """Kernel support vector regression. Minimises C · Σ max(|y − f(x) − b| − epsilon, 0) + ½ ‖f‖².

    The other parameters and the attributes are those of `SVC`.
    """

    epsilon: Any

    def __init__(
        self,
        *,
        C: float = 1.0,
        epsilon: float = 0.1,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        nystrom: int | None = None,
        cache_size: float = 1000,
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        with self._fitting(X) as design:
            targets = column_or_1d(inputs.read_targets(y, design.shape[0]), warn=True)
            weights = inputs.read_weights(sample_weight, design.shape[0])
            inputs.read_number("C", self.C)
            loss = Insensitive(inputs.read_number("epsilon", self.epsilon))
            self._read_gamma(design, weights)
            self._certify(self._train(design, targets[None], weights, loss))
        return self

    def predict(self, X: Any) -> Array:
        return self._scores(X)[0]
