"""Rows given a chunk at a time, or as Dask collections, or on a device."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from truefit import devices
from truefit.errors import InputError
from truefit.estimators.reading import dask_collections
from truefit.sources import Held, Source, Stream, Traffic


class Chunk(NamedTuple):
    """Some rows. X is anything that an estimator takes, with the same columns in every chunk.

    `fold` numbers each row's validation fold from 0, or is −1 for a row that is never tested.
    Rows that share a value of `groups` fall in one fold.
    """

    X: Any
    y: Any
    sample_weight: Any = None
    fold: Any = None
    groups: Any = None


class Chunks:
    """Rows that need not fit in memory, to give to `fit` in place of X and y.

    Parameters
    ----------
    loaders : Functions of no arguments. Each returns the same `Chunk`, or (X, y), at every call.
    client : A `dask.distributed.Client`. With one, the loaders run once, on its workers, which
        keep the chunks. Without, each pass calls them in turn and holds one chunk at a time.
        With one, `loaders` may also be futures of chunks that the workers hold already.
    at_once : Without a client, how many chunks threads may load and hold at the same time.

    Attributes
    ----------
    passes : How often all the chunks have been read.
    traffic : That count, with the bytes of work sent to, and of sums received from, one worker.
    """

    def __init__(
        self, loaders: Iterable[Callable[[], Any]], client: Any = None, *, at_once: int = 1
    ) -> None:
        if not isinstance(at_once, int | np.integer) or at_once < 1:
            raise InputError(f"at_once must be a whole number of at least 1, not {at_once!r}.")
        self.traffic = Traffic()
        self._loaders, self._client, self._at_once = list(loaders), client, at_once
        self._partitions: list[Any] | None = None  # futures, or tuples of delayed values
        self._source: Source | None = None
        if client is not None and self._loaders and all(map(_is_future, self._loaders)):
            self._partitions = self._loaders
        elif not all(map(callable, self._loaders)):
            raise InputError(
                "Chunks takes functions that each return a Chunk, such as `lambda: Chunk(X, y)`."
            )

    @classmethod
    def from_dask(cls, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> "Chunks":
        """The partitions of a Dask array or frame. `fit` calls this when it is given one."""
        columns = {"y": y, "sample_weight": sample_weight, "fold": None, "groups": groups}
        partitions = dask_collections.partitions(X, columns)
        loaders = [partial(dask_collections.computed, one) for one in partitions]
        chunks = cls(loaders, dask_collections.current_client())
        chunks._partitions = partitions
        return chunks

    @property
    def passes(self) -> int:
        return self.traffic.passes

    def _open(self, read: Callable[[Any, int], Any]) -> Source:
        """`read` of each chunk and its number. A cluster keeps them for the next fit."""
        if self._client is None:
            stream = Stream(self._loaders, self.traffic, self._at_once)
            return stream.map(read, range(len(stream)))
        if self._source is None:
            from truefit.sources import cluster

            parts = self._partitions or list(map(cluster.loaded, self._loaders))
            self._source = cluster.Cluster.of(self._client, parts, read, self.traffic)
        return self._source


def _is_future(loader: Any) -> bool:
    from distributed import Future

    return isinstance(loader, Future)


def is_elsewhere(X: Any) -> bool:
    """Whether reading X as one array would gather it."""
    if type(X) is np.ndarray:
        return False
    return isinstance(X, Chunks) or dask_collections.is_dask(X) or devices.stays_put(X)


def source_of(given: Chunk, read: Callable[[Any, int], Any]) -> Source:
    """`read` of each chunk of a fit's arguments, and of its number."""
    X, y, sample_weight, _, groups = given
    if isinstance(X, Chunks):
        if y is not None or sample_weight is not None or groups is not None:
            raise InputError("With Chunks, y, sample_weight and groups go in each Chunk.")
        return X._open(read)
    if dask_collections.is_dask(X):
        return Chunks.from_dask(X, y, sample_weight, groups)._open(read)
    return Held([read(given, 0)], Traffic())


def refuse_to_gather(X: Any) -> None:
    """For a model that needs its rows in this process's memory."""
    if not is_elsewhere(X) or (devices.is_foreign(X) and devices.on_cpu(X)):
        return
    where, remedy = "in chunks or on Dask", "If X fits in memory, gather it yourself"
    if devices.is_foreign(X):
        where, remedy = "on a device", "Move X to the CPU"
    raise InputError(
        f"This model needs all its rows in memory, and they are {where}. Least squares, ridge, "
        f"lasso, logistic and Poisson regression and the squared hinge do not. {remedy}."
    )
