"""Charts of what each column does to the score."""

from collections.abc import Iterator, Sequence

import numpy as np

from truefit.model.insight.figures import Bars, Grid, Profile, Trace
from truefit.model.text import number
from truefit.report.charts import Plot, bars, card, heat, legend
from truefit.report.markup import Markup, join, tag
from truefit.report.scales import Scale

_FEW_POINTS = 13


def figures(profiles: Sequence[Profile]) -> Iterator[Markup]:
    for profile in profiles:
        if isinstance(profile, Trace):
            yield _trace(profile)
        else:
            yield _grid(profile) if isinstance(profile, Grid) else _bars(profile)


def _trace(trace: Trace) -> Markup:
    x = trace.x
    y = Scale.around(trace.y, 0)
    y = Scale(y.first - 0.15 * (y.last - y.first), y.last)  # room for the density
    plot = Plot(Scale.around(x, kind=trace.kind, margin=0.02), y)
    plot.density(np.linspace(x[0], x[-1], len(trace.density) + 1), trace.density)
    plot.level(0)
    for k, values in reversed(list(enumerate(trace.y))):
        plot.line(x, values, f"c{k}")
        if len(x) <= _FEW_POINTS:
            plot.dots(x, values, f"c{k}")
    facts = []
    slopes = np.diff(trace.y[0]) / np.diff(x)
    if not trace.series and trace.kind == "number" and np.allclose(slopes, slopes[0], 1e-6, 0):
        facts.append(f"{number(slopes[0], 3, '+')} per unit")
    if not trace.series and trace.missing is not None:
        facts.append(f"{number(trace.missing, 3, '+')} where missing")
    chart = plot.draw(f"The effect of {trace.effect}")
    return card(trace.effect, chart, legend(trace.series), note="; ".join(facts))


def _bars(profile: Bars) -> Markup:
    labels: Sequence[str] = profile.labels
    if profile.shares is not None:
        shares = (f"{share:.0%}" if share >= 0.005 else "<1%" for share in profile.shares)
        labels = [join(a, " ", tag("small", b)) for a, b in zip(labels, shares, strict=True)]
    return card(profile.effect, bars(labels, profile.values), note=profile.heading)


def _grid(grid: Grid) -> Markup:
    reach = np.abs(np.nan_to_num(grid.values)).max() or 1.0
    decimals = max(0, 1 - int(np.floor(np.log10(reach / 2))))
    texts = [
        [f"{v:+,.{decimals}f}" if decimals < 6 else f"{v:+.1e}" for v in row] for row in grid.values
    ]
    table = heat(grid.down, grid.across, grid.values / reach, texts)
    return card(grid.effect, table, note=grid.heading, wide=len(grid.across) > 4)
