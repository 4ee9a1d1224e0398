"""Excel and OpenDocument workbooks, as a grid of cells."""

import io
from collections.abc import Sequence
from typing import Any

import polars as pl

from truefit.errors import InputError
from truefit.tables.table import listing, name_key


def read_sheet(
    raw: bytes, sheet: str | None, named: Sequence[str], notes: list[str]
) -> pl.DataFrame:
    """The sheet asked for; else the largest of those that best match the columns `named`."""
    try:
        from python_calamine import CalamineError, load_workbook
    except ImportError:
        raise InputError('workbooks need an extra: pip install ".[excel]"') from None
    try:
        book = load_workbook(io.BytesIO(raw))
        names = book.sheet_names
        if sheet is not None and sheet not in names:
            raise InputError(f"--sheet: there is no sheet {sheet!r}, only {listing(names, 20)}.")
        sheets = {name: book.get_sheet_by_name(name) for name in ([sheet] if sheet else names)}
    except CalamineError as error:
        raise InputError(f"the workbook is damaged or protected ({error}).") from None
    keys = set(map(name_key, named))

    def merit(name: str) -> tuple[int, int]:
        cells = {name_key(_text(cell)) for row in sheets[name].to_python(nrows=30) for cell in row}
        return len(keys & cells), sheets[name].height * sheets[name].width

    chosen = max(sheets, key=merit)
    if sum(each.height > 0 for each in sheets.values()) > 1:
        notes.append(f"Read sheet {chosen!r} of {listing(names)}; --sheet names another.")
    columns = zip(*sheets[chosen].to_python(), strict=True)
    return pl.DataFrame([pl.Series(str(j), map(_text, cells)) for j, cells in enumerate(columns)])


def _text(cell: Any) -> str:
    """A cell as a CSV file would hold it, with every digit."""
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
