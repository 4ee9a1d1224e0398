"""The default learner: squared or log loss under an L2 penalty.

A table is fitted and tuned many times over, so rows in memory go straight to the solvers. That
spares the checks of an estimator, and the command line the import of scikit-learn.
"""

from collections.abc import Sequence
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from truefit import threads
from truefit.losses import Logistic, Loss, Softmax, Squared, for_classes
from truefit.model.learners import ROUGH, Fit, Learner, Recipe, leading_lines, scaled, start_from
from truefit.model.predictor import AnyPredictor, Predictor
from truefit.model.sample import Sample, Split
from truefit.model.summary import Tuning
from truefit.model.walk import bottom, walk
from truefit.penalties import Penalty
from truefit.problem import Data, Problem
from truefit.selection import search
from truefit.selection.folds import Fold
from truefit.selection.scoring import RowScoring, own_scoring
from truefit.selection.validation import Validator
from truefit.solvers import Goal, solve
from truefit.tables.terms.base import Term

_POINTS = {False: 50, True: 12}  # of the grid, for classes or not; a quantity's come at no cost
_DEPTH = 1e-3
_SURPRISES = 0.5  # rows, like any other but of a class drawn at random, that validation adds
_LEFT_OUT_WORK = {False: 1e9, True: 1e7}  # rows × weights², up to which that beats folds
_SHARED_ENTRIES = 100_000  # below which threads would only wait for each other's Python
_FACTORED = 2000  # features, beyond which most are levels or words, and a factor is too bulky
_WIDE = 1000  # weights and rows, from which a whole path costs far more than it is worth
_WIDE_VALIDATION_ROWS = 600
_PATH_CELLS = 2_000_000  # rows × weights, from which that is so for classes anyway


@dataclass(frozen=True)
class Ridged(Learner):
    """Another `multiclass` scheme turns `curves` off and is left to the estimators."""

    curves: bool = True

    def fit(
        self, recipe: Recipe, sample: Sample, near: AnyPredictor | None = None, **settings: Any
    ) -> Fit:
        if self.curves and type(sample) is Sample:
            with threads.managed():
                fit = self._solve(recipe, sample, near, **settings)
            if fit.certificate.converged:  # or else the estimator says why not
                return fit
        return super().fit(recipe, sample, near, **settings)

    def tune(
        self, terms: Sequence[Term], sample: Sample, splits: list[Split], rule: str
    ) -> tuple[Tuning, AnyPredictor | None]:
        if not self.curves:
            return super().tune(terms, sample, splits, rule)
        weights = sum(term.width for term in terms) * max(sample.classes - 1, 1)
        if rule == "best" and min(weights, len(sample)) > _WIDE:
            scored = np.cumsum([len(rows) for _, rows in splits])
            enough = np.searchsorted(scored, _WIDE_VALIDATION_ROWS)
            return walk(self, terms, sample, splits[: enough + 1], flat=0.01)
        order = min(weights, len(sample) * max(sample.classes - 1, 1))
        cheap = len(sample) * order**2 <= _LEFT_OUT_WORK[sample.classes > 0]
        if cheap and len(splits) > 1 and sample.groups is None:
            return self._along_a_path(terms, sample, None, rule)
        if rule == "best" and sample.classes and len(sample) * order > _PATH_CELLS:
            return walk(self, terms, sample, splits, flat=0.001)
        return self._along_a_path(terms, sample, splits, rule)

    def _solve(self, recipe: Recipe, sample: Sample, near: AnyPredictor | None, **goal: Any) -> Fit:
        (data, loss), start = _rows(recipe.terms, sample), None
        penalty = _penalty(recipe, data).scaled(self._strength(recipe.strength or 1.0))
        if isinstance(near, Predictor):
            start = data.shifted(np.vstack([start_from(near, recipe.terms), near.intercept]).T)
        curved = recipe.factors is not None and data.width <= _FACTORED
        found = solve(Problem(data, loss, penalty), Goal(**goal, overlapping=curved), start)
        raw = data.raw(found.coef) if found.raw is None else found.raw
        return Fit(_predictor(recipe.terms, raw), found.certificate)

    def _along_a_path(
        self, terms: Sequence[Term], sample: Sample, splits: list[Split] | None, rule: str
    ) -> tuple[Tuning, Predictor]:
        """With no `splits`, each row is left out by formula."""
        (data, loss), classify = _rows(terms, sample), sample.classes > 0
        folds = None if splits is None else [Fold(scored) for _, scored in splits]
        penalise = partial(_penalty, Recipe(terms))
        goal = Goal(ROUGH, prove=not classify)
        validator = Validator(data, loss, penalise, folds, _scoring(data, loss), data, goal)
        context = copy_context()
        if data.entries * loss.outputs < _SHARED_ENTRIES:
            context.run(threads.work_alone)
        found = context.run(search.search, validator, _POINTS[classify], _DEPTH)
        losses, errors = -found.estimate.mean, found.estimate.error
        chosen = search.choose(found.estimate)[rule == "1se"]
        grid = self._strength(found.strengths)
        value = grid[chosen]
        if rule == "best" and 0 < chosen < len(grid) - 1:
            value *= (grid[chosen + 1] / value) ** bottom(*losses[chosen - 1 : chosen + 2])
        path = np.concatenate([stretch.coefs for stretch in found.stretches])
        sizes = (path * np.sqrt(data.variances))[..., :-1]
        lines = leading_lines(terms, np.arange(data.width - 1), sizes, chosen)
        series = grid.tolist(), losses.tolist(), errors.tolist(), [data.width - 1.0] * len(grid)
        tuning = Tuning(str(self.parameter), float(value), *series, path=tuple(lines))
        return tuning, _predictor(terms, data.raw(path[chosen]))

    def _strength(self, value: Any) -> Any:
        """From the parameter to the multiple of the penalty, and back."""
        return 1 / value if self.parameter == "C" else value


def _rows(terms: Sequence[Term], sample: Sample) -> tuple[Data, Loss]:
    """And their loss."""
    y = sample.y[None]
    loss: Loss = Squared(1)
    if sample.classes:
        y = 2.0 * sample.y - 1 if sample.classes == 2 else sample.y
        loss = for_classes(sample.classes, "argmax", Logistic(), Softmax)
    return Data.of(sample.design(terms), y, sample.weight, intercept=True), loss


def _scoring(data: Data, loss: Loss) -> Any:
    """Rows that are all called right reward boldness without limit, so allow for a surprise."""
    if not loss.classes:
        return own_scoring("squared_error", data, loss)

    def surprise(scores: np.ndarray) -> np.ndarray:
        return _SURPRISES / data.rows * loss.log_probabilities(scores).mean(axis=0)

    return RowScoring(
        "neg_log_loss",
        lambda path, y: np.stack([surprise(at) - loss.evaluate(at, y)[0] for at in path]),
    )


def _penalty(recipe: Recipe, data: Data) -> Penalty:
    if recipe.factors is None:
        variances = data.variances[:-1]
        factors = np.where(scaled(recipe.terms) & (variances > 0), variances, 1.0)
    else:
        factors = np.repeat(recipe.factors, [term.width for term in recipe.terms])
    return Penalty(np.append(factors, 0.0))


def _predictor(terms: Sequence[Term], raw: np.ndarray) -> Predictor:
    return Predictor(tuple(terms), np.ascontiguousarray(raw[:, :-1].T), raw[:, -1].copy())
