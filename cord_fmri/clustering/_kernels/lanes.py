"""Lanes: some neighbouring integers of an array, on which a kernel works all at once.

Lanes take + - * & | ^ << and <, which sets all the bits of a lane where it holds. The right operand
may be a number, or lanes of another type. Each operation is one of LLVM's generic vector
instructions, which it translates for whatever CPU runs them. Nothing checks bounds, so rows are
padded to whole lanes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike, NDArray

from cord_fmri.clustering.arrays import Floats

LANES = 64  # as many as a word has bits
Lanes = Any


def read_only(values: Floats) -> Floats:
    """One array type for a caller's matrix, since each type would need its own compiled kernel."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def padded(length: int, width: int = LANES) -> int:
    return -(-length // width) * width


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty array that starts on a cache line: a vector that straddles two loads slowly."""
    memory = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, offset=-memory.ctypes.data % 64)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"{width} lanes of {dtype}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.IntType(kind.dtype.bitwidth), kind.width))


def _instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call `define`, which returns a signature and a writer of LLVM code."""
    return cast(Callable[..., Any], intrinsic(prefer_literal=True)(define))


@_instruction
def load(_: Any, array: Any, start: Any, width: Any) -> Any:
    """`width` elements of a contiguous array of any shape, from element `start` on."""
    kind = _LanesType(array.dtype, width.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, array, arguments, kind), align=1)

    return kind(array, types.intp, width), generate


@_instruction
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    """Write lanes where `load` would read them."""
    kind = _LanesType(array.dtype, lanes.width)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = _convert(context, builder, arguments[2], lanes, kind)
        builder.store(values, _pointer(context, builder, array, arguments, kind), align=1)

    return types.void(array, types.intp, lanes), generate


@_instruction
def zeros(_: Any, dtype: Any, width: Any) -> Any:
    kind = _LanesType(dtype.dtype, width.literal_value)
    return kind(dtype, width), lambda context, *_: context.get_constant_null(kind)


@_instruction
def count_bits(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _call(builder, "ctpop", arguments[0].type, arguments)

    return lanes(lanes), generate


@_instruction
def largest(_: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"vector.reduce.{_sign(lanes)}max"
        return _call(builder, name, arguments[0].type.element, arguments)

    return lanes.dtype(lanes), generate


@_instruction
def as_bits(_: Any, lanes: Any) -> Any:
    """A word whose bit k says that lane k of 64 has its top bit, as a true comparison has."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        negative = builder.icmp_signed("<", arguments[0], arguments[0].type(None))
        return builder.bitcast(negative, ir.IntType(LANES))

    return types.int64(lanes), generate


@_instruction
def lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


def larger(x: Lanes, y: Lanes) -> Lanes:
    """The greater of each two lanes; for kernels only."""


def smaller(x: Lanes, y: Lanes) -> Lanes:
    """The lesser of each two lanes; for kernels only."""


def _define(operation: Any, name: str) -> None:
    """Teach numba an operation between lanes and a right operand, which takes their type."""

    def result_type(x, y):  # type: ignore[no-untyped-def]  # numba reads the bare signature
        return x if isinstance(x, _LanesType) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, given = signature.args
        x, y = arguments[0], _convert(context, builder, arguments[1], given, kind)
        if name == "<":
            compare = builder.icmp_signed if kind.dtype.signed else builder.icmp_unsigned
            return builder.sext(compare("<", x, y), x.type)
        if name in ("max", "min"):
            return _call(builder, _sign(kind) + name, x.type, [x, y])
        return getattr(builder, name)(x, y)

    type_callable(operation)(lambda _: result_type)
    lower_builtin(operation, _LanesType, types.Any)(generate)


for _name in "add", "sub", "mul", "and_", "or_", "xor":
    _define(getattr(operator, _name), _name)
_define(operator.lshift, "shl")
_define(operator.lt, "<")
_define(larger, "max")
_define(smaller, "min")


def _sign(kind: _LanesType) -> str:
    return "s" if kind.dtype.signed else "u"


def _convert(context: Any, builder: Any, value: Any, given: Any, wanted: _LanesType) -> Any:
    """Lanes of the wanted type, from other lanes or from one number for all."""
    vector = context.get_value_type(wanted)
    if not isinstance(given, _LanesType):
        number, index = context.cast(builder, value, given, wanted.dtype), ir.IntType(32)
        first = builder.insert_element(vector(None), number, index(0))
        return builder.shuffle_vector(first, first, ir.VectorType(index, wanted.width)(None))
    if given.dtype.bitwidth > wanted.dtype.bitwidth:
        return builder.trunc(value, vector)
    return (builder.sext if given.dtype.signed else builder.zext)(value, vector)


def _pointer(context: Any, builder: Any, kind: Any, arguments: Any, lanes: Any) -> Any:
    array, start = arguments[:2]
    first = builder.gep(context.make_array(kind)(context, builder, array).data, [start])
    return builder.bitcast(first, context.get_value_type(lanes).as_pointer())


def _call(builder: Any, name: str, result: Any, arguments: Any) -> Any:
    vector = arguments[0].type
    kind = ir.FunctionType(result, [vector] * len(arguments))
    full_name = f"llvm.{name}.v{vector.count}{vector.element}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, full_name), arguments)
