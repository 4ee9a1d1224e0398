"""One thread pool for the whole library, with BLAS held to one thread while we use it.

The thread count is BLAS's own, so `OMP_NUM_THREADS`, threadpoolctl and joblib govern it.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_allowed: ContextVar[int | None] = ContextVar("allowed", default=None)
_abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)


@cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_threads(blas: Any, threads: int) -> None:
    blas.set_num_threads(threads)
    # threadpoolctl lets only the first thread that set OpenBLAS do so again, until it lets go.
    if hasattr(blas, "clear_controlling_thread"):
        blas.clear_controlling_thread()


class _Process:
    """The pool, and a count of the fits that are holding BLAS to one thread."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="truefit")
        self.lock = threading.Lock()
        self.holders = 0
        self.usual: list[int] = []

    def hold(self) -> int:
        with self.lock:
            if not self.holders:
                self.usual = [blas.get_num_threads() for blas in _blas_libraries()]
                for blas in _blas_libraries():
                    _set_threads(blas, 1)
            self.holders += 1
            return min(self.usual, default=os.cpu_count() or 1)

    def release(self) -> None:
        with self.lock:
            self.holders -= 1
            if not self.holders:
                self.restore()

    def restore(self) -> None:
        for blas, threads in zip(_blas_libraries(), self.usual, strict=True):
            _set_threads(blas, threads)


_process = _Process()


def _start_afresh() -> None:
    """A forked child inherits neither the pool's threads nor the fits that held BLAS."""
    global _process
    if _process.holders:
        _process.restore()
    _process = _Process()
    _allowed.set(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


@contextmanager
def managed(limit: int | None = None) -> Iterator[None]:
    """Let the enclosed work use the pool. BLAS's idle threads would spin against ours."""
    if _allowed.get() is not None:
        yield
        return
    process = _process
    available = process.hold()
    token = _allowed.set(min(available, limit) if limit and limit > 0 else available)
    try:
        yield
    finally:
        _allowed.reset(token)
        process.release()


def lend_to_blas(order: int) -> AbstractContextManager[None]:
    """Give BLAS its threads back for one factorisation, if a matrix of this order repays it."""
    return nullcontext() if order < 1500 or count() == 1 else _lent()


@contextmanager
def _lent() -> Iterator[None]:
    _process.release()
    try:
        yield
    finally:
        _process.hold()


def count() -> int:
    """The threads open to the caller: one outside `managed`, and one within a parallel task."""
    return _allowed.get() or 1


def work_alone() -> None:
    """Keep this task, which runs beside others, to one thread."""
    _allowed.set(1)


def stop_if_abandoned() -> None:
    """End a parallel task early once a sibling has failed or the user has pressed Ctrl-C."""
    if (abandoned := _abandoned.get()) and abandoned.is_set():
        raise CancelledError


def parallel(task: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """`[task(item) for item in items]`, shared between the calling thread and the pool."""
    workers = min(count(), len(items))
    if workers <= 1:
        return [task(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    abandoned = threading.Event()

    def work() -> None:
        work_alone()
        _abandoned.set(abandoned)
        try:
            for position in waiting:
                stop_if_abandoned()
                results[position] = task(items[position])
        except CancelledError:
            pass  # the sibling that failed raises the cause
        except BaseException:
            abandoned.set()
            raise

    helpers = [_process.pool.submit(copy_context().run, work) for _ in range(workers - 1)]
    try:
        copy_context().run(work)
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    finally:
        abandoned.set()
    return results
