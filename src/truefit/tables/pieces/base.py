"""A piece of a table, and its size: its bytes as cells in memory, their text and 16 more each."""

from collections.abc import Callable
from typing import NamedTuple

from truefit.tables.table import Table

Piece = Callable[[], Table]

CELL_BYTES = 16


class Extent(NamedTuple):
    """About how large a table is."""

    rows: float
    size: float
    columns: int
    indivisible: float = 0  # the largest size that has to be read at once
    buffers: float = 0  # what the reader holds besides
