"""What is known of an X whose rows are somewhere else."""

from dataclasses import dataclass, replace
from typing import Any, NoReturn

from truefit.arrays import Array
from truefit.design.base import Design

SMALL_MATRIX = 2000  # an order that any problem may send


@dataclass
class Outline(Design):
    """`largest_matrix` is the order of the largest square sum that a part may send."""

    shape: tuple[int, int]
    entries: float
    origin: Array
    largest_matrix: float
    dense: bool
    on_host: bool

    @classmethod
    def like(cls, part: Design) -> "Outline":
        """No matrix may be much larger than this part, so a wide X never sends X'X."""
        entries = part.shape[0] * part.row_entries
        largest = max(SMALL_MATRIX, entries**0.5)
        return cls(part.shape, entries, part.shift, largest, part.dense, part.on_host)

    def of(self, rows: int, entries: float) -> "Outline":
        return replace(self, shape=(rows, self.shape[1]), entries=entries)

    @property
    def shift(self) -> Array:
        return self.origin

    @property
    def row_entries(self) -> float:
        return self.entries / max(1, self.shape[0])

    def columns(self, index: Array) -> "Outline":
        return replace(self, shape=(self.shape[0], len(index)), origin=self.origin[index])

    def _elsewhere(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("These rows can be reached only through Data.total.")

    matvec = rmatvec = gram = rows = toarray = _elsewhere
