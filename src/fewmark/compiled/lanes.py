"""Explicit vectors for kernels: sixteen numbers that are added, multiplied and stored as one.

numba vectorises long loops by itself, but a patch's rows are short, and it keeps no block of sums in registers. These
are LLVM's portable vector operations, so they compile for any processor. `+`, `-`, `*` and `/` work lane by lane, and
take a plain number on the right. Arrays are C-contiguous, are indexed as if flat, and are not checked: the caller
leaves LANES spare values at the end.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 16
Lanes = Any
"""A vector, which exists only inside kernels."""
intrinsic: Any = extending.intrinsic  # to its callers, a function has no first argument
_INDEX = ir.IntType(32)


class _Vector(types.Type):
    def __init__(self, dtype: types.Number) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(_Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: _Vector) -> None:
        super().__init__(manager, lanes, ir.VectorType(manager.lookup(lanes.dtype).get_value_type(), LANES))


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """array.flat[at : at + LANES]"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return builder.load(_address(context, builder, array, values[0], values[1], vector), align=1)

    return _Vector(array.dtype)(array, types.intp), emit


@intrinsic
def store(typing: Any, array: Any, at: Any, lanes: Any) -> Any:
    """array.flat[at : at + LANES] = lanes"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values[0], values[1], values[2].type), align=1)

    return types.none(array, types.intp, _Vector(array.dtype)), emit


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Say that array.flat[at] will soon be read. It may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = _address(context, builder, array, values[0], values[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INDEX, _INDEX, _INDEX])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INDEX(0), _INDEX(3), _INDEX(1)])  # to read, to keep, and it is data

    return types.none(array, types.intp), emit


@intrinsic
def neighbours(typing: Any, array: Any, indices: Any, shift: Any) -> Any:
    """array.flat[indices + shift] of float32, and the values that follow them, with one read for each pair."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pair = ir.DoubleType()
        pairs = ir.VectorType(pair, LANES)(ir.Undefined)
        for lane in map(_INDEX, range(LANES)):
            at = builder.add(builder.zext(builder.extract_element(values[1], lane), values[2].type), values[2])
            address = _address(context, builder, array, values[0], at, pair)
            pairs = builder.insert_element(pairs, builder.load(address, align=1), lane)
        both = builder.bitcast(pairs, ir.VectorType(ir.FloatType(), 2 * LANES))
        parts = [_picked(builder, both, both, first, 2) for first in (0, 1)]
        return context.make_tuple(builder, signature.return_type, parts)

    return types.UniTuple(_Vector(types.float32), 2)(array, indices, types.intp), emit


@intrinsic
def full(typing: Any, value: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _spread(builder, values[0])

    return _Vector(value)(value), emit


@intrinsic(prefer_literal=True)
def pick(typing: Any, lanes: Any, following: Any, first: Any, step: Any) -> Any:
    """Of two vectors end to end, every `step`th value from `first`. Both numbers are written out in the call."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _picked(builder, values[0], values[1], first.literal_value, step.literal_value)

    return lanes(lanes, following, first, step), emit


@intrinsic
def split(typing: Any, lanes: Any) -> Any:
    """The whole parts of floats that are not negative, as int32, and what is left of each."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        whole = builder.fptosi(values[0], ir.VectorType(_INDEX, LANES))
        rest = builder.fsub(values[0], builder.sitofp(whole, values[0].type))
        return context.make_tuple(builder, signature.return_type, [whole, rest])

    return types.Tuple([_Vector(types.int32), lanes])(lanes), emit


@intrinsic
def floats(typing: Any, lanes: Any) -> Any:
    """float32, from that or from uint8."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = context.get_value_type(signature.return_type)
        return values[0] if values[0].type == vector else builder.uitofp(values[0], vector)

    return _Vector(types.float32)(lanes), emit


@intrinsic
def root(typing: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _call(builder, "sqrt", values[0].type, values)

    return lanes(lanes), emit


@intrinsic
def total(typing: Any, lanes: Any) -> Any:
    """The sum over the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = values[0].type.element
        return _call(builder, "vector.reduce.fadd", number, [number(0), values[0]])

    return lanes.dtype(lanes), emit


def larger(lanes: Lanes, other: Lanes) -> Lanes:
    """Lane by lane; `other` where the first is NaN."""


def smaller(lanes: Lanes, other: Lanes) -> Lanes:
    """Likewise."""


def _lanewise(instruction: Callable[[Any, Any, Any], Any], *functions: Callable[[Any, Any], Any]) -> None:
    """Teach numba these functions of a vector and another, or a number, which is converted to the vector's type."""

    def result(left: Any, right: Any) -> Any:
        return left if isinstance(left, _Vector) and (right == left or isinstance(right, types.Number)) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (lanes, other), (left, right) = signature.args, values
        right = right if other == lanes else _spread(builder, context.cast(builder, right, other, lanes.dtype))
        return instruction(builder, left, right)

    for function in functions:
        type_callable(function)(lambda context: result)
        lower_builtin(function, _Vector, types.Any)(emit)


def _arithmetic(name: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, name if a.type.element == _INDEX else f"f{name}")(a, b)


_lanewise(_arithmetic("add"), operator.add, operator.iadd)
_lanewise(_arithmetic("sub"), operator.sub, operator.isub)
_lanewise(_arithmetic("mul"), operator.mul, operator.imul)
_lanewise(_arithmetic("div"), operator.truediv)
_lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), larger)
_lanewise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b), smaller)


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, pointee: Any) -> Any:
    if kind.layout != "C":
        raise TypeError("Lanes are read from contiguous arrays.")
    return builder.bitcast(
        builder.gep(context.make_array(kind)(context, builder, array).data, [at]), pointee.as_pointer()
    )


def _spread(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, LANES)(ir.Undefined), value, _INDEX(0))
    return _picked(builder, vector, vector, 0, 0)


def _picked(builder: Any, low: Any, high: Any, first: int, step: int) -> Any:
    return builder.shuffle_vector(low, high, ir.VectorType(_INDEX, LANES)([first + step * at for at in range(LANES)]))


def _call(builder: Any, name: str, result: Any, values: Any) -> Any:
    kind = ir.FunctionType(result, [value.type for value in values])
    suffix = f"v{LANES}{values[-1].type.element.intrinsic_name}"
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}"), values, fastmath=["reassoc"]
    )
