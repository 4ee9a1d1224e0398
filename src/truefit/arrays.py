"""Array types shared by every layer."""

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


def inner(left: Array, right: Array) -> float:
    return float(np.vdot(left, right))
