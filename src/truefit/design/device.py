"""Dense X on a GPU or another device. Vectors over the rows stay there, and sums come back."""

from typing import Any

import numpy as np

from truefit.arrays import Array
from truefit.caching import cached_property
from truefit.design.base import Design, Index
from truefit.design.dense import Dense
from truefit.devices import DeviceArray


class OnDevice(Design):
    """Products are in float64, on a shifted copy of one block at a time."""

    dense = copies = True
    on_host = False

    def __init__(self, values: DeviceArray, shift: Array | None = None) -> None:
        self.values, self._shift = values, shift
        self.shape = (values.shape[0], values.shape[1])

    @property
    def shift(self) -> Array:
        return super().shift if self._shift is None else self._shift

    @property
    def row_entries(self) -> float:
        return self.shape[1]

    def beside(self, values: Array) -> Any:
        return self.values.sent(values)

    def matvec(self, coef: Array) -> Array:
        return coef @ self._shifted.T

    def rmatvec(self, residuals: Array, squared: bool = False) -> Array:
        return np.asarray(residuals @ (np.square(self._shifted) if squared else self._shifted))

    def gram(self, weights: Array | None, rough: bool = False) -> Array:
        values = self._shifted if weights is None else self._shifted * np.sqrt(weights)[:, None]
        return np.asarray(values.T @ values)

    def rows(self, index: Index) -> "OnDevice":
        if isinstance(index, slice):  # the standard lets no slice overshoot
            index = slice(*index.indices(self.shape[0]))
        return OnDevice(self.values[index], self._shift)

    def columns(self, index: Array) -> "OnDevice":
        return OnDevice(self.values[:, index], None if self._shift is None else self._shift[index])

    def toarray(self, raw: bool = False) -> Array:
        return np.asarray(self.values.astype(np.float64) if raw else self._shifted)

    def centred(self, sample: Array, shift: Array | None = None) -> "OnDevice":
        if shift is None:
            shift = Dense(self.rows(sample).toarray()).centred(np.arange(len(sample))).shift
        return OnDevice(self.values, shift)

    @cached_property
    def _shifted(self) -> Any:
        return self.values.astype(np.float64) if self._shift is None else self.values - self._shift
