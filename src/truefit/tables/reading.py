"""One way in for every source of rows: files, folders, streams, frames and plain Python data."""

import io
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.tables.files import delimited, folders, libsvm, records
from truefit.tables.files.grid import find_table, name_by_position, unique_names
from truefit.tables.files.source import Source, read_bytes, to_utf8
from truefit.tables.files.workbook import read_sheet
from truefit.tables.table import Layout, ReadOptions, Table

PARQUET, ARROW = b"PAR1\x15", b"ARROW1\0"  # how such files start
WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def read_table(
    data: Any,
    options: ReadOptions | None = None,
    named: Sequence[str] = (),
    layout: Layout | None = None,
) -> Table:
    """Read `data`. The columns `named` and a training file's `layout` help to find the header."""
    if isinstance(data, Table):
        return data
    if not isinstance(data, str | os.PathLike | io.IOBase):
        return _from_memory(data, layout)
    options = options or ReadOptions()
    if not folders.is_folder(data):
        return read_file(data, options, named, layout)  # type: ignore[arg-type]
    folder = folders.Folder(data)
    first = read_file(folder.files[0], options, named, layout)
    named = first.frame.columns if first.header else named
    others = (read_file(path, options, named, layout) for path in folder.files[1:])
    return folders.joined(
        list(folder.in_order(zip(folder.files, chain([first], others), strict=True)))
    )


def read_file(
    source: Source, options: ReadOptions, named: Sequence[str], layout: Layout | None
) -> Table:
    with naming(source):
        return _from_bytes(read_bytes(source), options, named, layout)


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Say which file an error is in."""
    try:
        yield
    except InputError as error:
        name = "the stream" if isinstance(source, io.IOBase) else str(source)
        raise InputError(
            f"Cannot read {'standard input' if name == '-' else name}: {error}"
        ) from None


def _from_bytes(
    raw: bytes, options: ReadOptions, named: Sequence[str], layout: Layout | None
) -> Table:
    """The contents, not the name, tell the format."""
    notes: list[str] = []
    separator = None
    if not raw or raw.isspace():
        raise InputError("the file is empty.")
    if raw.startswith((PARQUET, ARROW)):
        return Table(_read_columnar(raw))
    if raw.startswith(WORKBOOKS):
        grid = read_sheet(raw, options.sheet, layout.names if layout else named, notes)
    else:
        raw = to_utf8(raw, options.encoding, notes)
        if records.is_json(raw):
            return Table(records.read_json(raw), notes, from_text=True)
        if options.separator is None and libsvm.is_libsvm(raw):
            return libsvm.read_libsvm(raw, layout)
        grid, (separator, _, _) = delimited.read_grid(raw, options.separator, layout, notes)
    table, _ = find_table(grid, options.header, named, layout)
    return Table(table.frame, notes + table.notes, table.header, separator, from_text=True)


def _read_columnar(raw: bytes) -> pl.DataFrame:
    try:
        return pl.read_parquet(raw) if raw.startswith(b"PAR1") else pl.read_ipc(raw)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise InputError(f"the file is damaged or cut short ({error}).") from None


def refuse_dask(data: Any) -> None:
    """Reading it as a table would gather it."""
    if hasattr(data, "__dask_graph__"):
        raise InputError(
            "A Dask frame is not gathered. Give truefit.fit its files' path and a scheduler, give "
            "it to an estimator such as Ridge or, if it fits in memory, call its compute()."
        )


def _from_memory(data: Any, layout: Layout | None) -> Table:
    refuse_dask(data)
    notes: list[str] = []
    if isinstance(data, pl.DataFrame | pl.LazyFrame):
        return Table(data.lazy().collect())
    if hasattr(data, "iloc"):  # pandas; a series is one row
        data = data if data.ndim == 2 else data.to_frame().T
        names = unique_names([str(name) for name in data.columns], notes)
        held = (cells for _, cells in data.items())
        return Table(pl.DataFrame(list(map(to_series, held, names))), notes)
    if hasattr(data, "__arrow_c_stream__"):
        return Table(pl.DataFrame(data))
    if isinstance(data, Mapping) and any(np.ndim(value) for value in data.values()):
        if len({np.size(value) for value in data.values()}) > 1:
            raise InputError("The columns differ in length.")
        return Table(pl.DataFrame([to_series(cells, str(name)) for name, cells in data.items()]))
    if isinstance(data, Mapping):
        return Table(records.from_records([data]))
    if isinstance(data, Sequence) and data and isinstance(data[0], Mapping):
        return Table(records.from_records(data))
    rows = data if isinstance(data, np.ndarray) else np.array(data, dtype=object)
    if rows.ndim not in (1, 2):
        raise InputError(f"Expected a path, a data frame or rows, not {type(data).__name__}.")
    columns = rows.T if rows.ndim == 2 else [rows]
    frame = pl.DataFrame([to_series(cells, str(j)) for j, cells in enumerate(columns)])
    return Table(name_by_position(frame, layout), header=False)


def to_series(cells: Any, name: str = "") -> pl.Series:
    """One column, from Polars, pandas, Arrow, NumPy or a list."""
    if isinstance(cells, pl.Series):
        return cells.alias(name)
    refuse_dask(cells)
    if isinstance(dtype := getattr(cells, "dtype", None), np.dtype) and dtype.kind in "biufU":
        return pl.Series(name, np.asarray(cells))
    if hasattr(cells, "iloc"):
        if str(dtype).startswith(("period", "interval")) or str(
            getattr(dtype, "categories", "")
        ).startswith("Interval"):
            cells = cells.astype(str).where(cells.notna())
        try:
            return pl.Series(name, cells, nan_to_null=True)
        except (ImportError, TypeError, ValueError, NotImplementedError, pl.exceptions.PolarsError):
            cells = cells.astype(object).where(cells.notna(), None)  # mixed types, or no PyArrow
    elif hasattr(cells, "to_pylist") or (dtype is not None and dtype.kind == "M"):
        return pl.Series(name, cells if dtype is None else cells.astype("datetime64[us]"))
    return records.from_values(name, cells)
