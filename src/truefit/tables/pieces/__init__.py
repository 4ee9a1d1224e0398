"""A file or a folder as a run of small tables, which joined are what `read_table` gives."""

import io
import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from truefit.tables.files import delimited, folders
from truefit.tables.files.source import opened
from truefit.tables.pieces import parquet, text
from truefit.tables.pieces.base import CELL_BYTES, Extent, Piece
from truefit.tables.pieces.text import PROBED_BYTES
from truefit.tables.reading import ARROW, PARQUET, naming, read_file
from truefit.tables.table import Layout, ReadOptions, Table

__all__ = ["Extent", "Piece", "Pieces"]

_WHOLE_FILE_GROWTH = 8  # from the bytes of JSON, LIBSVM or a workbook to its cells


@dataclass(frozen=True)
class Pieces:
    """How to read some files, a piece of about `size` at a time."""

    files: Sequence[Path]
    folder: folders.Folder | None
    options: ReadOptions
    named: Sequence[str] = ()
    layout: Layout | None = None
    size: int = 1 << 24
    strays: dict[Path, bool] = field(default_factory=dict)  # what `has_stray_quotes` has found

    @classmethod
    def of(cls, path: Any, *reading: Any) -> "Pieces":
        folder = folders.Folder(path) if folders.is_folder(path) else None
        return cls(folder.files if folder else [Path(os.path.expanduser(path))], folder, *reading)

    def tables(self) -> Generator[Table, None, None]:
        """Every piece in order. Small files are joined."""
        if self.folder is None:
            places = folders.Places(None)
            for path, table in self._read():
                yield replace(table, origin=places.next(path, table.frame.height))
            return
        run: list[Table] = []
        held = 0.0
        for table in self.folder.in_order(self._read()):
            size = _size(table.frame) + 1000 * table.frame.width
            if run and held + size > self.size:
                yield folders.joined(run)
                run, held = [], 0
            run.append(table)
            held += size
        yield folders.joined(run)

    def _read(self) -> Iterator[tuple[Path, Table]]:
        pieces = self
        for path in self.files:
            for piece in pieces.cut(path):
                table = piece()
                pieces = self.after(table) if pieces is self else pieces
                yield path, table

    def after(self, first: Table) -> "Pieces":
        """The names in the first file help to find the header of the others."""
        return replace(self, named=first.frame.columns if first.header else self.named)

    def cut(self, path: Path, located: bool = False) -> Iterator[Piece]:
        """The pieces of one file. `located` ones hold no data, and read it when called."""
        whole = partial(read_file, path, self.options, self.named, self.layout)
        with naming(path), opened(path) as (plain, stored):
            head = plain.read(PROBED_BYTES)
            if head.startswith(PARQUET) and plain is stored:
                yield from parquet.pieces(path, self.size, located)
                return
            stream, encoding, notes = text.as_text(head, plain, self.options)
            block = int(self.size * len(head) / max(1, text.size_of(head)))
            if stream is None or (located and (plain is not stored or stream is not plain)):
                yield whole
                return
            stream.seek(0)
            start = stream.read(block + block // 8)
            if len(start) < block + block // 8:
                yield whole
                return
            cutter = text.Cutter(self, path, stream, block, encoding, notes)
            yield from cutter.pieces(start, located)

    def has_stray_quotes(self, path: Path) -> bool:
        """Any line of a file can decide that, so it takes a pass of its own."""
        if path not in self.strays:
            with opened(path) as (plain, _):
                stream = text.as_text(plain.read(PROBED_BYTES), plain, self.options)[0]
                stream.seek(0)
                self.strays[path] = delimited.has_stray_quotes(text.whole_lines(stream, self.size))
        return self.strays[path]

    def extent(self) -> Extent:
        """Judged from the top of the largest file of each kind."""
        kinds: dict[str, dict[Path, int]] = {}
        for path in self.files:
            with naming(path), opened(path) as (_, stored):
                kinds.setdefault(path.suffix, {})[path] = stored.seek(0, io.SEEK_END)
        extents = []
        for sizes in kinds.values():
            largest = max(sizes, key=sizes.__getitem__)
            one = self._file_extent(largest, sizes[largest])
            times = sum(sizes.values()) / max(1, sizes[largest])
            extents.append(one._replace(rows=one.rows * times, size=one.size * times))
        rows, size, *largest_parts = zip(*extents, strict=True)
        return Extent(sum(rows), sum(size), *map(max, largest_parts))

    def _file_extent(self, path: Path, length: int) -> Extent:
        with naming(path), opened(path) as (plain, stored):
            head = plain.read(PROBED_BYTES)
            if head.startswith(PARQUET) and plain is stored:
                return parquet.extent(path)
            seen = len(head) + sum(len(plain.read(PROBED_BYTES)) for _ in range(7))
            unpacked = seen * length / max(1, stored.tell()) if plain.read(1) else seen
            times, lines = (
                unpacked / max(1, len(head)),
                max(head.count(b"\n"), head.count(b"\r"), 1),
            )
            if text.as_text(head, plain, self.options)[0] is None:
                size = unpacked * (2 if head.startswith(ARROW) else _WHOLE_FILE_GROWTH)
                return Extent(min(lines * times, size / 100), size, 1, indivisible=size)
            columns = max(1, (text.size_of(head) - len(head)) // CELL_BYTES // lines)
            return Extent(lines * times, text.size_of(head) * times, columns)


def _size(frame: pl.DataFrame) -> float:
    return frame.estimated_size() + CELL_BYTES // 2 * frame.height * frame.width
