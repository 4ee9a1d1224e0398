"""A folder of files as one table."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from truefit.errors import InputError
from truefit.tables.table import Origin, Table, listing, merged_notes
from truefit.tables.values.cells import as_text, is_coded

_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TEXT = (".csv", ".tsv", ".txt")


def is_folder(data: Any) -> bool:
    return (
        isinstance(data, str | os.PathLike)
        and str(data) not in ("", "-")
        and (os.path.isdir(os.path.expanduser(data)))
    )


class Folder:
    """Its files in order, and what makes each of them agree with the first."""

    def __init__(self, path: Any) -> None:
        self.path = Path(os.path.expanduser(path))
        self.files = sorted(data_files(self.path), key=_natural_order)
        if not self.files:
            raise InputError(f"Cannot read {path}: the folder has no files of data.")
        _check_endings([file for file in self.files if file.suffix.lower() in _TEXT])

    def in_order(self, tables: Iterable[tuple[Path, Table]]) -> Iterator[Table]:
        """The tables of the files, or of their pieces, with the same columns and their places."""
        places, columns = Places(self), Columns()
        for path, table in tables:
            table = with_partitions(table, path.relative_to(self.path))
            schema = columns.match(path, table.frame.clear(), table.frame.height, table.header)
            yield conformed(table, schema, places.next(path, table.frame.height))


def with_partitions(table: Table, place: Path) -> Table:
    """A file under `year=2024/` has that value in a column `year`, as Hive and Spark mean."""
    parts = (part.partition("=") for part in place.parts[:-1])
    added = [
        pl.lit(None if value == _NO_PARTITION else unquote(value), pl.String).alias(name)
        for name, equals, value in parts
        if name and equals and name not in table.frame
    ]
    return replace(table, frame=table.frame.with_columns(added)) if added else table


class Places:
    """Counts rows as the tables of a file or a folder go by."""

    def __init__(self, folder: Folder | None) -> None:
        self.folder, self.rows = folder, 0
        self.file: tuple[int, str] = (0, "")

    def next(self, path: Path, height: int) -> Origin:
        if self.folder and (name := str(path.relative_to(self.folder.path))) != self.file[1]:
            self.file = self.rows, name
        self.rows += height
        return Origin(self.rows - height, (self.file,) if self.folder else ())


class Columns:
    """Holds each file to the columns of the first, in any order and allowing for case."""

    def __init__(self) -> None:
        self.first: tuple[Path, list[str]] | None = None
        self.storage: dict[str, tuple[Path, str]] = {}

    def match(self, path: Path, empty: pl.DataFrame, height: int, header: bool) -> dict[str, str]:
        """For each column of the first file, its name in this one."""
        self.first = first, names = self.first or (path, empty.columns)
        table = Table(empty)
        found = {name: table.match(name) for name in names}
        absent = [name for name, at in found.items() if at is None]
        extra = [name for name in empty.columns if name not in found.values()]
        if absent or extra:
            faults = [f"lacks {listing(absent)}"] * bool(absent)
            faults += [f"has {listing(extra)}" if header else "has no header"] * bool(extra)
            raise InputError(
                f"Cannot read {path}: its columns are not those of {first}. "
                f"It {' and '.join(faults)}."
            )
        for name in names if height else ():
            if storage := _storage(empty.schema[str(found[name])]):
                other, usual = self.storage.setdefault(name, (path, storage))
                if storage != usual:
                    raise InputError(
                        f"Cannot read {path}: column {name!r} is stored as {storage} there, and as "
                        f"{usual} in {other}."
                    )
        return {name: str(at) for name, at in found.items()}


def conformed(table: Table, names: dict[str, str], origin: Origin) -> Table:
    frame = table.frame
    if list(names) != frame.columns or list(names.values()) != frame.columns:
        frame = pl.DataFrame([frame[at].alias(name) for name, at in names.items()])
    return replace(table, frame=frame, origin=origin)


def joined(tables: Sequence[Table]) -> Table:
    """Consecutive tables as one."""
    if len(tables) == 1:
        return tables[0]
    first = tables[0]
    frames = [table.frame for table in tables if table.frame.height] or [first.frame]
    columns = [stacked([frame[name] for frame in frames]) for name in first.frame.columns]
    files = dict.fromkeys(file for table in tables for file in table.origin.files)
    return replace(
        first,
        frame=pl.DataFrame(columns),
        notes=merged_notes(note for table in tables for note in table.notes),
        origin=replace(first.origin, files=tuple(files)),
    )


def stacked(parts: Sequence[pl.Series]) -> pl.Series:
    """One column from parts that may be stored in different ways."""
    types = {part.dtype for part in parts} - {pl.Null()}
    if all(part.dtype == parts[0].dtype for part in parts):
        return pl.concat(parts, rechunk=True)
    if len(types) > 1 and any(map(is_coded, parts)):
        parts = list(map(as_text, parts))
    elif len(types) > 1 and all(dtype.is_temporal() for dtype in types):
        parts = [_plain_time(part) for part in parts]
    return pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()


def _plain_time(part: pl.Series) -> pl.Series:
    return part.cast(pl.Datetime("us")) if part.dtype in (pl.Date, pl.Datetime) else part


def _storage(dtype: pl.DataType) -> str | None:
    """Files may differ in the width of a number, but not in what kind of thing a column holds."""
    if dtype == pl.Null:
        return None
    if isinstance(dtype, pl.String | pl.Categorical | pl.Enum):
        return "text"
    if dtype in (pl.Date, pl.Datetime):
        return "dates"
    return "numbers" if dtype.is_numeric() else dtype.base_type().__name__


def data_files(folder: Path) -> Iterator[Path]:
    """All but hidden files, markers such as `_SUCCESS`, read-me files and models."""
    try:
        entries = list(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        if not re.search(r"(?i)^[._~]|^(readme|licen[cs]e)(\.|$)|\.truefit$", entry.name):
            yield from data_files(entry) if entry.is_dir() else [entry]


def _natural_order(path: Path) -> list[Any]:
    """So that part-2 comes before part-10."""
    runs = re.split(r"([0-9]{1,18})", str(path))
    return [[int(run) if i % 2 else run for i, run in enumerate(runs)], str(path)]


def _check_endings(files: list[Path]) -> None:
    """A text file that is cut within its last cell shows it only by how the others end."""
    open_ended = [file for file in files if _last_byte(file) not in (b"", b"\n", b"\r", b"\0")]
    if open_ended and 2 * len(open_ended) <= len(files):
        raise InputError(
            f"Cannot read {open_ended[0]}: it seems to be cut short, as it ends within a line and "
            "the folder's other files do not. If it is whole, add a line break at its end."
        )


def _last_byte(path: Path) -> bytes:
    try:
        with path.open("rb") as stream:
            stream.seek(-1, os.SEEK_END)
            return stream.read()
    except OSError:  # reading the file says why
        return b""
