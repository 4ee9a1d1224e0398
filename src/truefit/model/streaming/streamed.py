"""The rows of a surveyed table, as chunks for the estimators."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import takewhile
from operator import add
from typing import Any, NamedTuple

import numpy as np

from truefit import progress
from truefit.model.choice import Choice, Chooser
from truefit.model.learners import ROUGH
from truefit.model.on_device import sent
from truefit.model.population import Population
from truefit.model.predictor import AnyPredictor
from truefit.model.sample import FOLDS, Deal, Sample, Split
from truefit.model.scores import Assessment, constant_scores
from truefit.model.streaming.parts import Part
from truefit.model.streaming.sizes import Sizes
from truefit.model.streaming.spill import free_disk
from truefit.model.streaming.workers import Kept, Workers
from truefit.tables.features import to_design
from truefit.tables.lots import group_keys
from truefit.tables.table import ReadOptions
from truefit.tables.target import Target
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.terms.numeric import Missing, Slope
from truefit.tables.terms.vectors import Topics

_ENTRY_BYTES = 12
_NEARBY = np.array([1 / 4, 1, 4])  # times the C that the sample suggests


class Encoded(NamedTuple):
    """What is kept for some rows of a part. Numbers are not: the part has them already."""

    span: slice
    X: Any  # the design of the last terms, if any are kept
    y: np.ndarray
    weight: np.ndarray | None
    folds: np.ndarray


def _design(fresh: Sequence[Term], part: Part, encoded: Encoded) -> Any:
    """`fresh` are the first terms, which are encoded again on each pass."""
    from truefit.design import Dense, hstack
    from truefit.design.columns import ColumnList

    names = {source.column for term in fresh for source in term.sources}
    rows = Rows({name: part.columns[name][encoded.span] for name in names}, len(encoded.y))
    dense = [term.encode(rows).T for term in fresh if term.storage == "dense"]
    blocks = [Dense(ColumnList([column for block in dense for column in block]))] if dense else []
    blocks += [to_design(fresh[len(dense) :], rows)] if fresh[len(dense) :] else []
    return hstack(blocks + [encoded.X] * (encoded.X is not None))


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

    def __call__(self, terms: Sequence[Term], span: slice, part: Part) -> tuple[Any, Encoded]:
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
        X = to_design(terms, part.rows) if terms else None
        return totals.reshape(FOLDS + 1, -1), Encoded(span, X, y, weight, folds)


@dataclass
class Store:
    """The parts, and their encoding by the terms that were last asked for."""

    workers: Workers
    parts: Sequence[tuple[Kept, int]]
    encoder: Encoder
    sizes: Sizes
    sample: Sample
    terms: tuple[Term, ...] = ()
    fresh: Sequence[Term] = ()
    encoded: list[Kept] = field(default_factory=list)
    totals: np.ndarray = field(default_factory=lambda: np.zeros(0))

    def encode(self, terms: Sequence[Term]) -> list[Kept]:
        if tuple(terms) == self.terms:
            return self.encoded
        entries = to_design(terms, self.sample.at_most(500, 0).rows.detached()).row_entries
        block = self.sizes.chunk_rows(terms, entries, self.sample.classes)
        self.terms, self.encoded = tuple(terms), []
        self.fresh = list(takewhile(lambda term: isinstance(term, Slope | Missing), terms))
        size = _ENTRY_BYTES * entries * sum(height for _, height in self.parts)
        if not self.workers.remote and size > free_disk() / 4:  # slower, but curves are bulky
            self.fresh = list(takewhile(lambda term: not isinstance(term, Ngrams | Topics), terms))
        jobs = [
            (partial(self.encoder, terms[len(self.fresh) :], span), part)
            for part, height in self.parts
            for span in _even_spans(height, height if self.workers.remote else block)
        ]
        for (total, encoded), (_, part) in zip(self.workers.derive(jobs), jobs, strict=True):
            self.totals = self.totals + total if self.encoded else total
            self.encoded.append((part, encoded))
            progress.report(f"Encoding the rows: {len(self.encoded) / len(jobs):.0%}")
        return self.encoded


def _even_spans(rows: int, most: int) -> list[slice]:
    step = -(-rows // -(-rows // most))
    return [slice(start, start + step) for start in range(0, rows, step)]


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

    design, (_, _, y, weight, folds) = _design(fresh, *kept), kept[1]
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
    scores = _design(fresh, *kept).matvec(np.ascontiguousarray(predictor.coef.T))
    scores = scores.take(index, axis=1).T + predictor.intercept
    scores = predictor.linked(scores)
    weight = None if weight is None else weight[index]
    return Assessment.of(y[index], scores, trivial, weight, classify, predictor.logarithmic)
