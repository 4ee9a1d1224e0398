"""Finding the table in a grid of cells: titles, header, units, totals, empty rows and columns."""

import re
from collections.abc import Sequence

import polars as pl

from truefit.errors import InputError
from truefit.tables.table import (
    Counted,
    Layout,
    Table,
    counted,
    listing,
    name_key,
    positional_names,
)
from truefit.tables.values.cells import PADDING, as_text, is_missing
from truefit.tables.values.numbers import looks_numeric

_TOP = 200  # rows looked at to tell the header from the data
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt|合计|总计", re.IGNORECASE)
_DASHES = re.compile(r"[-–—=_]+")
_UNIT = re.compile(
    r"\[.*\]|\(.*\)|.{0,6}[°%‰$€£¥²³µμ^].{0,6}|[a-z\d]{1,5}/[a-z\d]{1,5}"
    r"|[kcm]?(m[23]?|g|l|s|w|wh|pa|hz)"
    r"|hpa|k|h|min|lbs?|ft|in|mph|pp[mb]|usd|eur|gbp|chf|cny|jpy|(year|day|hour|count|unit)s?"
    r"|float\d*|int\d*|integer|double|number|numeric|[厘毫千]?[米克升]|万?元|公[斤里]|[岁天年个]",
    re.IGNORECASE,
)

Cells = list[str]


def find_table(
    grid: pl.DataFrame,
    header: bool | None,
    named: Sequence[str],
    layout: Layout | None,
    last: bool = True,
) -> tuple[Table, dict[str, int]]:
    """The table, and where in the grid each of its columns is.

    `named` are columns that the user has mentioned, and `layout` is the training file's. More rows
    follow unless this is the `last` piece of the file.
    """
    notes: list[str] = []
    top = [_cells(row) for row in grid.head(_TOP).rows()]
    if not any(map(any, top)):
        raise InputError("the file is empty.")
    if layout is not None and layout.header:
        named = layout.names
    keys = {name_key(name) for name in named if not looks_numeric(name)}
    numeric = _numeric_columns(top)
    start = _first_row(top, keys, numeric)
    if titles := [next(filter(None, row)) for row in top[:start] if any(row)]:
        notes.append(
            f"Skipped {counted(len(titles), 'row')} above the table: {listing(titles, 2)}."
        )
    if header is None:
        header = _is_header(top[start:], keys, numeric, layout)
    names = top[start] if header else [""] * grid.width
    start += header
    if header and start + 2 < len(top) and _is_units(top[start], numeric):
        notes.append(f"Skipped a row of units: {listing(filter(None, top[start]), 3)}.")
        start += 1
    frame = _data_rows(grid.slice(start), layout is not None, last, notes)
    kept = [
        j
        for j, name in enumerate(names)
        if name or (not header and top[start][j]) or not _blank(frame[:, j]).all()
    ]
    if header:
        if len(kept) < frame.width:
            notes.append(f"Skipped {counted(frame.width - len(kept), 'empty column')}.")
        frame = frame[:, kept]
        frame.columns = unique_names([names[j] for j in kept], notes)
    else:
        frame = name_by_position(
            frame[:, : max(kept, default=0) + 1] if not layout else frame, layout
        )
        kept = list(range(frame.width))
    return Table(frame, notes, header), dict(zip(frame.columns, kept, strict=True))


def continue_table(
    grid: pl.DataFrame, places: dict[str, int], predicting: bool, last: bool, notes: list[str]
) -> pl.DataFrame:
    """The rows of a later piece, with the columns that `find_table` found in the first."""
    frame = _data_rows(grid, predicting, last, notes)
    for j in () if predicting else set(range(frame.width)) - set(places.values()):
        if not _blank(frame[:, j]).all():
            raise InputError(
                f"column {j + 1} has no name and is empty at the top of the file, but not further "
                "down. Give it a name in a header."
            )
    return pl.DataFrame([frame[:, j].alias(name) for name, j in places.items()])


def name_by_position(frame: pl.DataFrame, layout: Layout | None) -> pl.DataFrame:
    """Name the columns of a table with no header, which may lack the training file's target."""
    names = positional_names(frame.width)
    if layout is not None:
        names = [n for n in layout.names if n != layout.target or frame.width >= len(layout.names)]
        extra = frame[:, len(names) :]
        if frame.width < len(names) or any(not _blank(c).all() for c in extra):
            raise InputError(
                f"the table has no header and {counted(frame.width, 'column')}; the model expects "
                f"{len(layout.names)}, or {len(layout.names) - 1} without the target."
            )
    return frame[:, : len(names)].rename(dict(zip(frame.columns, names, strict=False)))


