"""Dask arrays and frames, cut into partitions that line up. Dask is imported only if X is one."""

import re
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from truefit.errors import InputError

_LOOSE_SHUFFLE = re.compile("diskshuffle|p2pshuffle|hashjoinp2p")  # the names of their tasks


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


def current_client() -> Any:
    """The cluster that Dask would compute on, if any."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "who_has") else None


class Cut(NamedTuple):
    """A collection's delayed partitions, and how many rows each has, or NaN."""

    pieces: list[Any]
    lengths: tuple[float, ...]

    @classmethod
    def of(cls, values: Any, name: str, pruned: bool) -> "Cut":
        """A frame that is `pruned` reads only its own columns, in tasks of its own."""
        if not hasattr(values, "chunks"):
            pieces = (values.simplify() if pruned else values).to_delayed(optimize_graph=False)
            return cls(pieces, (np.nan,) * len(pieces))
        if values.ndim not in (1, 2):
            raise InputError(f"{name} must have rows and columns, not the shape {values.shape}.")
        values = values.rechunk({1: -1}) if values.ndim == 2 else values
        return cls(np.ravel(values.to_delayed(optimize_graph=False)).tolist(), values.chunks[0])

    def counted(self) -> "Cut":
        """With all its lengths known, which may take a round."""
        import dask

        if not np.isnan(self.lengths).any():
            return self
        return self._replace(lengths=dask.compute(*map(dask.delayed(_length), self.pieces)))


def partitions(X: Any, columns: dict[str, Any]) -> list[Any]:
    """For each partition, a tuple of delayed values: X, and the same rows of the others."""
    if columns["y"] is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    columns = {name: _unless_scalar(values) for name, values in columns.items()}
    _require_one_order({"X": X} | columns)
    cuts = _cuts({"X": X} | {name: one for name, one in columns.items() if is_dask(one)})
    own = cuts["X"]
    lined_up = [own.pieces]
    for name, values in columns.items():
        cut = cuts.get(name)
        if values is None or np.isscalar(values):
            lined_up.append([values] * len(own.pieces))
        elif cut and _alike(cut, cuts["X"]):
            lined_up.append(cut.pieces)
        else:
            own = own.counted()
            lined_up.append(_recut(cut or values, name, own.lengths))
    return list(zip(*lined_up, strict=True))


def computed(partition: tuple[Any, ...]) -> Any:
    import dask

    return dask.delayed(tuple, pure=False)(partition).compute()


