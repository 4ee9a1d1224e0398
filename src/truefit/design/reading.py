"""Which designs kernels can read where they lie."""

import numpy as np

from truefit.design.base import Design
from truefit.design.codes import Codes
from truefit.design.dense import Dense
from truefit.design.sparse import Sparse


def read_in_place(design: Design) -> bool:
    """Whether its `layout` copies nothing."""
    if not isinstance(design, Dense):
        return isinstance(design, Sparse | Codes)
    values = design.values
    return (
        isinstance(values, np.ndarray)
        and values.flags.c_contiguous
        and values.dtype in (np.float64, np.float32, np.uint8)
    )
