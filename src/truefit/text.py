"""Numbers and users' text, laid out for a terminal."""

import datetime
import math
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np


def number(value: float, digits: int = 4, sign: str = "") -> str:
    if not math.isfinite(value) or not 1e-4 <= abs(value) < 1e12:
        return f"{value:{sign}.{digits}g}"
    return f"{value:{sign},.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def quantity(value: float, kind: str, digits: int = 6) -> str:
    """A number, a date (days from 1970), a time (hours) or a season (days from 1 January)."""
    if kind == "time":
        return "{:02}:{:02}".format(*divmod(int(60 * value + 1e-3), 60))
    if kind == "date":
        return str(np.datetime64(math.floor(value), "D"))
    if kind == "season":
        day = datetime.date(1970, 1, 1) + datetime.timedelta(min(value, 364))
        return f"{day.day} {day:%b}"
    return f"{value:.0f}" if 10**digits <= abs(value) + 0.5 < 1e12 else f"{value:.{digits}g}"


def printable(text: str) -> str:
    """Text with its control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def aligned(rows: Iterable[Sequence[str]]) -> list[str]:
    """Indented lines whose cells line up, Chinese ones too."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(40, max(map(_width, column))) for column in zip(*cells, strict=True)]
    padded = (
        [cell + " " * (w - _width(cell)) for cell, w in zip(row, widths, strict=True)]
        for row in cells
    )
    return [("  " + "  ".join(row)).rstrip() for row in padded]


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text)