def each_partition(X: Any, method: Callable[[Any], np.ndarray]) -> Any:
    """A lazy Dask array of `method` of X. One partition is computed now, to learn the type."""
    import dask
    import dask.array as da

    pieces, lengths = _cuts({"X": X})["X"]
    task = partial(dask.delayed(_unless_empty, pure=False), dask.delayed(method, pure=False))
    kinds = (task(piece, None, 0).compute() for piece in pieces)
    if (empty := next((kind for kind in kinds if kind is not None), None)) is None:
        raise InputError("X has no rows.")
    blocks = [
        da.from_delayed(task(piece, empty, None), (rows, *empty.shape[1:]), meta=empty)
        for piece, rows in zip(pieces, lengths, strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def predicted_beside(predict: Callable[[Any], Any], X: Any, y: Any, weights: Any) -> list[Any]:
    """The predictions, y and the weights as NumPy arrays, row for row. X stays where it is."""
    import dask

    task = partial(dask.delayed(_beside, pure=False), dask.delayed(predict, pure=False))
    found = dask.compute(*map(task, partitions(X, {"y": y, "sample_weight": weights})))
    if not any(found):
        raise InputError("X has no rows.")
    columns = zip(*filter(None, found), strict=True)
    return [np.concatenate(parts) if parts[0].ndim else None for parts in columns]


def _cuts(collections: dict[str, Any]) -> dict[str, Cut]:
    """Dask optimises each frame apart. That joins the partitions of narrow ones, and gives each
    a shuffle of its own, whose rows come out in any order. So shuffled frames stay as written."""
    import dask

    frames = [one for one in collections.values() if not hasattr(one, "chunks")]
    # Streamed partitions are made again for each pass, and only this shuffle repeats its order.
    with dask.config.set({} if current_client() else {"dataframe.shuffle.method": "tasks"}):
        pruned = all(map(_is_partitionwise, frames))
        return {name: Cut.of(one, name, pruned) for name, one in collections.items()}


def _require_one_order(given: dict[str, Any]) -> None:
    """Frames are cut from one shuffle. Each array has its own, and so had rows in memory."""
    columns = {name: one for name, one in given.items() if not (one is None or np.isscalar(one))}
    if all(is_dask(one) and not hasattr(one, "chunks") for one in columns.values()):
        return
    shuffles = {name: _loose_shuffles(one) for name, one in columns.items()}
    for name, own in shuffles.items():
        # With no cluster to keep the partitions, even a shared shuffle is run again for each pass.
        if name != "X" and (own != shuffles["X"] or (own and not current_client())):
            raise InputError(
                f"The rows of X and {name} may not line up: they come from a Dask shuffle, sort or "
                "merge, whose order changes each time that it is computed. Pass both as columns of "
                "that frame, without .values or compute(), or call persist() on the frame first."
            )


def _loose_shuffles(values: Any) -> set[str]:
    """The shuffles, yet to be run, that decide the order of the rows within its partitions."""
    from dask.core import flatten, get_dependencies
    from dask.optimization import cull

    graph = dict(values.__dask_graph__()) if is_dask(values) else {}
    loose = {key for key in graph if isinstance(key, tuple) and _LOOSE_SHUFFLE.search(key[0])}
    # One that was persisted keeps its name, but no longer waits at a barrier.
    if not (loose := {key for key in loose if "barrier" in str(get_dependencies(graph, key))}):
        return set()
    # What every partition depends on is a statistic or a small table, and does not place a row.
    keys = list(flatten(values.__dask_keys__()))
    first, last = (cull(graph, [key])[0].keys() for key in (keys[0], keys[-1]))
    return {key[0] for key in loose & (first - last if values.npartitions > 1 else first)}


def _is_partitionwise(frame: Any) -> bool:
    """Whether each of its partitions is made from the same partition of its sources."""
    from dask.core import get_dependencies

    graph = dict(frame.__dask_graph__())
    links: Any = ((key, needed) for key in graph for needed in get_dependencies(graph, key))
    unmoved = all(key[1:] == needed[1:] for key, needed in links)
    return unmoved and frame.simplify().npartitions == frame.npartitions


def _alike(one: Cut, other: Cut) -> bool:
    """Columns of one frame line up. If these do not, the first partition that differs says so."""
    return np.array_equal(one.lengths, other.lengths, equal_nan=True)


def _recut(values: Any, name: str, lengths: tuple[float, ...]) -> list[Any]:
    """A `Cut` or a column in memory, in partitions of these lengths."""
    import dask

    if isinstance(values, Cut):
        pieces, own = values.counted()
    else:
        values = np.asarray(values)
        pieces, own = [values], values.shape[:1]
    if sum(own) != sum(lengths):
        raise InputError(f"X has {sum(lengths):,} rows, but {name} has {sum(own):,}.")
    if isinstance(values, np.ndarray):
        parts = np.split(values, np.cumsum(lengths)[:-1])
        return [dask.delayed(part, pure=False, traverse=False) for part in parts]
    edges, recut = np.cumsum([0, *own]), []
    for start, stop in pairwise(np.cumsum([0, *lengths])):
        first = min(np.searchsorted(edges, start, "right"), len(pieces)) - 1
        last = max(np.searchsorted(edges, stop), first + 1)
        rows = slice(int(start - edges[first]), int(stop - edges[first]))
        recut.append(dask.delayed(_joined, pure=False)(rows, *pieces[first:last]))
    return recut


def _unless_scalar(values: Any) -> Any:
    return values.compute() if is_dask(values) and not getattr(values, "ndim", 0) else values


def _unless_empty(method: Callable[[Any], Any], rows: Any, empty: Any, most: int | None) -> Any:
    return method(rows)[:most] if rows.shape[0] else empty


def _beside(predict: Callable[[Any], Any], partition: tuple[Any, ...]) -> tuple[Any, ...]:
    X, *others = partition
    return tuple(map(np.asarray, (predict(X), *others))) if X.shape[0] else ()


def _joined(rows: slice, *pieces: Any) -> Any:
    return np.concatenate([np.asarray(piece) for piece in pieces])[rows]


def _length(piece: Any) -> int:
    return int(piece.shape[0])
