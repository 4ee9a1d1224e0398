"""Drawing lots for rows, in a way that does not depend on how a table is cut into pieces.

Each row gets a key that looks random but follows from its position. The rows with the lowest keys
are a uniform sample, and the lowest of several such samples are the sample of their union.
"""

import numpy as np
import polars as pl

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
