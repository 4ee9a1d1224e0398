"""Tuning in a few fits, by walking downhill on the validation loss in long steps."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from truefit import progress
from truefit.model.learners import Learner, Recipe, leading_lines
from truefit.model.predictor import AnyPredictor, Predictor
from truefit.model.sample import Folds, Sample, Split
from truefit.model.scores import mean_and_error, row_losses
from truefit.model.summary import Tuning
from truefit.tables.terms.base import Term

Point = tuple[int, ...]  # steps along each parameter that is tuned

_STEP = 6.0
_FARTHEST = 8
_ROUGHNESS = 0.3  # the tolerance of a fit, as a share of the gain that matters


class Trial(NamedTuple):
    loss: float
    error: float
    fits: Sequence[AnyPredictor]  # one for each fold

    @classmethod
    def of(cls, fits: Sequence[AnyPredictor], scores: np.ndarray, test: Sample) -> "Trial":
        losses = row_losses(test.y, scores, test.classes > 0)
        return cls(*mean_and_error(losses, test.weight, test.groups), fits)


def downhill(
    trial: Callable[[Point], Trial], at: Point, moves: Sequence[Point], flat: float, farthest: int
) -> Point:
    """Make the best of `moves` for as long as it cuts the loss by more than the share `flat`."""
    while True:
        nearby = [tuple(a + b for a, b in zip(at, move, strict=True)) for move in moves]
        within = [point for point in nearby if max(map(abs, point)) <= farthest]
        lowest = min(within, key=lambda point: trial(point).loss, default=at)
        if not trial(lowest).loss < (1 - flat) * trial(at).loss:
            return at
        at = lowest


def bottom(before: float, middle: float, after: float) -> float:
    """Of the parabola through the losses at three steps: how far it is from the middle one."""
    bend = before - 2 * middle + after
    return min(max((before - after) / (2 * bend), -0.5), 0.5) if bend > 0 else 0.0


def record(parameter: str, value: float, trials: Mapping[float, Trial], train: Sample) -> Tuning:
    """`trials` run from the strongest penalty to the weakest. `train` is their first fold's."""
    losses, errors, fits = zip(*trials.values(), strict=True)
    grid, first, path = list(trials), [each[0] for each in fits], []
    terms = first[0].terms
    if isinstance(first[0], Predictor):
        spreads = np.sqrt(train.variances(terms))
        values = np.array([fit.coef.T * spreads for fit in first])
        nearest = int(np.abs(np.log(np.divide(grid, value))).argmin())
        path = leading_lines(terms, np.arange(len(spreads)), values, nearest)
    sizes = [float(sum(term.width for term in terms))] * len(grid)
    return Tuning(parameter, value, grid, list(losses), list(errors), sizes, path=tuple(path))


def walk(
    learner: Learner, terms: Sequence[Term], sample: Sample, splits: list[Split], flat: float
) -> tuple[Tuning, AnyPredictor]:
    """The ridge penalty of a large model, and a fit near it. A relative gain of `flat` is not worth
    a weaker penalty.

    The loss is a broad valley in the logarithm of the penalty, and the weakest penalties are by far
    the slowest to fit. So take the bottom of the parabola through the lowest three steps.
    """
    folds = Folds.of(sample, splits)
    trials: dict[int, Trial] = {}

    def strength(step: float) -> float:
        """Higher steps are weaker penalties, whether the parameter is C or alpha."""
        return float(_STEP ** (step if learner.parameter == "C" else -step))

    def trial(point: Point) -> Trial:
        if (step := point[0]) not in trials:
            progress.report(f"Trying {learner.parameter} = {strength(step):.3g}")
            near = trials.get(step - 1) or trials.get(step + 1)
            recipe, fits, scores = Recipe(terms, strength(step)), [], []
            for at, (train, test) in enumerate(folds.pairs):
                start = near.fits[at] if near else None
                fits.append(learner.fit(recipe, train, start, tol=_ROUGHNESS * flat).predictor)
                scores.append(fits[-1].scores(test.rows))
            trials[step] = Trial.of(fits, np.vstack(scores), folds.tested)
        return trials[step]

    # Text, whose features are small, wants a weaker penalty than categories do.
    start = 2 if sample.classes and any(term.storage == "sparse" for term in terms) else 0
    stronger = downhill(trial, (start,), [(-1,)], 0, _FARTHEST)
    (best,) = downhill(trial, stronger, [(1,)], flat, _FARTHEST)
    lowest = best + bottom(*(trial((best + offset,)).loss for offset in (-1, 0, 1)))
    tried = {strength(step): trials[step] for step in sorted(trials)}
    tuning = record(str(learner.parameter), strength(lowest), tried, folds.pairs[0][0])
    return tuning, trials[best].fits[0]
