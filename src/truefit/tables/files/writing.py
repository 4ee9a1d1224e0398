"""Writing a table in the format that its file name asks for."""

import gzip
import io
import os
import sys
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

import polars as pl

from truefit.errors import InputError
from truefit.tables.files.atomic import replacing
from truefit.tables.table import Counted, counted, merged_notes
from truefit.tables.values.cells import as_text, is_coded

_UNWRITTEN = (".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst")
_BLOCK_ROWS = 1 << 16

Frames = pl.DataFrame | Iterable[pl.DataFrame]  # a table, or its pieces, which have one schema


def write_table(frame: Frames, path: str | os.PathLike | None, default: str = ".csv") -> list[str]:
    """Write to `path`, or to standard output in the `default` format. Returns notes."""
    check_name(path)
    if path is None or str(path) == "-":
        return _write(frame, sys.stdout.buffer, default)
    name = Path(path).name.lower()
    with replacing(path) as stream:
        if not name.endswith(".gz"):
            return _write(frame, stream, Path(name).suffix or default)
        with gzip.open(stream, "wb") as packed:
            return _write(frame, packed, Path(name).with_suffix("").suffix)  # type: ignore[arg-type]


def check_name(path: str | os.PathLike | None) -> None:
    if str(path).lower().endswith(_UNWRITTEN):
        raise InputError(f"Cannot write {path}: choose .csv, .tsv, .parquet, .json or .jsonl.")


def _write(frames: Frames, stream: IO[bytes], suffix: str) -> list[str]:
    if suffix == ".parquet":
        _write_parquet(frames, stream)
        return []
    notes: list[str] = []
    written = 0
    stream.write(b"[" * (suffix == ".json"))
    for position, block in enumerate(_blocks(frames)):
        if suffix == ".json":
            text = "," * bool(written and block.height) + block.write_json()[1:-1]
        elif suffix in (".jsonl", ".ndjson"):
            text = block.write_ndjson()
        else:
            text = _defuse_formulas(block, not position, notes).write_csv(
                include_header=not position, separator="\t" if suffix == ".tsv" else ","
            )
        stream.write(text.encode())
        written += block.height
    stream.write(b"]\n" * (suffix == ".json"))
    return merged_notes(notes)


def _blocks(frames: Frames) -> Iterator[pl.DataFrame]:
    for frame in [frames] if isinstance(frames, pl.DataFrame) else frames:
        for start in range(0, max(frame.height, 1), _BLOCK_ROWS):
            yield frame.slice(start, _BLOCK_ROWS)


def _write_parquet(frames: Frames, stream: IO[bytes]) -> None:
    if isinstance(frames, pl.DataFrame):
        frames.write_parquet(packed := io.BytesIO())  # Polars would disguise a full disk's error
        stream.write(packed.getbuffer())
        return
    from pyarrow.parquet import ParquetWriter

    tables = (frame.to_arrow() for frame in frames)
    first = next(tables)
    with ParquetWriter(stream, first.schema, compression="zstd") as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _defuse_formulas(frame: pl.DataFrame, header: bool, notes: list[str]) -> pl.DataFrame:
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
    if header:
        frame.columns = defuse(pl.Series(frame.columns)).to_list()
    if count:
        notes.append(Counted("formulas", count, _say_defused))
    return frame


def _say_defused(count: int) -> str:
    return (
        f"Put an apostrophe before {counted(count, 'cell')} that a spreadsheet would run as a "
        "formula. Parquet and JSON output is exact."
    )
