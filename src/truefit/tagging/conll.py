"""CoNLL files: a token on each line, its columns parted by blanks, and empty lines between."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from pathlib import Path
from typing import Any
from unicodedata import normalize

from truefit.errors import InputError
from truefit.tables.files.source import Source, read_bytes, to_utf8
from truefit.tables.table import ReadOptions, counted, warn_of

_SUFFIXES = {".conll", ".conllu", ".iob", ".iob2", ".bio", ".bioes", ".bmes"}
_HEADINGS = {"tag", "tags", "label", "labels", "ner", "chunk", "pos"}
_NOT_A_WORD = re.compile(r"\d+[-.]\d+")  # CoNLL-U's ids for contractions and for elided words
_MOST_NOTES = 5
_SNIFFED_BYTES = 1 << 16


@dataclass
class Conll:
    """The `lines` of a file, and the cells of those that are tokens, by line position."""

    name: str
    lines: list[str]
    cells: dict[int, list[str]]
    bounds: list[int]  # where each sentence starts among the tokens, and where the last one ends
    separator: str
    notes: list[str] = field(default_factory=list)

    @property
    def width(self) -> int:
        return len(next(iter(self.cells.values())))

    def column(self, position: int) -> list[list[Any]]:
        return self._nest([row[position] for row in self.cells.values()])

    def tags(self, position: int) -> list[list[str]]:
        """The column, with a note if one tag seems to be spelled in two ways."""
        first_lines = {row[position]: at + 1 for at, row in reversed(self.cells.items())}
        spellings: dict[str, str] = {}
        for tag in sorted(first_lines, key=first_lines.__getitem__):
            usual = spellings.setdefault(tag.casefold().rstrip(".,;") or tag, tag)
            if usual != tag and len(self.notes) < _MOST_NOTES:
                self.notes.append(
                    f"The tag {tag!r} (line {first_lines[tag]}) counts as another than {usual!r} "
                    f"(line {first_lines[usual]})."
                )
        return self.column(position)

    def tokens(self, positions: tuple[int, ...]) -> list[list[Any]]:
        columns = ([row[position] for row in self.cells.values()] for position in positions)
        return self._nest(list(zip(*columns, strict=True)) if positions[1:] else next(columns))

    def with_column(self, values: list[list[Any]]) -> list[str]:
        """The lines, with a value added to each token's."""
        lines = list(self.lines)
        flat = (value for sentence in values for value in sentence)
        for at, value in zip(self.cells, flat, strict=True):
            lines[at] += f"{self.separator}{value}"
        return lines

    def roles(self, target: str | int | None = None) -> tuple[tuple[int, ...], int]:
        """The columns to learn from, and that of the tags. `target` counts from 1, or from −1.

        Columns after the tags are further annotations, which new text will not have.
        """
        numbered = self.width > 2 and all(
            ids[0] in ("0", "1") and ids == [str(int(ids[0]) + at) for at in range(len(ids))]
            for ids in self.column(0)
        )
        universal = numbered and self.width == 10 and self.separator == "\t"  # CoNLL-U
        target = str((4 if universal else -1) if target is None else target)
        if self.width < 2:
            raise InputError(
                f"{self.name} has one column, but each line needs a token and its tag, with a "
                "space or a tab between them. --separator names another separator."
            )
        number = int(target) if re.fullmatch(r"-?[0-9]{1,9}", target) else 0
        position = number - 1 if number > 0 else self.width + number
        if not numbered < position < self.width:
            raise InputError(
                f"--target: the tags of {self.name} must be in a column from {numbered + 2} to "
                f"{self.width}, not {target!r}."
            )
        return (1,) if universal else tuple(range(numbered, position)), position

    def _nest(self, items: list[Any]) -> list[list[Any]]:
        return [items[start:stop] for start, stop in pairwise(self.bounds)]


def read_conll(
    source: Source, target: int | None = None, **reading: Any
) -> tuple[list[list[Any]], list[list[str]]]:
    """The sentences and the tags of a file, as `SequenceTagger.fit` takes them.

    `target` is the column of the tags (1 is first; by default the last), and the columns before it
    make the tokens. `separator`, `header` and `encoding` settle an ambiguous file.
    """
    file = read_file(source, ReadOptions(**reading))
    inputs, position = file.roles(target)
    sentences, tags = file.tokens(inputs), file.tags(position)
    warn_of(file.notes)
    return sentences, tags


def read_file(source: Source, options: ReadOptions) -> Conll:
    name = "the stream" if hasattr(source, "read") else str(source)
    name = "standard input" if name == "-" else name
    notes: list[str] = []
    try:
        text = to_utf8(read_bytes(source), options.encoding, notes).decode()
        return _parse(name, text, options, notes)
    except InputError as error:
        raise InputError(f"Cannot read {name}: {error}") from None


