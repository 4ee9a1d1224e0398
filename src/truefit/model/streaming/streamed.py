"""The rows of a surveyed table, as chunks for the estimators."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from truefit import progress
from truefit.model.choice import Choice, Chooser
from truefit.model.on_device import sent
from truefit.model.population import Population
from truefit.model.predictor import AnyPredictor
from truefit.model.sample import FOLDS, Deal, Sample, Split
from truefit.model.scores import Assessment, constant_scores
from truefit.model.streaming.parts import Part
from truefit.model.streaming.sizes import Sizes
from truefit.model.streaming.workers import Kept, Workers
from truefit.tables.features import to_design
from truefit.tables.lots import group_keys
from truefit.tables.table import ReadOptions
from truefit.tables.target import Target
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.numeric import Spline
from truefit.tables.terms.product import Product

_NEARBY = np.array([1 / 4, 1, 4])  # times the C that the sample suggests


class Encoded(NamedTuple):
    X: Any  # a design or, where that would be far larger, the `Rows` that give it
    y: np.ndarray
    weight: np.ndarray | None
    folds: np.ndarray

    def design(self, terms: Sequence[Term], index: np.ndarray | None = None) -> Any:
        if isinstance(self.X, Rows):
            rows = self.X.detached() if index is None else self.X.take(index).detached()
            return to_design(terms, rows)
        return self.X if index is None else self.X.rows(index)

    def __sizeof__(self) -> int:
        from dask.sizeof import sizeof

        return sizeof(self.X) + 17 * len(self.y)


@dataclass(frozen=True)
class Encoder:
    """What gives any part its targets, weights and folds."""

    target: Target
    options: ReadOptions
    mean_weight: float
    seed: int
    deal: Deal | None = None

    def labelled(self, part: Part) -> tuple[np.ndarray, np.ndarray | None]:
        y = self.target.read(part.target, self.options, [])
        weight = None if part.weight is None else part.weight / self.mean_weight
        return y.astype(np.int16) if self.target.labels else y, weight

    def __call__(
        self, terms: Sequence[Term] | None, span: slice, part: Part
    ) -> tuple[Any, Encoded]:
        """Also the weight of each class in each fold, or else each fold's weight and sum."""
        part = part.take(span)
        y, weight = self.labelled(part)
        units = part.keys if part.groups is None else group_keys(part.groups, part.keys, self.seed)
        folds = self.deal(units) if self.deal else np.full(len(part), -1, np.int8)
        place, classes = folds.astype(np.intp) + 1, len(self.target.labels)
        if classes:
            totals = np.bincount(place * classes + y, weight, (FOLDS + 1) * classes)
        else:
            summed = (weight, y if weight is None else weight * y)
            totals = np.column_stack([np.bincount(place, each, FOLDS + 1) for each in summed])
        X = part.rows if terms is None else to_design(terms, part.rows)
        return totals.reshape(FOLDS + 1, -1), Encoded(X, y, weight, folds)


@dataclass
class Store:
    """The parts, and their encoding by the terms that were last asked for."""

    workers: Workers
    parts: Sequence[tuple[Kept, int]]
    encoder: Encoder
    sizes: Sizes
    sample: Sample
    terms: tuple[Term, ...] = ()
    encoded: list[Kept] = field(default_factory=list)
    totals: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def encode(self, terms: Sequence[Term]) -> list[Kept]:
        if tuple(terms) == self.terms:
            return self.encoded
        block = self.sizes.chunk_rows(terms, self.sample)
        # Curves are quick to work out again, and many times the size of their columns. Text is not.
        curved = [isinstance(term, Spline | Product) for term in terms if term.storage == "sparse"]
        kept = None if curved and all(curved) and not self.workers.remote else terms
        jobs = [
            (partial(self.encoder, kept, slice(start, start + step)), part)
            for part, height in self.parts
            for step in [-(-height // -(-height // block))]
            for start in range(0, height, step)
        ]
        self.terms, self.encoded = tuple(terms), []
        for total, encoded in self.workers.derive(jobs):
            self.totals = self.totals + total if self.encoded else total
            self.encoded.append(encoded)
            progress.report(f"Encoding the rows: {len(self.encoded) / len(jobs):.0%}")
        return self.encoded


@dataclass(frozen=True)
class Streamed(Population):
    """The rows of every fold but `left_out`. It answers a learner as a `Sample` would."""

    columns: Rows
    store: Store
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

    def choose(self, chooser: Chooser) -> Choice:
        """An L1 penalty that suits the sample is too strong for all rows, so they tune it."""
        learner, sample = chooser.learner, self.sample
        self.store.sizes.check_features(chooser.linear.terms, sample.classes)
        sparse = "l1_ratio" in learner.settings or learner.estimator == "Lasso"
        if not sparse or sample.folds is None or not (splits := self.splits(1, chooser.seed)):
            return chooser.choose(sample)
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
        work = partial(_assess, predictor, self.constant_scores(), self.left_out, self.classes > 0)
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
        return self.store.workers.chunks(
            partial(_chunk, terms, self.left_out, self.validated, self.device), encoded
        )


def _chunk(
    terms: Sequence[Term],
    left_out: int | None,
    validated: int | None,
    device: str | None,
    rows: Encoded,
) -> Any:
    from truefit import Chunk

    weight = rows.weight
    if left_out is not None:
        weight = (rows.folds != left_out) * (1.0 if weight is None else weight)
    fold = None if validated is None else (rows.folds == validated) - np.int8(1)
    design = rows.design(terms)
    return Chunk(design if device is None else sent(design, device), rows.y, weight, fold)


def _assess(
    predictor: Any, trivial: np.ndarray, fold: int | None, classify: bool, rows: Encoded
) -> Assessment | None:
    if not len(index := np.flatnonzero(rows.folds == fold)):
        return None
    design = rows.design(predictor.terms, index)
    scores = design.matvec(np.ascontiguousarray(predictor.coef.T)).T + predictor.intercept
    scores = predictor.linked(scores)
    weight = None if rows.weight is None else rows.weight[index]
    return Assessment.of(rows.y[index], scores, trivial, weight, classify, predictor.logarithmic)
