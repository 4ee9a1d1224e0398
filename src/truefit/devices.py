"""Arrays of PyTorch, CuPy and other array-API libraries, made to answer NumPy's calls.

Losses and sums over rows are written once, with NumPy. Given a `DeviceArray`, the same lines run
on its device. Host arrays that meet one are sent there, and `np.asarray` fetches one back.
"""

import math
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from truefit.arrays import Array
from truefit.errors import InputError

_STANDARD_NAMES = {"absolute": "abs", "power": "pow", "invert": "bitwise_invert"}
_NEED_REALS = {"divide", "matmul", "vecdot", "exp", "log", "log1p", "sqrt"}


def is_foreign(value: Any) -> bool:
    """Whether it is an array of a library that may keep it on a device."""
    standard = hasattr(value, "__dlpack_device__") and hasattr(value, "device")
    return standard and not isinstance(value, np.ndarray)


def stays_put(value: Any) -> bool:
    """Whether to work on it in its own library. NumPy can take over what is on the CPU."""
    if not is_foreign(value) or not on_cpu(value):
        return is_foreign(value)
    return find_spec("array_api_compat") is not None and DeviceArray.of(value).has_float64


def on_cpu(value: Any) -> bool:
    return value.__dlpack_device__()[0] == 1  # DLPack's code for it


def fetched(value: Any) -> Any:
    """A foreign array as NumPy's. Anything else as it is."""
    if not is_foreign(value):
        return value
    if hasattr(value := _plain(value), "cpu"):  # PyTorch has no `device` in its DLPack export
        narrow = value.is_floating_point() and value.itemsize < 4  # NumPy lacks most of these
        return np.asarray(value.cpu().float() if narrow else value.cpu())
    return value.get() if hasattr(value, "get") else np.from_dlpack(value)


def _plain(native: Any) -> Any:
    if "sparse" in str(getattr(native, "layout", "")):
        raise InputError(
            "A sparse tensor cannot be read. Use a SciPy sparse matrix, or to_dense()."
        )
    return native.detach() if getattr(native, "requires_grad", False) else native


def to_device(values: Array, name: str) -> Any:
    """A PyTorch tensor on the device of that name, such as "cuda", "cuda:1" or "cpu"."""
    torch = _extra("torch", "pip install torch")
    try:
        tensor = torch.as_tensor(np.require(values, requirements="W"), device=name)
        on_cpu(tensor)  # which fails for a device that holds no data
    except (RuntimeError, AssertionError, TypeError, ValueError, ImportError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"Cannot use the device {name!r}: {reason}") from None
    return DeviceArray.of(tensor).native


def _extra(module: str, remedy: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"Work on a device needs {module}: {remedy}") from None


