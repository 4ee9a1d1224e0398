"""The names that `--model` takes, and the options that vary a learner."""

from dataclasses import replace
from typing import Any

import numpy as np

import truefit
from truefit.errors import InputError
from truefit.model.learners import Bayesian, Learner
from truefit.model.machines import Machine
from truefit.model.ridge import Ridged
from truefit.tables.table import name_key

_RIDGE = Ridged("ridge regression", "Ridge", "alpha")
_LOGISTIC = Ridged("logistic regression", "LogisticRegression", "C")
_LEAST_SQUARES = Learner("least squares", "LinearRegression", None, tested=True)
_POISSON = Learner("Poisson regression", "PoissonRegressor", "alpha", loss="deviance", counts=True)
_LINEAR_SVC = Machine("linear SVM", "LinearSVC", "C", {"multiclass": "ovr"})
_LINEAR_SVR = Machine("linear support vector regression", "LinearSVR", "C")
_SVC = Machine("kernel SVM", "SVC", "C", {"kernel": "rbf", "multiclass": "ovo"})
_SVR = Machine("kernel support vector regression", "SVR", "C", {"kernel": "rbf"})

# For each name, its learner for a quantity and its learner for classes.
LEARNERS: dict[str, tuple[Learner | None, Learner | None]] = {
    "auto": (_RIDGE, _LOGISTIC),
    "ridge": (_RIDGE, _LOGISTIC),
    "logistic": (None, _LOGISTIC),
    "lasso": (
        Learner("lasso", "Lasso", "alpha"),
        Learner("L1 logistic regression", "LogisticRegression", "C", {"l1_ratio": 1.0}),
    ),
    "elastic-net": (
        Learner("elastic net", "ElasticNet", "alpha", {"l1_ratio": 0.5}),
        Learner("elastic-net logistic regression", "LogisticRegression", "C", {"l1_ratio": 0.5}),
    ),
    "linear-svm": (_LINEAR_SVR, _LINEAR_SVC),
    "svm": (_SVR, _SVC),
    "linear-svc": (None, _LINEAR_SVC),
    "linear-svr": (_LINEAR_SVR, None),
    "svc": (None, _SVC),
    "svr": (_SVR, None),
    "least-squares": (_LEAST_SQUARES, None),
    "unpenalised": (
        _LEAST_SQUARES,
        Learner(
            "unpenalised logistic regression",
            "LogisticRegression",
            None,
            {"C": np.inf},
            tested=True,
        ),
    ),
    "bayesian": (Bayesian("Bayesian ridge regression", "BayesianRidge", None), None),
    "huber": (Learner("Huber regression", "HuberRegressor", "alpha", loss="absolute error"), None),
    "poisson": (_POISSON, None),
    "unpenalised-poisson": (
        replace(
            _POISSON,
            title="unpenalised Poisson regression",
            parameter=None,
            settings={"alpha": 0},
            tested=True,
        ),
        None,
    ),
}
_SPELLINGS = {
    "kernelsvm": "svm",
    "bayesianridge": "bayesian",
    "unpenalizedpoisson": "unpenalisedpoisson",
    "ols": "leastsquares",
    "unpenalized": "unpenalised",
    "linearregression": "leastsquares",
    "logisticregression": "logistic",
}


def find_learners(name: str) -> tuple[Learner | None, Learner | None]:
    key = name_key(name)
    for known, learners in LEARNERS.items():
        if name_key(known) == _SPELLINGS.get(key, key):
            return learners
    raise InputError(f"--model: {name!r} is not one of {', '.join(LEARNERS)}.")


def check_target(learner: Learner, name: str, y: np.ndarray) -> None:
    if learner.counts and y.min() < 0:
        raise InputError(
            f"Poisson regression is for counts and rates, but the target {name!r} has values as "
            f"low as {y.min():g}."
        )


def vary(learner: Learner, rows: int, **options: Any) -> Learner:
    """With `kernel`, `nystrom` and `multiclass` where they are given."""
    given = {name: value for name, value in options.items() if value is not None}
    if not given and "kernel" not in learner.settings:
        return learner
    from truefit.design.similarity import KERNELS
    from truefit.losses.multiclass import SCHEMES
    from truefit.solvers.kernel.machine import MOST_ROWS

    choices = {"kernel": [name for name in KERNELS if name != "precomputed"], "multiclass": SCHEMES}
    for name, value in given.items():
        if name not in getattr(truefit, learner.estimator)().get_params():
            raise InputError(f"--{name} does not apply to {learner.title}.")
        if name in choices and value not in choices[name]:
            raise InputError(f"--{name}: {value!r} is not one of {', '.join(choices[name])}.")
    settings = learner.settings | given
    if settings.get("kernel") == "poly":
        settings["coef0"] = 1.0  # so that it has the lower powers too
    if settings.get("kernel", "linear") != "linear" and "nystrom" not in given and rows > MOST_ROWS:
        raise InputError(
            f"An exact kernel takes at most {MOST_ROWS:,} rows, and the table has {rows:,}. "
            "Add --nystrom 1000, say, for an approximate one."
        )
    curves = learner.curves and given.get("multiclass", "argmax") == "argmax"
    return replace(learner, settings=settings, curves=curves)
