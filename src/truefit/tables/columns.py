"""The types of a table's columns, and reading another table with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from truefit.errors import InputError
from truefit.tables.files.libsvm import PAIRS_TYPE
from truefit.tables.table import WHOLE, Counted, Origin, ReadOptions, Table, counted, listing
from truefit.tables.values import dates, labels, numbers
from truefit.tables.values.cells import NO_VALUE, as_text, by_distinct, is_coded, is_textual, tidy

KINDS = ("number", "boolean", "category", "date", "time", "text")


class UnsettledStyle(Exception):
    """One piece of a table cannot tell alone how the column in `args` is written."""


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # one of KINDS, or "sparse" for LIBSVM's pairs
    style: str | None = None  # the decimal mark of numbers, or the order of dates
    unit: str = ""
    missing: tuple[str, ...] = ()  # spellings of missing besides the usual ones
    lenient: bool = False  # it had unreadable cells when fitted, and they counted as missing

    def __post_init__(self) -> None:
        if self.kind not in (*KINDS, "sparse"):
            raise InputError(f"Column {self.name!r} has an unknown type, {self.kind!r}.")

    def parse(
        self, cells: pl.Series, style: str | None = None, missing: Sequence[str] = ()
    ) -> tuple[pl.Series, pl.Series]:
        """The values, and the positions of the cells that do not fit the type."""
        style, missing = style or self.style, (*self.missing, *missing)
        none = pl.Series(dtype=pl.UInt32)
        match self.kind:
            case "number":
                return numbers.read_numbers(cells, style or ".", self.unit, missing)
            case "boolean":
                return _read_flags(cells, missing)
            case "date":
                return dates.read_dates(cells, style or "dmy", missing)
            case "time":
                return dates.read_times(cells, missing)
            case "category":
                return labels.read_labels(cells, missing), none
            case "text":
                return as_text(cells).fill_null(""), none
        if cells.dtype != PAIRS_TYPE:
            raise InputError("The model was fitted to a LIBSVM file, and needs another.")
        return cells, none

    def read(
        self, cells: pl.Series, options: ReadOptions, notes: list[str], origin: Origin = WHOLE
    ) -> pl.Series:
        """The values of a later table's column, which may be spelled in another style."""
        style = {"number": options.decimal, "date": options.dates}.get(self.kind)
        style = style or (origin.styles or {}).get(self.name)
        values, unread = self.parse(cells, style, options.missing)
        open_order = self.kind == "date" and self.style is None and is_textual(cells)
        if style is None and (len(unread) or self.style == "," or open_order):
            distinct = distinct_cells(cells)
            style = evident_style(self.kind, distinct, self.unit)
            differs = style not in (None, "?", self.style)
            ambiguous = open_order and style == "?"
            unsettled = origin.is_piece and self.name not in (origin.styles or {})
            if unsettled and (differs or ambiguous):
                raise UnsettledStyle(self)
            if ambiguous:
                settled_style(self, distinct, None)
            if differs:
                values, unread = self.parse(cells, style, options.missing)
        if len(unread):
            first = origin.row(unread[0]), cells[unread[0]]
            if not self.lenient and self.kind != "boolean":
                problem = self.describe_unread(*first, len(unread))
                raise InputError(f"{problem}. Correct it, or name it with --missing.")
            notes.append(self.note_unread(*first, len(unread)))
        return values.alias(self.name)

    def describe_unread(self, row: str, cell: object, count: int) -> str:
        more = f" (and {counted(count - 1, 'other cell')})" if count > 1 else ""
        return f"Column {self.name!r}, {row}: {listing([cell])} is not a {self.kind}{more}"

    def note_unread(self, row: str, cell: object, count: int) -> str:
        return Counted(
            ("unread", self.name),
            count,
            lambda count: f"{self.describe_unread(row, cell, count)}; read as missing.",
        )


def read_columns(
    columns: Sequence[Column], table: Table, options: ReadOptions
) -> dict[str, pl.Series]:
    """Match `columns` to the table's by name, and read them with their saved types."""
    known = {column.name for column in columns}
    found = {column.name: table.match(column.name) for column in columns}
    found = {name: at if at == name or at not in known else None for name, at in found.items()}
    if absent := [name for name, at in found.items() if at is None]:
        raise InputError(
            f"The model needs {counted(len(absent), 'column')} that the table lacks: "
            f"{listing(absent, 10)}. The table has {listing(table.frame.columns, 10)}."
        )
    return {
        c.name: c.read(table.frame[str(found[c.name])], options, table.notes, table.origin)
        for c in columns
    }


def distinct_cells(cells: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    return present_cells(
        (cells if is_coded(cells) else as_text(cells)).unique(maintain_order=True), missing
    )


def present_cells(cells: pl.Series, missing: Sequence[str] = ()) -> pl.Series:
    return tidy(as_text(cells), [*NO_VALUE, *missing]).drop_nulls()


def evident_style(kind: str, distinct: pl.Series, unit: str = "") -> str | None:
    return numbers.decimal_mark(distinct, unit) if kind == "number" else dates.date_order(distinct)


def settled_style(column: Column, distinct: pl.Series, otherwise: str | None) -> str | None:
    """The style that the cells prove; where they leave it open, `otherwise` or an error."""
    style = evident_style(column.kind, distinct, column.unit)
    if style != "?":
        return style or otherwise
    if otherwise:
        return otherwise
    if column.kind == "date":
        raise InputError(
            f"Column {column.name!r} has dates such as {distinct[0]!r}, which could start with the "
            "day or with the month. Pass --dates dmy or --dates mdy."
        )
    commas = distinct.filter(distinct.str.contains(","))
    if commas.is_empty():
        return "."
    raise InputError(
        f"Column {column.name!r} has numbers such as {commas[0]!r}, where the comma could mark "
        "decimals or thousands. Pass --decimal , or --decimal . to name the decimal mark."
    )


def _read_flags(cells: pl.Series, missing: Sequence[str]) -> tuple[pl.Series, pl.Series]:
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return numbers.read_numbers(cells, missing=missing)
    digits = dict.fromkeys(labels.TRUE, "1") | dict.fromkeys(labels.FALSE, "0")

    def spell(distinct: pl.Series) -> pl.Series:
        keys = map(labels.label_key, tidy(distinct, missing).fill_null(""))
        return pl.Series([digits.get(key, key) for key in keys], dtype=pl.String)

    return numbers.read_numbers(by_distinct(cells, spell))
