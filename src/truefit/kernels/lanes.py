"""Sixteen floats held as one value, and other instructions that Python cannot spell.

LLVM vectorises long loops well, but spends a loop over a few dozen numbers on setting it up.
The intrinsics exist only inside kernels. Rows must be a multiple of `LANES` long.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, register_model

from truefit.arrays import Array

intrinsic: Any = extending.intrinsic  # its annotations count the typing context as an argument
_anywhere: Any = extending.register_jitable  # for Python and for kernels

LANES = 16
_INT = ir.IntType(32)


@_anywhere
def on_lines(rows: int, width: int) -> Array:
    """Zeros that start on a cache line."""
    cells = np.zeros(rows * width + 8)
    start = np.intp((64 - cells.ctypes.data % 64) // 8)
    return cells[start : start + rows * width].reshape(rows, width)


@_anywhere
def aligned(rows: int, width: int) -> Array:
    """Zeros whose rows are padded to whole lanes and start on cache lines."""
    return on_lines(rows, width + -width % LANES)


class _Lanes(types.Type):
    def __init__(self, number: Any) -> None:
        super().__init__(f"lanes of {number}")
        self.vector = ir.VectorType(
            ir.FloatType() if number.bitwidth == 32 else ir.DoubleType(), LANES
        )


@register_model(_Lanes)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, kind.vector)


def _address(context: Any, builder: Any, signature: Any, arguments: Any, to: Any) -> Any:
    """The address of `array[position]`, which are the first two arguments."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    position = cgutils.unpack_tuple(builder, arguments[1])
    cell = cgutils.get_item_pointer(context, builder, signature.args[0], array, position)
    return builder.bitcast(cell, to.as_pointer())


def _position(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim)


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = signature.return_type.vector
        return builder.load(_address(context, builder, signature, arguments, vector), align=4)

    return _Lanes(array.dtype)(array, _position(array)), emit


def _mask(builder: Any, left: Any) -> Any:
    places = ir.VectorType(_INT, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", places, _spread(builder, builder.trunc(left, _INT)))


def _masked(builder: Any, verb: str, vector: Any, result: Any, given: list[Any]) -> Any:
    kind = ir.FunctionType(result, [one.type for one in given])
    name = f"llvm.masked.{verb}.v{LANES}{vector.element.intrinsic_name}.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), given)


@intrinsic
def store_some(_: Any, array: Any, position: Any, left: Any, value: Any) -> Any:
    """Into an unpadded row that has so many `left`."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, value.vector)
        given = [arguments[3], address, _INT(1), _mask(builder, arguments[2])]
        _masked(builder, "store", value.vector, ir.VoidType(), given)

    return types.void(array, _position(array), types.intp, _Lanes(array.dtype)), emit


@intrinsic
def load_double(_: Any, array: Any, position: Any, left: Any) -> Any:
    """From an unpadded row of numbers that has so many `left`, with zeros beyond them."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        stored = ir.VectorType(context.get_data_type(array.dtype), LANES)
        address = _address(context, builder, signature, arguments, stored)
        found = cgutils.alloca_once(builder, stored)
        whole = builder.icmp_signed(">=", arguments[2], arguments[2].type(LANES))
        with builder.if_else(whole, likely=True) as (then, otherwise):
            with then:
                builder.store(builder.load(address, align=1), found)
            with otherwise:
                given = [address, _INT(1), _mask(builder, arguments[2]), stored(None)]
                builder.store(_masked(builder, "load", stored, stored, given), found)
        widen = builder.fpext
        if isinstance(array.dtype, types.Integer):
            widen = builder.sitofp if array.dtype in types.signed_domain else builder.uitofp
        return widen(builder.load(found), signature.return_type.vector)

    return _Lanes(types.float64)(array, _position(array), types.intp), emit


@intrinsic
def store(_: Any, array: Any, position: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        target = _address(context, builder, signature, arguments, value.vector)
        builder.store(arguments[2], target, align=4)

    return types.void(array, _position(array), _Lanes(array.dtype)), emit


def _spread(builder: Any, number: Any, count: int = LANES) -> Any:
    first = builder.insert_element(ir.VectorType(number.type, count)(None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, count)(None))


@intrinsic
def add_four(_: Any, array: Any, position: Any, factor: Any, values: Any, at: Any) -> Any:
    """array[position:] += factor · values[at:], for four doubles."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        four = ir.VectorType(ir.DoubleType(), 4)
        target = _address(context, builder, signature, arguments, four)
        source = _address(context, builder, types.void(values), arguments[3:], four)
        product = builder.fmul(_spread(builder, arguments[2], 4), builder.load(source, align=8))
        builder.store(builder.fadd(builder.load(target, align=8), product), target, align=8)

    return types.void(array, _position(array), types.float64, values, _position(values)), emit


def _spreader(number: Any) -> Any:
    def typed(_: Any, value: Any) -> Any:
        return _Lanes(number)(number), lambda _, builder, __, one: _spread(builder, *one)

    return intrinsic(typed)


spread, spread_double = _spreader(types.float32), _spreader(types.float64)


def _lane_by_lane(operation: Any) -> Any:
    def typed(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda _, builder, __, pair: operation(builder, *pair)

    return intrinsic(typed)


add = _lane_by_lane(ir.IRBuilder.fadd)
subtract = _lane_by_lane(ir.IRBuilder.fsub)
multiply = _lane_by_lane(ir.IRBuilder.fmul)
divide = _lane_by_lane(ir.IRBuilder.fdiv)
maximum = _lane_by_lane(lambda emit, a, b: emit.select(emit.fcmp_ordered(">", a, b), a, b))


@intrinsic
def add_product(_: Any, sums: Any, left: Any, right: Any) -> Any:
    """sums + left·right, in one instruction where there is one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(sums.vector, [sums.vector] * 3)
        name = f"llvm.fmuladd.v{LANES}{sums.vector.element.intrinsic_name}"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [*arguments[1:], arguments[0]])

    return sums(sums, sums, sums), emit


@intrinsic
def total(_: Any, lanes: Any) -> Any:
    """The sum of lanes of float64."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        number = ir.DoubleType()
        kind = ir.FunctionType(number, [number, lanes.vector])
        name = f"llvm.vector.reduce.fadd.v{LANES}f64"
        function = cgutils.get_or_insert_function(builder.module, kind, name)
        return builder.call(function, [number(-0.0), arguments[0]], fastmath=("reassoc",))

    return types.float64(lanes), emit


@intrinsic
def less(_: Any, value: Any, shift: Any) -> Any:
    """value − shift, which the compiler may not move out of the product that it is in."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = context.cast(builder, arguments[0], signature.args[0], types.float64)
        return builder.fsub(first, arguments[1], flags=["contract"])

    return types.float64(value, types.float64), emit


@intrinsic
def prefetch(_: Any, array: Any, position: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = _address(context, builder, signature, arguments, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [cell.type, _INT, _INT, _INT])
        hint = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(hint, [cell, _INT(0), _INT(3), _INT(1)])  # to read, to keep, as data

    return types.void(array, _position(array)), emit
