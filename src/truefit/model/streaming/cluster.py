"""Pieces that are read and kept on the workers of a Dask cluster.

Dask knows how each value was made, so it reads again whatever a lost worker held.
"""

import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import cloudpickle
from distributed import Client, Future

from truefit.errors import InputError
from truefit.model.streaming.workers import Kept, Work, Workers
from truefit.tables.files import folders
from truefit.tables.pieces import Piece, Pieces
from truefit.tables.table import Table

_PATIENCE = 10  # seconds, for the scheduler to answer and for a first worker to join


class Remote(Workers):
    remote = True

    def __init__(self, address: str) -> None:
        try:
            self._client = Client(address, timeout=_PATIENCE, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise InputError(f"--scheduler: cannot connect to {address!r}: {error}") from None
        try:
            self._client.wait_for_workers(1, _PATIENCE)
        except TimeoutError:
            self.close()
            raise InputError(f"--scheduler: {address!r} has no workers.") from None
        self._tables: list[tuple[Future, int]] = []  # each with its height

    def first(self, pieces: Pieces, work: Callable[[Table], Any]) -> Any:
        tables = self._read(pieces)
        table, _ = max(tables, key=lambda table: table[1] > 0)
        return next(self.each(work, [table]))

    def read(self, pieces: Pieces, work: Callable[[Table], Any]) -> Iterator[Any]:
        return self.each(work, [table for table, _ in self._read(pieces)])

    def read_and_keep(
        self, pieces: Pieces, work: Callable[[Table], tuple[Any, Any]]
    ) -> Iterator[tuple[Any, Kept]]:
        return self._keeping(self._map(work, [table for table, _ in self._read(pieces)]))

    def each(self, work: Work, kept: Iterable[Kept]) -> Iterator[Any]:
        results = deque(self._map(work, kept))
        while results:
            yield results.popleft().result()

    def derive(self, jobs: Iterable[tuple[Work, Kept]]) -> Iterator[tuple[Any, Kept]]:
        self._tables = []  # their typed values are all that is still needed
        return self._keeping([self._map(work, [kept])[0] for work, kept in jobs])

    def chunks(self, work: Work, kept: Sequence[Kept]) -> Any:
        from truefit import Chunks

        return Chunks(self._map(work, kept), self._client)

    def close(self) -> None:
        self._client.close()

    def _keeping(self, pairs: list[Future]) -> Iterator[tuple[Any, Kept]]:
        kept = self._map(itemgetter(1), pairs)
        return zip(self.each(itemgetter(0), pairs), kept, strict=True)

    def _map(self, work: Work, values: Iterable[Any]) -> list[Future]:
        """Work travels once and as bytes, so that Dask does not search it for tasks."""
        sent = self._client.submit(bytes, cloudpickle.dumps(work), pure=False)
        return [
            self._client.submit(
                _apply, sent, list(value) if isinstance(value, tuple) else value, pure=False
            )
            for value in values
        ]

    def _read(self, pieces: Pieces) -> list[tuple[Future, int]]:
        """Each piece is parsed once. Then its height and columns tell where it belongs."""
        if self._tables:
            return self._tables
        reader, folder = replace(pieces, files=(), folder=None), pieces.folder
        paths: list[Path] = []
        tables: list[Future] = []

        def parse(reader: Pieces, files: Sequence[Path]) -> None:
            for path, found in zip(files, self.each(partial(_locate, reader), files), strict=True):
                place = path.relative_to(folder.path) if folder else Path(path.name)
                paths.extend([path] * len(found))
                tables.extend(self._client.submit(_parse, one, place, pure=False) for one in found)

        parse(reader, pieces.files[:1])
        parse(reader.after(next(self.each(_outline, tables[:1]))[0]), pieces.files[1:])
        places, columns = folders.Places(folder), folders.Columns()
        outlines = self.each(_outline, tables)
        for path, table, (empty, height) in zip(paths, tables, outlines, strict=True):
            names = columns.match(path, empty.frame, height, empty.header)
            work = partial(folders.conformed, names=names, origin=places.next(path, height))
            self._tables.append(
                (self._client.submit(_apply, pickle.dumps(work), table, pure=False), height)
            )
        return self._tables


def _apply(work: bytes, value: Any) -> Any:
    return pickle.loads(work)(value)


def _locate(reader: Pieces, path: Path) -> list[bytes]:
    return [cloudpickle.dumps(piece) for piece in reader.cut(path, located=True)]


def _parse(piece: bytes, place: Path) -> Table:
    read: Piece = pickle.loads(piece)
    return folders.with_partitions(read(), place)


def _outline(table: Table) -> tuple[Table, int]:
    return replace(table, frame=table.frame.clear()), table.frame.height
