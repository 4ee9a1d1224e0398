"""Dask arrays and frames, cut into partitions that line up. Dask is imported only if X is one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from truefit.errors import InputError


def is_dask(value: Any) -> bool:
    return hasattr(value, "__dask_graph__")


def current_client() -> Any:
    """The cluster that Dask would compute on, if any."""
    from dask.base import get_scheduler

    client = getattr(get_scheduler(), "__self__", None)
    return client if hasattr(client, "who_has") else None


def partitions(X: Any, columns: dict[str, Any]) -> list[Any]:
    """For each partition, a delayed tuple of X and the same rows of each of the other columns."""
    import dask

    X = _whole_rows(X)
    if columns["y"] is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    lined_up = [X, *(_like(X, name, values) for name, values in columns.items())]
    # Optimised as one graph, a file that feeds both X and y is read once.
    pieces = [
        np.ravel(values.to_delayed(optimize_graph=False)).tolist()
        if hasattr(values, "chunks")
        else values.to_delayed()
        if is_dask(values)
        else [values] * X.npartitions
        for values in lined_up
    ]
    return [dask.delayed(_together, pure=False)(*row) for row in zip(*pieces, strict=True)]


def computed(partition: Any) -> Any:
    return partition.compute()


def each_partition(X: Any, method: Callable[[Any], np.ndarray]) -> Any:
    """A lazy Dask array of `method` of X. One partition is computed now, to learn the type."""
    import dask
    import dask.array as da

    X = _whole_rows(X)
    task = partial(dask.delayed(_unless_empty, pure=False), dask.delayed(method, pure=False))
    pieces = np.ravel(X.to_delayed()).tolist() if hasattr(X, "chunks") else X.to_delayed()
    kinds = (task(piece, None, 0).compute() for piece in pieces)
    if (empty := next((kind for kind in kinds if kind is not None), None)) is None:
        raise InputError("X has no rows.")
    blocks = [
        da.from_delayed(task(piece, empty, None), (rows, *empty.shape[1:]), meta=empty)
        for piece, rows in zip(pieces, _known_lengths(X), strict=True)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def _unless_empty(method: Callable[[Any], Any], rows: Any, empty: Any, most: int | None) -> Any:
    return method(rows)[:most] if rows.shape[0] else empty


def _together(*values: Any) -> tuple[Any, ...]:
    return values


def _whole_rows(values: Any) -> Any:
    return values.rechunk({1: -1}) if hasattr(values, "chunks") and values.ndim == 2 else values


def _known_lengths(values: Any) -> tuple[float, ...]:
    return values.chunks[0] if hasattr(values, "chunks") else (np.nan,) * values.npartitions


def _with_lengths(values: Any) -> Any:
    """As an array that knows its partitions' lengths, which may take a round to count."""
    if hasattr(values, "chunks"):
        return values.copy().compute_chunk_sizes() if np.isnan(values.shape[0]) else values
    return values.to_dask_array(lengths=True)


def _like(X: Any, name: str, values: Any) -> Any:
    """`values`, in partitions of X's lengths."""
    import dask.array as da

    if values is None or np.isscalar(values):
        return values
    if is_dask(values):
        values = _whole_rows(values)
        # Columns of one frame line up. If these do not, the first partition that differs says so.
        unknown = np.isnan(_known_lengths(X) + _known_lengths(values)).all()
        if values.npartitions == X.npartitions and unknown:
            return values
        values = _with_lengths(values)
    else:
        values = da.from_array(np.asarray(values), chunks=-1)
    if hasattr(X, "chunks"):
        lengths = _with_lengths(X).chunks[0]
    else:
        lengths = tuple(X.map_partitions(len).compute())
    if values.shape[0] != sum(lengths):
        raise InputError(f"X has {sum(lengths):,} rows, but {name} has {values.shape[0]:,}.")
    return values.rechunk({0: lengths})
