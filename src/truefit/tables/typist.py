"""Deciding what each column of a training table is."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.tables.columns import (
    KINDS,
    Column,
    distinct_cells,
    evident_style,
    present_cells,
    settled_style,
)
from truefit.tables.files.libsvm import PAIRS_TYPE
from truefit.tables.kinds import named_like_a_day, numeric_kind, textual_kind
from truefit.tables.lots import lowest, lowest_present, row_keys
from truefit.tables.table import ReadOptions, Table
from truefit.tables.values import numbers
from truefit.tables.values.cells import as_text, is_coded, is_textual

SAMPLE = 2000  # cells, by which a type is guessed
_SENTINELS = (-99, -200, -999, -9999)
_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|zip|zip_?code|post_?code))$|[a-z]I[Dd]$|^(?i:id_)|编号"
)
_COUNTER_NAME = re.compile(r"(?i)unnamed.*|index|idx|instant|row.?(names?|n\w*)?|no\.?|nr|#|序号")
_MEASURE_NAME = re.compile(r"(?i)[xt]\d*|.*(time|day|week|month|year|age|period|step|rank|size).*")
_SYNONYMS = {
    "number": ("numeric", "float", "int", "integer"),
    "category": ("categorical", "cat"),
    "boolean": ("bool",),
    "date": ("datetime",),
}


@dataclass
class Typed:
    """The columns worth using, with their values, and why the others are not."""

    columns: list[Column] = field(default_factory=list)
    values: dict[str, pl.Series] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)


class Typist:
    """Types the columns of one table, whose columns lend each other evidence of style.

    `cells` and the four methods after it are all that needs the whole of a column.
    """

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table, self.options = table, options
        self._styles: dict[str, str | None] = {}

    def cells(self, name: str) -> pl.Series:
        return self.table.frame[name]

    def sample(self, cells: pl.Series) -> pl.Series:
        """Some of the cells that are not empty, at random."""
        if len(cells) <= SAMPLE:
            return cells.drop_nulls()
        if not cells.null_count():
            return cells[self._drawn]
        return cells.gather(lowest_present(cells, self._keys, SAMPLE))

    def first_unread(self, cells: pl.Series, unread: pl.Series) -> tuple[str, object, int]:
        """The first cell that does not fit, its row, and how many there are."""
        return self.table.origin.row(unread[0]), cells[unread[0]], len(unread)

    def variety(self, values: pl.Series) -> tuple[int, int]:
        """How many values there are, and how many different ones."""
        return values.count(), values.drop_nulls().n_unique()

    def counts_rows(self, values: pl.Series) -> bool:
        return values.count() == len(values) >= 30 and values[0] in (0, 1) and counts_up(values)

    @cached_property
    def _keys(self) -> np.ndarray:
        return row_keys(0, self.table.frame.height, 0)

    @cached_property
    def _drawn(self) -> np.ndarray:
        return lowest(self._keys, SAMPLE)

    def type_columns(self, names: Iterable[str], kinds: Mapping[str, str]) -> Typed:
        """`kinds` overrides the guess for some columns, and keeps them in."""
        typed, names, kinds = Typed(), list(names), self.given_kinds(kinds)
        for name in names:
            column, values, reason = self.judge(name, kinds.get(name), alone=len(names) == 1)
            if reason:
                typed.left_out[name] = reason
            else:
                typed.columns.append(column)
                typed.values[name] = values
        if not typed.columns:
            reasons = ", ".join(
                f"{name!r} ({why})" for name, why in list(typed.left_out.items())[:5]
            )
            raise InputError(
                f"No column is left to predict from. {reasons and 'Left out: ' + reasons}".strip()
            )
        return typed

    def given_kinds(self, kinds: Mapping[str, str]) -> dict[str, str]:
        found = {self.table.find(name, "--type"): kind for name, kind in kinds.items()}
        return {name: _known_kind(name, kind) for name, kind in found.items()}

    def judge(
        self, name: str, kind: str | None, alone: bool
    ) -> tuple[Column, pl.Series, str | None]:
        """A column, its values, and any reason to leave it out."""
        cells = self.cells(name)
        column, values = self.type_column(cells, kind)
        reason = _uselessness(values)
        if not reason and kind is None:
            if self._is_identifier(column, values, alone):
                reason = "identifier"
            elif column.kind == "number" and _KEY_NAME.search(name) and is_whole(values):
                column, values = self.type_column(cells, "category")
        return column, values, reason

    def reading(self, cells: pl.Series, kind: str | None = None) -> Column:
        """The type and the style in which to read these cells."""
        column = Column(cells.name, kind or self.guess(cells), missing=tuple(self.options.missing))
        if column.kind in ("number", "date") and is_textual(cells):
            return self._with_style(column, cells)
        return replace(column, style=self.options.dates) if column.kind == "date" else column

    def type_column(self, cells: pl.Series, kind: str | None = None) -> tuple[Column, pl.Series]:
        column = self.reading(cells, kind)
        values, unread = column.parse(cells)
        if len(unread):
            first = self.first_unread(cells, unread)
            if not values.count() and kind:
                raise InputError(f"{column.describe_unread(*first)}.")
            self.table.notes.append(column.note_unread(*first))
            column = replace(column, lenient=True)
        if column.kind == "boolean" and is_textual(cells):
            column = replace(column, style="words")  # an export asks for such a column as text
        if kind is None and column.kind == "number":
            if values.min() == 0 and values.max() == 1 and is_whole(values):
                column = replace(column, kind="boolean")
            self._note_sentinel(values)
        return column, values

    def guess(self, cells: pl.Series) -> str:
        if cells.dtype == PAIRS_TYPE:
            return "sparse"
        if cells.dtype in (pl.Date, pl.Datetime):
            return "date"
        if is_coded(cells) and not self.table.from_text:
            return "category"
        if not (is_textual(cells) or named_like_a_day(cells.name)):
            return "number"
        sample = as_text(self.sample(cells)) if is_textual(cells) else self.sample(cells)
        if not is_textual(cells) or sample.cast(pl.Float64, strict=False).null_count() == 0:
            return numeric_kind(sample, self.table.notes)
        sample = present_cells(sample, self.options.missing)
        if sample.is_empty():
            sample = distinct_cells(cells, self.options.missing)
        return textual_kind(sample, self.table.notes) if len(sample) else "category"

    def _with_style(self, column: Column, cells: pl.Series) -> Column:
        given = self.options.decimal if column.kind == "number" else self.options.dates
        if column.kind == "number" and _is_plain(as_text(cells)):
            return replace(column, style=given)
        distinct = distinct_cells(cells, self.options.missing)
        if column.kind == "number":
            column = replace(column, unit=numbers.common_unit(distinct))
        style = given or evident_style(column.kind, distinct, column.unit)
        if style == "?":
            style = settled_style(column, distinct, self._table_style(column.kind))
        return replace(column, style=style)

    def _table_style(self, kind: str) -> str | None:
        """The style that the table's other columns prove."""
        if kind not in self._styles:
            columns = filter(is_textual, self.table.frame.head(SAMPLE))
            proofs = (_proven_style(kind, distinct_cells(cells)) for cells in columns)
            default = "." if kind == "number" and self.table.separator == "," else None
            self._styles[kind] = next(filter(None, proofs), default)
        return self._styles[kind]

    def _is_identifier(self, column: Column, values: pl.Series, alone: bool) -> bool:
        if column.kind == "category":
            rows, distinct = self.variety(values)
            return rows >= 10 and distinct > 0.9 * rows
        if column.kind != "number" or not is_whole(values):
            return False
        if named_like_a_key(column.name):
            rows, distinct = self.variety(values)
            return distinct > 0.9 * rows
        return not alone and not _MEASURE_NAME.fullmatch(column.name) and self.counts_rows(values)

    def _note_sentinel(self, values: pl.Series) -> None:
        low, notes = values.min(), self.table.notes
        if low not in _SENTINELS or any("stands apart" in note for note in notes):
            return
        code = int(low)  # type: ignore[arg-type]
        if (values == code).sum() > 2 and not values.is_between(code + 1, code / 4).any():
            notes.append(
                f"In column {values.name!r}, {code} stands apart from all other values. If it "
                f"means that a value is missing, pass --missing {code}."
            )


