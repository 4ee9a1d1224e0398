"""A table model's coefficient table, and what its prediction intervals need."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from truefit.errors import InputError
from truefit.inference import gathering
from truefit.inference.fitted import Fitted
from truefit.inference.information import Information
from truefit.inference.likelihood import tabulate, tabulate_separated
from truefit.inference.request import Request, check_errors, read_errors
from truefit.inference.spread import Spread
from truefit.inference.summary import FitSummary
from truefit.model.learners import Bayesian, Fit, Learner
from truefit.model.preparation import Prepared
from truefit.problem import Data
from truefit.tables.features import spans
from truefit.tables.table import listing
from truefit.tables.terms.base import Term
from truefit.tables.terms.levels import Levels
from truefit.tables.values.labels import Lookup

_KEPT_NUMBERS = 1 << 22  # for intervals: 32 MB, or about 2,000 features
IN_PIECES = (
    "Clustered errors need all the rows in memory. Leave out --memory and --scheduler, or if "
    "the rows of a group are independent, ask for --errors robust."
)


class Uncertainty(NamedTuple):
    table: FitSummary | None = None
    spread: Spread | None = None


@dataclass(frozen=True)
class Inquiry:
    """What the user has asked of the coefficient table."""

    errors: str | None
    reference: Mapping[str, Any]

    def check(self, learner: Learner, terms: Sequence[Term], table: Prepared) -> None:
        """Refuse before the fit what could not be answered after it."""
        for option, value in (("errors", self.errors), ("reference", self.reference)):
            if value and not learner.tested:
                raise InputError(
                    f"--{option} does not apply to {learner.title}, which has no valid standard "
                    "errors. Add --model unpenalised."
                )
        if not learner.tested:
            return
        sample = table.sample
        errors = read_errors(self.errors, sample.groups is not None, "--errors")
        if errors == "clustered" and sample.groups is None:
            raise InputError("--errors clustered needs --group, the column of the clusters.")
        if errors == "clustered" and self.errors and not _is_whole(table):
            raise InputError(IN_PIECES)
        check_errors(errors, sample.classes)
        self._categories(terms)

    def answer(self, learner: Learner, fit: Fit, table: Prepared) -> Uncertainty:
        if not learner.tested and not isinstance(learner, Bayesian):
            return Uncertainty()
        estimator, terms = fit.estimator, fit.predictor.terms
        names = [name for term in terms for name in term.names()]
        if isinstance(learner, Bayesian):
            spread = estimator._posterior
            small = spread and spread.directions.size <= _KEPT_NUMBERS
            summary = replace(estimator.summary(), names=("(intercept)", *names))
            return Uncertainty(summary, spread if small else None)
        named = copy.copy(estimator)
        if table.target.labels:
            named.classes_ = np.array(table.target.labels, object)
        categories = self._categories(terms)
        # Of a category and a number that codes it, the category is the one that can be read.
        levels = sorted(chain.from_iterable(categories))
        fitted = replace(named._fitted(), names=names, categories=categories, spared=levels)
        if reason := estimator._objection("robust"):
            return Uncertainty(fitted.plain(reason))
        found, summary = self._test(estimator, fitted, terms, table)
        spread = None
        if fitted.loss.quadratic and summary.errors and fitted.raw.size**2 <= _KEPT_NUMBERS:
            spread = Spread.of_least_squares(found, intercept=True)
        return Uncertainty(replace(summary, covariance=None), spread)

    def _test(
        self, estimator: Any, fit: Fitted, terms: Sequence[Term], table: Prepared
    ) -> tuple[Information, FitSummary]:
        found, groups, scale = estimator._information, table.sample.groups, table.mean_weight
        errors = read_errors(self.errors, groups is not None)
        if errors == "clustered" and not _is_whole(table):
            return found, fit.plain(IN_PIECES)
        # Counts seldom vary as little as Poisson's do.
        doubtful = not self.errors and errors == "classical" and not fit.loss.quadratic
        errors = "HC1" if doubtful and not fit.loss.classes else errors
        exact = found and found.root and found.root.error <= gathering.EXACT
        if errors == "classical" and scale is None and exact:
            return found, tabulate(fit, found, Request())
        rows = table.sample if _is_whole(table) else table.population.everything()
        with estimator._reading(rows.design(terms), rows.y, rows.weight) as (data, loss):
            data = data if scale is None else data.mapped(partial(_as_given, scale))
            problem = gathering.unpenalised(data, loss)
            if doubtful and data.weighing[1]:  # a class has no precision, so these are for sampling
                errors = "HC1"
            request = Request(errors, groups if errors == "clustered" else None)
            if estimator._separated:
                return found, tabulate_separated(fit, request, problem)
            found, _ = gathering.from_rows(problem, data.shifted(fit.raw))
            return found, tabulate(fit, found, request, problem)

    def _categories(self, terms: Sequence[Term]) -> list[list[int]]:
        """Each category's features, the reference first: as asked, or else the commonest."""
        wanted, categories = dict(self.reference), []
        for term, span in spans(terms):
            if isinstance(term, Levels):
                categories.append(features := list(range(span.start, span.stop)))
                if (level := wanted.pop(str(term.source), None)) is not None:
                    if (at := Lookup(term.levels).position(str(level))) < 0:
                        raise InputError(
                            f"--reference: {str(term.source)!r} has no level {level!r}. It has "
                            f"{listing(term.levels, 20)}."
                        )
                    features.insert(0, features.pop(at))
        for name in wanted:
            raise InputError(f"--reference: {name!r} is not a category column of the model.")
        return categories


def _is_whole(table: Prepared) -> bool:
    """Whether the sample has every row."""
    return len(table.sample) == table.population.rows.total


def _as_given(mean: float, rows: Data) -> Data:
    """With the table's own weights, which say how many observations there are."""
    weights = rows.weigh(np.full(rows.rows, mean))
    whole = weights.round()
    return rows.reweighted(np.where(np.isclose(weights, whole, 1e-12, 0), whole, weights))
