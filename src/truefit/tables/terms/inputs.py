"""What terms read: a column's values, or a part of a date such as its weekday."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl

from truefit.tables.values.labels import LabelCounts, Lookup, count_labels

T = TypeVar("T")

MISSING = -2
DAYS_A_YEAR = 365.2425


def _names(names: str) -> pl.Series:
    return pl.Series(names.split(), dtype=pl.Enum(names.split()))


_WEEKDAYS = _names("Thu Fri Sat Sun Mon Tue Wed")  # from 1 January 1970
_MONTHS = _names("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec")
_HOURS = _names(" ".join(f"{hour:02}" for hour in range(24)))
CYCLES = {"month": _MONTHS, "weekday": _WEEKDAYS, "hour": _HOURS, "clock hour": _HOURS}


def _hour(hours: pl.Series) -> pl.Series:
    return _HOURS.gather((hours + 1e-6).floor().cast(pl.Int64) % 24)


def _wave(wave: Callable[[pl.Series], pl.Series], period: float, values: pl.Series) -> pl.Series:
    return wave(values * (2 * np.pi / period))


PARTS: dict[str, Callable[[pl.Series], pl.Series]] = {
    "": lambda values: values,
    "trend": lambda days: days,
    "yearly sine": partial(_wave, pl.Series.sin, DAYS_A_YEAR),
    "yearly cosine": partial(_wave, pl.Series.cos, DAYS_A_YEAR),
    "day of year": lambda days: days % DAYS_A_YEAR,
    "daily sine": partial(_wave, pl.Series.sin, 1),
    "daily cosine": partial(_wave, pl.Series.cos, 1),
    "month": lambda days: _MONTHS.gather(days.floor().cast(pl.Int32).cast(pl.Date).dt.month() - 1),
    "weekday": lambda days: _WEEKDAYS.gather(days.floor().cast(pl.Int64) % 7),
    "hour": lambda days: _hour(24 * days),
    "clock hour": _hour,
}


def _filled(values: pl.Series, fill: float) -> np.ndarray:
    return (values.fill_null(fill) if values.null_count() else values).to_numpy()


@dataclass(frozen=True)
class Input:
    column: str
    part: str = ""  # a key of PARTS

    def __post_init__(self) -> None:
        if self.part not in PARTS:
            raise ValueError(f"unknown part of a date, {self.part!r}")

    def __str__(self) -> str:
        return f"{self.column} {self.part}" if self.part else self.column


class Rows:
    """The typed columns of a table, or some of its rows. Remembers what terms derive from them."""

    def __init__(
        self, columns: Mapping[str, pl.Series], count: int, index: np.ndarray | None = None
    ) -> None:
        self._columns, self.count, self._index = columns, count, index
        self._derived: dict[Hashable, Any] = {}
        self._whole: Rows | None = None

    def __getitem__(self, source: Input) -> pl.Series:
        values = self._columns[source.column]
        return PARTS[source.part](values if self._index is None else values[self._index])

    def take(self, index: np.ndarray) -> "Rows":
        """Some rows, which share the costly encodings of the whole table."""
        some = Rows(self._columns, len(index), index if self._index is None else self._index[index])
        some._whole = self._whole or self
        return some

    def detached(self) -> "Rows":
        """The same rows as a table of their own, so that nothing is encoded for the others."""
        return Rows({name: self[Input(name)] for name in self._columns}, self.count)

    def blocks(self, size: int) -> Iterator["Rows"]:
        """The rows in runs that share nothing, so that memory stays bounded."""
        if self.count <= size:
            yield self
            return
        whole = {name: self[Input(name)] for name in self._columns}
        for start in range(0, self.count, size):
            columns = {name: values.slice(start, size) for name, values in whole.items()}
            yield Rows(columns, min(size, self.count - start))

    def numbers(self, source: Input, fill: float) -> np.ndarray:
        return self.shared((source, fill), lambda rows: _filled(rows[source], fill))

    def matrix(self, columns: Sequence[str], fills: np.ndarray) -> np.ndarray:
        """The `numbers` of several columns, as a new array of columns × rows."""
        return np.array(list(map(self.numbers, map(Input, columns), fills.tolist())))

    def absent(self, source: Input) -> np.ndarray:
        return self.shared((source, "absent"), lambda rows: rows[source].is_null().to_numpy())

    def positions(self, source: Input, lookup: Lookup) -> np.ndarray:
        """Of each row's label in `lookup`: -1 if it is unknown, or else MISSING."""
        return _filled(lookup.positions(self[source]), MISSING)

    # What terms learn from a whole column. A table that is read in pieces has its own answers.

    @property
    def total(self) -> int:
        return self.count

    def missing(self, source: Input) -> int:
        return self[source].null_count()

    def median(self, source: Input) -> float:
        return float(self[source].median())  # type: ignore[arg-type]

    def labels(self, source: Input) -> LabelCounts:
        return self.once((source, "labels"), lambda: count_labels(self[source]))

    def add_up(self, count: Callable[["Rows"], Any]) -> Any:
        """`count` of all rows. The counts of several pieces are joined by their `plus`."""
        return count(self)

    def once(self, key: Hashable, derive: Callable[[], T]) -> T:
        if key not in self._derived:
            self._derived[key] = derive()
        return self._derived[key]

    def shared(self, key: Hashable, encode: Callable[["Rows"], Any]) -> Any:
        """These rows of an array or sparse matrix that is computed once for the whole table."""
        if self._whole is None:
            return self.once(key, lambda: encode(self))
        return self._whole.shared(key, encode)[self._index]
