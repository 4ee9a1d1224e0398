"""A file or a folder as a run of small tables, which joined are what `read_table` gives.

The size of a piece is its bytes as cells in memory: their text, and 16 more for each.
"""

import codecs
import io
import os
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from truefit.errors import InputError
from truefit.tables.files import delimited, folders, libsvm, records
from truefit.tables.files.grid import continue_table, find_table
from truefit.tables.files.source import find_encoding, opened, to_utf8
from truefit.tables.reading import ARROW, PARQUET, WORKBOOKS, naming, read_file
from truefit.tables.table import Layout, ReadOptions, Table

Piece = Callable[[], Table]

_CELL_BYTES = 16
_PROBED_BYTES = 1 << 20
_PROBED_ROWS = 256
_PAGE_BYTES = 1 << 20  # Parquet's usual page, of which a reader holds a few for each column
_WHOLE_FILE_GROWTH = 8  # from the bytes of JSON, LIBSVM or a workbook to its cells


class Extent(NamedTuple):
    """About how large a table is."""

    rows: float
    size: float
    columns: int
    indivisible: float = 0  # the largest size that has to be read at once
    buffers: float = 0  # what the reader holds besides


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
            head = plain.read(_PROBED_BYTES)
            if head.startswith(PARQUET) and plain is stored:
                yield from _parquet_pieces(path, self.size, located)
                return
            text, encoding, notes = self._as_text(head, plain)
            block = int(self.size * len(head) / max(1, _text_size(head)))
            if text is None or (located and (plain is not stored or text is not plain)):
                yield whole
                return
            text.seek(0)
            start = text.read(block + block // 8)
            if len(start) < block + block // 8:
                yield whole
                return
            cutter = _TextCutter(self, path, text, block, encoding, notes)
            yield from cutter.pieces(start, located)

    def has_stray_quotes(self, path: Path) -> bool:
        """Any line of a file can decide that, so it takes a pass of its own."""
        if path not in self.strays:
            with opened(path) as (plain, _):
                text = self._as_text(plain.read(_PROBED_BYTES), plain)[0]
                text.seek(0)
                self.strays[path] = delimited.has_stray_quotes(_whole_lines(text, self.size))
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
            head = plain.read(_PROBED_BYTES)
            if head.startswith(PARQUET) and plain is stored:
                with _parquet(path) as file:
                    return _parquet_extent(file)
            seen = len(head) + sum(len(plain.read(_PROBED_BYTES)) for _ in range(7))
            unpacked = seen * length / max(1, stored.tell()) if plain.read(1) else seen
            times, lines = (
                unpacked / max(1, len(head)),
                max(head.count(b"\n"), head.count(b"\r"), 1),
            )
            if self._as_text(head, plain)[0] is None:
                size = unpacked * (2 if head.startswith(ARROW) else _WHOLE_FILE_GROWTH)
                return Extent(min(lines * times, size / 100), size, 1, indivisible=size)
            columns = max(1, (_text_size(head) - len(head)) // _CELL_BYTES // lines)
            return Extent(lines * times, _text_size(head) * times, columns)

    def _as_text(self, head: bytes, plain: IO[bytes]) -> tuple[Any, str | None, list[str]]:
        """For delimited text, a stream whose line breaks are single bytes, and its encoding."""
        notes: list[str] = []
        if not head.strip() or head.startswith((PARQUET, ARROW, *WORKBOOKS)):
            return None, None, notes
        encoding, text = self.options.encoding, plain
        if b"\0" in head[:1000]:
            encoding = encoding or find_encoding(head, notes)
            to_utf8(b"", encoding or "utf-8", notes)  # refuses a name that is not known
            head = head.decode(encoding or "utf-8", "ignore").encode()
            text, encoding = _Recoded(plain, encoding or "utf-8"), "utf-8"  # type: ignore[assignment]
        head = head.removeprefix(codecs.BOM_UTF8)
        if records.is_json(head) or (self.options.separator is None and libsvm.is_libsvm(head)):
            return None, None, notes
        return text, encoding, notes


def _size(frame: pl.DataFrame) -> float:
    return frame.estimated_size() + _CELL_BYTES // 2 * frame.height * frame.width


def _text_size(text: bytes) -> int:
    cells = max(map(text.count, (b",", b";", b"\t", b"|", b" "))) + text.count(b"\n")
    return len(text) + _CELL_BYTES * cells


def _whole_lines(stream: IO[bytes], size: int) -> Iterator[bytes]:
    rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while (more := stream.read(min(size, _PROBED_BYTES))) and len(rest) < 2 * size:
        text = rest + more
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        yield text[:end]
        rest = text[end:]
    yield rest


class _Recoded:
    """UTF-16 or UTF-32, read as UTF-8."""

    def __init__(self, stream: IO[bytes], encoding: str) -> None:
        self.text, self.encoding = codecs.getreader(encoding)(stream), encoding

    def seek(self, position: int) -> None:
        self.text.seek(position)

    def read(self, count: int) -> bytes:
        try:
            return self.text.read(count, count).encode()
        except UnicodeError:
            raise InputError(f"it is not all {self.encoding} text. Pass --encoding.") from None


class _Shape(NamedTuple):
    """What the top of a text file has settled for the rest."""

    dialect: delimited.Dialect
    places: dict[str, int]
    header: bool


@dataclass
class _TextCutter:
    source: Pieces
    path: Path
    stream: IO[bytes]
    block: int
    encoding: str | None
    notes: list[str]

    def pieces(self, text: bytes, located: bool) -> Iterator[Piece]:
        """An eighth of a block is kept back, so the last piece has all that is below the table."""
        offset, line, shape = 0, 1, None
        while True:
            last = len(text) < self.block + self.block // 8
            limit = self.block if shape else self.block // 4
            tabbed = shape.dialect.separator == "\t" if shape else b"\t" in text
            stray = tabbed and b'"' in text and self.source.has_stray_quotes(self.path)
            if shape and stray:
                shape = shape._replace(dialect=shape.dialect._replace(quoted=False))
            end = len(text) if last else self._end(text, limit, shape, stray, line)
            part, text = text[:end], text[end:]
            self.encoding = self.encoding or find_encoding(part, self.notes)
            held = _Span(self.path, offset, end) if located else part
            if shape is None:
                known = self.encoding, self.notes, stray
                table, shape = _first_piece(self.source, part, *known)
                alone = replace(self.source, files=(), folder=None, strays={})
                again = partial(_top, alone, held, *known)
                yield again if located else partial(replace, table)
                del table
            else:
                predicting = self.source.layout is not None
                facts = shape, self.encoding, self.notes, line, last, predicting
                yield partial(_later_piece, self.path, held, *facts)
            if last:
                return
            offset, line, self.notes = (
                offset + end,
                line + (part.count(b"\n") or part.count(b"\r")),
                [],
            )
            del part, held
            text += self.stream.read(max(0, self.block + self.block // 8 - len(text)))

    def _end(self, text: bytes, limit: int, shape: _Shape | None, stray: bool, line: int) -> int:
        dialect = shape.dialect if shape else delimited.Dialect("\t", False, 0) if stray else None
        for reach in (limit, len(text)):
            if end := delimited.end_of_rows(text, reach, dialect):
                return end
        if shape is None and (end := text.rfind(b"\n", 0, limit) + 1):
            return end  # the marks may turn out to be plain text
        raise InputError(
            f"line {line} has a quotation mark that is not closed, or is too long for --memory."
        )


class _Span(NamedTuple):
    path: Path
    start: int
    length: int

    def read(self) -> bytes:
        with opened(self.path) as (_, stored):
            stored.seek(self.start)
            text = stored.read(self.length)
        if len(text) < self.length:
            raise InputError("the file has changed while it was read.")
        return text


def _first_piece(
    source: Pieces, text: bytes, encoding: str | None, notes: list[str], stray: bool
) -> tuple[Table, _Shape]:
    options, layout, notes = source.options, source.layout, list(notes)
    text = to_utf8(text, encoding, notes)
    grid, dialect = delimited.read_grid(text, options.separator, layout, notes, stray)
    table, places = find_table(grid, options.header, source.named, layout, last=False)
    table = Table(table.frame, notes + table.notes, table.header, dialect.separator, from_text=True)
    return table, _Shape(dialect, places, table.header)


def _top(source: Pieces, span: Any, encoding: str | None, notes: list[str], stray: bool) -> Table:
    with naming(span.path):
        return _first_piece(source, span.read(), encoding, notes, stray)[0]


def _later_piece(
    path: Path,
    held: "bytes | _Span",
    shape: _Shape,
    encoding: str | None,
    notes: list[str],
    line: int,
    last: bool,
    predicting: bool,
) -> Table:
    notes = list(notes)
    with naming(path):
        text = held.read() if isinstance(held, _Span) else held
        text = to_utf8(text, encoding, notes, line) if encoding else text
        grid = delimited.continue_grid(text, shape.dialect, notes, line, last)
        frame = continue_table(grid, shape.places, predicting, last, notes)
    return Table(frame, notes, shape.header, shape.dialect.separator, from_text=True)


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    """PyArrow reads a page at a time, where Polars holds a whole group of rows."""
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(path, buffer_size=1 << 16, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        cause = re.sub(r"\s+", " ", str(error)).strip(" .")
        raise InputError(f"the file is damaged or cut short ({cause}).") from None


def _parquet_extent(file: Any) -> Extent:
    rows, columns = file.metadata.num_rows, file.metadata.num_columns
    if not rows:
        return Extent(0, 0, columns)
    groups = [file.metadata.row_group(i) for i in range(file.num_row_groups)]
    top = next(file.iter_batches(_PROBED_ROWS, use_threads=False))
    plain = max(top.nbytes / len(top), sum(group.total_byte_size for group in groups) / rows)
    largest = max(groups, key=lambda group: group.total_byte_size)
    pages = (min(largest.column(j).total_uncompressed_size, _PAGE_BYTES) for j in range(columns))
    return Extent(
        rows, rows * (plain + _CELL_BYTES // 2 * columns), columns, buffers=4 * sum(pages)
    )


def _parquet_pieces(path: Path, size: int, located: bool) -> Iterator[Piece]:
    with _parquet(path) as file:
        extent = _parquet_extent(file)
        rows = max(1, int(size * extent.rows / max(1, extent.size)))
        if not extent.rows:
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
    with naming(path), _parquet(path) as file:
        return _from_arrow(file.read_row_groups(groups, use_threads=False))


def _from_arrow(rows: Any) -> Table:
    return Table(pl.DataFrame(rows))
