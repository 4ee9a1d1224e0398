"""Splitting delimited text into a grid of cells."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truefit.errors import InputError
from truefit.tables.table import Layout, counted, name_key, positional_names
from truefit.tables.values.cells import as_text, coded
from truefit.tables.values.numbers import looks_numeric

BLANKS = " "  # any run of spaces and tabs
LINES = "\n"  # no separator: each line is one cell
_CANDIDATES = ("\t", ";", "|", ",", "，")
_NAMED = {"tab": "\t", "\\t": "\t", "space": BLANKS, "blank": BLANKS, "none": LINES}
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(\S+)')
_DECLARED = re.compile(rb'"?sep=(.)"?\n')
_QUOTED_CELL = re.compile(rb'"(?:[^"]++|"")*+"')
_SAMPLE_ROWS = 200
_LONG_FILE = 20  # times the sample

Row = tuple[int, list[str]]  # the line on which it starts, and its cells


class Dialect(NamedTuple):
    separator: str
    quoted: bool
    width: int


def read_grid(
    text: bytes,
    separator: str | None,
    layout: Layout | None,
    notes: list[str],
    stray: bool | None = None,
) -> tuple[pl.DataFrame, Dialect]:
    """The cells of all lines that are not blank, titles and header included.

    Where `text` is only the top of a file, `stray` is what `has_stray_quotes` says of all of it.
    """
    text = _one_line_ending(text)
    if declared := _DECLARED.match(text):
        text, separator = b"\n" + text[declared.end() :], separator or declared[1].decode()
    separator = _NAMED.get(separator or "", separator)
    if separator is not None and len(separator) != 1:
        raise InputError(f"--separator is one character, 'tab' or 'space', not {separator!r}.")
    csv.field_size_limit(2**31 - 1)
    sample = _sample(text)
    separator = separator or _find_separator(sample, layout)
    last, tabbed = stray is None, separator == "\t"
    quoted = not (tabbed and (b'"' in text and has_stray_quotes([text]) if last else stray))
    width = 1 if separator == LINES else _usual_width(sample, separator, quoted)[0]
    dialect = Dialect(separator, quoted, width)
    return _split(text, dialect, notes, 1, last), dialect


def continue_grid(
    text: bytes, dialect: Dialect, notes: list[str], line: int, last: bool
) -> pl.DataFrame:
    """The cells of a later piece of a file, which starts on `line`."""
    csv.field_size_limit(2**31 - 1)
    return _split(_one_line_ending(text), dialect, notes, line, last)


def end_of_rows(text: bytes, limit: int, dialect: Dialect | None) -> int:
    """Where the last row that is whole before `limit` ends. A quoted cell may span lines."""
    end = (text.rfind(b"\n", 0, limit) + 1) or (text.rfind(b"\r", 0, limit - 1) + 1)
    if (dialect and not dialect.quoted) or b'"' not in text:
        return end
    # Only at the start of a cell does a mark open a quotation; elsewhere it may mean inches.
    edges = (dialect.separator if dialect else "".join(_CANDIDATES)).encode() + b"\r\n "
    signs = np.frombuffer(text, np.uint8, end)
    marks = np.flatnonzero(signs == ord('"'))
    opening = marks[::2]
    if not len(marks) % 2 and np.isin(signs[opening[opening > 0] - 1], list(edges + b'"')).all():
        return end
    row = rb'(?:[^"\r\n]++|(?<=[^%s])"|"(?:[^"]++|"")*+")*+(?:\r\n|\r|\n)' % re.escape(edges)
    return re.compile(b"(?:%s)*+" % row).match(text, 0, end).end()  # type: ignore[union-attr]


def _one_line_ending(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def _split(text: bytes, dialect: Dialect, notes: list[str], line: int, last: bool) -> pl.DataFrame:
    separator, quoted, width = dialect
    if separator == LINES:
        lines = text.decode().lstrip("\n") if line == 1 else text.decode()
        return _one_column(lines.rstrip("\n") if last else lines)
    grid = _split_regular(text, separator, quoted, _storage(text, _sample(text), separator, width))
    if grid is None:
        rows = _rows(text.decode(), separator, quoted, line=line)
        grid = _split_carefully(rows, width, notes, line == 1, last)
    return grid


def _sample(text: bytes) -> str:
    """The first lines, whole."""
    end = text.find(b"\n", 1 << 16)
    for _ in range(20):  # enough rows even where each is very long
        end = text.find(b"\n", end + 1) if end >= 0 else end
    return (text if end < 0 else text[:end]).decode()


def _rows(
    text: str, separator: str, quoted: bool = True, strict: bool = True, line: int = 1
) -> Iterator[Row]:
    lines = io.StringIO(text)
    if separator == BLANKS:
        for number, words in enumerate(lines, line):
            if cells := [bare or q.replace('""', '"') for q, bare in _WORD.findall(words)]:
                yield number, cells
        return
    padding = re.compile(f'" +(?={re.escape(separator)}|$)')
    reader = csv.reader(
        (padding.sub('"', row) if quoted and '" ' in row else row for row in lines),
        delimiter=separator,
        skipinitialspace=True,
        strict=strict,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    number = line
    try:
        for cells in reader:
            if len(cells) > 1 or (cells and cells[0].strip()):
                yield number, cells
            number = reader.line_num + line
    except csv.Error:
        raise InputError(
            f"line {number} has a quotation mark that is not closed where its cell ends. "
            'Inside a quoted cell, write the mark twice ("").'
        ) from None


def _usual_width(sample: str, separator: str, quoted: bool = True) -> tuple[int, float]:
    """The commonest number of cells in a row, and the share of rows that have it."""
    rows = islice(_rows(sample, separator, quoted, strict=False), _SAMPLE_ROWS)
    widths = Counter(len(cells) for _, cells in rows)
    if not widths:
        raise InputError("the file is empty.")
    width = max(widths, key=lambda width: (width > 1, widths[width]))
    return width, widths[width] / widths.total()


def _find_separator(sample: str, layout: Layout | None) -> str:
    first = sample.lstrip().partition("\n")[0]
    if (
        layout is not None and len(set(layout.names) - {layout.target}) == 1
    ):  # the one feature may come alone
        feature = next(name for name in layout.names if name != layout.target)
        if layout.header and name_key(first) == name_key(feature):
            return LINES
        if not layout.header and layout.separator and layout.separator not in first:
            return LINES
    shapes = {s: _usual_width(sample, s, s != "\t") for s in _CANDIDATES if s in sample}
    if "\t" in shapes:
        shapes["\t"] = max(shapes["\t"], _usual_width(sample, "\t"), key=lambda shape: shape[1])
    shares = {s: share for s, (width, share) in shapes.items() if width > 1 and share > 0.3}
    best = max(shares, key=shares.__getitem__, default=LINES)
    width, share = _usual_width(sample, BLANKS)
    if width == 1 or share < 0.6:
        return best
    if best == "\t" and share >= shares[best]:  # blanks for most columns and a tab for one
        return BLANKS if _has_runs_of_numbers(sample) else best
    return BLANKS if share > 1.5 * shares.get(best, 0) else best


def _has_runs_of_numbers(sample: str) -> bool:
    cells = [cell.split() for cell in sample.strip().rpartition("\n")[2].split("\t")]
    runs = [words for words in cells if len(words) > 2 and all(map(looks_numeric, words))]
    return any(not all(len(word) == 3 for word in words[1:-1]) for words in runs)  # not 1 234 567


def has_stray_quotes(blocks: Iterable[bytes]) -> bool:
    """Whether a tab-separated file uses quotation marks as plain text, as most of them do.

    It does if a cell opens a quotation that it does not close, and yet every line has as many tabs.
    The `blocks` are whole lines.
    """
    tabs: set[int] = set()
    stray = False
    for number, block in enumerate(map(_one_line_ending, blocks)):
        if not number and (declared := _DECLARED.match(block)):
            block = block[declared.end() :]
        lines = [line for line in block.split(b"\n") if line.strip()]
        tabs |= {line.count(b"\t") for line in lines}
        if len(tabs) > 1:
            return False
        cells = (cell.strip() for line in lines if b'"' in line for cell in line.split(b"\t"))
        stray = stray or any(c.startswith(b'"') and not _QUOTED_CELL.fullmatch(c) for c in cells)
    return stray


def _storage(text: bytes, sample: str, separator: str, width: int) -> list[Any]:
    """In a long file, a column whose values repeat is stored as codes, a quarter the size."""
    if len(text) < _LONG_FILE * len(sample):
        return [pl.String] * width
    rows = [cells for _, cells in _rows(sample, separator, strict=False) if len(cells) == width]
    repeats = [2 * len(set(cells)) < len(cells) for cells in zip(*rows, strict=True)]
    return [coded() if repeated else pl.String for repeated in repeats or [False] * width]


def _split_regular(
    text: bytes, separator: str, quoted: bool, types: list[Any]
) -> pl.DataFrame | None:
    """The fast way, for a file whose rows all have a cell for each of `types`; otherwise None."""
    mark, width = separator.encode(), len(types)
    has_quotes = quoted and b'"' in text
    padded_quote = re.escape(mark) + rb' +"(?!"|\n|' + re.escape(mark) + b")"
    if separator == BLANKS or len(mark) > 1 or (has_quotes and re.search(padded_quote, text)):
        return None
    try:
        grid = pl.read_csv(
            text.rstrip(b"\n") if text.endswith(b"\n\n") else text,
            has_header=False,
            separator=separator,
            quote_char='"' if has_quotes else None,
            schema=dict(zip(positional_names(width), types, strict=True)),
        )
    except pl.exceptions.PolarsError:
        return None
    # Polars pads short rows in silence, so account for every separator.
    expected = grid.height * (width - 1)
    if has_quotes:
        expected += sum(
            int(as_text(c).str.count_matches(separator, literal=True).sum()) for c in grid
        )
    signs = np.frombuffer(text, np.uint8)  # NumPy counts several times faster than `bytes` does
    blocks = np.array_split(signs, len(signs) // 2**18 + 1)
    return grid if sum(np.count_nonzero(b == mark[0]) for b in blocks) == expected else None


def _split_carefully(
    rows: Iterable[Row], width: int, notes: list[str], first: bool, last: bool
) -> pl.DataFrame:
    """Allows other widths only in titles above the table and in remarks below it."""
    schema = dict.fromkeys(positional_names(width), pl.String)
    blocks, block = [], []
    remarks: list[Row] = []
    full_rows = 0 if first else 2
    for number, cells in rows:
        if len(cells) != width:
            filled = len(cells)
            while filled and not cells[filled - 1].strip():
                filled -= 1
            if filled == 1 and len(cells) < width and full_rows > 1:
                remarks.append((number, cells))
                continue
            is_title = not full_rows and not all(map(looks_numeric, cells))
            if filled > width or (filled and len(cells) < width and not is_title):
                raise _ragged(number, cells, width)
            cells = cells[:width] + [""] * (width - len(cells))
        elif remarks:
            raise _ragged(*remarks[0], width)
        else:
            full_rows += 1
        block.append(cells)
        if len(block) * width > 1 << 20:
            blocks.append(pl.DataFrame(block, schema, orient="row"))
            block = []
    if remarks and not last:
        raise _ragged(*remarks[0], width)
    if remarks:
        number, cells = remarks[0]
        skipped = counted(len(remarks), "line")
        notes.append(f"Skipped {skipped} below the table, from line {number}: {cells[0][:40]!r}.")
    return pl.concat([*blocks, pl.DataFrame(block, schema, orient="row")])


def _ragged(number: int, cells: list[str], width: int) -> InputError:
    return InputError(
        f"line {number} has {counted(len(cells), 'cell')} where the other rows have {width}. "
        "Look for a missing or unquoted separator, or name the separator with --separator."
    )


def _one_column(text: str) -> pl.DataFrame:
    """Here a blank line is a row whose one value is missing."""
    try:
        cells = ["".join(row) for row in csv.reader(io.StringIO(text), delimiter="\0", strict=True)]
    except csv.Error:
        cells = text.removesuffix("\n").split("\n")
    return pl.DataFrame([cells], dict.fromkeys(positional_names(1), pl.String))
