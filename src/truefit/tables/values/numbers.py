"""Numbers with either decimal mark, thousands separators, currency signs and units."""

import re
from collections.abc import Sequence

import polars as pl

from truefit.tables.values.cells import NO_VALUE, as_text, by_distinct, tidy

LARGEST = 1e60  # beyond it lie only infinity and codes for missing, whose products overflow
_NUMERIC = re.compile(r"[-+−(]?[$€£¥]? ?[-+]?[.,]?\d[\d.,:/' \xa0TZ+-]*([eE][-+]?\d+)? ?[%$€£¥)]?")
_GROUPED = {
    ".": r"^[-+]?[1-9]\d{0,2}((,\d{2,3})*,\d{3}|([ '’_]\d{3})+)(\.\d*)?$",
    ",": r"^[-+]?[1-9]\d{0,2}((\.\d{3})+|([ '’_]\d{3})+)(,\d*)?$",
}
_UNIT = r"^[-+]?[\d.,]*\d ?(\p{L}[\p{L}/°]{0,9}\d?|°\p{L}?)$"


def looks_numeric(cell: str) -> bool:
    """A quick test, which dates and times pass too, for telling data from headings."""
    return _NUMERIC.fullmatch(cell.strip()) is not None


def common_unit(distinct: pl.Series) -> str:
    """The unit that follows the number in every one of these tidy cells, as in "12 kg", or ""."""
    units = distinct.str.extract(_UNIT).unique()
    return (units[0] or "") if len(units) == 1 else ""


def _bare(cells: pl.Series, unit: str) -> pl.Series:
    """Tidy cells without unit or currency, and with a leading minus sign where negative."""
    bare = (
        pl.first()
        .str.strip_suffix(unit)
        .str.replace_all(r"\s*[\p{Sc}%]\s*|\s+$", "")
        .str.replace(r"^[−–]", "-")
        .str.replace(r"^\((.+)\)$|^([\d.,]+)-$", "-${1}${2}")
    )
    return cells.to_frame().select(bare).to_series()


def _parse(bare: pl.Series, decimal: str) -> pl.Series:
    cell = pl.first()
    group = "," if decimal == "." else "."
    plain = (
        pl.when(cell.str.contains(_GROUPED[decimal]))
        .then(cell.str.replace_all(f"[{group} '’_]", ""))
        .when(~cell.str.contains(group, literal=True))
        .then(cell)
    )
    number = plain.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return bare.to_frame().select(number).to_series()


def decimal_mark(distinct: pl.Series, unit: str = "") -> str | None:
    """The mark that these tidy cells prove, "?" where it matters but is open, or else None."""
    if not distinct.str.contains(r"[.,]").any():
        return None
    bare = _bare(distinct, unit)
    point, comma = _parse(bare, "."), _parse(bare, ",")
    if point.count() != comma.count():
        return "." if point.count() > comma.count() else ","
    differing = int((point != comma).sum())
    if differing >= 10 and bare.str.contains(r"^\d{2,3}$").any() and bare.str.contains(",").any():
        return "."  # 950 beside 1,200: decimals would not always come in threes
    return "?" if differing else None


def _is_usable(values: pl.Series) -> pl.Series:
    return (values.abs() <= LARGEST).fill_null(False)


def _all_usable(values: pl.Series) -> bool:
    """Quicker than `_is_usable`. NaN fails both comparisons."""
    numbers = (values.drop_nulls() if values.null_count() else values).to_numpy()
    return bool(numbers.min(initial=0) >= -LARGEST and numbers.max(initial=0) <= LARGEST)


def missing_numbers(missing: Sequence[str]) -> list[float]:
    """The numbers among some spellings of missing, such as -999."""
    if not missing:
        return []
    return pl.Series(missing, dtype=pl.String).cast(pl.Float64, strict=False).drop_nulls().to_list()


def read_numbers(
    column: pl.Series, decimal: str = ".", unit: str = "", missing: Sequence[str] = ()
) -> tuple[pl.Series, pl.Series]:
    """Finite floats or null, and the positions of the cells that are neither those nor missing."""
    if column.dtype == pl.Duration:
        column = column.dt.total_microseconds() / 1e6
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null):
        values, unread = column.cast(pl.Float64), pl.Series(dtype=pl.UInt32)
        if column.dtype.is_float() and not _all_usable(values):
            values = values.fill_nan(None)
            unread = (values.abs() > LARGEST).arg_true()
    else:
        cells = as_text(column)
        values = cells.cast(pl.Float64, strict=False)
        if (
            decimal == "."
            and not missing
            and values.count() == cells.count()
            and _all_usable(values)
        ):
            return values, pl.Series(dtype=pl.UInt32)
        hard = ~_is_usable(values) if decimal == "." else cells.is_not_null()
        unread = (hard & cells.is_not_null()).arg_true()
        if len(unread):
            rest = by_distinct(cells.gather(unread), lambda d: tidy(d, [*NO_VALUE, *missing]))
            parsed = by_distinct(rest, lambda d: _parse(_bare(d, unit), decimal))
            values = values.scatter(unread, parsed)
            unread = unread.filter(rest.is_not_null() & ~_is_usable(parsed))
    if len(unread):
        values = values.clone().scatter(unread, None)
    if marks := missing_numbers(missing):
        values = values.set(values.is_in(marks).fill_null(False), None)
    return values, unread
