"""Charts as inline SVG and HTML. The browser draws all text, so every script has its font."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from truefit.report.markup import Markup, join, tag
from truefit.report.scales import Scale
from truefit.text import number

COLOURS = 8  # in the style sheet, as c0, c1 and so on
_WIDTH, _HEIGHT, _RIGHT, _TOP = 340, 185, 14, 8
_CHARACTER = 6.3  # the width of a digit


class Plot:
    """Marks between two axes. A `style` is a class of the style sheet."""

    def __init__(self, x: Scale, y: Scale, x_title: str = "", y_title: str = ""):
        self.x, self.y, self.titles = x, y, (x_title, y_title)
        longest = max(map(len, y.ticks().values()), default=0)
        self.left = 8 + _CHARACTER * max(longest, 3) + 16 * bool(y_title)
        self.bottom = float(_TOP + _HEIGHT)
        self.marks: list[Markup] = []

    def _across(self, x: Any) -> Any:
        return self.left + self.x.place(x) * (_WIDTH - _RIGHT - self.left)

    def _up(self, y: Any) -> Any:
        return self.bottom - self.y.place(y).clip(0, 1) * (self.bottom - _TOP)

    def _points(self, x: Any, y: Any) -> str:
        pairs = zip(self._across(x), self._up(y), strict=True)
        return " ".join(f"{a:.1f},{b:.1f}" for a, b in pairs if np.isfinite(a + b))

    def line(self, x: Any, y: Any, style: str = "c0", title: str = "") -> None:
        tip = title and tag("title", title)
        self.marks.append(tag(f"polyline.line.{style}", tip, points=self._points(x, y)))

    def band(self, x: Any, low: Any, high: Any) -> None:
        outline = self._points(np.r_[x, x[::-1]], np.r_[low, high[::-1]])
        self.marks.append(tag("polygon.band.c0", points=outline))

    def dots(self, x: Any, y: Any, style: str = "c0") -> None:
        places = zip(self._across(x), self._up(y), strict=True)
        drawn = ((a, b) for a, b in places if np.isfinite(a + b))
        self.marks += [tag(f"circle.dot.{style}", cx=a, cy=b, r=2.6) for a, b in drawn]

    def columns(self, edges: Any, heights: Any) -> None:
        self._columns(edges, self.bottom - self._up(heights), "c0.column")

    def density(self, edges: Any, shares: np.ndarray) -> None:
        """Where the rows lie, faintly along the foot."""
        self._columns(edges, 0.2 * (self.bottom - _TOP) * shares / (shares.max() or 1), "density")

    def _columns(self, edges: Any, heights: np.ndarray, style: str) -> None:
        places = self._across(edges)
        outline = "".join(
            f"M{a + 0.4:.1f} {self.bottom}v-{max(height, 0.8):.1f}H{b - 0.4:.1f}V{self.bottom}z"
            for a, b, height in zip(places[:-1], places[1:], heights, strict=True)
            if height > 0
        )
        self.marks.append(tag(f"path.{style}", d=outline))

    def level(self, y: float) -> None:
        self.line([self.x.first, self.x.last], [y, y], "guide")

    def mark(self, x: float, label: str) -> None:
        self.line([x, x], [self.y.first, self.y.last], "guide")
        side, anchor = (-4, "end") if self.x.place(x) > 0.7 else (4, "start")
        at = float(self._across(x)) + side
        self.marks.append(tag("text", label, x=at, y=_TOP + 9, text_anchor=anchor))

    def draw(self, description: str) -> Markup:
        right, middle = _WIDTH - _RIGHT, (_TOP + self.bottom) / 2
        frame = []
        for value, label in self.y.ticks().items():
            y = float(self._up(value))
            frame.append(tag("line.rule", x1=self.left, x2=right, y1=y, y2=y))
            frame.append(tag("text", label, x=self.left - 5, y=y + 3.5, text_anchor="end"))
        for value, label in self.x.ticks().items():
            x = float(self._across(value))
            frame.append(tag("line.axis", x1=x, x2=x, y1=self.bottom, y2=self.bottom + 4))
            x = min(x, _WIDTH - _CHARACTER * len(label) / 2)
            frame.append(tag("text", label, x=x, y=self.bottom + 16, text_anchor="middle"))
        frame.append(tag("line.axis", x1=self.left, x2=right, y1=self.bottom, y2=self.bottom))
        across, up = self.titles
        if across:
            centre = (self.left + right) / 2
            frame.append(tag("text", across, x=centre, y=self.bottom + 33, text_anchor="middle"))
        if up:
            turn = f"translate(10 {middle:.0f}) rotate(-90)"
            frame.append(tag("text", up, transform=turn, text_anchor="middle"))
        box = f"0 0 {_WIDTH} {self.bottom + (38 if across else 22):.0f}"
        return tag("svg", frame, self.marks, viewBox=box, role="img", aria_label=description)


def colours(names: Sequence[str], classes: Sequence[str]) -> list[str]:
    """A different one for each name. A class keeps its own from chart to chart where it can."""
    free, chosen = list(range(COLOURS)), []
    for name in names:
        own = classes.index(name) % COLOURS if name in classes else 0
        chosen.append(own if own in free else free[0])
        free.remove(chosen[-1])
    return [f"c{colour}" for colour in chosen]


def legend(names: Iterable[str], styles: Sequence[str]) -> Markup:
    keys = [tag("span", tag(f"i.{s}"), name) for name, s in zip(names, styles, strict=False)]
    return tag("p.legend", keys) if keys else join()


def bars(labels: Sequence[Any], values: Any, least: float = 0) -> Markup:
    """One labelled bar a row, on an axis that reaches at least so far on each side of zero."""
    low, high = min(-least, *values), max(least, *values)
    percent = 100 / (high - low or 1)
    rows = []
    for label, value in zip(labels, values, strict=True):
        place = f"left:{(min(value, 0) - low) * percent:.1f}%;width:{abs(value) * percent:.1f}%"
        bar = tag("i.c1" if value < 0 else "i.c0", style=place)
        zero = tag("b", style=f"left:{-low * percent:.1f}%")
        figure = tag("span.r", number(value, 3, "+"))
        rows.append(join(tag("span.label", label), tag("span.track", zero, bar), figure))
    return tag("div.bars", rows)


def meter(share: float) -> Markup:
    return tag("span.track", tag("i.c0", style=f"width:{100 * share:.1f}%"))


def heat(
    down: Sequence[str], across: Sequence[str], shades: np.ndarray, texts: Any, sides: Sequence[str]
) -> Markup:
    """A table whose cells are tinted by `shades`, from -1 to 1; NaN leaves one blank."""

    def cell(shade: float, text: str) -> Markup:
        if np.isnan(shade):
            return tag("td.blank")
        tint = f"background:rgb(var(--c{int(shade < 0)})/{0.62 * abs(shade):.2f})"
        return tag("td", text, style=tint if shade else None)

    longest = max(len(word) for name in across for word in re.split("[ –]", name))
    crowded = longest > 3 and longest * len(across) > 70
    head = [
        tag("tr", tag("th"), tag("th.side", sides[1], colspan=len(across))),
        tag("tr", tag("th.side.r", sides[0]), (tag("th", tag("span", name)) for name in across)),
    ]
    body = (
        tag("tr", tag("th", name), map(cell, *row))
        for name, *row in zip(down, shades, texts, strict=True)
    )
    kind = "table.heat.crowded" if crowded else "table.heat"
    return tag("div.scroll", tag(kind, tag("thead", head), tag("tbody", body)))


def card(title: str, *content: Any, note: str = "", wide: bool = False) -> Markup:
    caption = tag("figcaption", title)
    return tag("figure.wide" if wide else "figure", caption, note and tag("p.note", note), content)


def cards(figures: Iterable[Markup], broad: bool = False) -> Markup:
    """Three abreast on a wide screen, or two if they are `broad`."""
    listed = list(figures)
    return tag("div.cards.two" if broad or len(listed) == 2 else "div.cards", listed)