def _parse(name: str, text: str, options: ReadOptions, notes: list[str]) -> Conll:
    # Only ASCII's blanks and line ends count. Any other, such as the Chinese space, is a token.
    text = text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")
    lines = [line.rstrip(" \t") for line in text.removesuffix("\n").split("\n")]
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(
        options.separator or "", options.separator
    )
    if separator == "":
        raise InputError("--separator cannot be empty.")
    composed = [normalize("NFC", line) for line in lines]  # é is one letter, however it was typed
    cells, width = _split(composed, separator or " ")
    if separator is None and "\t" in text:
        separator = "\t"
        if ragged := len(_ragged(cells, width)):  # perhaps tokens hold spaces
            by_tabs = _split(composed, "\t")
            if by_tabs[1] > 1 and len(_ragged(*by_tabs)) <= ragged:
                cells, width = by_tabs
    _drop_comments(cells, width, notes)
    if not cells:
        raise InputError("it holds no tokens.")
    if all(len(cell) > 2 and cell[0] == cell[-1] == '"' for row in cells.values() for cell in row):
        cells = {at: [cell[1:-1].replace('""', '"') for cell in row] for at, row in cells.items()}
    _drop_header(cells, options.header, notes)
    _require_width(lines, cells, width)
    runs = groupby(enumerate(cells), lambda pair: pair[1] - pair[0])  # of consecutive lines
    sentences = [[at for _, at in run] for _, run in runs]
    if width == 10 and separator == "\t" and "1" in (cells[at][0] for at in sentences[0]):
        cells = {at: row for at, row in cells.items() if not _NOT_A_WORD.fullmatch(row[0])}
        sentences = [[at for at in sentence if at in cells] for sentence in sentences]
    bounds = [0, *accumulate(len(sentence) for sentence in sentences if sentence)]
    return Conll(name, lines, cells, bounds, separator or " ", notes)


def _split(lines: list[str], separator: str) -> tuple[dict[int, list[str]], int]:
    """The cells of each line that is not a break, and how many cells most lines have."""
    kept = ((at, line) for at, line in enumerate(lines) if line and "-DOCSTART-" not in line[:16])
    if separator == " ":
        cells = {at: list(filter(None, line.replace("\t", " ").split(" "))) for at, line in kept}
    else:
        cells = {
            at: [cell.strip(" ") or cell for cell in line.split(separator)]
            for at, line in kept
            if line.strip(separator)
        }
    widths = Counter(len(row) for row in cells.values() if not row[0].startswith("#"))
    widths = widths or Counter(map(len, cells.values()))
    return cells, max(widths, key=lambda width: (widths[width], width), default=0)


def _ragged(cells: dict[int, list[str]], width: int) -> list[int]:
    return [at for at, row in cells.items() if len(row) != width or "" in row]


def _drop_comments(cells: dict[int, list[str]], width: int, notes: list[str]) -> None:
    """A comment opens a sentence with #, and does not look like the line of a token."""
    hashed = [at for at, row in cells.items() if row[0].startswith("#")]
    endings = {row[-1] for row in cells.values() if not row[0].startswith("#")} if hashed else set()
    for at in hashed:
        row = cells[at]
        strange = width > 1 and row[0] == "#" and "#" not in row[1:] and row[-1] not in endings
        if at - 1 not in cells and (len(row) != width or strange):
            del cells[at]
    if dropped := [at for at in hashed if at not in cells]:
        notes.append(f"Skipped {counted(len(dropped), 'comment')}, from line {dropped[0] + 1}.")


def _drop_header(cells: dict[int, list[str]], header: bool | None, notes: list[str]) -> None:
    first, heading = next((at, row[-1]) for at, row in cells.items())
    if header is None and heading.lower() in _HEADINGS and len(cells[first]) > 1:
        header = sum(row[-1] == heading for row in cells.values()) == 1 and len(cells) > 20
    if header and len(cells) > 1:
        del cells[first]
        notes.append(f"Line {first + 1} was read as a header; --no-header keeps it as a token.")


def _require_width(lines: list[str], cells: dict[int, list[str]], width: int) -> None:
    if not (ragged := _ragged(cells, width)):
        return
    at, others = ragged[0], [str(at + 1) for at in ragged[1:]]
    fault = f"{counted(len(cells[at]), 'column')}, where most lines have {width}"
    also = ", ".join(others[:5]) + (f" and {len(others) - 5:,} more" if others[5:] else "")
    raise InputError(
        f"line {at + 1} has {'an empty cell' if len(cells[at]) == width else fault}: "
        f"{lines[at]!r:.80}." + (f" Also malformed: line {also}." if others else "")
    )


def looks_tagged(path: str, target: str | None) -> bool:
    """Whether a file given with no task is CoNLL. With a `target`, its tags must mark phrases."""
    file = Path(os.path.expanduser(path))
    if _SUFFIXES.intersection(suffix.lower() for suffix in file.suffixes):
        return True
    if not file.is_file() or not re.fullmatch(r"-?[0-9]*", target or ""):
        return False
    with file.open("rb") as stream:
        head = stream.read(_SNIFFED_BYTES).replace(b"\0", b"")  # so that UTF-16 reads as ASCII
    rows = [line.split() for line in head.splitlines() if not line.startswith(b"#")]
    full = [row for row in rows if row]
    width, lines = (Counter(map(len, full)).most_common(1) or [(0, 0)])[0]
    if width < 2 or lines < 0.6 * len(full):
        return False
    sentences = sum(filled for filled, _ in groupby(rows, bool))
    tags = [row[-1] for row in full if re.fullmatch(rb"O|[BIMELSU]([-_]\S+)?", row[-1])]
    phrases = len(tags) > 0.8 * lines and any(tag[:1] in b"BI" for tag in tags)
    if target:
        return phrases and 1 < sentences < lines
    return phrases or 1 < sentences < lines
