"""The rows of a surveyed table, as chunks for the estimators."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np

from truefit import progress
from truefit.model.choice import Choice, Chooser
from truefit.model.learners import ROUGH
from truefit.model.on_device import sent
from truefit.model.population import Population
from truefit.model.predictor import AnyPredictor
from truefit.model.sample import FOLDS, Sample, Split
from truefit.model.scores import Assessment, constant_scores
from truefit.model.streaming.store import Store, design_of
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows

_NEARBY = np.array([1 / 4, 1, 4])  # times the C that the sample suggests


@dataclass(frozen=True)
class Streamed(Population):
    """The rows of every fold but `left_out`. It answers a learner as a `Sample` would."""

    columns: Rows
    store: Store
    lack: str | None  # the cap that a search for curves needs, where there is less
    left_out: int | None = None
    validated: int | None = None  # the fold that tunes a penalty
    device: str | None = None

    y = weight = None  # the chunks bring their own

    @property
    def rows(self) -> Rows:
        return self.columns

    def everything(self, device: str | None = None) -> Any:
        return replace(self, device=device)

    def without(self, train: Sample, test: Sample) -> Population:
        if test.folds is None:  # the table is short, and all of it is in the sample
            return Population(train)
        return replace(self, sample=train, left_out=int(test.folds[0]))

    def within_means(self, chooser: Chooser) -> tuple[Chooser, list[str]]:
        self.store.sizes.check_features(chooser.linear.terms, self.classes)
        notes = ["The rarest n-grams were left out, to stay within the memory."]
        notes *= getattr(self.columns, "forgot", False)
        if not (self.lack and chooser.curves and chooser.learner.curves):
            return chooser, notes
        notes.append(f"Curves and interactions were not tried: that needs --memory {self.lack}.")
        return replace(chooser, curves=False), notes

    def choose(self, chooser: Chooser) -> Choice:
        """An L1 penalty that suits the sample is too strong for all rows, so they tune it."""
        learner, sample = chooser.learner, self.sample
        sparse = "l1_ratio" in learner.settings or learner.estimator == "Lasso"
        if not sparse or sample.folds is None or not (splits := self.splits(1, chooser.seed)):
            choice = chooser.choose(sample)
            if choice.near is not None or not sample.classes or learner.parameter is not None:
                return choice
            return replace(choice, near=learner.fit(choice.recipe, sample, tol=ROUGH).predictor)
        if sample.classes:  # each C costs passes. The best one falls as the root of the rows rises.
            suggested = chooser.choose(sample).recipe.strength or 1.0
            grid = suggested * _NEARBY * (len(self.store.sample) / self.columns.total) ** 0.5
            learner = replace(learner, settings=learner.settings | {"Cs": grid})
        validated = int(sample.folds[splits[0][1][0]])
        return replace(chooser, learner=learner).choose(
            replace(self, validated=validated).everything()
        )

    def constant_scores(self) -> np.ndarray:
        kept = np.arange(-1, FOLDS) != self.left_out
        totals, classes = self.store.totals[kept].sum(axis=0), self.classes
        return (
            constant_scores(np.arange(classes), totals, classes)
            if classes
            else totals[1:] / totals[0]
        )

    def assess(self, predictor: AnyPredictor, test: Sample, scores: np.ndarray) -> Assessment:
        progress.report("Scoring the held-out rows")
        encoded = self.store.encode(predictor.terms)
        facts = predictor, self.constant_scores(), self.left_out, self.classes > 0
        work = partial(_assess, self.store.fresh, *facts)
        return reduce(add, filter(None, self.store.workers.each(work, encoded)))

    @property
    def classes(self) -> int:
        return self.sample.classes

    def __len__(self) -> int:
        return self.columns.total

    def splits(self, enough: int, seed: int) -> list[Split]:
        return self.sample.splits(enough, seed)

    def at_most(self, count: int, seed: int) -> Sample:
        return self.sample.at_most(count, seed)

    def design(self, terms: Sequence[Term]) -> Any:
        encoded = self.store.encode(terms)
        work = partial(_chunk, self.store.fresh, self.left_out, self.validated, self.device)
        return self.store.workers.chunks(work, encoded)


def _chunk(
    fresh: Sequence[Term],
    left_out: int | None,
    validated: int | None,
    device: str | None,
    kept: Any,
) -> Any:
    from truefit import Chunk

    design, (_, _, y, weight, folds) = design_of(fresh, *kept), kept[1]
    if left_out is not None:
        weight = (folds != left_out) * (1.0 if weight is None else weight)
    fold = None if validated is None else (folds == validated) - np.int8(1)
    return Chunk(design if device is None else sent(design, device), y, weight, fold)


def _assess(
    fresh: Sequence[Term],
    predictor: Any,
    trivial: np.ndarray,
    fold: int | None,
    classify: bool,
    kept: Any,
) -> Assessment | None:
    _, _, y, weight, folds = kept[1]
    if not len(index := np.flatnonzero(folds == fold)):
        return None
    scores = design_of(fresh, *kept).matvec(np.ascontiguousarray(predictor.coef.T))
    scores = scores.take(index, axis=1).T + predictor.intercept
    scores = predictor.linked(scores)
    weight = None if weight is None else weight[index]
    return Assessment.of(y[index], scores, trivial, weight, classify, predictor.logarithmic)
