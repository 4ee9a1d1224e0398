"""A file of delimited text in pieces."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple

from truefit.errors import InputError
from truefit.tables.files import delimited, libsvm, records
from truefit.tables.files.grid import continue_table, find_table
from truefit.tables.files.source import find_encoding, opened, to_utf8
from truefit.tables.pieces.base import CELL_BYTES, Piece
from truefit.tables.reading import ARROW, PARQUET, WORKBOOKS, naming
from truefit.tables.table import ReadOptions, Table

if TYPE_CHECKING:
    from truefit.tables.pieces import Pieces

PROBED_BYTES = 1 << 20


def as_text(
    head: bytes, plain: IO[bytes], options: ReadOptions
) -> tuple[Any, str | None, list[str]]:
    """For delimited text, a stream whose line breaks are single bytes, and its encoding."""
    notes: list[str] = []
    if not head.strip() or head.startswith((PARQUET, ARROW, *WORKBOOKS)):
        return None, None, notes
    encoding, text = options.encoding, plain
    if b"\0" in head[:1000]:
        encoding = encoding or find_encoding(head, notes)
        to_utf8(b"", encoding or "utf-8", notes)  # refuses a name that is not known
        head = head.decode(encoding or "utf-8", "ignore").encode()
        text, encoding = _Recoded(plain, encoding or "utf-8"), "utf-8"  # type: ignore[assignment]
    head = head.removeprefix(codecs.BOM_UTF8)
    if records.is_json(head) or (options.separator is None and libsvm.is_libsvm(head)):
        return None, None, notes
    return text, encoding, notes


def size_of(text: bytes) -> int:
    cells = max(map(text.count, (b",", b";", b"\t", b"|", b" "))) + text.count(b"\n")
    return len(text) + CELL_BYTES * cells


def whole_lines(stream: IO[bytes], size: int) -> Iterator[bytes]:
    rest = stream.read(len(codecs.BOM_UTF8)).removeprefix(codecs.BOM_UTF8)
    while (more := stream.read(min(size, PROBED_BYTES))) and len(rest) < 2 * size:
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
class Cutter:
    """Cuts one file at the ends of rows, about `block` bytes apart."""

    source: "Pieces"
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
    source: "Pieces", text: bytes, encoding: str | None, notes: list[str], stray: bool
) -> tuple[Table, _Shape]:
    options, layout, notes = source.options, source.layout, list(notes)
    text = to_utf8(text, encoding, notes)
    grid, dialect = delimited.read_grid(text, options.separator, layout, notes, stray)
    table, places = find_table(grid, options.header, source.named, layout, last=False)
    table = Table(table.frame, notes + table.notes, table.header, dialect.separator, from_text=True)
    return table, _Shape(dialect, places, table.header)


def _top(source: "Pieces", span: Any, encoding: str | None, notes: list[str], stray: bool) -> Table:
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
