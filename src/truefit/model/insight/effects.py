"""What each column and each interacting pair does to the score: its size, in words, and drawn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from truefit.model.insight import profiles, wording
from truefit.model.insight.axes import Axis
from truefit.model.insight.figures import Profile
from truefit.model.insight.profiles import Amounts
from truefit.model.insight.shares import Averages, factor_means, split
from truefit.model.predictor import AnyPredictor, KernelPredictor, Predictor
from truefit.model.sample import Sample
from truefit.model.summary import Effect
from truefit.tables.columns import Column
from truefit.tables.terms.inputs import Input, Rows

_ROWS = 500, 5000
_AMOUNTS = 20_000_000  # rows × terms × scores, which sets the rows within those limits
_MOST_EFFECTS = 200
_MOST_DRAWN = {1: 24, 2: 6}  # columns, and pairs
_SHUFFLED_ROWS = 300
_KERNEL_DRAWN, _KERNEL_POINTS, _KERNEL_BACKGROUND = 9, 14, 25


class Findings(NamedTuple):
    effects: tuple[Effect, ...]  # largest first
    profiles: tuple[Profile, ...]
    averages: Averages | None


def study(
    predictor: AnyPredictor,
    columns: Sequence[Column],
    labels: Sequence[str],
    sample: Sample,
    seed: int,
) -> Findings:
    outputs = labels if len(labels) > 2 else ()
    if isinstance(predictor, KernelPredictor):
        return _of_kernel(predictor, columns, outputs, sample.at_most(_SHUFFLED_ROWS, seed), seed)
    count = np.clip(_AMOUNTS // (len(predictor.terms) * max(len(outputs), 1)), *_ROWS)
    by_name = {column.name: column for column in columns}
    return _of_linear(predictor, by_name, outputs, sample.at_most(int(count), seed))


def _of_linear(
    predictor: Predictor, columns: dict[str, Column], outputs: Sequence[str], sample: Sample
) -> Findings:
    rows, weight = sample.rows, sample.weights
    factors = factor_means(predictor, sample)
    shares = split(predictor, factors)
    means, spreads = np.stack([_moments(share.of(rows), weight) for share in shares], axis=1)
    effects: list[Effect] = []
    drawn: list[Profile | None] = []
    room = dict(_MOST_DRAWN)
    for at in profiles.largest(spreads.max(axis=1), _MOST_EFFECTS):
        share = shares[at]
        axes = [
            Axis.of(source, columns[source.column], predictor.terms, rows)
            for source in share.sources
        ]
        parts = tuple(axis.name for axis in axes)
        leading = np.argsort(-spreads[at], kind="stable")
        amounts = Amounts(" × ".join(parts), share.of(rows) - means[at], weight, outputs, leading)
        names = tuple(dict.fromkeys(source.column for source in share.sources))
        grid = profiles.across(axes[0], axes[1], amounts) if len(axes) == 2 else None
        detail = wording.of_pair(grid, amounts) if grid else wording.of_one(axes[0], share, amounts)
        effects.append(Effect(names, float(spreads[at].max()), detail, parts))
        room[len(axes)] -= 1
        if room[len(axes)] < 0:
            continue
        if grid:
            table = grid if np.isfinite(grid.values).any() else None
            drawn.append(profiles.by_level(axes[0], axes[1], amounts) or table)
        elif axes[0].kind not in ("text", "sparse"):
            drawn.append(profiles.along(axes[0], amounts))
        elif words := profiles.vocabulary(share.weights):
            drawn += profiles.top_terms(*words, amounts)
    return Findings(tuple(effects), tuple(filter(None, drawn)), Averages(factors, means))


def _of_kernel(
    predictor: KernelPredictor,
    columns: Sequence[Column],
    outputs: Sequence[str],
    sample: Sample,
    seed: int,
) -> Findings:
    """A kernel's score has no share for each column, so see how changing one moves it."""
    random, weight = np.random.default_rng(seed), sample.weights
    values = {column.name: sample.rows[Input(column.name)] for column in columns}
    everyone, shuffled = np.arange(len(sample)), random.permutation(len(sample))

    def scores(column: Column, rows: np.ndarray, donors: np.ndarray) -> np.ndarray:
        """Of `rows`, with that column's values taken from `donors`."""
        mixed = {name: v[donors if name == column.name else rows] for name, v in values.items()}
        return predictor.scores(Rows(mixed, len(rows)))

    usual = predictor.scores(sample.rows)
    spreads = {  # halved in variance, as for an additive share
        column: _moments(scores(column, everyone, shuffled) - usual, weight)[1] / 2**0.5
        for column in columns[:_MOST_EFFECTS]
    }
    ranked = sorted(spreads, key=lambda column: -spreads[column].max())
    background, drawn = shuffled[:_KERNEL_BACKGROUND], []
    for column in [c for c in ranked if c.kind not in ("text", "sparse")][:_KERNEL_DRAWN]:
        axis = Axis.of(Input(column.name), column, predictor.terms, sample.rows)
        donors, place = _landmarks(axis)
        tried = scores(column, np.tile(background, len(donors)), donors.repeat(len(background)))
        dependence = tried.reshape(len(donors), len(background), -1).mean(axis=1)
        each = np.transpose([np.interp(place, np.arange(len(donors)), d) for d in dependence.T])
        kept, leading = np.flatnonzero(place >= 0), np.argsort(-spreads[column])
        centred = each[kept] - _moments(each[kept], weight[kept])[0]
        amounts = Amounts(column.name, centred, weight[kept], outputs, leading)
        drawn.append(profiles.along(Axis(axis.name, axis.kind, axis.values[kept]), amounts))
    effects = (Effect((c.name,), float(spreads[c].max()), "through the kernel") for c in ranked)
    return Findings(tuple(effects), tuple(filter(None, drawn)), None)


def _landmarks(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """A few rows whose values stand for the column, and each row's place among them, or -1."""
    if not axis.ordered or not axis.values.count():
        codes = axis.bins(_KERNEL_POINTS)[1]
        return np.unique(codes, return_index=True)[1][int(codes.min() < 0) :], codes
    x = axis.values.to_numpy()
    order = np.argsort(x)[: axis.values.count()]
    ordered = x[order]
    wanted = np.unique(ordered)
    if len(wanted) > _KERNEL_POINTS:  # some where the rows crowd, and some evenly spread
        steps = np.linspace(0, 1, _KERNEL_POINTS // 2)
        wanted = np.r_[np.quantile(ordered, steps), np.interp(steps, [0, 1], wanted[[0, -1]])]
    donors = order[np.unique(np.searchsorted(ordered, wanted).clip(max=len(order) - 1))]
    donors = donors[np.unique(x[donors], return_index=True)[1]]
    return donors, np.where(np.isnan(x), -1, np.interp(x, x[donors], np.arange(len(donors))))


def _moments(values: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation; the latter is exactly 0 for a constant."""
    moved, shares = values - values[0], weight / weight.sum()
    mean = shares @ moved
    return values[0] + mean, np.sqrt(shares @ np.square(moved - mean))
