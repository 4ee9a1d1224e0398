"""Charts of what each column does to the score."""

from collections.abc import Iterator, Sequence

import numpy as np

from truefit.model.insight.figures import Bars, Grid, Profile, Trace
from truefit.report.charts import Plot, bars, card, colours, heat, legend
from truefit.report.markup import Markup, join, tag
from truefit.report.scales import Scale
from truefit.text import number

_FEW_POINTS = 13
_LEAST_REACH = 0.25


def figures(
    profiles: Sequence[Profile], classes: Sequence[str], largest: float
) -> Iterator[Markup]:
    """`largest` is the top effect's size. A slight effect is not stretched to fill its chart."""
    least = _LEAST_REACH * largest
    for profile in profiles:
        if isinstance(profile, Trace):
            yield _trace(profile, classes, least)
        else:
            yield _grid(profile) if isinstance(profile, Grid) else _bars(profile, least)


def _trace(trace: Trace, classes: Sequence[str], least: float) -> Markup:
    x = trace.x
    y = Scale.around(trace.y, -least, least)
    y = Scale(y.first - 0.15 * (y.last - y.first), y.last)  # room for the density
    kind = "whole" if trace.kind == "number" and (x % 1 == 0).all() else trace.kind
    plot = Plot(Scale.around(trace.edges, kind=kind, margin=0.01), y)
    plot.density(trace.edges, trace.density)
    plot.level(0)
    styles = colours(trace.series or [""], () if trace.heading else classes)
    for values, style in zip(trace.y[::-1], styles[::-1], strict=True):
        plot.line(x, values, style)
        if len(x) <= _FEW_POINTS:
            plot.dots(x, values, style)
    facts = [trace.heading] if trace.heading else []
    slopes = np.diff(trace.y[0]) / np.diff(x)
    if not trace.series and trace.kind == "number" and np.allclose(slopes, slopes[0], 1e-6, 0):
        facts.append(f"{number(slopes[0], 3, '+')} per unit")
    if not trace.series and trace.missing is not None:
        facts.append(f"{number(trace.missing, 3, '+')} where missing")
    chart = plot.draw(f"The effect of {trace.effect}")
    return card(trace.effect, chart, legend(trace.series, styles), note="; ".join(facts))


def _bars(profile: Bars, least: float) -> Markup:
    labels: Sequence[str] = profile.labels
    if profile.shares is not None:
        shares = (f"{share:.0%}" if share >= 0.005 else "<1%" for share in profile.shares)
        labels = [join(a, " ", tag("small", b)) for a, b in zip(labels, shares, strict=True)]
    return card(
        profile.effect,
        bars(labels, profile.values, least if profile.shares is not None else 0),
        note=profile.heading,
    )


def _grid(grid: Grid) -> Markup:
    reach = np.abs(np.nan_to_num(grid.values)).max() or 1.0
    decimals = max(0, 1 - int(np.floor(np.log10(reach / 2))))
    style = f"+z,.{decimals}f" if decimals < 6 else "+.1e"
    values, labels, sides = grid.values, (grid.down, grid.across), grid.sides
    if _room(grid.across) > _room(grid.down):  # long labels read better down the side
        values, labels, sides = values.T, labels[::-1], sides[::-1]
    texts = [[f"{value:{style}}" for value in row] for row in values]
    table = heat(*labels, values / reach, texts, sides)
    return card(grid.effect, table, note=grid.heading, wide="class" in sides and len(labels[1]) > 4)


def _room(labels: Sequence[str]) -> int:
    return len(labels) * max(5, *map(len, labels))
