"""Choosing a penalty, and choosing between the linear model and one with curves."""

from dataclasses import dataclass

import numpy as np

from truefit import progress, threads
from truefit.model.curves.search import Found, promising, search, searchable
from truefit.model.learners import ROUGH, Learner, Recipe
from truefit.model.predictor import AnyPredictor
from truefit.model.sample import Sample, Split
from truefit.model.scores import mean_and_error, row_losses
from truefit.model.summary import Tuning
from truefit.text import number

_VALIDATION_ROWS = 2000  # folds are run until so many rows have been scored
_SEARCH_ROWS = 50_000
_CHOOSING_ROWS = _SEARCH_ROWS * 5 // 4
_ROWS_A_FEATURE = 20
_FEWEST_SEARCH_ROWS = 40
_LEAST_GAIN = 0.005


def choosing_rows(features: int) -> int:
    return max(_CHOOSING_ROWS, _ROWS_A_FEATURE * features)


@dataclass(frozen=True)
class Choice:
    recipe: Recipe
    near: AnyPredictor | None  # a fit to start from
    tuning: Tuning | None
    account: str
    straight: bool = False  # whether the rows show no sign of a curve or an interaction

    @property
    def curved(self) -> bool:
        return self.recipe.factors is not None


@dataclass(frozen=True)
class Chooser:
    learner: Learner
    linear: Recipe
    curves: bool
    rule: str
    seed: int

    def choose(self, sample: Sample) -> Choice:
        if self.learner.curves:  # this penalty is a prior, which more rows would not change
            features = sum(term.width for term in self.linear.terms)
            sample = sample.at_most(choosing_rows(features), self.seed)
        splits = sample.splits(_VALIDATION_ROWS, self.seed)
        if self.learner.parameter is None or not splits:
            account = (
                "Too few rows to tune the penalty." if self.learner.parameter else "No penalty."
            )
            return Choice(self.linear, None, None, account)
        progress.report("Tuning the penalty")
        tuning, near = self.learner.tune(self.linear.terms, sample, splits, self.rule)
        linear = Recipe(self.linear.terms, tuning.value, gamma=tuning.gamma)
        also = f" and gamma = {number(tuning.gamma, 3)}" if tuning.gamma else ""
        account = (
            f"{tuning.parameter} = {number(tuning.value, 3)}{also}, chosen by cross-validation."
        )
        if (
            not (self.curves and self.learner.curves and searchable(linear.terms))
            or len(sample) < _FEWEST_SEARCH_ROWS
        ):
            return Choice(linear, near, tuning, account)
        no_gain = f"{account} Curves and interactions were no clear gain."
        if not promising(self.learner, linear, sample.at_most(_SEARCH_ROWS, self.seed), near):
            return Choice(linear, near, tuning, no_gain, straight=True)
        # With several folds, search all rows first: if that finds nothing, the folds are spared.
        whole = self._search(linear, sample) if len(splits) > 1 else None
        gain, curved, bent = 0.0, None, None
        if whole or len(splits) == 1:
            gain, curved, bent = self._clear_gain(linear, sample, splits)
        if not gain or (curved := whole.recipe if whole else curved) is None:
            return Choice(linear, near, tuning, no_gain, straight=len(splits) > 1 and not whole)
        loss = "log loss" if sample.classes else "squared error"
        account = (
            f"Curves and interactions cut the validation {loss} by {gain:.0%}. Each term "
            "has its own penalty."
        )
        return Choice(curved, bent, tuning, account)

    def _search(self, linear: Recipe, sample: Sample) -> Found | None:
        try:
            return search(self.learner, linear, sample.at_most(_SEARCH_ROWS, self.seed))
        except np.linalg.LinAlgError:  # the linear model already fits to within rounding
            return None

    def _clear_gain(
        self, linear: Recipe, sample: Sample, splits: list[Split]
    ) -> tuple[float, Recipe | None, AnyPredictor | None]:
        """The share of the loss that curves save, or 0 if that is within its standard error.

        The search uses the target, so each fold runs its own.
        """

        def judge(split: Split) -> tuple[list[np.ndarray], Recipe | None, AnyPredictor | None]:
            train, test = map(sample.take, split)
            curved = self._search(linear, train)
            if curved is None and len(splits) == 1:
                return [np.zeros(len(test))] * 2, None, None
            fits = [self.learner.fit(linear, train, tol=ROUGH).predictor]
            if curved:
                fits.append(
                    self.learner.fit(curved.recipe, train, curved.near, tol=ROUGH).predictor
                )
            pair = [row_losses(test.y, fit.scores(test.rows), sample.classes > 0) for fit in fits]
            return [pair[0], pair[0] - pair[-1]], curved.recipe if curved else None, fits[-1]

        losses, recipes, fits = zip(*threads.parallel(judge, splits), strict=True)
        test = sample.take(np.concatenate([rows for _, rows in splits]))
        (plain, _), (saved, error) = (
            mean_and_error(each, test.weight, test.groups) for each in np.hstack(losses)
        )
        clear = saved > max(error, _LEAST_GAIN * plain)
        return (saved / plain if clear else 0.0), recipes[0], fits[0]