class DeviceArray(NDArrayOperatorsMixin):
    """An operation in place rebinds `native`, so it never writes to the user's array or a view."""

    def __init__(self, native: Any, xp: Any) -> None:
        self.native, self.xp = native, xp

    @classmethod
    def of(cls, native: Any) -> "DeviceArray":
        compat = _extra("array_api_compat", 'pip install ".[gpu]"')
        return cls(_plain(native), compat.array_namespace(native))

    def sent(self, values: Any) -> "DeviceArray":
        """Host values, on this array's device."""
        if isinstance(values, DeviceArray):
            return values
        values = np.require(values, requirements=["C", "W"])
        return self._new(self.xp.asarray(values, device=self.native.device))

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.array(fetched(self.native), dtype)

    def __float__(self) -> float:
        return float(self.native)

    def __bool__(self) -> bool:
        return bool(self.native)

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.native.shape)

    @property
    def ndim(self) -> int:
        return self.native.ndim

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "DeviceArray":
        return self._new(self.xp.matrix_transpose(self.native))

    @property
    def has_float64(self) -> bool:
        return "float64" in self.xp.__array_namespace_info__().dtypes(device=self.native.device)

    def is_kind(self, *kinds: str) -> bool:
        return self.xp.isdtype(self.native.dtype, kinds)

    def astype(self, dtype: Any, copy: bool = False) -> "DeviceArray":
        native = getattr(self.xp, np.dtype(dtype).name)
        return self._new(self.xp.astype(self.native, native, copy=False))

    def reshape(self, *shape: Any) -> "DeviceArray":
        return self._new(self.xp.reshape(self.native, tuple(np.ravel(shape).tolist())))

    def ravel(self) -> "DeviceArray":
        return self.reshape(-1)

    def sum(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self._reduce("sum", axis, keepdims)

    def mean(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self._reduce("mean", axis, keepdims)

    def max(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self._reduce("max", axis, keepdims)

    def min(self, axis: int | None = None, keepdims: bool = False) -> Any:
        return self._reduce("min", axis, keepdims)

    def argmax(self, axis: int) -> Any:
        return self._reduce("argmax", axis, False)

    def all(self) -> Any:
        return self._reduce("all", None, False)

    def __getitem__(self, key: Any) -> "DeviceArray":
        """Slices, integers and new axes, or one array of positions."""
        keys = key if isinstance(key, tuple) else (key,)
        for axis, one in enumerate(keys):
            if isinstance(one, np.ndarray | DeviceArray):
                axis = axis - len(keys) if keys[0] is ... else axis
                return self._new(self.xp.take(self.native, self.sent(one).native, axis=axis))
        keys = keys if any(one is ... for one in keys) else (*keys, ...)
        return self._new(self.native[keys])

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, out: Any = None) -> Any:
        if method != "__call__":
            return NotImplemented
        name = _STANDARD_NAMES.get(ufunc.__name__, ufunc.__name__)
        if name in _SPECIAL_FUNCTIONS:
            return _SPECIAL_FUNCTIONS[name](*inputs)
        result = self._new(getattr(self.xp, name)(*self._operands(inputs, name in _NEED_REALS)))
        if out is None:
            return result
        if isinstance(out[0], DeviceArray):
            out[0].native = result.native
        else:
            out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if own := getattr(self, f"_{function.__name__}", None):
            return own(*args, **kwargs)
        args = [arg.native if isinstance(arg, DeviceArray) else arg for arg in args]
        return self._new(getattr(self.xp, function.__name__)(*args, **kwargs))

    def _new(self, native: Any) -> "DeviceArray":
        return DeviceArray(native, self.xp)

    def _reduce(self, name: str, axis: int | None, keepdims: bool) -> Any:
        result = self._new(getattr(self.xp, name)(self.native, axis=axis, keepdims=keepdims))
        return result if result.ndim else np.asarray(result)[()]

    def _operands(self, values: Any, real: bool = False) -> list[Any]:
        """On the device, in float64 if any is real: the standard does not mix kinds."""
        arrays = [self.sent(value) for value in values]
        if real or any(array.is_kind("real floating") for array in arrays):
            arrays = [array.astype(np.float64) for array in arrays]
        return [array.native for array in arrays]

    # NumPy's functions that the standard lacks, or spells otherwise.

    def _vdot(self, left: Any, right: Any) -> Any:
        return self.sent(left).ravel() @ self.sent(right).ravel()

    def _clip(self, values: Any, low: Any, high: Any) -> Any:
        return np.minimum(np.maximum(values, low), high)

    def _where(self, condition: Any, *options: Any) -> "DeviceArray":
        return self._new(self.xp.where(self.sent(condition).native, *self._operands(options)))

    def _vstack(self, arrays: Any) -> "DeviceArray":
        rows = [array[None] if array.ndim == 1 else array for array in arrays]
        return self._concatenate(rows)

    def _concatenate(self, arrays: Any, axis: int = 0) -> "DeviceArray":
        return self._new(self.xp.concat(self._operands(arrays), axis=axis))

    def _stack(self, arrays: Any) -> "DeviceArray":
        return self._new(self.xp.stack(self._operands(arrays)))

    def _flatnonzero(self, values: Any) -> "DeviceArray":
        return self._new(self.xp.nonzero(values.native)[0])

    def _put_along_axis(self, values: Any, rows: Any, new: Any, axis: int) -> None:
        values.native = np.where(np.arange(len(values))[:, None] == rows, new, values).native


_SPECIAL_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "expit": lambda x: np.exp(-np.logaddexp(0.0, -x)),
    "log_expit": lambda x: -np.logaddexp(0.0, -x),
}
