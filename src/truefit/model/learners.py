"""The models that `fit` can put on top of a table's features."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

import truefit
from truefit.certificate import Certificate
from truefit.errors import InputError
from truefit.model.predictor import Predictor
from truefit.model.sample import Sample, Split
from truefit.model.summary import Tuning
from truefit.tables.table import name_key
from truefit.tables.terms.base import Term
from truefit.tables.terms.numeric import Slope

ROUGH = 1e-4  # the tolerance of fits that only guide a choice


@dataclass(frozen=True)
class Recipe:
    """Terms and their penalty: all that is needed to fit some rows."""

    terms: Sequence[Term]
    strength: float | None = None  # the estimator's alpha or C; None for its default
    factors: Sequence[float] | None = None  # for each term; None penalises scaled numbers alike


class Fit(NamedTuple):
    predictor: Predictor
    certificate: Certificate


@dataclass(frozen=True)
class Learner:
    title: str
    estimator: str  # a public name; with "CV" after it, the one that tunes
    parameter: str | None  # the one to tune
    settings: dict[str, Any] = field(default_factory=dict)
    curves: bool = False  # whether its penalty is the one that the search for curves assumes

    def fit(
        self, recipe: Recipe, sample: Sample, near: Predictor | None = None, **settings: Any
    ) -> Fit:
        """`near` is a fit to start from, which may have other terms."""
        settings |= self._settings(recipe)
        if self.parameter and recipe.strength is not None:
            settings[self.parameter] = recipe.strength
        estimator = getattr(truefit, self.estimator)(**settings)
        if near is not None and "warm_start" in estimator.get_params():
            known, outputs = dict(near.weights()), len(near.intercept)
            coef = [known.get(term, np.zeros((term.width, outputs))) for term in recipe.terms]
            estimator.set_params(warm_start=True)
            estimator.coef_, estimator.intercept_ = np.vstack(coef).T, near.intercept
        estimator.fit(sample.design(recipe.terms), sample.y, sample.weight)
        return _result(recipe.terms, estimator)

    def tune(
        self, terms: Sequence[Term], sample: Sample, splits: list[Split], rule: str
    ) -> tuple[Tuning, Predictor]:
        """Choose the penalty on `splits`, then fit the whole sample with it."""
        settings = self._settings(Recipe(terms))
        if sample.classes and "l1_ratio" in settings:  # scikit-learn's classifier takes a list
            settings["l1_ratios"] = [settings.pop("l1_ratio")]
        estimator = getattr(truefit, f"{self.estimator}CV")(cv=splits, rule=rule, **settings)
        estimator.fit(sample.design(terms), sample.y, sample.weight)
        curve = estimator.curve_
        series = (
            np.asarray(v, float).tolist()
            for v in (curve.grid, -curve.mean, curve.error, curve.sizes)
        )
        strength = getattr(estimator, f"{self.parameter}_")
        return Tuning(str(self.parameter), strength, *series), _result(terms, estimator).predictor

    def _settings(self, recipe: Recipe) -> dict[str, Any]:
        widths = [term.width for term in recipe.terms]
        if self.parameter is None:
            return dict(self.settings)
        if recipe.factors is not None:
            return self.settings | {"penalty_factor": np.repeat(recipe.factors, widths)}
        scaled = [isinstance(term, Slope) for term in recipe.terms]
        return self.settings | {"standardize": np.repeat(scaled, widths)}


def _result(terms: Sequence[Term], estimator: Any) -> Fit:
    coef = np.ascontiguousarray(np.atleast_2d(estimator.coef_).T)
    return Fit(
        Predictor(tuple(terms), coef, np.atleast_1d(estimator.intercept_)), estimator.certificate_
    )


_RIDGE = Learner("ridge regression", "Ridge", "alpha", curves=True)
_LOGISTIC = Learner("logistic regression", "LogisticRegression", "C", curves=True)
_LEAST_SQUARES = Learner("least squares", "LinearRegression", None)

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
    "least-squares": (_LEAST_SQUARES, None),
    "unpenalised": (
        _LEAST_SQUARES,
        Learner("unpenalised logistic regression", "LogisticRegression", None, {"C": np.inf}),
    ),
}
_SPELLINGS = {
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
