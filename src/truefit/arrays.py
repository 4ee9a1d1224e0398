"""Array types shared by every layer."""

from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

EPSILON = float(np.finfo(np.float64).eps)


def frozen(array: Array) -> Array:
    """A read-only view: the caller's data stays safe, and kernels see one array type."""
    view = array.view()
    view.flags.writeable = False
    return view


def plain(array: Array) -> Array:
    """The one type of array that kernels are compiled to read."""
    return frozen(np.ascontiguousarray(array, np.float64))


def add_to_diagonal(matrix: Array, values: Array) -> None:
    """In place. The values are repeated for each output."""
    np.einsum("ii->i", matrix).reshape(-1, len(values))[:] += values


def stacked_product(stack: Array, matrix: Array) -> Array:
    """stack @ matrix as one product. NumPy would read the matrix again for each layer."""
    rows = stack.reshape(prod(stack.shape[:-1]), stack.shape[-1])
    return (rows @ matrix).reshape(*stack.shape[:-1], matrix.shape[1])


def inner(left: Array, right: Array) -> float:
    return float(np.vdot(left, right))
