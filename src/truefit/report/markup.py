"""HTML from parts. A string is text, and is escaped, unless `tag` made it."""

import html
import re
from collections.abc import Iterable
from typing import Any

# Controls, lone surrogates, and the marks that would reverse the text around a label.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e\u2066-\u2069]")


class Markup(str):
    __slots__ = ()


def escape(text: str) -> str:
    return html.escape(_UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text))


def join(*parts: Any) -> Markup:
    """Text, markup and iterables of them, in order. None and False stand for nothing."""
    pieces = []
    for part in parts:
        if isinstance(part, str):
            pieces.append(part if isinstance(part, Markup) else escape(part))
        elif isinstance(part, Iterable):
            pieces.append(join(*part))
        elif part is not None and part is not False:
            pieces.append(escape(str(part)))
    return Markup("".join(pieces))


def tag(selector: str, *children: Any, **attributes: Any) -> Markup:
    """`tag("p.note", "text", title="more")`. In an attribute's name, `_` stands for `-`."""
    name, *classes = selector.split(".")
    listed = ""
    for key, value in ({"class": " ".join(classes) or None} | attributes).items():
        if value is not None:
            text = f"{value:.1f}" if isinstance(value, float) else str(value)
            listed += f' {key.replace("_", "-")}="{escape(text)}"'
    return Markup(f"<{name}{listed}>{join(*children)}</{name}>")


def table(headings: Iterable[str], rows: Iterable[Iterable[Any]], align: str) -> Markup:
    """`align` has a letter for each column: `l` for text, `r` for numbers."""

    def line(cell: str, values: Iterable[Any]) -> Markup:
        return tag("tr", (tag(f"{cell}.{a}", v) for a, v in zip(align, values, strict=True)))

    body = tag("tbody", (line("td", row) for row in rows))
    return tag("div.scroll", tag("table", tag("thead", line("th", headings)), body))
