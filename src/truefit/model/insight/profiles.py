"""The shape of an effect, from what it adds to the scores of some rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from truefit.model.insight.axes import Axis
from truefit.model.insight.figures import FEWEST_ROWS, Bars, Grid, Profile, Trace
from truefit.tables.terms.base import Term
from truefit.tables.terms.ngrams import Ngrams
from truefit.tables.terms.pairs import Pairs
from truefit.tables.terms.vectors import Topics

_POINTS = 120
_DENSITY_BINS = 40
_MOST_SERIES = 6
_MOST_LEVELS = 12
_MOST_TERMS = 12
_MOST_VOCABULARIES = 12
_PAIR_BINS = 8


@dataclass(frozen=True, eq=False)
class Amounts:
    """What an effect adds to the scores of some rows, less its average."""

    title: str
    values: np.ndarray  # rows × scores
    weight: np.ndarray
    outputs: Sequence[str]  # empty where there is one score
    leading: np.ndarray  # the scores that it moves most, in that order

    def means(self, codes: np.ndarray, count: int, output: int) -> np.ndarray:
        """For each code from 0; NaN for one that no row has."""
        sums, sizes = (
            np.bincount(codes + 1, each, count + 1)[1:]
            for each in (self.weight * self.values[:, output], self.weight)
        )
        return sums / np.where(sizes > 0, sizes, np.nan)

    def names(self, outputs: Sequence[int] | np.ndarray) -> tuple[str, ...]:
        return tuple(self.outputs[k] for k in outputs) if self.outputs else ()


def along(axis: Axis, amounts: Amounts) -> Profile | None:
    return _trace(axis, amounts) if axis.ordered else _levels(axis, amounts)


def _trace(axis: Axis, amounts: Amounts) -> Trace | None:
    x = axis.values.to_numpy()
    present = np.flatnonzero(~np.isnan(x))
    distinct, first = np.unique(x[present], return_index=True)
    if len(distinct) < 2:
        return None
    points = distinct
    if len(distinct) > _POINTS // 2:  # outliers would squeeze the rest into a corner
        low, high = np.quantile(x[present], [0.005, 0.995])
        if low == high:
            low, high = distinct[0], distinct[-1]
        points = np.linspace(low, high, _POINTS)
    shown = amounts.leading[:_MOST_SERIES]
    y = [np.interp(points, distinct, amounts.values[present[first], k]) for k in shown]
    weight = amounts.weight[present] / amounts.weight.sum()
    step = np.diff(points).min()
    count = round(min((points[-1] - points[0]) / step, _POINTS)) + 1
    edges = np.linspace(points[0], points[-1], _DENSITY_BINS + 1)
    if count <= _POINTS // 2:  # a bin for each value of a discrete column
        edges = np.linspace(points[0] - step / 2, points[-1] + step / 2, count + 1)
    density = np.histogram(x[present], edges, weights=weight)[0]
    missing = None
    if len(present) < len(x):
        missing = float(amounts.values[np.isnan(x).argmax(), shown[0]])
    series = amounts.names(shown)
    return Trace(amounts.title, axis.kind, points, np.array(y), series, edges, density, missing)


def by_level(first: Axis, second: Axis, amounts: Amounts) -> Trace | None:
    """An interaction as a line for each level, if it is of a number and a few levels."""
    line, factor = sorted((first, second), key=lambda axis: not axis.ordered)
    if not line.ordered or factor.ordered or len(factor.levels[0]) > _MOST_SERIES:
        return None
    if (trace := _trace(line, amounts)) is None:
        return None
    (labels, codes), x, lines = factor.levels, line.values.to_numpy(), {}
    for code, label in enumerate(labels):
        if len(rows := np.flatnonzero((codes == code) & ~np.isnan(x))) >= FEWEST_ROWS:
            distinct, at = np.unique(x[rows], return_index=True)
            heights = amounts.values[rows[at], amounts.leading[0]]
            lines[label] = np.interp(trace.x, distinct, heights, np.nan, np.nan)
    whose = "".join(f", for {name!r}" for name in trace.series[:1])
    heading = f"Along {line.name}, by {factor.name}{whose}"
    y = np.array(list(lines.values()))
    return replace(trace, y=y, series=tuple(lines), heading=heading) if lines else None


def _levels(axis: Axis, amounts: Amounts) -> Bars | Grid:
    """Every level, or those that move the scores of the most rows furthest."""
    labels, codes = axis.levels
    outputs = np.sort(amounts.leading[:_MOST_SERIES])
    means = np.transpose([amounts.means(codes, len(labels), k) for k in outputs])
    shares = np.bincount(codes, amounts.weight) / amounts.weight.sum()
    shown = np.sort(np.argsort(-shares * np.square(means).sum(axis=1))[:_MOST_LEVELS])
    if axis.kind == "category" and not amounts.outputs:
        shown = shown[np.argsort(-means[shown, 0], kind="stable")]
    heading = f"The {len(shown)} levels that matter most" if len(shown) < len(labels) else ""
    names = tuple(labels[at] for at in shown)
    if amounts.outputs:
        return Grid(
            amounts.title,
            heading,
            names,
            amounts.names(outputs),
            means[shown],
            (axis.name, "class"),
        )
    return Bars(amounts.title, heading, names, means[shown, 0], shares[shown])


def across(first: Axis, second: Axis, amounts: Amounts) -> Grid:
    most = int(np.clip((len(amounts.weight) / (3 * FEWEST_ROWS)) ** 0.5, 2, _PAIR_BINS))
    (down, row), (along_top, column) = (
        axis.bins(most + 2 * (not axis.ordered)) for axis in (first, second)
    )
    size, output = len(down) * len(along_top), amounts.leading[0]
    cell = np.where((row < 0) | (column < 0), -1, row * len(along_top) + column)
    enough = np.bincount(cell + 1, minlength=size + 1)[1:] >= FEWEST_ROWS
    means = np.where(enough, amounts.means(cell, size, output), np.nan).reshape(len(down), -1)
    whose = "".join(f"For {name!r}" for name in amounts.names([output]))
    return Grid(
        amounts.title, whose, tuple(down), tuple(along_top), means, (first.name, second.name)
    )


def vocabulary(weights: dict[Term, np.ndarray]) -> tuple[Ngrams | Pairs, np.ndarray] | None:
    """The term of a text or a sparse column that has readable features, and their weights."""
    for term, coef in weights.items():
        if isinstance(term, Topics):
            return term.ngrams, term.axes @ coef
        if isinstance(term, Ngrams | Pairs):
            return term, coef
    return None


def top_terms(term: Ngrams | Pairs, coef: np.ndarray, amounts: Amounts) -> Iterator[Bars]:
    """Those that raise the score and those that lower it, or those that raise each class's."""
    lists = [
        ("Terms that raise the score, by weight", 0, 1),
        ("Terms that lower the score, by weight", 0, -1),
    ]
    if amounts.outputs:
        shown = amounts.leading[:_MOST_VOCABULARIES]
        lists = [(f"Terms that point to {amounts.outputs[k]!r}", k, 1) for k in shown]
    for heading, output, sign in lists:
        top = largest(sign * coef[:, output], _MOST_TERMS)
        if len(top):
            yield Bars(amounts.title, heading, tuple(map(term.readable, top)), coef[top, output])


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The positions of the largest positive values, largest first."""
    top = np.argpartition(-values, min(count, len(values) - 1))[:count]
    return top[np.argsort(-values[top], kind="stable")][: np.count_nonzero(values[top] > 0)]
