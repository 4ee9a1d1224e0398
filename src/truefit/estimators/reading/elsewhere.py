"""Predictions for rows that are on Dask or on a device, which stay there too."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from truefit import devices
from truefit.arrays import Array
from truefit.design.device import OnDevice
from truefit.errors import InputError
from truefit.estimators.reading import dask_collections
from truefit.estimators.reading.chunks import Chunks, is_elsewhere


def where_the_rows_are(method: Callable[[Any, Any], Array]) -> Callable[[Any, Any], Any]:
    """For a method that gives one result for each row of X."""

    @wraps(method)
    def anywhere(self: Any, X: Any) -> Any:
        if type(X) is np.ndarray or not is_elsewhere(X):
            return method(self, X)
        if isinstance(X, Chunks):
            raise InputError(f"{method.__name__} takes one chunk's X at a time, not Chunks.")
        if dask_collections.is_dask(X):
            return dask_collections.each_partition(X, partial(anywhere, self))
        if not hasattr(type(self), "_takes_chunks"):
            return method(self, X)
        design = on_device(X)
        result = method(self, design)
        if isinstance(result, np.ndarray) and result.dtype.kind not in "biuf":
            return result  # no device holds text
        return design.beside(result).native

    return anywhere


def on_device(X: Any) -> OnDevice:
    values = devices.DeviceArray.of(X)
    if values.ndim != 2 or not values.is_kind("bool", "integral", "real floating"):
        raise InputError(
            f"X must be a matrix of real numbers, not {X.dtype} of shape {values.shape}."
        )
    if not values.has_float64:
        raise InputError(f"The device {X.device} has no float64, which a certificate needs.")
    return OnDevice(values)
