"""Whether a table is to be read in pieces, and what it then takes: workers and a budget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from truefit.errors import InputError
from truefit.model.streaming.budget import MB, SHARE, Budget, free_memory, read_size
from truefit.model.streaming.sizes import Sizes
from truefit.model.streaming.workers import Workers, hire, is_stored, stored
from truefit.tables.pieces import Extent, Pieces

_MOST_GROWTH = 2000  # from a file's bytes to the memory of a fit


@dataclass(frozen=True)
class Limits:
    memory: str | float | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.memory is not None:
            read_size(self.memory)

    @property
    def given(self) -> str:
        """The option that asks for pieces, if one does."""
        return (
            "--scheduler" if self.scheduler is not None else "--memory" * (self.memory is not None)
        )


def too_large(data: Any, reading: tuple, need: Callable[[Extent], float]) -> bool:
    """Whether the `need` of a file or a folder exceeds the free memory."""
    if not is_stored(data):
        return False
    with suppress(InputError, OSError):  # reading it will say what is wrong
        pieces, room = Pieces.of(data, *reading), SHARE * free_memory()
        if _MOST_GROWTH * sum(path.stat().st_size for path in pieces.files) > room:
            return need(pieces.extent()) > room
    return False


class Streaming(NamedTuple):
    """A table's pieces, who works on them, and how large they may be."""

    pieces: Pieces
    workers: Workers
    sizes: Sizes

    @classmethod
    @contextmanager
    def of(cls, data: Any, reading: tuple, limits: Limits, to_load: int) -> Iterator["Streaming"]:
        with stored(data, limits.scheduler) as path, hire(limits.scheduler) as workers:
            budget = Budget.of(limits.memory, to_load)
            pieces = Pieces.of(path, *reading)
            yield cls(pieces, workers, Sizes(budget, pieces.extent(), workers.remote))
            budget.confess()

    @property
    def within(self) -> str:
        budget = self.sizes.budget
        cause = ", as it is too large for memory" * (not budget.asked)
        return f"within {budget.cap / MB:,.0f}MB{cause}"
