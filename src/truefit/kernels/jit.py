"""The one way that truefit compiles a function."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.extending import overload, register_jitable

_REORDER = {"reassoc", "contract"}
_PART: Any = {
    "forceinline": True,
    "error_model": "numpy",
    "fastmath": _REORDER,
    "_nrt": False,
}


def kernel(
    function: Callable[..., Any], *, reorder: bool = True, counted: bool = True
) -> Callable[..., Any]:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    compile_ = partial(
        numba.njit,
        nogil=True,
        error_model="numpy",
        fastmath=_REORDER if reorder else False,
        _nrt=counted,
    )
    try:
        return compile_(cache=True)(function)
    except RuntimeError:  # there is nowhere to write a cache
        return compile_()(function)


# For arithmetic that depends on the order of its roundings.
strict_kernel = partial(kernel, reorder=False)

# For code that makes no arrays. It counts no references to them, which is atomic and so is slow.
bare_kernel = partial(kernel, counted=False)

# A piece of such code, which is compiled into its callers and has no entry from Python.
part: Any = register_jitable(**_PART)


def by_class(name: str) -> Any:
    """A part that is the method of that name on its first argument, which is a named tuple."""

    def method(owner: Any, *arguments: Any) -> Any:
        return getattr(owner, name)(*arguments)

    overload(method, strict=False, jit_options=_PART)(
        lambda owner, *_: getattr(owner.instance_class, name)
    )
    return method
