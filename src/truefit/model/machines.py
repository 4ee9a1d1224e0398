"""Support vector machines as learners for a table: scaled, tuned and calibrated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product
from typing import Any

import numpy as np

import truefit
from truefit import progress, threads
from truefit.model.learners import Fit, Learner, Recipe, linear_fit
from truefit.model.predictor import AnyPredictor, KernelPredictor, Link, Scaling
from truefit.model.sample import Folds, Sample, Split
from truefit.model.summary import Tuning
from truefit.model.walk import Point, Trial, downhill, record
from truefit.tables.terms.base import Term

_STEP = 4.0  # between the values of C, and of gamma, that are tried
_FARTHEST = 6  # steps
_FLAT = 0.002  # a relative gain that is not worth another step
_TUNING_TOL = 1e-2
_CALIBRATION_ROWS = 2000
_EPSILON = 0.1  # in standard deviations of the target


@dataclass(frozen=True)
class Machine(Learner):
    """C and gamma refer to standardised numbers, and to a standardised quantity as the target."""

    @property
    def _has_gamma(self) -> bool:
        return self.settings.get("kernel", "linear") != "linear"

    @property
    def _tuning_rows(self) -> int:
        return 4000 if self._has_gamma else 50_000

    def fit(
        self, recipe: Recipe, sample: Sample, near: AnyPredictor | None = None, **settings: Any
    ) -> Fit:
        predictor, certificate, _ = self._uncalibrated(recipe, sample, **settings)
        if sample.classes:
            some = sample.at_most(5 * self._tuning_rows, 0)
            link: Link | None = self._link(sample.classes)
            if splits := some.splits(_CALIBRATION_ROWS, 0):
                link = self._validate(recipe, Folds.of(some, splits))[1]
            predictor = replace(predictor, link=link)
        return Fit(predictor, certificate)

    def tune(
        self, terms: Sequence[Term], sample: Sample, splits: list[Split], rule: str
    ) -> tuple[Tuning, None]:
        """Walk downhill on a grid of C and gamma, by squared error or calibrated log loss."""
        folds = Folds.of(sample, splits, self._tuning_rows)
        train, gamma = folds.pairs[0][0], None
        if self._has_gamma:
            gamma = 1 / Scaling.of(terms, train).total_variance(terms, train.rows)

        def recipe(point: Point) -> Recipe:
            return Recipe(terms, _STEP ** point[0], gamma=gamma and gamma * _STEP ** point[1])

        @cache
        def trial(point: Point) -> Trial:
            progress.report(f"Trying C = {_STEP ** point[0]:.3g}")
            return self._validate(recipe(point), folds)[0]

        # A smaller gamma wants a larger C, so the valley runs along one diagonal.
        moves = [m for m in product((-1, 0, 1), (0, -1, 1) if gamma else (0,)) if m[0] != m[1]]
        best, width = downhill(trial, (0, 0), moves, _FLAT, _FARTHEST)
        chosen, enough = best, trial((best, width)).loss + trial((best, width)).error
        while rule == "1se" and chosen > -_FARTHEST and trial((chosen - 1, width)).loss <= enough:
            chosen -= 1
        steps = range(chosen - 1, min(best + 1, _FARTHEST) + 1)
        tuning = record("C", _STEP**chosen, {_STEP**c: trial((c, width)) for c in steps}, train)
        return replace(tuning, gamma=recipe((chosen, width)).gamma), None

    def _validate(self, recipe: Recipe, folds: Folds) -> tuple[Trial, Link | None]:
        """The held-out loss, and the link that calibrates those scores."""
        from truefit.estimators.calibration import fit_slopes

        def held_out(fold: tuple[Sample, Sample]) -> tuple[AnyPredictor, np.ndarray]:
            fit = self._uncalibrated(recipe, fold[0], tol=_TUNING_TOL).predictor
            return fit, fit.scores(fold[1].rows)

        fits, parts = zip(*threads.parallel(held_out, folds.pairs), strict=True)
        scores, test, link = np.vstack(parts), folds.tested, None
        if test.classes:
            link = self._link(test.classes)
            slopes = fit_slopes(scores.T, test.y, test.weights, test.classes, link.scheme)
            link = replace(link, slopes=tuple(slopes.tolist()))
            scores = link(scores)
        return Trial.of(fits, scores, test), link

    def _link(self, classes: int) -> Link:
        return Link(self.settings["multiclass"], classes)

    def _uncalibrated(self, recipe: Recipe, sample: Sample, **settings: Any) -> Fit:
        settings |= {"C": recipe.strength or 1.0}
        y, centre, spread = sample.y, 0.0, 1.0
        if not sample.classes:
            centre = float(np.average(y, weights=sample.weight))
            spread = float(np.average((y - centre) ** 2, weights=sample.weight)) ** 0.5 or 1.0
            y, settings["epsilon"] = (y - centre) / spread, _EPSILON
        build = getattr(truefit, self.estimator)
        if "kernel" not in self.settings:
            model = build(**settings | self._settings(recipe)).fit(
                sample.design(recipe.terms), y, sample.weight
            )
            model.coef_, model.intercept_ = model.coef_ * spread, model.intercept_ * spread + centre
            return linear_fit(recipe.terms, model)
        scaling = Scaling.of(recipe.terms, sample)
        model = build(**settings | self.settings, gamma=recipe.gamma or "scale")
        model.fit(scaling.design(recipe.terms, sample.rows), y, sample.weight)
        return Fit(
            KernelPredictor(tuple(recipe.terms), scaling, model, centre, spread), model.certificate_
        )
