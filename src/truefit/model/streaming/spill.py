"""Keeping values on disk, in a file with no name, which goes however the process ends."""

import io
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from truefit.errors import InputError

_ALIGNMENT = 64


@contextmanager
def using_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot keep the pieces in {tempfile.gettempdir()}: {error.strerror or error}. "
            "Make room there, or set TMPDIR to a folder on a larger disk."
        ) from None


class _Pickler(pickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        """Plain numbers go as arrays, which are written and read without a copy."""
        if isinstance(value, pl.Series) and value.dtype == pl.Float64 and not value.null_count():
            return pl.Series, (value.name, value.to_numpy())
        return NotImplemented


class Spill:
    """The disk is freed when the last function that `keep` gave is gone."""

    def __init__(self) -> None:
        self._lock, self._end = threading.Lock(), 0
        with using_disk():
            self._file = tempfile.TemporaryFile(buffering=0, prefix="truefit-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def keep(self, value: Any) -> Callable[[], Any]:
        """A function that gives the value back."""
        arrays: list[pickle.PickleBuffer] = []
        _Pickler(rest := io.BytesIO(), 5, buffer_callback=arrays.append).dump(value)
        spans = []
        with self._lock, using_disk():
            for data in (rest.getbuffer(), *(array.raw() for array in arrays)):
                spans.append((self._end, len(data)))
                self._file.seek(self._end)
                self._end += -(-len(data) // _ALIGNMENT) * _ALIGNMENT
                while len(data):
                    data = data[self._file.write(data) :]
        return partial(self._load, spans)

    def _load(self, spans: list[tuple[int, int]]) -> Any:
        first = spans[0][0]
        block = np.empty(sum(spans[-1]) - first, np.uint8).data
        with self._lock, using_disk():
            self._file.seek(first)
            unread = block
            while count := self._file.readinto(unread):
                unread = unread[count:]
        rest, *arrays = (block[start - first :][:length] for start, length in spans)
        return pickle.loads(rest, buffers=arrays)
