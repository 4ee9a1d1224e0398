"""A table as it was read, the options that steer reading, and finding a column by name."""

import difflib
import re
import unicodedata
import warnings
from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from truefit.errors import InputError


class DataWarning(UserWarning):
    """Something in the data deserves a look, such as a column that gives the target away."""


@dataclass(frozen=True)
class ReadOptions:
    """What settles an ambiguous file. `None` means: work it out from the contents."""

    separator: str | None = None
    header: bool | None = None
    encoding: str | None = None
    sheet: str | None = None
    decimal: str | None = None
    dates: str | None = None
    missing: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}.")
        if self.dates not in (None, "dmy", "mdy"):
            raise InputError(f"--dates is 'dmy' or 'mdy', not {self.dates!r}.")
        marks = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        object.__setattr__(self, "missing", tuple(map(str, marks)))


@dataclass(frozen=True)
class Layout:
    """The shape of a training file, by which later files are recognised."""

    names: tuple[str, ...]
    target: str | None
    header: bool
    separator: str | None


@dataclass(frozen=True)
class Origin:
    """Where a table's rows lie in the file or folder that they came from."""

    start: int = 0  # the position of its first row in the whole
    files: tuple[tuple[int, str], ...] = ()  # in a folder, where each file starts, and its name
    styles: Mapping[str, str | None] | None = None  # for a piece, what the whole has settled

    @property
    def is_piece(self) -> bool:
        return self.styles is not None

    def row(self, position: int) -> str:
        """A row of the table, as a message names it."""
        position += self.start
        if not self.files:
            return f"row {position + 1}"
        first, name = self.files[bisect_right(self.files, position, key=lambda file: file[0]) - 1]
        return f"row {position - first + 1} of {name}"


WHOLE = Origin()


class Counted(str):
    """A note about so many rows or cells. The notes of one topic from several pieces add up."""

    topic: Hashable
    total: int
    say: Callable[[int], str]

    def __new__(cls, topic: Hashable, total: int, say: Callable[[int], str]) -> "Counted":
        note = super().__new__(cls, say(total))
        note.topic, note.total, note.say = topic, total, say
        return note

    def __reduce__(self) -> tuple[Any, ...]:
        return Counted, (self.topic, self.total, self.say)


def merged_notes(notes: Iterable[str]) -> list[str]:
    """Each note once, in its first wording."""
    merged: dict[Hashable, str] = {}
    for note in notes:
        topic = note.topic if isinstance(note, Counted) else note
        first = merged.get(topic)
        if isinstance(first, Counted) and isinstance(note, Counted):
            note = Counted(topic, first.total + note.total, first.say)
        merged[topic] = note
    return list(merged.values())


@dataclass
class Table:
    frame: pl.DataFrame
    notes: list[str] = field(default_factory=list)  # everything skipped or assumed
    header: bool = True
    separator: str | None = None
    target: str | None = None  # where the format itself says which column that is
    from_text: bool = False  # its strings are a file's spelling, not a type that the user chose
    origin: Origin = WHOLE

    def __sizeof__(self) -> int:
        return int(self.frame.estimated_size())

    def match(self, name: str) -> str | None:
        """The column called `name`, allowing for letter case, spaces and punctuation."""
        if name in self.frame:
            return name
        for key in (str.casefold, name_key):
            found = [other for other in self.frame.columns if key(other) == key(name)]
            if len(found) == 1:
                return found[0]
        return None

    def find(self, wanted: str | int, option: str) -> str:
        """The column that a user means by a name or a position (1 is first, -1 is last)."""
        names = self.frame.columns
        if name := self.match(str(wanted)):
            return name
        if re.fullmatch(r"-?[0-9]{1,9}", str(wanted)) and abs(int(wanted)) <= len(names):
            return names[int(wanted) - (int(wanted) > 0)]
        message = f"{option}: there is no column {str(wanted)!r}."
        if not self.header:
            raise InputError(
                f"{message} The table seems to have no header, so give a position from 1 to "
                f"{len(names)}, or pass --header."
            )
        if close := difflib.get_close_matches(str(wanted), names, n=1):
            message += f" Did you mean {close[0]!r}?"
        raise InputError(f"{message} The columns are {listing(names, 30)}.")

    def find_all(self, wanted: Iterable[str | int] | str | int, option: str) -> list[str]:
        """The columns meant by names, positions, or lists of those with commas between."""
        found = []
        for entry in [wanted] if isinstance(wanted, str | int) else wanted:
            parts = [str(entry)] if self.match(str(entry)) else str(entry).split(",")
            found += [self.find(part.strip(), option) for part in parts]
        return list(dict.fromkeys(found))


def warn_of(notes: Iterable[str]) -> None:
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=3)


def name_key(name: str) -> str:
    """What is left of a column's name without case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold()) or name


def positional_names(count: int) -> list[str]:
    return [f"column_{position}" for position in range(1, count + 1)]


def listing(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, for a message."""
    values = list(values)
    shown = ", ".join(repr(v[:57] + "..." if len(v) > 60 else v) for v in map(str, values[:most]))
    return shown + (f" and {len(values) - most:,} more" if len(values) > most else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith('s') else 's'}"