def unique_names(names: Sequence[str], notes: list[str]) -> list[str]:
    unique: dict[str, None] = {}
    taken = set(names)
    for name, position in zip(names, positional_names(len(names)), strict=True):
        new, copy = name or position, 1
        while new in unique or (new != name and new in taken):
            copy += 1
            new = f"{name or position}_{copy}"
        if name and new != name:
            notes.append(f"Two columns are called {name!r}; the later one is now {new!r}.")
        unique[new] = None
    return list(unique)


def _cells(row: Sequence[str | None]) -> Cells:
    return [(cell or "").strip(PADDING) for cell in row]


def _blank(column: pl.Series) -> pl.Series:
    return as_text(column).str.strip_chars(PADDING).fill_null("") == ""


def _is_word(cell: str) -> bool:
    return not (is_missing(cell) or looks_numeric(cell))


def _numeric_columns(top: list[Cells]) -> list[int]:
    """The columns that hold numbers or dates, judged by the lower rows."""
    rows = [row for row in top if any(row)]
    lower = rows[len(rows) // 2 :][-20:]
    return [
        j
        for j, cells in enumerate(zip(*lower, strict=True))
        if sum(map(looks_numeric, cells)) > 3 * sum(map(_is_word, cells))
    ]


def _first_row(top: list[Cells], keys: set[str], numeric: list[int]) -> int:
    """The header or, where there is none, the first row of data."""
    rows = top[:30]
    filled = [sum(map(bool, row)) for row in rows]
    usual = (
        sorted(count for count in filled if count)[sum(map(bool, filled)) // 2]
        if any(filled)
        else 0
    )
    wide = [i for i, count in enumerate(filled) if count >= min(2, usual) and 2 * count > usual]
    if not wide:
        return next(i for i, row in enumerate(top) if any(row))
    # Among the rows of words above the first numbers, the header names the most columns.
    above = []
    for i in wide:
        words = sum(_is_word(rows[i][j]) for j in numeric)
        if words <= sum(looks_numeric(rows[i][j]) for j in numeric) and filled[i] >= usual:
            break
        if words:
            above.append(i)
    return max(
        above or wide[:1],
        key=lambda i: (len(keys.intersection(map(name_key, rows[i]))), len(set(rows[i]) - {""})),
    )


def _is_header(
    rows: list[Cells], keys: set[str], numeric: list[int], layout: Layout | None
) -> bool:
    first, rest = rows[0], rows[1:]
    if layout is not None:
        return layout.header or any(name_key(name) in map(name_key, first) for name in layout.names)
    if keys.intersection(map(name_key, first)) or any(_is_word(first[j]) for j in numeric):
        return True
    if len(first) > 2 and first == [str(j) for j in range(len(first))]:
        return True  # as pandas writes a frame without names
    return not numeric and not any(c and c == row[j] for row in rest for j, c in enumerate(first))


def _is_units(row: Cells, numeric: list[int]) -> bool:
    """Dashes alone, or words where numbers belong: with little else, or spelled as units."""
    if len(row) > 1 and _DASHES.fullmatch("".join(row)):
        return True
    others = [cell for j, cell in enumerate(row) if j not in numeric]
    words = [row[j] for j in numeric if _is_word(row[j])]
    numbers = {row[j] for j in numeric if looks_numeric(row[j])}
    if words and all(map(_UNIT.fullmatch, words)) and numbers <= {"1"}:  # 1 is a count's unit
        return True
    return bool(words) and not numbers and (all(map(is_missing, others)) or len(words) > 2)


def _data_rows(frame: pl.DataFrame, predicting: bool, last: bool, notes: list[str]) -> pl.DataFrame:
    if last or not predicting:
        frame = _without_empty_rows(frame, predicting, notes)
    return _without_total(frame, notes) if last else frame


def _without_empty_rows(frame: pl.DataFrame, predicting: bool, notes: list[str]) -> pl.DataFrame:
    """When predicting, an empty row keeps its place, unless it is padding at the end."""
    empty = pl.int_range(frame.height, eager=True)
    for column in frame:
        if not empty.is_empty():
            empty = empty.filter(_blank(column.gather(empty)))
    if predicting:
        empty = empty.filter(empty + pl.int_range(len(empty), 0, -1, eager=True) == frame.height)
        empty = empty if len(empty) > 1 else empty.clear()
    if empty.is_empty():
        return frame
    notes.append(Counted("empty", len(empty), lambda n: f"Skipped {counted(n, 'empty row')}."))
    return frame.filter(~pl.int_range(pl.len()).is_in(empty.implode()))


def _without_total(frame: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    if frame.height < 3:
        return frame
    last = _cells(frame.row(-1))
    words = [j for j, cell in enumerate(last) if _is_word(cell)]
    if len(words) != 1 or not _TOTAL.fullmatch(last[words[0]]):
        return frame
    if (as_text(frame[:, words[0]]).str.strip_chars(PADDING) == last[words[0]]).sum() > 1:
        return frame  # a category like any other
    notes.append(f"Skipped the last row, {last[words[0]]!r}, as a row of totals.")
    return frame.head(-1)
