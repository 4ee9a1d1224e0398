"""Checks on what users pass in. Each error names the column, row or option."""

from collections.abc import Callable, Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.multiclass import type_of_target

from truefit.arrays import Array
from truefit.design import Design, as_design
from truefit.devices import fetched
from truefit.errors import InputError
from truefit.estimators.reading.chunks import refuse_to_gather
from truefit.problem.data import SAMPLE_ROWS, Data

LARGEST_VALUE = 1e140  # its square, summed over the rows, must fit float64


def read_matrix(X: Any) -> Design:
    """A design for anything but a data frame. NaN is left for the first pass over X to find."""
    if type(X) is not np.ndarray:
        refuse_to_gather(X)
        X = fetched(X)
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan)
    plain = type(X) is np.ndarray or sp.issparse(X)
    if not isinstance(X, Design) and not (plain and X.ndim == 2 and X.dtype.kind in "biuf"):
        X = check_array(
            X,
            accept_sparse=True,
            ensure_all_finite=False,
            ensure_min_samples=0,
            ensure_min_features=0,
            input_name="X",
        )
        X = X.astype(np.float64) if X.dtype.kind not in "biuf" else X
    require_cells(X.shape)
    return as_design(X)


def require_cells(shape: tuple[int, int]) -> None:
    for size, what, unit in zip(shape, ("rows", "columns"), ("sample", "feature"), strict=True):
        if not size:
            raise InputError(
                f"X has no {what}: 0 {unit}(s) (shape={shape}) while a minimum of 1 is required."
            )


def unusable_cell(design: Design, names: Callable[[], Sequence[str]]) -> InputError:
    """The error for a design that gave a sum that is not finite."""
    cell = design.first_above(LARGEST_VALUE)
    if cell is None:
        return InputError("The sums over X overflow float64. Rescale X, y or the weights.")
    row, column, value = cell
    where = f"in column {names()[column]!r}, row {row}"
    if np.isnan(value):
        return InputError(
            f"X contains NaN {where}. Fill it, or use truefit.fit, which handles missing values."
        )
    if np.isinf(value):
        return InputError(f"X contains infinity {where}.")
    return InputError(f"X contains {value:g} {where}; the limit is ±{LARGEST_VALUE:g}.")


def require_squarable(
    data: Data, columns: Array | bool, names: Callable[[], Sequence[str]]
) -> None:
    """One of those columns whose squares underflow would pass for a constant."""
    means = data.features.shift  # which takes no pass, but only centred dense columns have one
    if data.resident and not (data.design.dense and data.intercept):
        some = data.sample(SAMPLE_ROWS, 0) if data.design.dense and data.rows > 1000 else data
        sums, squares = (moment[: len(means)] for moment in some.moments)
        means = means + np.where(squares < LARGEST_VALUE**-2, sums / (some.total_weight or 1), 0)
    for column in (columns & (np.abs(means) < 1 / LARGEST_VALUE) & (means != 0)).nonzero()[0]:
        raise InputError(
            f"Column {names()[column]!r} holds values near {means[column]:.0e}; the limit is "
            f"{1 / LARGEST_VALUE:g}. Rescale it."
        )


def read_targets(y: Any, rows: int) -> Array:
    """Numeric targets in float64, of the shape that they came in."""
    values = _as_array(y, rows)
    if values.ndim > 2 or not values.size:
        raise InputError(f"y must have one column for each target, not the shape {values.shape}.")
    try:
        values = values.astype(np.float64, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"y must hold numbers to be a regression target: {error}.") from None
    _require_finite(values, "y")
    return values


