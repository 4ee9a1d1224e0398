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
from truefit.model.sample import Sample, Split
from truefit.model.scores import row_losses
from truefit.model.summary import Tuning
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
        predictor, certificate = self._uncalibrated(recipe, sample, **settings)
        if sample.classes:
            some = sample.at_most(5 * self._tuning_rows, 0)
            folds = _folds(some, some.splits(_CALIBRATION_ROWS, 0), len(some))
            link = self._validate(recipe, folds)[1] if folds else self._link(sample.classes)
            predictor = replace(predictor, link=link)
        return Fit(predictor, certificate)

    def tune(
        self, terms: Sequence[Term], sample: Sample, splits: list[Split], rule: str
    ) -> tuple[Tuning, None]:
        """Walk downhill on a grid of C and gamma, by squared error or calibrated log loss."""
        folds = _folds(sample, splits, self._tuning_rows)
        gamma = (
            1 / Scaling.of(terms, folds[0][0]).total_variance(terms, folds[0][0].rows)
            if self._has_gamma
            else None
        )

        def recipe(point: tuple[int, int]) -> Recipe:
            return Recipe(terms, _STEP ** point[0], gamma=gamma and gamma * _STEP ** point[1])

        @cache
        def loss(point: tuple[int, int]) -> tuple[float, float]:
            progress.report(f"Trying C = {_STEP ** point[0]:.3g}")
            return self._validate(recipe(point), folds)[0]

        # A smaller gamma wants a larger C, so the valley runs along one diagonal.
        moves = [m for m in product((-1, 0, 1), (0, -1, 1) if gamma else (0,)) if m[0] != m[1]]
        best = (0, 0)
        while True:
            nearby = [(best[0] + c, best[1] + g) for c, g in moves]
            lowest = min((p for p in nearby if max(map(abs, p)) <= _FARTHEST), key=loss)
            if not loss(lowest)[0] < (1 - _FLAT) * loss(best)[0]:
                break
            best = lowest
        chosen = best
        while (
            rule == "1se"
            and chosen[0] > -_FARTHEST
            and loss((chosen[0] - 1, best[1]))[0] <= sum(loss(best))
        ):
            chosen = (chosen[0] - 1, best[1])
        steps = range(chosen[0] - 1, min(best[0] + 1, _FARTHEST) + 1)
        means, errors = np.array([loss((step, best[1])) for step in steps]).T.tolist()
        sizes = [float(sum(term.width for term in terms))] * len(steps)
        grid = [_STEP**step for step in steps]
        return Tuning(
            "C", _STEP ** chosen[0], grid, means, errors, sizes, recipe(chosen).gamma
        ), None

    def _validate(
        self, recipe: Recipe, folds: list[tuple[Sample, Sample]]
    ) -> tuple[tuple[float, float], Link | None]:
        """The held-out loss with its standard error, and the link that calibrates those scores."""
        from truefit.estimators.calibration import fit_slopes

        def held_out(fold: tuple[Sample, Sample]) -> np.ndarray:
            return self._uncalibrated(recipe, fold[0], tol=_TUNING_TOL).predictor.scores(
                fold[1].rows
            )

        scores, tests = np.vstack(threads.parallel(held_out, folds)), [test for _, test in folds]
        y = np.concatenate([test.y for test in tests])
        weight = np.concatenate([np.ones(len(t)) if t.weight is None else t.weight for t in tests])
        link = None
        if classes := tests[0].classes:
            link = self._link(classes)
            slopes = fit_slopes(scores.T, y.astype(np.intp), weight, classes, link.scheme)
            link = replace(link, slopes=tuple(slopes.tolist()))
            scores = link(scores)
        losses = row_losses(y, scores, classes > 0)
        return (
            float(np.average(losses, weights=weight)),
            float(losses.std() / len(y) ** 0.5),
        ), link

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


def _folds(sample: Sample, splits: list[Split], most: int) -> list[tuple[Sample, Sample]]:
    return [
        (sample.take(fitted).at_most(most, 0), sample.take(scored).at_most(most, 0))
        for fitted, scored in splits
    ]
