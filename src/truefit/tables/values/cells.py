"""What all kinds of cell share: padding, and the spellings of missing."""

import unicodedata
from collections.abc import Callable, Container, Sequence
from typing import Literal

import numpy as np
import polars as pl

PADDING = "".join(map(chr, range(33))) + "\x7f\xa0\u2009\u200b\u202f\u3000\ufeff"

# "None" and "-" can be real categories, so only a column of numbers or dates loses those.
NO_LABEL = ["", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n"]
NO_VALUE = [
    *NO_LABEL,
    *("none", "nil", "nat", "missing", "-nan", ".", "..", "-", "--", "---", "–", "—"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
]
_NO_VALUE = frozenset(NO_VALUE)

FEW_CELLS = 500  # up to here, a loop in Python is over before a query in Polars has started

Form = Literal["NFC", "NFKC"]


def is_missing(cell: str) -> bool:
    return cell.lower() in _NO_VALUE


def as_text(column: pl.Series) -> pl.Series:
    """Any column as strings, with NaN as null."""
    if isinstance(column.dtype, pl.BaseExtension):
        column = column.ext.storage()
    if column.dtype.is_float():
        column = column.fill_nan(None)
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(
            column.name, [v if v is None else str(v) for v in column.to_list()], pl.String
        )
    return column if column.dtype == pl.String else column.cast(pl.String)


def tidy(cells: pl.Series, missing: Sequence[str], form: Form = "NFKC") -> pl.Series:
    """Strings without padding and in one Unicode form, with the spellings of `missing` as null."""
    marks = [mark.lower() for mark in missing]
    if len(cells) <= FEW_CELLS:
        return pl.Series(cells.name, [tidy_one(c, marks, form) for c in cells.to_list()], pl.String)
    cells = cells.str.strip_chars(PADDING).str.normalize(form)
    return cells.set(cells.str.to_lowercase().is_in(marks).fill_null(False), None)


def tidy_one(cell: str | None, marks: Container[str], form: Form) -> str | None:
    """`marks` are in lower case."""
    if cell is None:
        return None
    cell = unicodedata.normalize(form, cell.strip(PADDING))
    return None if cell.lower() in marks else cell


def coded() -> pl.DataType:
    """A type that stores each distinct string once, and four bytes a row."""
    return pl.Categorical(pl.Categories.random())


def is_coded(cells: pl.Series) -> bool:
    return isinstance(cells.dtype, pl.Categorical | pl.Enum)


def is_textual(cells: pl.Series) -> bool:
    """Whether cells have a spelling, as opposed to a stored number or date."""
    stored = (pl.Boolean, pl.Duration, pl.Null, pl.Date, pl.Datetime)
    return not (cells.dtype.is_numeric() or cells.dtype in stored)


def detached(cells: pl.Series) -> pl.Series:
    """A copy that does not keep alive the strings of the larger column that it was taken from."""
    if cells.dtype != pl.String and not is_coded(cells):
        return cells
    return (as_text(cells) + " ").str.head(-1).alias(cells.name)


def by_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert` applied to the cells as text, but computed once for each distinct value."""
    if len(cells) <= FEW_CELLS:
        listed = as_text(cells).to_list()
        place = {
            cell: at for at, cell in enumerate(c for c in dict.fromkeys(listed) if c is not None)
        }
        converted = convert(pl.Series(cells.name, list(place), pl.String))
        return converted[pl.Series(list(map(place.get, listed)), dtype=pl.UInt32)].alias(cells.name)
    if (low := _small_range(cells)) is not None:  # whole numbers serve as their own codes
        codes = (cells.cast(pl.Int64) - low).cast(pl.UInt32)
        used = codes.unique().drop_nulls()
        distinct = (used.cast(pl.Int64) + low).cast(cells.dtype)
    elif cells.dtype.is_float():
        distinct = cells.drop_nans().drop_nulls().unique().sort()
        used = pl.int_range(len(distinct), dtype=pl.UInt32, eager=True)
        codes = cells.replace_strict(distinct, used, default=None, return_dtype=pl.UInt32)
    else:
        cells = cells if is_coded(cells) else as_text(cells).cast(coded())
        distinct = cells.unique().drop_nulls()
        codes, used = cells.to_physical(), distinct.to_physical()
    converted = convert(distinct.cast(pl.String))
    places = np.zeros(int(used.to_numpy().max(initial=0)) + 1, np.uint32)
    places[used.to_numpy()] = np.arange(len(used))
    by_code = converted.extend_constant(None, 1).gather(places)
    return by_code.gather(codes).alias(cells.name)


def _small_range(cells: pl.Series) -> int | None:
    """The least of whole numbers that span few values."""
    if not (cells.dtype.is_integer() or cells.dtype == pl.Boolean) or not cells.count():
        return None
    low, high = int(cells.min()), int(cells.max())  # type: ignore[arg-type]
    return low if high - low <= len(cells) and abs(low) < 1 << 62 else None
