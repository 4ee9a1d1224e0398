"""How good predictions are. NumPy alone, so that `truefit evaluate` starts quickly."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from truefit.model.predictor import likeliest, log_probabilities
from truefit.model.summary import HeldOut

_MOST_SCORES = 1 << 16
_FINEST_STEP = 2.0**-40


def row_losses(y: np.ndarray, scores: np.ndarray, classify: bool) -> np.ndarray:
    """Log loss for classes, squared error for a quantity."""
    if classify:
        return -log_probabilities(scores)[np.arange(len(y)), y.astype(np.intp)]
    return np.square(y - scores[:, 0])


def _deviances(y: np.ndarray, means: np.ndarray) -> np.ndarray:
    """Poisson's."""
    logs = np.log(np.maximum(y, 1e-300)) - np.log(np.maximum(means, 1e-300))
    return 2 * (y * logs - y + means)


def constant_scores(y: np.ndarray, weight: np.ndarray | None, classes: int) -> np.ndarray:
    """The scores of the trivial model: the mean, or how common each class is."""
    if not classes:
        return np.array([np.average(y, weights=weight)])
    logs = np.log(np.bincount(y.astype(np.intp), weight, classes))
    return logs[1:] - logs[:1] if classes == 2 else logs


def measure(
    y: np.ndarray, scores: np.ndarray, weight: np.ndarray | None, classify: bool
) -> dict[str, float]:
    """The metrics that are defined for these rows."""
    return Marks.of(y, scores, weight, classify).metrics()


@dataclass(frozen=True)
class Assessment:
    """A model's marks on some rows, beside the trivial model's."""

    rows: int
    model: "Marks"
    baseline: "Marks"

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        scores: np.ndarray,
        trivial: np.ndarray,
        weight: np.ndarray | None,
        classify: bool,
        counts: bool = False,
    ) -> "Assessment":
        model, baseline = (
            Marks.of(y, own, weight, classify, counts)
            for own in (scores, np.broadcast_to(trivial, scores.shape))
        )
        return cls(len(y), model, replace(baseline, ranking=None))

    def __add__(self, other: "Assessment") -> "Assessment":
        return Assessment(
            self.rows + other.rows, self.model + other.model, self.baseline + other.baseline
        )

    def held_out(self) -> HeldOut:
        model = self.model.metrics()
        no_skill = {"auc": 0.5} if "auc" in model else {}
        return HeldOut(self.rows, model, self.baseline.metrics() | no_skill)


@dataclass(frozen=True)
class Marks:
    """What the metrics need to know of some rows. Those of several pieces add up."""

    weight: float
    means: dict[str, float]
    variance: float  # of y about `means["y"]`
    ends: tuple[float, float]  # of y
    ranking: "Ranking | None"

    @classmethod
    def of(
        cls,
        y: np.ndarray,
        scores: np.ndarray,
        weight: np.ndarray | None,
        classify: bool,
        counts: bool = False,
    ) -> "Marks":
        def mean(values: np.ndarray) -> float:
            return float(np.average(values, weights=weight))

        means = {"y": mean(y), "loss": mean(row_losses(y, scores, classify))}
        if classify:
            means["accuracy"] = mean(likeliest(scores) == y)
        else:
            means["mae"] = mean(np.abs(y - scores[:, 0]))
        if counts:
            means["deviance"] = mean(_deviances(y, scores[:, 0]))
        weights = np.ones(len(y)) if weight is None else weight
        binary = classify and scores.shape[1] == 1
        ranking = Ranking(y, scores[:, 0], weights) if binary else None
        variance = mean(np.square(y - means["y"]))
        return cls(float(weights.sum()), means, variance, (y.min(), y.max()), ranking)

    def __add__(self, other: "Marks") -> "Marks":
        weight = self.weight + other.weight
        share = other.weight / weight
        gaps = {name: other.means[name] - mean for name, mean in self.means.items()}
        within = self.variance + share * (other.variance - self.variance)
        return Marks(
            weight,
            {name: mean + share * gaps[name] for name, mean in self.means.items()},
            within + share * (1 - share) * gaps["y"] ** 2,
            (min(self.ends + other.ends), max(self.ends + other.ends)),
            self.ranking and other.ranking and self.ranking.plus(other.ranking),
        )

    def metrics(self) -> dict[str, float]:
        loss, varies = self.means["loss"], self.ends[0] < self.ends[1]
        if "mae" in self.means:
            metrics = {"rmse": loss**0.5, "mae": self.means["mae"]}
            if "deviance" in self.means and self.ends[0] >= 0:
                metrics["deviance"] = self.means["deviance"]
            return metrics | ({"r2": 1 - loss / self.variance} if varies else {})
        metrics = {"accuracy": self.means["accuracy"], "log_loss": loss}
        if self.ranking and varies:
            false, true = roc_curve(*self.ranking[:3])
            metrics["auc"] = float(np.trapezoid(true, false))
        return metrics


class Ranking(NamedTuple):
    """Rows, or runs of them with one label and nearly one score, for the area under the curve."""

    positive: np.ndarray
    score: np.ndarray
    weight: np.ndarray
    step: float = 0.0  # a power of two, to which the scores are rounded down

    def plus(self, other: "Ranking") -> "Ranking":
        positive, score, weight = map(np.concatenate, zip(self[:3], other[:3], strict=True))
        step = max(self.step, other.step)
        if len(score) > 2 * _MOST_SCORES and not step:
            low, high = np.quantile(score, [0.001, 0.999])
            step = 2.0 ** np.floor(np.log2(max((high - low) / _MOST_SCORES, _FINEST_STEP)))
        while len(score) > 2 * _MOST_SCORES:
            levels, level = np.unique(np.floor(score / step) * step, return_inverse=True)
            totals = np.bincount(2 * level + (positive == 1), weight)
            runs = np.flatnonzero(totals)
            positive, score, weight = runs % 2, levels[runs // 2], totals[runs]
            step *= 2 if len(score) > 2 * _MOST_SCORES else 1
        return Ranking(positive, np.floor(score / step) * step if step else score, weight, step)


def roc_curve(
    positive: np.ndarray, score: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rates of false and of true positives, as the threshold falls past each distinct score."""
    rank = np.unique(-score, return_inverse=True)[1] + 1
    false, true = (np.bincount(rank, weight * (positive == side)).cumsum() for side in (0, 1))
    return false / false[-1], true / true[-1]


def mean_and_error(
    values: np.ndarray, weight: np.ndarray | None, groups: np.ndarray | None
) -> tuple[float, float]:
    """The mean and its standard error, given that the rows of a group do not vary independently."""
    shares = np.full(len(values), 1 / len(values)) if weight is None else weight / weight.sum()
    mean = float(shares @ values)
    pulls = shares * (values - mean)
    if groups is not None:
        pulls = np.bincount(np.unique(groups, return_inverse=True)[1], pulls)
    return mean, float(np.sqrt(pulls @ pulls * len(pulls) / max(len(pulls) - 1, 1)))
