"""Growing a linear model: offer terms, weigh the evidence, refit, and again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from truefit import progress
from truefit.model.curves.candidates import Offer, Screen, curves_of, factors_of, scale_of
from truefit.model.curves.evidence import Prior, Residuals, reweigh
from truefit.model.learners import ROUGH, Learner, Recipe
from truefit.model.predictor import AnyPredictor, Predictor
from truefit.model.sample import Sample
from truefit.tables.features import by_storage
from truefit.tables.terms.base import Term
from truefit.tables.terms.inputs import Rows
from truefit.tables.terms.levels import Levels
from truefit.tables.terms.numeric import Missing, Slope
from truefit.tables.terms.product import Factor, Product

_WIDEST_TERM = 250  # text and large categories keep the linear model's penalty
_LINEAR_WIDTH = 1000
_PAIRED_COLUMNS = 30
_PAIR_ROUNDS = 2  # after one round of curves alone
_PAIRS_A_ROUND = 50
_ADDED_WIDTH = 1200
_CONFIRMED = 5  # of the best pairs are looked at closely


def searchable(terms: Sequence[Term]) -> list[Term]:
    """The terms that the search works with: none, if there are too many or too few."""
    narrow: list[Term] = [
        t for t in terms if isinstance(t, Slope | Missing | Levels) and t.width <= _WIDEST_TERM
    ]
    while sum(term.width for term in narrow) > _LINEAR_WIDTH:
        widest = max(narrow, key=lambda term: term.width)
        if widest.width == 1:
            return []
        narrow.remove(widest)
    return narrow if len(narrow) > 1 or any(isinstance(t, Slope) for t in narrow) else []


def promising(learner: Learner, linear: Recipe, sample: Sample, near: AnyPredictor | None) -> bool:
    """Whether the residuals of the linear model, or of a fit `near` it, are worth a search."""
    rows, narrow = sample.rows, searchable(linear.terms)
    if near is None or len(narrow) < len(linear.terms):
        near = learner.fit(replace(linear, terms=narrow), sample, near, tol=10 * ROUGH).predictor
    residuals = Residuals.of(sample, near.scores(rows))
    screen = Screen([curve for term in narrow for curve in curves_of(term, rows)], [], rows)
    if any(offer.beyond_chance for offer in islice(screen.offers(residuals), 1)):
        return True
    screen = Screen([], _factors(narrow, near, rows), rows)
    return any(
        offer.beyond_chance and screen.confirms(offer, residuals)
        for offer in islice(screen.offers(residuals), _CONFIRMED)
    )


class Found(NamedTuple):
    recipe: Recipe
    near: AnyPredictor  # the last fit on the way to it


def search(learner: Learner, linear: Recipe, sample: Sample) -> Found | None:
    """A recipe with curves or interactions, if the evidence favours any."""
    rows, strength = sample.rows, linear.strength or 1.0
    penalty = 1 / strength if sample.classes else strength
    narrow = searchable(linear.terms)
    priors = [Prior(term, scale_of(term, rows), 1 / max(penalty, 0.01)) for term in narrow]
    curves = [curve for term in narrow for curve in curves_of(term, rows)]
    # Cycles, which carry on into the future, get to explain a date before its trend may bend.
    screen = Screen([curve for curve in curves if curve.source.part != "trend"], [], rows)
    tried: set[Term] = set()
    predictor = None
    for round_ in range(_PAIR_ROUNDS + 1):
        progress.report(f"Looking for curves and interactions, round {round_ + 1}")
        predictor = learner.fit(_recipe(priors), sample, predictor, tol=10 * ROUGH).predictor
        residuals = Residuals.of(sample, predictor.scores(rows))
        if round_ == 1:
            screen = Screen(curves, _factors(narrow, predictor, rows), rows)
        offers = list(screen.offers(residuals))
        if not tried and not any(offer.beyond_chance for offer in offers):
            offers = []  # weighing them is most of the cost, and they are all as good as noise
        added = _accept(offers, priors, tried, len(sample))
        if not added and round_:
            break
        tried.update(prior.term for prior in added)
        priors = reweigh(_ordered(priors + added), sample, residuals)
        if round_ and not {p.term for p in added} & {p.term for p in priors}:
            break
    if all(prior.hurdle is None for prior in priors):
        return None
    wide = [Prior(term, 1.0, 1 / penalty) for term in linear.terms if term not in narrow]
    assert predictor is not None
    return Found(_recipe(_ordered(_held_level(priors, rows) + wide)), predictor)


def _recipe(priors: Sequence[Prior]) -> Recipe:
    return Recipe([prior.term for prior in priors], 1.0, [prior.penalty for prior in priors])


def _ordered(priors: list[Prior]) -> list[Prior]:
    by_term = {prior.term: prior for prior in priors}
    return [by_term[term] for term in by_storage(by_term)]


def _factors(terms: list[Term], predictor: AnyPredictor, rows: Rows) -> list[Factor]:
    assert isinstance(predictor, Predictor)
    return [f for term in _strongest(terms, predictor, rows) for f in factors_of(term, rows)]


def _strongest(terms: list[Term], predictor: Predictor, rows: Rows) -> list[Term]:
    """The linear terms whose columns matter most so far."""
    if len(terms) <= _PAIRED_COLUMNS:
        return terms
    shares: dict[object, np.ndarray] = {}
    for term, coef in predictor.weights():
        key = term if isinstance(term, Missing) else term.source
        shares[key] = shares.get(key, 0) + term.encode(rows) @ coef
    sizes = {t: shares[t if isinstance(t, Missing) else t.source].var(axis=0).sum() for t in terms}
    return sorted(terms, key=lambda term: -sizes[term])[:_PAIRED_COLUMNS]


def _accept(
    offers: Iterable[Offer], priors: list[Prior], tried: set[Term], rows: int
) -> list[Prior]:
    """The best new offers that fit the budget, with one form of each pair at a time."""
    room = min(_ADDED_WIDTH, 2 * rows) - sum(p.term.width for p in priors if p.hurdle is not None)
    added: list[Prior] = []
    pairs: set[frozenset[object]] = set()
    for gain, _, prior in sorted(offers, key=lambda offer: -offer.gain):
        term, pair = prior.term, frozenset(prior.term.sources)
        if gain <= 0 or term.width > room or term in tried or pair in pairs:
            continue
        if isinstance(term, Product):
            if len(pairs) >= _PAIRS_A_ROUND:
                continue
            pairs.add(pair)
        room -= term.width
        added.append(prior)
    return added


def _held_level(priors: list[Prior], rows: Rows) -> list[Prior]:
    """A column that bends is not extrapolated; the trend of a date is."""
    bent = {source for p in priors if p.hurdle is not None for source in p.term.sources}

    def held(term: Term) -> Term:
        if not isinstance(term, Slope) or term.source not in bent or term.source.part:
            return term
        x = rows.numbers(term.source, term.fill)
        return replace(term, limits=(float(x.min()), float(x.max())))

    return [replace(prior, term=held(prior.term)) for prior in priors]
