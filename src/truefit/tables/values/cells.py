"""What all kinds of cell share: padding, and the spellings of missing."""

from collections.abc import Callable, Sequence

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
    return column.cast(pl.String)


def tidy(cells: pl.Series, missing: Sequence[str], form: str = "NFKC") -> pl.Series:
    """Strings without padding and in one Unicode form, with the spellings of `missing` as null."""
    cells = cells.str.strip_chars(PADDING).str.normalize(form)  # type: ignore[arg-type]
    absent = cells.str.to_lowercase().is_in([mark.lower() for mark in missing])
    return cells.set(absent.fill_null(False), None)


def coded() -> pl.DataType:
    """A type that stores each distinct string once, and four bytes a row."""
    return pl.Categorical(pl.Categories.random())


def is_coded(cells: pl.Series) -> bool:
    return cells.dtype in (pl.Categorical, pl.Enum)


def by_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert` applied to the cells as text, but computed once for each distinct value."""
    if not is_coded(cells):
        cells = as_text(cells).cast(coded())
    distinct = cells.unique().drop_nulls()
    converted = convert(distinct.cast(pl.String))
    codes = distinct.to_physical().to_numpy()
    places = np.zeros(int(codes.max(initial=0)) + 1, np.uint32)
    places[codes] = np.arange(len(codes))
    by_code = converted.extend_constant(None, 1).gather(places)
    return by_code.gather(cells.to_physical()).alias(cells.name)
