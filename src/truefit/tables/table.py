"""A table as it was read, the options that steer reading, and finding a column by name."""

import difflib
import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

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


@dataclass
class Table:
    frame: pl.DataFrame
    notes: list[str] = field(default_factory=list)  # everything skipped or assumed
    header: bool = True
    separator: str | None = None
    target: str | None = None  # where the format itself says which column that is
    from_text: bool = False  # its strings are a file's spelling, not a type that the user chose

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
