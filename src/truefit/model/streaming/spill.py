"""Keeping values on disk, in a file with no name, which goes however the process ends."""

import io
import mmap
import pickle
import shutil
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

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


class Spill:
    """The disk is freed when the last function that `keep` gave is gone."""

    def __init__(self) -> None:
        self._files: dict[int, Any] = {}  # one for each thread, so that they write side by side
        weakref.finalize(self, _close, self._files)

    def keep(self, value: Any) -> Callable[[], Any]:
        """A function that gives the value back. Its arrays are then mapped, and not copied."""
        arrays: list[pickle.PickleBuffer] = []
        rest = pickle.dumps(value, 5, buffer_callback=arrays.append)
        spans = []
        with using_disk():
            if (thread := threading.get_ident()) not in self._files:
                self._files[thread] = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            file, alignment = self._files[thread], mmap.ALLOCATIONGRANULARITY
            for data in (memoryview(rest), *(array.raw() for array in arrays)):
                spans.append((file.seek(-file.tell() % alignment, io.SEEK_CUR), len(data)))
                alignment = _ALIGNMENT
                while len(data):
                    data = data[file.write(data) :]
        return partial(self._load, file, spans)

    def _load(self, file: Any, spans: list[tuple[int, int]]) -> Any:
        first, end = spans[0][0], max(start + length for start, length in spans if length)
        block = memoryview(
            mmap.mmap(file.fileno(), end - first, access=mmap.ACCESS_READ, offset=first)
        )
        rest, *arrays = (block[start - first :][:length] for start, length in spans)
        return pickle.loads(rest, buffers=arrays)


def _close(files: dict[int, Any]) -> None:
    for file in files.values():
        file.close()


def free_disk() -> int:
    with using_disk():
        return shutil.disk_usage(tempfile.gettempdir()).free
