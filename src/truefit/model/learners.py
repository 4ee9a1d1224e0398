"""The models that `fit` can put on top of a table's features."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

import truefit
from truefit.certificate import Certificate
from truefit.model.predictor import AnyPredictor, Link, Predictor
from truefit.model.sample import Sample, Split
from truefit.model.summary import PathLine, Tuning
from truefit.tables.features import feature_names
from truefit.tables.terms.base import Term
from truefit.tables.terms.numeric import Slope

ROUGH = 1e-4  # the tolerance of fits that only guide a choice
_PATH_LINES = 20


@dataclass(frozen=True)
class Recipe:
    """Terms and their penalty: all that is needed to fit some rows."""

    terms: Sequence[Term]
    strength: float | None = None  # the estimator's alpha or C; None for its default
    factors: Sequence[float] | None = None  # for each term; None penalises scaled numbers alike
    gamma: float | None = None  # a kernel's


class Fit(NamedTuple):
    predictor: AnyPredictor
    certificate: Certificate
    estimator: Any = None


@dataclass(frozen=True)
class Learner:
    title: str
    estimator: str  # a public name; with "CV" after it, the one that tunes
    parameter: str | None  # the one to tune
    settings: dict[str, Any] = field(default_factory=dict)
    curves: bool = False  # whether its penalty is the one that the search for curves assumes
    loss: str = ""  # what its penalty is tuned by, if not squared error or log loss
    counts: bool = False  # whether it models the logarithm of a mean count
    tested: bool = False  # whether it is maximum likelihood, which has valid standard errors

    account = ""  # how it sets its penalty, if by itself

    def fit(
        self, recipe: Recipe, sample: Sample, near: AnyPredictor | None = None, **settings: Any
    ) -> Fit:
        """`near` is a fit to start from, which may have other terms."""
        settings |= self._settings(recipe)
        if self.parameter and recipe.strength is not None:
            settings[self.parameter] = recipe.strength
        estimator = getattr(truefit, self.estimator)(**settings)
        estimator._in_passing = settings.get("tol", 0) >= ROUGH
        if isinstance(near, Predictor) and "warm_start" in estimator.get_params():
            estimator.set_params(warm_start=True)
            estimator.coef_, estimator.intercept_ = start_from(near, recipe.terms).T, near.intercept
        estimator.fit(sample.design(recipe.terms), sample.y, sample.weight)
        predictor, certificate, _ = linear_fit(recipe.terms, estimator)
        if self.counts and isinstance(predictor, Predictor):
            predictor = replace(predictor, logarithmic=True)
        if sample.classes > 2 and estimator.multiclass != "argmax":
            predictor = replace(predictor, link=Link(estimator.multiclass, sample.classes))
        return Fit(predictor, certificate, estimator)

    def tune(
        self, terms: Sequence[Term], sample: Sample, splits: list[Split], rule: str
    ) -> tuple[Tuning, AnyPredictor | None]:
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
        path = estimator.path_
        used = len(path.columns) - 1  # the intercept is last
        sizes = (path.values * path.spreads)[..., :used]
        lines = leading_lines(terms, path.columns[:used], sizes, curve.chosen)
        tuning = replace(Tuning(str(self.parameter), strength, *series), path=tuple(lines))
        return tuning, linear_fit(terms, estimator).predictor

    def _settings(self, recipe: Recipe) -> dict[str, Any]:
        widths = [term.width for term in recipe.terms]
        if self.parameter is None:
            return dict(self.settings)
        if recipe.factors is not None:
            return self.settings | {"penalty_factor": np.repeat(recipe.factors, widths)}
        return self.settings | {"standardize": scaled(recipe.terms)}


@dataclass(frozen=True)
class Bayesian(Learner):
    account = "The prior's strength is chosen by the evidence."

    def fit(
        self, recipe: Recipe, sample: Sample, near: AnyPredictor | None = None, **settings: Any
    ) -> Fit:
        rate = 1e-6 * (float(np.var(sample.y)) or 1.0)  # vague in the target's units too
        settings |= {"alpha_2": rate, "lambda_2": rate, "standardize": scaled(recipe.terms)}
        return super().fit(recipe, sample, **settings)


def scaled(terms: Sequence[Term]) -> np.ndarray:
    """Which features are numbers, whose penalty is on their standardised scale."""
    return np.repeat([isinstance(term, Slope) for term in terms], [term.width for term in terms])


def start_from(near: Predictor, terms: Sequence[Term]) -> np.ndarray:
    """Its weights for these terms, and zeros for those that it lacks."""
    if near.terms == tuple(terms):
        return near.coef
    known, outputs = {_unheld(term): coef for term, coef in near.weights()}, len(near.intercept)
    return np.vstack([known.get(_unheld(term), np.zeros((term.width, outputs))) for term in terms])


def _unheld(term: Term) -> Term:
    return Slope(term.source, term.fill) if isinstance(term, Slope) else term


def leading_lines(
    terms: Sequence[Term], features: np.ndarray, values: np.ndarray, chosen: int
) -> list[PathLine]:
    """Of a path (points × scores × `features`), the lines that are largest at the chosen point."""
    sizes = np.abs(values[chosen]) + 1e-6 * np.abs(values[-1])  # then those that enter later
    top = np.argsort(-sizes.max(axis=0), kind="stable")[:_PATH_LINES]
    return [
        PathLine(name, int(output), values[:, output, at].tolist())
        for name, at, output in zip(
            feature_names(terms, features[top]), top, sizes[:, top].argmax(axis=0), strict=True
        )
    ]


def linear_fit(terms: Sequence[Term], estimator: Any) -> Fit:
    coef = np.ascontiguousarray(np.atleast_2d(estimator.coef_).T)
    return Fit(
        Predictor(tuple(terms), coef, np.atleast_1d(estimator.intercept_)), estimator.certificate_
    )
