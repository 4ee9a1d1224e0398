"""Data frames as designs. Numeric columns are read in place, and categories become codes."""

from collections.abc import Collection
from typing import Any

import narwhals as nw
import numpy as np
from scipy.sparse import issparse

from truefit.arrays import Array
from truefit.design import Blocks, Codes, Dense, Design
from truefit.design.columns import ChunkedColumn, ColumnList
from truefit.errors import InputError

Categories = dict[int, Array]  # the sorted levels of each categorical column, by position

COPIED_ENTRIES = 2**21  # up to here, gathering the numeric columns into one array is cheap


def is_frame(X: Any) -> bool:
    return not (type(X) is np.ndarray or issparse(X)) and nw.dependencies.is_into_dataframe(X)


def column_names(frame: Any) -> list[Any]:
    if nw.dependencies.is_pandas_like_dataframe(frame):
        return list(frame.columns)
    return nw.from_native(frame, eager_only=True).columns


def read_frame(frame: Any, known: Categories | None = None) -> tuple[Design, Categories]:
    """The design, with each category's levels in its column's place, and those levels.

    Given the `known` levels of a fitted model, a level that it never saw sets no column.
    """
    names = column_names(frame)
    pandas = nw.dependencies.is_pandas_like_dataframe(frame)
    if pandas and not known and all(_is_plain_number(dtype) for dtype in set(frame.dtypes)):
        whole = frame.shape[0] * frame.shape[1] <= COPIED_ENTRIES
        if whole or np.shares_memory(frame.iloc[:1].to_numpy(), frame.iloc[:1, 0].to_numpy()):
            values = frame.to_numpy()
            return Dense(values.astype(np.float64) if values.dtype == object else values), {}
    if pandas:
        columns, read = [column for _, column in frame.items()], _read_pandas
    else:
        columns, read = (
            nw.from_native(frame, eager_only=True).to_polars().get_columns(),
            _read_polars,
        )

    numbers, codes, categories = [], [], {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True)):
        categorical = None if known is None else position in known
        values, levels = read(column, categorical)
        if values is None or (known and levels and _is_text(levels) != _is_text(known[position])):
            kind = "numbers or categories" if known is None else "what it held in the fit"
            raise InputError(f"Column {name!r} has the type {column.dtype}; it must hold {kind}.")
        if levels is None:
            numbers.append(values)
            continue
        if len(values) and values.min() < 0:
            raise InputError(
                f"Column {name!r} has a missing value (NaN or null) in row {values.argmin()}. "
                "Fill it, or use truefit.fit, which handles missing values."
            )
        categories[position] = in_order(levels) if known is None else known[position]
        place = {level: code for code, level in enumerate(categories[position].tolist())}
        codes.append(np.array([place.get(level, -1) for level in levels], np.int32).take(values))

    coded = np.repeat(
        [at in categories for at in range(len(names))], widths(len(names), categories)
    )
    parts: list[tuple[Design, Array]] = []
    if numbers:
        held = ColumnList(numbers)
        small = held.shape[0] * held.shape[1] <= COPIED_ENTRIES
        parts.append((Dense(np.asarray(held) if small else held), np.flatnonzero(~coded)))
    if codes:
        counts = [len(levels) for levels in categories.values()]
        parts.append((Codes(np.stack(codes, axis=1), counts), np.flatnonzero(coded)))
    return Blocks.of(parts), categories


def widths(columns: int, categories: Categories) -> Array:
    """How many coefficients each column has."""
    counts = np.ones(columns, np.intp)
    counts[list(categories)] = [len(levels) for levels in categories.values()]
    return counts


def coefficient_names(names: list[str], categories: Categories) -> list[str]:
    """`name` for a numeric column, and `name=level` for each level of a category."""
    return [
        label
        for at, name in enumerate(names)
        for label in (
            [f"{name}={level}" for level in categories[at]] if at in categories else [name]
        )
    ]


def _is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _is_text(levels: Any) -> bool:
    return any(isinstance(level, str) for level in levels)


def in_order(levels: Collection[Any]) -> Array:
    try:
        return np.array(sorted(levels), dtype=object)
    except TypeError:  # numbers and strings in one column
        return np.array(sorted(levels, key=str), dtype=object)


# Both readers give numbers and None, or codes and their levels, or None if the type is neither.
Column = tuple[Any, list[Any] | None]


def _read_pandas(column: Any, categorical: bool | None) -> Column:
    if column.dtype == object:
        column = column.infer_objects()
    if column.dtype.kind in "biuf" and not categorical:
        plain = _is_plain_number(column.dtype)
        return column.to_numpy() if plain else column.to_numpy(np.float64, na_value=np.nan), None
    if categorical is False or column.dtype.kind in "mMc":
        return None, None
    if column.dtype == "category":
        codes, levels = column.array.codes, column.array.categories
        glance = codes[:: 1 + len(codes) // (100 * len(levels) + 1)]  # which mostly has them all
        if (codes < 0).any() or any(
            np.bincount(some, minlength=len(levels)).all() for some in (glance, codes)
        ):
            return codes, levels.tolist()
    codes, levels = column.factorize()
    return codes, levels.tolist()


def _read_polars(column: Any, categorical: bool | None) -> Column:
    import polars as pl

    if (column.dtype.is_numeric() or column.dtype == pl.Boolean) and not categorical:
        plain = column.dtype.is_float() or column.dtype.is_integer()
        column = column if plain else column.cast(pl.Float64)
        if 1 < column.n_chunks() <= len(column) / 10_000:
            return ChunkedColumn([chunk.to_numpy() for chunk in column.get_chunks()]), None
        return column.to_numpy(), None
    if categorical is False or column.dtype.is_temporal() or column.dtype.is_nested():
        return None, None
    if column.dtype not in (pl.Categorical, pl.Enum):
        levels = column.drop_nulls().unique()
        if column.dtype == pl.String:
            codes = column.cast(pl.Enum(levels)).to_physical().cast(pl.Int32)
        else:
            codes = column.replace_strict(levels, range(len(levels)), return_dtype=pl.Int32)
        return codes.fill_null(-1).to_numpy(), levels.to_list()
    levels = column.unique().drop_nulls()
    physical = levels.to_physical().to_numpy()
    lookup = np.full(int(physical.max(initial=0)) + 2, -1, np.int32)
    lookup[physical] = np.arange(len(levels))
    return lookup.take(
        column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
    ), levels.to_list()