def is_whole(values: pl.Series) -> bool:
    first = values[0] if len(values) else None  # which mostly settles it
    return not (first and first % 1) and bool((values == values.floor()).all())


def counts_up(values: pl.Series) -> bool:
    """Whether each is one more than the last. None may be missing."""
    return bool(values[-1] - values[0] == len(values) - 1 and (values.diff() == 1).all())


def named_like_a_key(name: str) -> bool:
    return bool(_KEY_NAME.search(name) or _COUNTER_NAME.fullmatch(name))


def _known_kind(name: str, kind: str) -> str:
    for known in KINDS:
        if kind.lower() in (known, *_SYNONYMS.get(known, ())):
            return known
    raise InputError(f"--type {name}: {kind!r} is not one of {', '.join(KINDS)}.")


def _proven_style(kind: str, distinct: pl.Series) -> str | None:
    """Only a column that really is of this kind counts: 10.100.200.250 proves no decimal comma."""
    style = evident_style(kind, distinct)
    if style in (None, "?"):
        return None
    return style if len(Column("", kind, style).parse(distinct)[1]) <= 0.1 * len(distinct) else None


def _is_plain(cells: pl.Series) -> bool:
    """Whether a sample shows plain numbers, with no "1.234" that could hold a thousands mark."""
    sample = cells.gather_every(len(cells) // SAMPLE + 1)
    if sample.cast(pl.Float64, strict=False).count() < sample.count():
        sample = present_cells(sample)
    readable = sample.cast(pl.Float64, strict=False).count() == sample.count()
    doubtful = sample.str.contains(r"^-?[1-9]\d?\d?\.\d{3}$").any()
    return readable and not doubtful and not cells.str.contains(",", literal=True).any()


def _uselessness(values: pl.Series) -> str | None:
    if not values.count():
        return "empty"
    if values.dtype == PAIRS_TYPE or values.null_count():
        return None
    stored = values.to_physical()
    return "constant" if stored[0] == stored[-1] and (stored == stored[0]).all() else None
