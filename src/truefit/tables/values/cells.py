"""What all kinds of cell share: padding, and the spellings of missing."""

from collections.abc import Callable, Sequence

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


def by_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`convert(cells)`, computed once for each distinct value."""
    distinct = cells.drop_nulls().unique()
    converted = convert(distinct)
    if distinct.is_empty():
        return pl.repeat(None, len(cells), dtype=converted.dtype, eager=True).alias(cells.name)
    return cells.replace_strict(distinct, converted, default=None, return_dtype=converted.dtype)
