"""The one way that truefit compiles a function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba


def kernel(function: Callable[..., Any], *, reorder: bool = True) -> Callable[..., Any]:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    compile_ = partial(
        numba.njit,
        nogil=True,
        error_model="numpy",
        fastmath={"reassoc", "contract"} if reorder else False,
    )
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # there is nowhere to write a cache
        return compile_()(function)


# For arithmetic that depends on the order of its roundings.
strict_kernel = partial(kernel, reorder=False)
