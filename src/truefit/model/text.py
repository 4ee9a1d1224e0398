"""Numbers and users' text, laid out for a terminal."""

import math
import unicodedata
from collections.abc import Iterable, Sequence


def number(value: float, digits: int = 4, sign: str = "") -> str:
    if not math.isfinite(value) or not 1e-4 <= abs(value) < 1e12:
        return f"{value:{sign}.{digits}g}"
    return f"{value:{sign},.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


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
