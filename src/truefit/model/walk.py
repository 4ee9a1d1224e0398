"""Tuning a wide ridge-penalised model in a few fits.

Its validation loss is a broad valley in the logarithm of the penalty, and its weakest penalties are
by far the slowest to fit. So walk downhill in long steps, and take the bottom of the parabola
through the lowest three.
"""

from collections.abc import Sequence

import numpy as np

from truefit import progress
from truefit.model.learners import Learner, Recipe
from truefit.model.predictor import AnyPredictor
from truefit.model.sample import Sample, Split
from truefit.model.scores import row_losses
from truefit.model.summary import Tuning
from truefit.tables.terms.base import Term

_STEP = 6.0
_MOST_STEPS = 8
_FLAT = 0.01  # a relative gain that is not worth a weaker penalty
_TOLERANCE = 3e-3


def walk(
    learner: Learner, terms: Sequence[Term], sample: Sample, splits: list[Split]
) -> tuple[Tuning, AnyPredictor]:
    """The chosen penalty, and a fit near it."""
    folds = [(sample.take(fitted), sample.take(scored)) for fitted, scored in splits]
    weight = sample.take(np.concatenate([scored for _, scored in splits])).weight
    fits: dict[int, Sequence[AnyPredictor | None]] = {}
    curve: dict[int, tuple[float, float]] = {}

    def strength(step: float) -> float:
        """Higher steps are weaker penalties, whether the parameter is C or alpha."""
        return _STEP ** (step if sample.classes else -step)

    def loss(step: int) -> float:
        if step not in curve:
            progress.report(f"Trying {learner.parameter} = {strength(step):.3g}")
            starts = fits.get(step - 1) or fits.get(step + 1) or [None] * len(folds)
            recipe, losses, found = Recipe(terms, strength(step)), [], []
            for (train, test), near in zip(folds, starts, strict=True):
                found.append(learner.fit(recipe, train, near, tol=_TOLERANCE).predictor)
                losses.append(row_losses(test.y, found[-1].scores(test.rows), sample.classes > 0))
            each = np.concatenate(losses)
            fits[step] = found
            curve[step] = np.average(each, weights=weight), each.std() / np.sqrt(len(each))
        return curve[step][0]

    # Text, whose features are small, wants a weaker penalty than categories do.
    best = 2 if sample.classes and any(term.storage == "sparse" for term in terms) else 0
    while best > -_MOST_STEPS and loss(best - 1) <= loss(best):
        best -= 1
    while best < _MOST_STEPS and loss(best + 1) < (1 - _FLAT) * loss(best):
        best += 1
    low, middle, high = (loss(best + offset) for offset in (-1, 0, 1))
    bend = low - 2 * middle + high
    bottom = best + (np.clip((low - high) / (2 * bend), -0.5, 0.5) if bend > 0 else 0)
    steps = sorted(curve)
    means, errors = np.array([curve[step] for step in steps]).T.tolist()
    sizes = [float(sum(term.width for term in terms))] * len(steps)
    tuning = Tuning(
        str(learner.parameter),
        float(strength(bottom)),
        list(map(strength, steps)),
        means,
        errors,
        sizes,
    )
    return tuning, fits[best][0]  # type: ignore[return-value]
