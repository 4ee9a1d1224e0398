"""A short cut for predicting a few rows that are already in memory and already typed.

Reading a column as a file's would be read costs about a millisecond, however short it is. Plain
numbers, labels, flags and ISO dates skip that. Any other column is read in the usual way.
"""

import datetime
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truefit.tables.columns import Column, read_columns
from truefit.tables.reading import read_table, refuse_dask
from truefit.tables.table import ReadOptions
from truefit.tables.terms.inputs import MISSING, Input, Rows
from truefit.tables.values.cells import NO_LABEL, tidy_one
from truefit.tables.values.labels import FALSE, TRUE, Lookup
from truefit.tables.values.numbers import LARGEST

_MOST_ROWS = 25_000
_NUMBERS = {float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32, np.bool_}
_LABELS = {str, int, type(None)}
_FLAGS = {None: None} | dict.fromkeys(TRUE, 1) | dict.fromkeys(FALSE, 0)
_ISO = re.compile(r"[12]\d{3}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d)?)?", re.ASCII)
_SCALARS = _NUMBERS | {str, datetime.date, datetime.datetime}


class _Source(NamedTuple):
    size: int
    numeric: list[str]  # the wanted columns that a frame holds as numbers,
    numbers: Any  # and their values: columns × rows
    cells: Callable[[str], Sequence[Any]]
    select: Callable[[list[str]], Any]


class PlainRows(Rows):
    """Numbers as one matrix and labels as lists, which become series only if a term asks."""

    def __init__(
        self,
        count: int,
        names: list[str],
        numbers: np.ndarray,
        labels: dict[str, Sequence[Any]],
        others: dict[str, pl.Series],
    ) -> None:
        super().__init__(others, count)
        self._others, self._numbers, self._labels = others, numbers, labels
        self._places = dict(zip(names, range(len(names)), strict=True))

    def __getitem__(self, source: Input) -> pl.Series:
        if (name := source.column) in self._places and name not in self._others:
            self._others[name] = pl.Series(self._numbers[self._places[name]], nan_to_null=True)
        if name in self._labels and name not in self._others:
            self._others[name] = pl.Series(map(_label, self._labels[name]), dtype=pl.String)
        return super().__getitem__(source)

    def numbers(self, source: Input, fill: float) -> np.ndarray:
        if source.part or source.column not in self._places:
            return super().numbers(source, fill)
        x = self._numbers[self._places[source.column]]
        return np.where(np.isnan(x), fill, x)

    def matrix(self, columns: Sequence[str], fills: np.ndarray) -> np.ndarray:
        if not all(map(self._places.__contains__, columns)):
            return super().matrix(columns, fills)
        X = self._numbers[list(map(self._places.__getitem__, columns))]
        np.copyto(X, fills[:, None], where=np.isnan(X))
        return X

    def absent(self, source: Input) -> np.ndarray:
        if source.part or source.column not in self._places:
            return super().absent(source)
        return np.isnan(self._numbers[self._places[source.column]])

    def positions(self, source: Input, lookup: Lookup) -> np.ndarray:
        cells = self._labels.get(source.column) or self[source].to_list()
        found = {cell: lookup.exact.get(cell) for cell in set(cells)}
        for cell in [cell for cell, position in found.items() if position is None]:
            label = _label(cell)
            found[cell] = MISSING if label is None else lookup.position(label)
        return np.fromiter(map(found.__getitem__, cells), np.int32, self.count)


