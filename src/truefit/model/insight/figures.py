"""What the model file keeps for a report. Each has a bounded size, and none holds a row."""

from dataclasses import dataclass

import numpy as np

FEWEST_ROWS = 5  # behind any average that is kept
MOST_CLASSES = 20  # in a confusion matrix; the rest are pooled


@dataclass(frozen=True, eq=False)
class Trace:
    """An effect along a number, a date, a time of day or a time of year."""

    effect: str
    kind: str  # "number", "date", "time" or "season"
    x: np.ndarray
    y: np.ndarray  # series × points
    series: tuple[str, ...]  # classes or levels; empty where there is one line
    edges: np.ndarray
    density: np.ndarray  # the share of the rows between each two edges
    missing: float | None = None  # the first series where the value is missing
    heading: str = ""


@dataclass(frozen=True, eq=False)
class Bars:
    """An effect for each of some levels or terms."""

    effect: str
    heading: str
    labels: tuple[str, ...]
    values: np.ndarray
    shares: np.ndarray | None = None  # of the rows


@dataclass(frozen=True, eq=False)
class Grid:
    """An effect for each pair of labels; NaN where too few rows have that pair."""

    effect: str
    heading: str
    down: tuple[str, ...]
    across: tuple[str, ...]
    values: np.ndarray
    sides: tuple[str, ...]  # what runs down, and what runs across


Profile = Trace | Bars | Grid


@dataclass(frozen=True, eq=False)
class Errors:
    """Held-out residuals: in bins of the prediction, and as a histogram."""

    predicted: np.ndarray  # each bin's mean
    mean: np.ndarray
    low: np.ndarray  # its 10th and 90th percentiles
    high: np.ndarray
    edges: np.ndarray
    shares: np.ndarray  # of the rows; the outer two bins take the tails


@dataclass(frozen=True, eq=False)
class Roc:
    label: str
    false: np.ndarray  # the rates of false and of true positives
    true: np.ndarray
    area: float


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Held-out classes, against those predicted."""

    labels: tuple[str, ...]  # the commonest, then perhaps one for the rest
    confusion: np.ndarray  # actual × predicted
    curves: tuple[Roc, ...]
    promised: np.ndarray  # each bin's mean probability
    observed: np.ndarray  # how often that came true
    counts: np.ndarray


@dataclass(frozen=True, eq=False)
class Figures:
    profiles: tuple[Profile, ...] = ()
    held_out: Errors | Verdicts | None = None
