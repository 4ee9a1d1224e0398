"""A linear model's score as a sum: a baseline, one share for each column, and one for each pair.

An interaction l'Wr is rewritten about the training means of its two factors, as

    l'W mean(r)  +  mean(l)'W r  +  (l - mean(l))'W (r - mean(r))  +  a constant.

The first two join their columns' own terms, so a column's share is its partial dependence. A
column's share plus half of each of its pairs' is its Shapley value against the training rows.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from truefit.model.predictor import Predictor
from truefit.model.sample import Sample
from truefit.tables.features import spans
from truefit.tables.terms.base import Slots, Term
from truefit.tables.terms.inputs import Input, Rows
from truefit.tables.terms.product import Factor, Product

# The parts of a date that are read together, under the part that each group is drawn along.
_FACETS = {
    "day of year": ("yearly sine", "yearly cosine", "day of year", "month"),
    "weekday": ("weekday",),
    "hour": ("daily sine", "daily cosine", "hour"),
}
_FACET_OF = {part: facet for facet, parts in _FACETS.items() for part in parts}


@dataclass(frozen=True, eq=False)
class Averages:
    """Means over the training rows."""

    factors: np.ndarray  # of the features of each factor of an interaction, end to end
    shares: np.ndarray  # shares × scores


@dataclass(frozen=True, eq=False)
class Share:
    sources: tuple[Input, ...]  # one or two
    weights: dict[Term, np.ndarray]  # features × scores

    def of(self, rows: Rows) -> Any:
        return sum(term.encode(rows) @ coef for term, coef in self.weights.items())


def factor_means(predictor: Predictor, sample: Sample) -> np.ndarray:
    weight = sample.weights
    sums = [Slots.of(f.encode(sample.rows)).sums(weight) for f in _factors(predictor)]
    return np.concatenate([[], *sums]) / weight.sum()


def split(predictor: Predictor, means: np.ndarray | None) -> list[Share]:
    """Shares that add up to the class scores less the intercept. `means` are `factor_means`."""
    mean = {
        factor: np.zeros(factor.width) if means is None else means[span]
        for factor, span in spans(_factors(predictor))
    }
    groups: dict[tuple[Input, ...], dict[Term, np.ndarray]] = defaultdict(dict)
    for term, coef in predictor.weights():
        for owner, piece, weights in _pieces(term, predictor.by_class(coef), mean):
            group = groups[tuple(sorted(set(map(_facet, owner.sources)), key=str))]
            group[piece] = group.get(piece, 0) + weights
    return [Share(*group) for group in groups.items()]


def _pieces(
    term: Term, coef: np.ndarray, mean: dict[Term, np.ndarray]
) -> Iterator[tuple[Term, Term, np.ndarray]]:
    """The term whose share a piece belongs to, the term that encodes it, and its weights."""
    yield term, term, coef
    if isinstance(term, Product):
        table = coef.reshape(term.left.width, term.right.width, -1)
        for factor, moved in (
            (term.left, np.einsum("lrk,r->lk", table, mean[term.right])),
            (term.right, np.einsum("lrk,l->rk", table, mean[term.left])),
        ):
            yield factor, factor, moved
            yield term, factor, -moved


def _factors(predictor: Predictor) -> list[Factor]:
    products = (term for term in predictor.terms if isinstance(term, Product))
    return list(dict.fromkeys(factor for p in products for factor in (p.left, p.right)))


def _facet(source: Input) -> Input:
    return Input(source.column, _FACET_OF.get(source.part, ""))
