"""Writing a table in the format that its file name asks for."""

import gzip
import os
import sys
from pathlib import Path
from typing import IO

import polars as pl

from truefit.errors import InputError
from truefit.tables.files.atomic import replacing
from truefit.tables.table import counted
from truefit.tables.values.cells import as_text, is_coded

_UNWRITTEN = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst")


def write_table(
    frame: pl.DataFrame, path: str | os.PathLike | None, default: str = ".csv"
) -> list[str]:
    """Write to `path`, or to standard output in the `default` format. Returns notes."""
    if path is None or str(path) == "-":
        return _write(frame, sys.stdout.buffer, default)
    name = Path(path).name.lower()
    if name.endswith(_UNWRITTEN):
        raise InputError(f"Cannot write {path}: choose .csv, .tsv, .parquet, .json or .jsonl.")
    with replacing(path) as stream:
        if not name.endswith(".gz"):
            return _write(frame, stream, Path(name).suffix or default)
        with gzip.open(stream, "wb") as packed:
            return _write(frame, packed, Path(name).with_suffix("").suffix)  # type: ignore[arg-type]


def _write(frame: pl.DataFrame, stream: IO[bytes], suffix: str) -> list[str]:
    if suffix == ".parquet":
        frame.write_parquet(stream)
        return []
    if suffix == ".json":
        stream.write(frame.write_json().encode() + b"\n")
        return []
    notes: list[str] = []
    if suffix not in (".jsonl", ".ndjson"):
        frame, notes = _defuse_formulas(frame)
    for start in range(0, max(frame.height, 1), 1 << 16):
        block = frame.slice(start, 1 << 16)
        if suffix in (".jsonl", ".ndjson"):
            text = block.write_ndjson()
        else:
            text = block.write_csv(
                include_header=not start, separator="\t" if suffix == ".tsv" else ","
            )
        stream.write(text.encode())
    return notes


def _defuse_formulas(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Put an apostrophe before text that a spreadsheet would run."""
    count = 0

    def defuse(cells: pl.Series) -> pl.Series:
        nonlocal count
        runs = cells.str.contains(r"^\s*[=+@-]") & ~cells.str.contains(
            r"^\s*([+-][\d.,eE%]*|[=+@-]+)\s*$"
        )
        count += int(runs.sum())
        return ("'" + cells).zip_with(runs.fill_null(False), cells).alias(cells.name)

    frame = pl.DataFrame(
        [defuse(as_text(c)) if c.dtype == pl.String or is_coded(c) else c for c in frame]
    )
    frame.columns = defuse(pl.Series(frame.columns)).to_list()
    note = (
        f"Put an apostrophe before {counted(count, 'cell')} that a spreadsheet would run as a "
        "formula. Parquet and JSON output is exact."
    )
    return frame, [note] if count else []