class PlainReader:
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self.names = {column.name for column in columns}
        usual = [column for column in columns if not column.missing]
        self.numeric = [column.name for column in usual if column.kind in ("number", "boolean")]
        self.kinds = {column.name: column.kind for column in usual}

    def read(self, data: Any, notes: list[str]) -> PlainRows | None:
        """None where the whole table must be read in the usual way."""
        source = self._source(data)
        if source is None:
            return None
        done = set(source.numeric)
        numbers: dict[str, Sequence[Any]] = {}
        labels: dict[str, Sequence[Any]] = {}
        for name, kind in self.kinds.items():
            if name in done or kind not in _CONVERTERS:
                continue
            if (values := _CONVERTERS[kind](source.cells(name))) is not None:
                (labels if kind == "category" else numbers)[name] = values
        try:
            matrix = np.array(list(numbers.values()), np.float64).reshape(-1, source.size)
        except OverflowError:
            return None
        if source.numeric:
            matrix = np.vstack([source.numbers, matrix]) if numbers else source.numbers
        if (matrix > LARGEST).any() or (matrix < -LARGEST).any():
            return None
        names, others = [*source.numeric, *numbers], {}
        if rest := self.names.difference(names, labels):
            columns = [column for column in self.columns if column.name in rest]
            table = read_table(source.select([column.name for column in columns]))
            others = read_columns(columns, table, ReadOptions())
            notes += table.notes
        return PlainRows(source.size, names, matrix, labels, others)

    def _source(self, data: Any) -> _Source | None:
        if isinstance(data, dict) and set(map(type, data.values())) <= _SCALARS:
            data = [data]
        if isinstance(data, list):
            alike = 0 < len(data) <= _MOST_ROWS and set(map(type, data)) == {dict}
            return _of_records(data) if alike and self.names <= data[0].keys() else None
        refuse_dask(data)
        is_frame = isinstance(data, pl.DataFrame) or (hasattr(data, "iloc") and data.ndim == 2)
        if not is_frame or not 0 < len(data) <= _MOST_ROWS:
            return None
        types = dict(zip(list(data.columns), data.dtypes, strict=True))
        if len(types) < data.shape[1] or not self.names <= types.keys():
            return None
        numeric = [name for name in self.numeric if _is_numeric(types[name])]
        numbers = np.asarray(data[numeric].to_numpy(), float).T if numeric else None
        return _Source(len(data), numeric, numbers, lambda n: data[n].to_list(), data.__getitem__)


def _is_numeric(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biuf"
    return isinstance(dtype, pl.Float64 | pl.Float32 | pl.Int64 | pl.Int32 | pl.Int16 | pl.Int8)


def _of_records(records: Sequence[Mapping[str, Any]]) -> _Source:
    def select(names: list[str]) -> list[dict[str, Any]]:
        return [{name: record.get(name) for name in names} for record in records]

    return _Source(len(records), [], None, lambda name: [r.get(name) for r in records], select)


def _numbers(cells: Sequence[Any]) -> Sequence[Any] | None:
    return cells if _NUMBERS.issuperset(map(type, cells)) else None


def _flags(cells: Sequence[Any]) -> Sequence[Any] | None:
    keys = [cell.lower() if type(cell) is str else cell for cell in cells]
    known = {str, type(None)}.issuperset(map(type, cells)) and _FLAGS.keys() >= set(keys)
    return [_FLAGS[key] for key in keys] if known else _numbers(cells)


def _labels(cells: Sequence[Any]) -> Sequence[Any] | None:
    types = set(map(type, cells))
    if float in types:  # as pandas marks what is missing
        cells = [None if type(cell) is float and cell != cell else cell for cell in cells]
        types = set(map(type, cells))
    return cells if types <= _LABELS else None


def _days(cells: Sequence[Any]) -> Sequence[Any] | None:
    if not all(type(c) is datetime.date or (type(c) is str and _ISO.fullmatch(c)) for c in cells):
        return None
    try:
        return (np.array(cells, "M8[s]").astype(np.int64) / 86_400).tolist()
    except ValueError:  # such as 30 February
        return None


def _label(cell: str | int | None) -> str | None:
    return tidy_one(None if cell is None else str(cell), NO_LABEL, "NFC")


_CONVERTERS = {"number": _numbers, "boolean": _flags, "category": _labels, "date": _days}
