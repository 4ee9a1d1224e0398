"""The typed rows of a piece, and a uniform sample of several such parts."""

import pickle
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from truefit.tables.files.folders import stacked
from truefit.tables.lots import lowest, with_all
from truefit.tables.target import MOST_CLASSES
from truefit.tables.terms.inputs import Rows
from truefit.tables.values.cells import by_distinct, detached

_MOST_SPELLINGS = 2 * MOST_CLASSES
_MOST_PARTS = 32


class Packed(Mapping[str, pl.Series]):
    """Columns that are pickled as arrays, and that are unpacked only if they are asked for."""

    def __init__(self, columns: Mapping[str, pl.Series]) -> None:
        self._arrays = {
            name: values.to_numpy()
            if values.dtype == pl.Float64
            else np.frombuffer(pickle.dumps(values), np.uint8)
            for name, values in columns.items()
        }
        self._gaps = {name for name, values in columns.items() if values.null_count()}
        self._unpacked: dict[str, pl.Series] = {}

    def __getitem__(self, name: str) -> pl.Series:
        if name not in self._unpacked:
            array = self._arrays[name]
            self._unpacked[name] = (
                pickle.loads(array.data)
                if array.dtype == np.uint8
                else pl.Series(name, array, nan_to_null=name in self._gaps)
            )
        return self._unpacked[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)


@dataclass(frozen=True)
class Part:
    """Rows that have a target and some weight."""

    columns: Mapping[str, pl.Series]
    target: pl.Series  # as it is written, since the classes are not yet known
    weight: np.ndarray | None
    groups: pl.Series | None
    keys: np.ndarray

    def __len__(self) -> int:
        return len(self.keys)

    def __sizeof__(self) -> int:
        return 24 * len(self) + sum(int(c.estimated_size()) for c in self.columns.values())

    def __reduce__(self) -> tuple[Any, ...]:
        return Part, (Packed(self.columns), self.target, self.weight, self.groups, self.keys)

    @property
    def rows(self) -> Rows:
        return Rows(self.columns, len(self))

    def take(self, index: np.ndarray | slice, keep: Any = lambda cells: cells) -> "Part":
        at: Any = index if isinstance(index, slice) else pl.Series(index, dtype=pl.UInt32)
        return Part(
            {name: keep(values[at]) for name, values in self.columns.items()},
            keep(self.target[at]),
            None if self.weight is None else self.weight[index],
            None if self.groups is None else keep(self.groups[at]),
            self.keys[index],
        )

    @classmethod
    def joined(cls, parts: Sequence["Part"]) -> "Part":
        def each(name: str) -> list[Any]:
            return [getattr(part, name) for part in parts]

        first = parts[0]
        return cls(
            {name: stacked([part.columns[name] for part in parts]) for name in first.columns},
            stacked(each("target")),
            None if first.weight is None else np.concatenate(each("weight")),
            None if first.groups is None else stacked(each("groups")),
            np.concatenate(each("keys")),
        )


class Draw(NamedTuple):
    """So many `rows`, those with the lowest keys, and the lowest of each class besides."""

    rows: int
    share: float  # of each piece, which should be enough to hold them

    def of(self, part: Part) -> Part:
        drawn = np.flatnonzero(part.keys <= self._cutoff)
        drawn = drawn[lowest(part.keys[drawn], self.rows)]
        if (classes := _classes(part.target)) is not None:
            drawn = with_all(drawn, part.keys, classes)
        return part.take(drawn, detached)

    def gathered(self, parts: list[Part]) -> list[Part]:
        """Samples are merged only now and then."""
        if len(parts) < _MOST_PARTS and sum(map(len, parts)) < 1.5 * self.rows + _MOST_SPELLINGS:
            return parts
        return [self.of(Part.joined(parts))]

    def is_met_by(self, sample: Part, total: int) -> bool:
        within = np.count_nonzero(sample.keys <= self._cutoff)
        return bool(within >= min(self.rows, total))

    @property
    def _cutoff(self) -> np.uint64:
        return np.uint64(min(int(self.share * 2**64), 2**64 - 1))


def _classes(target: pl.Series) -> np.ndarray | None:
    """A number for each spelling of the target, if they are few enough to be classes."""
    if target.is_empty() or target.head(2 * _MOST_SPELLINGS).n_unique() > _MOST_SPELLINGS:
        return None
    classes = by_distinct(target, lambda distinct: pl.int_range(len(distinct), eager=True))
    return classes.to_numpy() if classes.max() < _MOST_SPELLINGS else None  # type: ignore[operator]
