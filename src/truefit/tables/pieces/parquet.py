"""A Parquet file in pieces."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from truefit.errors import InputError
from truefit.tables.pieces.base import CELL_BYTES, Extent, Piece
from truefit.tables.reading import naming
from truefit.tables.table import Table

_PROBED_ROWS = 256
_PAGE_BYTES = 1 << 20  # Parquet's usual page, of which a reader holds a few for each column


def extent(path: Path) -> Extent:
    with _opened(path) as file:
        return _extent(file)


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """PyArrow reads a page at a time, where Polars holds a whole group of rows."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        cause = re.sub(r"\s+", " ", str(error)).strip(" .")
        raise InputError(f"the file is damaged or cut short ({cause}).") from None


def _extent(file: Any) -> Extent:
    rows, columns = file.metadata.num_rows, file.metadata.num_columns
    if not rows:
        return Extent(0, 0, columns)
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    top = next(file.iter_batches(_PROBED_ROWS, use_threads=False))
    plain = max(top.nbytes / len(top), sum(group.total_byte_size for group in groups) / rows)
    largest = max(groups, key=lambda group: group.total_byte_size)
    pages = (min(largest.column(j).total_uncompressed_size, _PAGE_BYTES) for j in range(columns))
    return Extent(rows, rows * (plain + CELL_BYTES // 2 * columns), columns, buffers=4 * sum(pages))


def pieces(path: Path, size: int, located: bool) -> Iterator[Piece]:
    with _opened(path) as file:
        whole = _extent(file)
        rows = max(1, int(size * whole.rows / max(1, whole.size)))
        if not whole.rows:
            yield partial(_from_arrow, file.schema_arrow.empty_table())
        elif located:
            heights = (file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))
            yield from (partial(_row_groups, path, run) for run in _runs(heights, rows))
        else:
            yield from (partial(_from_arrow, b) for b in file.iter_batches(rows, use_threads=False))


def _runs(heights: Iterable[int], most: int) -> list[list[int]]:
    runs: list[list[int]] = []
    held = most
    for position, height in enumerate(heights):
        if not runs or held + height > most:
            runs, held = [*runs, []], 0
        runs[-1].append(position)
        held += height
    return runs


def _row_groups(path: Path, groups: list[int]) -> Table:
    with naming(path), _opened(path) as file:
        return _from_arrow(file.read_row_groups(groups, use_threads=False))


def _from_arrow(rows: Any) -> Table:
    return Table(pl.DataFrame(rows))