def read_labels(y: Any, rows: int, view: bool = False) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them, which with `view` may be y."""
    values = _as_array(y, rows)
    if values.ndim != 1:
        values = column_or_1d(values, warn=True)
    if values.dtype.kind == "f":
        _require_finite(values, "y")
    if values.dtype.kind == "O":
        classes, labels = _object_labels(values)
    elif values.dtype.kind in "biu" and 0 <= values.min() <= values.max() < 2**16:
        present = np.bincount(codes := values.astype(np.intp, copy=False)) > 0
        labels = codes if view and present.all() else (np.cumsum(present) - 1).take(codes)
        return np.flatnonzero(present).astype(values.dtype), labels
    else:
        classes = np.unique(values)
        labels = np.searchsorted(classes, values)
    if classes.dtype.kind in "fO" and (kind := type_of_target(classes[:20])) not in KINDS_OF_CLASS:
        raise InputError(f"Unknown label type: {kind}. A classifier needs discrete classes in y.")
    if classes.dtype.kind == "f" and (classes % 1).any():
        raise InputError(
            "Unknown label type: continuous. A classifier needs discrete classes in y."
        )
    return classes, labels


KINDS_OF_CLASS = ("binary", "multiclass")


def _object_labels(values: Array) -> tuple[Array, Array]:
    items = values.tolist()
    distinct = set(items)
    for label in distinct:
        if label is None or (str(label) in ("nan", "<NA>", "NaT") and not isinstance(label, str)):
            row = next(at for at, item in enumerate(items) if item is label)
            raise InputError(f"y has a missing value (NaN or null) in row {row}.")
    try:
        classes = sorted(distinct)
    except TypeError:
        raise InputError("y mixes strings and numbers. Give all labels one type.") from None
    place = {label: at for at, label in enumerate(classes)}
    labels = np.fromiter(map(place.__getitem__, items), np.intp, len(items))
    return np.array(classes, dtype=object if isinstance(classes[0], str) else None), labels


def read_weights(sample_weight: Any, rows: int, some: bool = True) -> Array | None:
    """With `some`, at least one must be above zero."""
    if sample_weight is None:
        return None
    weights = np.asarray(fetched(sample_weight), np.float64)
    if weights.ndim == 0:
        weights = np.full(rows, weights)
    if weights.shape != (rows,):
        raise InputError(f"sample_weight has the shape {weights.shape}, but X has {rows} rows.")
    _require_finite(weights, "sample_weight")
    if weights.min() < 0:
        row = weights.argmin()
        raise InputError(f"sample_weight is negative in row {row}: {weights[row]:g}.")
    if some and not weights.any():
        raise InputError("sample_weight is zero for every row; at least one must be above zero.")
    return weights


def read_number(name: str, value: Any, least: float = 0, most: float = np.inf) -> float:
    """A finite number within limits."""
    if isinstance(value, Real) and least <= float(value) <= most and np.isfinite(float(value)):
        return float(value)
    limits = f"of at least {least:g}" if most == np.inf else f"from {least:g} to {most:g}"
    raise InputError(f"{name} must be a number {limits}, not {value!r}.")


def read_strength(name: str, value: Any) -> float:
    """The penalty's strength: an alpha as it is, and a C inverted."""
    if not name.startswith("C"):
        return read_number(name, value)
    if isinstance(value, Real) and float(value) > 0:
        return 1 / float(value)
    raise InputError(f"{name} must be above zero (np.inf for no penalty), not {value!r}.")


def read_grid(name: str, grid: Any) -> int | Array:
    """The size of an automatic grid, or the given strengths from strong to weak."""
    if isinstance(grid, Integral):
        return read_count(name, grid)
    if not np.size(grid):
        raise InputError(f"{name} must be a count or a list of values, not {grid!r}.")
    return np.unique([read_strength(name, value) for value in np.ravel(grid).tolist()])[::-1]


def read_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least:
        return int(value)
    raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def read_choice(name: str, value: Any, choices: Sequence[Any]) -> Any:
    if not (isinstance(value, str | bool) or not np.ndim(value)) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def _as_array(y: Any, rows: int) -> Array:
    if y is None:
        raise InputError("This estimator requires y to be passed, but the target y is None.")
    values = y.toarray() if hasattr(y, "toarray") else np.asarray(fetched(y))
    if values.dtype.kind == "c":
        raise InputError("Complex data not supported in y.")
    if not values.ndim or len(values) != rows:
        raise InputError(
            f"X and y have inconsistent numbers of samples: X has {rows} rows, "
            f"and y has the shape {values.shape}."
        )
    return values


def _require_finite(values: Array, name: str) -> None:
    if values.dtype == np.float64 and np.vdot(values, values) <= LARGEST_VALUE**2:
        return
    if float(values.min()) >= -LARGEST_VALUE and float(values.max()) <= LARGEST_VALUE:
        return
    cell = np.argwhere(~(np.abs(values, dtype=np.float64) <= LARGEST_VALUE))[0]
    value = values[tuple(cell)]
    what = "NaN" if np.isnan(value) else "infinity" if np.isinf(value) else f"{value:g}, too large,"
    raise InputError(f"{name} contains {what} in row {cell[0]}.")
