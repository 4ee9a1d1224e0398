"""Where the pieces of a table are read, worked on and kept: here and on disk, or on a cluster."""

import os
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import Any

import polars as pl

from truefit.errors import InputError
from truefit.model.streaming.spill import Spill, using_disk
from truefit.tables.pieces import Pieces
from truefit.tables.table import Table

LANES = min(pl.thread_pool_size(), 4)  # pieces that are worked on at once
CHUNKS_AT_ONCE = pl.thread_pool_size()

Kept = Any  # what stands for a value on disk or on a worker, or a tuple of those
Work = Callable[[Any], Any]


class Workers(ABC):
    """Results come in the order of the pieces."""

    remote = False

    @abstractmethod
    def first(self, pieces: Pieces, work: Callable[[Table], Any]) -> Any:
        """`work` of the first piece that has rows, if any has."""

    @abstractmethod
    def read(self, pieces: Pieces, work: Callable[[Table], Any]) -> Iterator[Any]:
        """`work` of each piece."""

    @abstractmethod
    def read_and_keep(
        self, pieces: Pieces, work: Callable[[Table], tuple[Any, Any]]
    ) -> Iterator[tuple[Any, Kept]]:
        """The same, where the second result stays behind."""

    @abstractmethod
    def each(self, work: Work, kept: Iterable[Kept]) -> Iterator[Any]: ...

    @abstractmethod
    def derive(self, jobs: Iterable[tuple[Work, Kept]]) -> Iterator[tuple[Any, Kept]]:
        """Each `work` of its value, where the second result stays behind."""

    @abstractmethod
    def chunks(self, work: Work, kept: Sequence[Kept]) -> Any:
        """The `Chunks` that `work` makes of the values."""

    @abstractmethod
    def close(self) -> None: ...


class Local(Workers):
    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(LANES, thread_name_prefix="truefit-pieces")

    def first(self, pieces: Pieces, work: Callable[[Table], Any]) -> Any:
        with closing(pieces.tables()) as tables:
            for table in tables:
                if table.frame.height:
                    break
        return work(table)

    def read(self, pieces: Pieces, work: Callable[[Table], Any]) -> Iterator[Any]:
        return self._in_order(partial(work, table) for table in pieces.tables())

    def read_and_keep(
        self, pieces: Pieces, work: Callable[[Table], tuple[Any, Any]]
    ) -> Iterator[tuple[Any, Kept]]:
        return self.read(pieces, partial(_keeping, Spill(), work))

    def each(self, work: Work, kept: Iterable[Kept]) -> Iterator[Any]:
        return self._in_order(partial(_of_kept, work, load) for load in kept)

    def derive(self, jobs: Iterable[tuple[Work, Kept]]) -> Iterator[tuple[Any, Kept]]:
        spill = Spill()
        return self._in_order(
            partial(_of_kept, partial(_keeping, spill, work), load) for work, load in jobs
        )

    def chunks(self, work: Work, kept: Sequence[Kept]) -> Any:
        from truefit import Chunks

        return Chunks([partial(_of_kept, work, one) for one in kept], at_once=CHUNKS_AT_ONCE)

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _in_order(self, jobs: Iterator[Callable[[], Any]]) -> Iterator[Any]:
        running: deque[Future] = deque()
        for job in jobs:
            if len(running) == LANES:
                yield running.popleft().result()
            running.append(self._pool.submit(job))
        while running:
            yield running.popleft().result()


def _keeping(spill: Spill, work: Work, value: Any) -> tuple[Any, Kept]:
    result, made = work(value)
    return result, spill.keep(made)


def _of_kept(work: Work, kept: Kept) -> Any:
    return work(tuple(load() for load in kept) if isinstance(kept, tuple) else kept())


@contextmanager
def hire(scheduler: str | None) -> Iterator[Workers]:
    if scheduler is None:
        workers: Workers = Local()
    else:
        try:
            from truefit.model.streaming.cluster import Remote
        except ImportError:
            raise InputError('--scheduler needs an extra: pip install ".[dask]"') from None
        workers = Remote(scheduler)
    with closing(workers):
        yield workers


def is_stored(data: Any) -> bool:
    """Whether it is a file or a folder, which can be read more than once."""
    if not isinstance(data, str | os.PathLike) or str(data) in ("", "-"):
        return False
    path = os.path.expanduser(data)
    return os.path.isfile(path) or os.path.isdir(path) or not os.path.exists(path)


@contextmanager
def stored(data: Any, scheduler: str | None) -> Iterator[Any]:
    """The path of the data. Standard input, a pipe or an open file is copied to disk first."""
    if is_stored(data):
        yield data if scheduler is None else os.path.abspath(os.path.expanduser(data))
        return
    named = isinstance(data, str | os.PathLike)
    if scheduler is not None or not (named or hasattr(data, "read")):
        option = "--memory" if scheduler is None else "--scheduler"
        raise InputError(f"{option} needs the path of a file or of a folder.")
    with ExitStack() as stack:
        with using_disk():
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="truefit-"))
            if named:
                data = (
                    sys.stdin.buffer if str(data) == "-" else stack.enter_context(open(data, "rb"))
                )
            as_text = {"mode": "w", "encoding": "utf-8", "newline": ""}
            how: Any = as_text if isinstance(data.read(0), str) else {"mode": "wb"}
            with open(path := os.path.join(folder, "input"), **how) as copy:
                shutil.copyfileobj(data, copy)
        try:
            yield path
        except InputError as error:
            raise InputError(str(error).replace(path, "the input")) from None
