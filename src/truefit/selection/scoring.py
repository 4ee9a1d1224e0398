"""Scores on rows that a fit has not seen. Higher is better, as in scikit-learn."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from truefit.arrays import Array
from truefit.losses import Loss
from truefit.losses.base import own_entries, set_own_entries
from truefit.losses.multiclass import Reduction
from truefit.problem import Data

Predictor = Callable[[Data], Array]  # a block's scores: points × K × rows
Models = Callable[[int], tuple[Array, float]]  # a point's coefficients and strength
BATCHES = 5


class Estimate(NamedTuple):
    """A score for each point of a path, and its standard error."""

    mean: Array
    error: Array


@dataclass(frozen=True)
class RowScoring:
    """A mean over the rows. `each` takes points × K × rows scores, and the targets."""

    name: str
    each: Callable[[Array, Array], Array]

    def estimate(
        self, data: Data, rows: Array | None, predict: Predictor, models: Models | None = None
    ) -> Estimate:
        def terms(block: Data) -> tuple[Array, Array, Array, float, float]:
            values = self.each(predict(block), block.y)
            weights = block.weigh(np.ones(block.rows))
            if block.weights is not None:
                values = np.where(weights > 0, values, 0.0)
            squares = np.square(weights)
            sums = values @ weights, values @ squares, np.square(values) @ squares
            return *sums, weights.sum(), squares.sum()

        total, second, squared, weight, weight_squares = data.total(terms, rows=rows)
        mean = total / weight
        spread = np.maximum(squared - 2 * mean * second + mean**2 * weight_squares, 0)
        return Estimate(mean, np.sqrt(spread / max(weight**2 - weight_squares, 1e-300)))


@dataclass(frozen=True)
class SetScoring:
    """A score of the rows as a set. `whole` takes the rows, their scores and, unless each row has
    a fit of its own, the model. Its error is judged from batches of the rows."""

    name: str
    whole: Callable[[Array, Array, tuple[Array, float] | None], float]
    with_error: bool = True

    def estimate(
        self, data: Data, rows: Array | None, predict: Predictor, models: Models | None = None
    ) -> Estimate:
        scores = data.each_row(predict, rows)
        rows = np.arange(data.rows) if rows is None else rows

        def score(part: Array | slice) -> Array:
            return np.array(
                [
                    self.whole(rows[part], point[:, part], models(at) if models else None)
                    for at, point in enumerate(scores)
                ]
            )

        mean = score(slice(None))
        if not self.with_error or len(rows) < 10 * BATCHES:
            return Estimate(mean, np.zeros_like(mean))
        order = np.argsort(np.atleast_2d(data.y)[0, rows], kind="stable")
        return Estimate(mean, average([score(order[at::BATCHES]) for at in range(BATCHES)]).error)


Scoring = RowScoring | SetScoring


def average(scores: list[Array] | Array) -> Estimate:
    """Over folds, leaving out those on which the score is undefined."""
    table = np.array(scores)
    table = table[~np.isnan(table).all(axis=1)]
    if len(table) < 2:
        return Estimate(
            table[0] if len(table) else np.full(table.shape[1], np.nan), np.zeros(table.shape[1])
        )
    with np.errstate(invalid="ignore"):
        return Estimate(table.mean(axis=0), table.std(axis=0, ddof=1) / np.sqrt(len(table)))


def _point_by_point(name: str, each: Callable[[Array, Array], Array]) -> RowScoring:
    return RowScoring(
        name, lambda stack, y: np.stack([each(stack[at], y) for at in range(len(stack))])
    )


def own_scoring(name: str, data: Data, loss: Loss) -> Scoring | None:
    """The scores that need no estimator, by our name or scikit-learn's."""
    name = ALIASES.get(name, name)
    if not loss.classes:
        if size := {"neg_mean_squared_error": np.square, "neg_mean_absolute_error": np.abs}.get(
            name
        ):
            return RowScoring(name, lambda z, y: -size(loss.predictions(z) - y).mean(axis=1))
        if name == loss.scoring:  # a deviance
            return _point_by_point(name, lambda scores, y: -2 * loss.evaluate(scores, y)[0])
        return None
    if name == "neg_log_loss" and loss.probabilistic:
        return _point_by_point(name, lambda scores, y: _log_likelihoods(loss, scores, y))
    if name in ("neg_mean_squared_error", "neg_mean_absolute_error") and loss.probabilistic:
        return _point_by_point(
            name, partial(_probability_errors, loss, 2 if "squared" in name else 1)
        )
    if name == "accuracy":
        return _point_by_point(
            name, lambda scores, y: 1.0 * (loss.class_scores(scores).argmax(0) == loss.labels(y))
        )
    if name == "roc_auc":
        return SetScoring(name, lambda rows, scores, _: _auc(data, loss, rows, scores))
    return None


def _log_likelihoods(loss: Loss, scores: Array, y: Array) -> Array:
    if isinstance(loss, Reduction):  # whose own value is a sum over binary problems
        return own_entries(loss.log_probabilities(scores), y)
    return -loss.evaluate(scores, y)[0]


def _probability_errors(loss: Loss, power: int, scores: Array, y: Array) -> Array:
    """Negated, and summed over the classes; with two, that of either. Squared, the Brier score."""
    errors = np.exp(loss.log_probabilities(scores))
    set_own_entries(errors, loss.labels(y), own_entries(errors, loss.labels(y)) - 1)
    return -(np.abs(errors) ** power).sum(axis=0) / (2 if loss.classes == 2 else 1)


def _auc(data: Data, loss: Loss, rows: Array, scores: Array) -> float:
    """With more than two classes, the mean of each against the rest."""
    from sklearn.metrics import roc_auc_score  # the command line does without

    labels = loss.labels(data.y[rows])
    present = np.unique(labels)
    if len(present) < 2:
        return np.nan
    weights = None if data.weights is None else data.weights[rows]
    many = loss.probabilistic and loss.classes > 2
    ranks = loss.log_probabilities(scores) if many else loss.class_scores(scores)
    present = present[1:] if loss.classes == 2 else present
    return float(
        np.mean([roc_auc_score(labels == k, ranks[k], sample_weight=weights) for k in present])
    )


ALIASES = {
    "log_loss": "neg_log_loss",
    "zero_one": "accuracy",
    "zero_one_loss": "accuracy",
    "auc": "roc_auc",
    "squared_error": "neg_mean_squared_error",
    "mse": "neg_mean_squared_error",
    "absolute_error": "neg_mean_absolute_error",
    "poisson_deviance": "neg_mean_poisson_deviance",
    "mae": "neg_mean_absolute_error",
}
