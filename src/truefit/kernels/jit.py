"""The one way that truefit compiles a function."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature
from numba.extending import overload, register_jitable

_REORDER = {"reassoc", "contract"}
_PART: Any = {
    "forceinline": True,
    "error_model": "numpy",
    "fastmath": _REORDER,
    "_nrt": False,
}


class _Cache(FunctionCache):
    """What `cache=True` gives, but whatever goes wrong with it costs only a compilation."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            found = super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()
            return None
        # Two processes that compile for different types at once can take the same file name.
        return found if found and found.signature.args == normalize_signature(sig)[0] else None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):  # the disk is full
            super().save_overload(sig, data)


def kernel(
    function: Callable[..., Any], *, reorder: bool = True, counted: bool = True
) -> Callable[..., Any]:
    """Compile on first use, keep the result on disk, and run without the GIL."""
    njit: Any = numba.njit  # its stubs know no `_nrt`
    compiled = njit(
        nogil=True,
        error_model="numpy",
        fastmath=_REORDER if reorder else False,
        _nrt=counted,
    )(function)
    with suppress(RuntimeError):  # there is nowhere to write a cache
        compiled._cache = _Cache(function)
    return compiled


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
