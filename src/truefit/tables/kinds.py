"""Telling a column's type from a sample of its cells."""

import re
from collections import Counter

import polars as pl

from truefit.tables.table import listing
from truefit.tables.values import dates, labels, numbers
from truefit.tables.values.cells import as_text

SAMPLE = 2000  # cells, by which a type is guessed
_LIKE_A_NUMBER = r"^[\W_]{0,20}\d.{0,40}$"
_DATE_NAME = re.compile(r"(?i:(^|[\W_])(date|datum|fecha)($|[\W_])|^(day|dt)$)|Date|日期")
_DAY_NAME = re.compile(r"(?i)date|day")  # which may be that of a quantity, as in visits_last_day
_EIGHT_DIGITS = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\.0)?$"
_SERIAL = r"^[3-5]\d{4}(\.\d+)?$"  # a spreadsheet's days, from 1982 to 2064
_SHORT_WITH_DIGIT = r"^\D{0,20}\d.{0,40}$"
_TWO_PARTS = r"(?i)\d\D+\d|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"  # as any date has
_SENTINELS = (-99, -200, -999, -9999)
_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|zip|zip_?code|post_?code))$|[a-z]I[Dd]$|^(?i:id_)|编号"
)


def textual_kind(sample: pl.Series, notes: list[str]) -> str:
    """Of tidy cells that are not all plain numbers."""
    counts = Counter(sample.to_list())
    distinct = pl.Series(sample.name, list(counts), pl.String)
    keys = set(map(labels.label_key, distinct.head(10)))
    if len(keys) == 2 and len(distinct) < 10 and keys & {*labels.TRUE} and keys & {*labels.FALSE}:
        return "boolean"

    # Skip the parsers where few cells could pass them.
    def common(pattern: str) -> bool:
        return sum(n for cell, n in counts.items() if re.search(pattern, cell)) > 0.1 * len(sample)

    numeric = pl.Series([False])
    if common(_LIKE_A_NUMBER):
        unit = numbers.common_unit(distinct)
        readable = [numbers.read_numbers(sample, mark, unit)[0].is_not_null() for mark in ".,"]
        numeric = max(readable, key=pl.Series.sum)
        if _mostly(sample, numeric):
            return numeric_kind(sample.filter(numeric), notes)
    if common(_SHORT_WITH_DIGIT) and common(_TWO_PARTS):
        if _mostly(sample, dates.parse_times(sample).is_not_null()):
            return "time"
        if any(_mostly(sample, dates.parse_dates(sample, o).is_not_null()) for o in ("dmy", "mdy")):
            return "date"
    if 2 * int(numeric.sum()) > len(sample) and len(distinct) > 10:
        notes.append(
            f"Column {sample.name!r} mixes numbers with cells such as "
            f"{listing(sample.filter(~numeric).head(1))}, so it is not read as numbers; "
            f"--type {sample.name}=number would."
        )
    return "text" if _is_prose(sample, distinct) else "category"


def _mostly(sample: pl.Series, fits: pl.Series) -> bool:
    """Whether all cells fit a type but for a few slips, or a few words such as "unknown"."""
    if fits.all():
        return True
    varied = sample.filter(fits).n_unique()
    strays = sample.filter(~fits)
    slips = len(strays) <= 0.1 * len(sample) and varied > 4
    return slips or (varied > 10 and strays.n_unique() <= 3)


def named_like_a_day(name: str) -> bool:
    return bool(_DATE_NAME.search(name) or _DAY_NAME.search(name))


def numeric_kind(sample: pl.Series, notes: list[str]) -> str:
    """Numbers, unless they are codes with leading zeros or dates such as 20240131 and 45322."""
    name = sample.name
    if len(sample) and named_like_a_day(name):
        cells = as_text(sample)
        serial = cells.str.contains(_SERIAL).all()
        if cells.str.contains(_EIGHT_DIGITS).all() or (serial and _DATE_NAME.search(name)):
            return "date"
        if serial and not re.search(r"(?i)per.?day|days", name):
            notes.append(
                f"Column {name!r} is read as numbers. If {cells[0]} is a spreadsheet's date, pass "
                f"--type {name}=date."
            )
    if sample.dtype == pl.String and sample.str.contains(r"^0\d{4,}$").any():
        return "category"
    return "number"


def _is_prose(sample: pl.Series, distinct: pl.Series) -> bool:
    varied = len(distinct) > max(5, len(sample) / 2)
    if not varied and len(distinct) <= 50:
        return False
    # Scripts without spaces have about one word to two characters.
    some = distinct.head(200)
    unspaced = some.str.count_matches(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]")
    words = (some.str.count_matches(r"\S+") + unspaced // 3).to_numpy().mean()
    if words < 3 and some.str.replace_all(r"\d+", "0").n_unique() <= 3:
        return False  # numbered names, such as "Store 434"
    return bool(words >= (2 if varied else 4))
