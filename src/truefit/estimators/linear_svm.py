"""Linear support vector machines."""

from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.errors import InputError
from truefit.estimators.classification import LinearClassifier
from truefit.estimators.reading import inputs
from truefit.estimators.regression import LinearRegressor
from truefit.estimators.tuning import Tuned
from truefit.losses import CrammerSinger, Hinge, Insensitive, Loss
from truefit.problem import Data
from truefit.solvers import Solution
from truefit.solvers.margins.support import solve_with_support


class MarginModel(LinearClassifier):
    loss: Any
    penalty: Any
    _strength_name = "C"

    @property
    def l1_ratio(self) -> float:  # type: ignore[override]
        return float(inputs.read_choice("penalty", self.penalty, ("l2", "l1")) == "l1")

    def _loss(self) -> Loss:
        squared = inputs.read_choice("loss", self.loss, ("hinge", "squared_hinge")) != "hinge"
        return self._scheme(Hinge(squared), CrammerSinger)

    def _usual_tol(self) -> float:
        return 1e-6 if self._loss().smooth else 1e-4

    def _takes_chunks(self) -> bool:
        soft = getattr(self, "C", 1) != np.inf
        return soft and self.loss == "squared_hinge" and self.multiclass != "argmax"


class LinearSVC(MarginModel):
    """A linear support vector classifier with a free intercept. Minimises

        C · Σ max(1 − y·(w·x + b), 0)ᵏ + ½ ‖w‖².

    Parameters
    ----------
    penalty : "l2", or "l1" for ‖w‖₁ in place of ½ ‖w‖².
    loss : "squared_hinge" (k = 2) or "hinge" (k = 1).
    C : The cost of errors. `np.inf` asks for the hard margin, and fails if there is none.
    multiclass : "ovr" (each class against the rest), "ovo" (each pair) or "argmax", which is the
        Crammer–Singer hinge whatever `loss` says.
    tol : The relative duality gap: by default 1e-6 for the squared hinge, and 1e-4 otherwise.

    The other parameters and the attributes are those of `LogisticRegression`.
    """

    C: Any

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        C: float = 1.0,
        multiclass: str = "ovr",
        fit_intercept: bool = True,
        class_weight: Any = None,
        standardize: Any = False,
        penalty_factor: Any = None,
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())

    def _solve(self, data: Data, loss: Loss) -> Solution:
        if inputs.read_strength("C", self.C) > 0:
            return super()._solve(data, loss)
        if self.l1_ratio:
            raise InputError("C=inf, the hard margin, needs penalty='l2'.")
        problem = self._problem(data, self._scheme(Hinge(), CrammerSinger), 1.0)
        return solve_with_support(problem, np.inf, self._goal())


class LinearSVCCV(Tuned, MarginModel):
    """`LinearSVC`, with C chosen by cross-validation, by default on accuracy over 5 folds.

    The parameters and attributes are those of `LinearSVC` and `LogisticRegressionCV`.
    """

    _plain = LinearSVC

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        Cs: Any = 12,
        eps: float = 1e-3,
        cv: Any = None,
        scoring: Any = None,
        rule: str = "best",
        multiclass: str = "ovr",
        fit_intercept: bool = True,
        class_weight: Any = None,
        standardize: Any = False,
        penalty_factor: Any = None,
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self._set(locals())


class LinearSVR(LinearRegressor):
    """Linear support vector regression with a free intercept. Minimises

        C · Σ max(|y − w·x − b| − epsilon, 0)ᵏ + ½ ‖w‖².

    `loss` is "epsilon_insensitive" (k = 1) or "squared_epsilon_insensitive" (k = 2). The other
    parameters are those of `LinearSVC`.
    """

    epsilon: Any
    loss: Any
    _strength_name = "C"

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        standardize: Any = False,
        penalty_factor: Any = None,
        tol: float | None = None,
        max_iter: int | None = None,
        random_state: Any = None,
    ) -> None:
        self._set(locals())

    def _loss(self, targets: int = 1) -> Loss:
        names = "epsilon_insensitive", "squared_epsilon_insensitive"
        squared = inputs.read_choice("loss", self.loss, names) == names[1]
        return Insensitive(inputs.read_number("epsilon", self.epsilon), squared)

    def _usual_tol(self) -> float:
        return 1e-6 if self._loss().smooth else 1e-4

    def _assign(self, coef: Array, intercept: Array) -> None:
        self.coef_, self.intercept_ = coef[0], intercept
