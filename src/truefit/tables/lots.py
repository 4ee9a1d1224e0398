"""Drawing lots for rows, in a way that does not depend on how a table is cut into pieces.

Each row gets a key that looks random but follows from its position. The rows with the lowest keys
are a uniform sample, and the lowest of several such samples are the sample of their union.
"""

import numpy as np
import polars as pl

from truefit.tables.values.cells import by_distinct

LONG = 80_000  # rows, past which a table in memory is sampled this way too, and so just the same

_GOLDEN = 0x9E3779B97F4A7C15


def row_keys(start: int, count: int, seed: int) -> np.ndarray:
    """The SplitMix64 sequence: a bijection, so no two rows tie."""
    offset = int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0]) >> 1
    keys = np.arange(offset + start, offset + start + count, dtype=np.uint64)
    keys *= np.uint64(_GOLDEN)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(factor)
    keys ^= keys >> np.uint64(31)
    return keys


def lowest(keys: np.ndarray, count: int) -> np.ndarray:
    """The positions, in order, of the `count` lowest keys."""
    if len(keys) <= count:
        return np.arange(len(keys))
    return np.flatnonzero(keys <= np.partition(keys, count - 1)[count - 1])


def lowest_present(cells: pl.Series, keys: np.ndarray, count: int) -> np.ndarray:
    present = cells.is_not_null().arg_true().to_numpy()
    return present[lowest(keys[present], count)]


def lowest_with_all(keys: np.ndarray, count: int, classes: np.ndarray | None) -> np.ndarray:
    """Also the lowest of each class that would be left out."""
    drawn = lowest(keys, count)
    return drawn if classes is None else with_all(drawn, keys, classes)


def with_all(drawn: np.ndarray, keys: np.ndarray, classes: np.ndarray) -> np.ndarray:
    seen = np.bincount(classes[drawn], minlength=classes.max(initial=0) + 1) > 0
    others = np.flatnonzero(~seen[classes])
    others = others[np.argsort(keys[others])]
    return np.union1d(drawn, others[np.unique(classes[others], return_index=True)[1]])


def group_keys(labels: pl.Series, keys: np.ndarray, seed: int) -> np.ndarray:
    """One key for all rows of a group. A row with no group keeps its own."""
    hashes = by_distinct(labels, lambda distinct: distinct.hash(seed % 2**64))
    return np.where(labels.is_null().to_numpy(), keys, hashes.fill_null(0).to_numpy())
