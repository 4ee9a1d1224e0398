"""Dates and times of day in their usual spellings. A date is days since 1970, in UTC."""

from collections.abc import Callable, Sequence

import polars as pl

from truefit.tables.values.cells import NO_VALUE, by_distinct, coded, tidy

CLOCK = (
    r"(?<hour>\d\d?)[:.](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))? ?(?<half>am|pm)?"
    r" ?(?:z|utc|gmt)? ?(?:(?<sign>[-+])(?<hours>\d\d):?(?<minutes>\d\d)?)?"
)
DATE = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/. 年]|\. )"
    r"(?<b>\d\d?|[a-z]{3,9}|\d{4})(?:st|nd|rd|th|月)?"
    rf"(?:(?:[-/. 月]|[,.] )(?<c>\d{{1,4}})日?(?:(?:t|,? +){CLOCK})?)?$"
)
_NAMES = "january february march april may june july august september october november december"
MONTHS = {name[:n]: i for i, name in enumerate(_NAMES.split(), 1) for n in (3, 4, 9)}
_SECONDS_A_DAY = 86_400


def _seconds() -> pl.Expr:
    """Seconds since midnight, in UTC where there is an offset; null for an impossible time."""
    hour, minute, second, hours, minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
        for name in ("hour", "minute", "second", "hours", "minutes")
    )
    half = pl.col("half")
    full = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    offset = (60 * hours + minutes) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    possible = (hour <= 24) & (minute < 60) & (second < 61)
    return pl.when(possible).then(3600 * full + 60 * (minute - offset) + second)


def _days(fields: pl.DataFrame, order: str) -> pl.Series:
    a, b, c = (pl.col(name).cast(pl.Int32, strict=False) for name in "abc")
    named_a, named_b = (pl.col(name).replace_strict(MONTHS, default=None) for name in "ab")
    digits_a, digits_b, digits_c = (pl.col(name).str.len_chars() for name in "abc")
    century = pl.when(digits_c == 4).then(0).when(digits_c == 2).then(2000 - 100 * (c > 68))

    def date(year: pl.Expr, month: pl.Expr, day: pl.Expr | int) -> pl.Expr:
        return pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)

    day = (
        pl.when(a.is_not_null() & (digits_a == 4))
        .then(date(a, b.fill_null(named_b), c.fill_null(1)))
        .when(digits_b == 4, b.is_not_null(), c.is_null())
        .then(date(b, a.fill_null(named_a), 1))
        .when(named_a.is_not_null())
        .then(date(c + century, named_a, b))
        .when(named_b.is_not_null())
        .then(date(c + century, named_b, a))
        .otherwise(date(c + century, *((b, a) if order == "dmy" else (a, b))))
    )
    days = (day.cast(pl.Float64) * _SECONDS_A_DAY + _seconds()) / _SECONDS_A_DAY
    return fields.select(days).to_series()


def _fields(distinct: pl.Series, pattern: str) -> pl.DataFrame:
    return distinct.str.to_lowercase().str.extract_groups(pattern).struct.unnest()


def date_order(distinct: pl.Series) -> str | None:
    """The order that these tidy cells prove, "?" where it matters but is open, or else None."""
    distinct = distinct.filter(distinct.str.contains(r"^\D*\d\d?[-/. ]+\d\d?[-/. ]"))
    if distinct.is_empty():
        return None
    fields = _fields(distinct, DATE)
    day_first, month_first = _days(fields, "dmy"), _days(fields, "mdy")
    if day_first.count() != month_first.count():
        return "dmy" if day_first.count() > month_first.count() else "mdy"
    if not (day_first != month_first).any():
        return None
    return "dmy" if distinct.str.contains(r"^\d+\.").all() else "?"  # 01.02.2024 is European


def _from_number(number: pl.Series) -> pl.Series:
    """20240131, a year, a spreadsheet's serial number, or Unix seconds or milliseconds."""
    x = pl.first()
    digits = x.cast(pl.Int64, strict=False).cast(pl.String)
    days = (
        pl.when(x.is_between(1000, 2999))
        .then((digits + "0101").str.to_date("%Y%m%d", strict=False).cast(pl.Float64))
        .when(x.is_between(3000, 1e5))
        .then(x - 25_569)
        .when(x.is_between(1e7, 3e7))
        .then(digits.str.to_date("%Y%m%d", strict=False).cast(pl.Float64))
        .when(x.is_between(1e8, 1e11))
        .then(x / _SECONDS_A_DAY)
        .when(x.is_between(1e11, 1e14))
        .then(x / 1000 / _SECONDS_A_DAY)
    )
    return number.to_frame().select(days).to_series()


def parse_dates(distinct: pl.Series, order: str) -> pl.Series:
    return _days(_fields(distinct, DATE), order)


def parse_times(distinct: pl.Series) -> pl.Series:
    """Hours since midnight."""
    fields = _fields(distinct, rf"^{CLOCK}$")
    return fields.select(pl.when(pl.col("hour").is_not_null()).then(_seconds() / 3600)).to_series()


def read_dates(
    column: pl.Series, order: str = "dmy", missing: Sequence[str] = ()
) -> tuple[pl.Series, pl.Series]:
    """Days or null, and the positions of the cells that are neither dates nor missing."""
    if column.dtype in (pl.Date, pl.Datetime):
        return column.dt.epoch("ms") / 1000 / _SECONDS_A_DAY, pl.Series(dtype=pl.UInt32)

    def parse(distinct: pl.Series) -> pl.Series:
        numbers = distinct.cast(pl.Float64, strict=False)
        days = parse_dates(distinct, order)
        return days.zip_with(numbers.is_null(), _from_number(numbers)) if numbers.count() else days

    return _read(column, parse, missing)


def read_times(column: pl.Series, missing: Sequence[str] = ()) -> tuple[pl.Series, pl.Series]:
    return _read(column, parse_times, missing)


def _read(
    column: pl.Series, parse: Callable[[pl.Series], pl.Series], missing: Sequence[str]
) -> tuple[pl.Series, pl.Series]:
    cells = by_distinct(
        column, lambda distinct: tidy(distinct, [*NO_VALUE, *missing]).cast(coded())
    )
    values = by_distinct(cells, parse)
    return values, (values.is_null() & cells.is_not_null()).arg_true()
