"""Operations on 64 array elements at once, for the compiled kernels.

They are written in LLVM's generic vector instructions, which it translates for whatever CPU runs
them. Each reads 64 elements from `start` unchecked, so rows are padded to a multiple of 64.
"""

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import DTypeLike, NDArray

from cord_fmri.clustering.arrays import Floats

LANES = 64


def read_only(values: Floats) -> Floats:
    """One array type for a caller's matrix, since each type would need its own compiled kernel."""
    view = np.ascontiguousarray(values).view()
    view.flags.writeable = False
    return view


def padded(length: int) -> int:
    return -(-length // LANES) * LANES


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An empty array that starts on a cache line: a vector that straddles two loads slowly."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.empty(size + 64, np.uint8)
    return memory[-memory.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def instruction(define: Callable[..., Any]) -> Callable[..., Any]:
    """Let kernels call `define`, which returns a signature and a writer of LLVM code."""
    return cast(Callable[..., Any], intrinsic(define))


@instruction
def lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@instruction
def set_bits(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


@instruction
def count_after(_: Any, totals: Any, place: Any) -> Any:
    """Add 1 to the totals after `place`, up to the end of its 32 bytes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, index = arguments
        element, width = context.get_data_type(totals.dtype), 256 // totals.dtype.bitwidth
        steps = ir.ArrayType(element, 2 * width)([0] * width + [1] * width)
        within = builder.and_(index, index.type(width - 1))
        offset = [index.type(0), builder.sub(index.type(width - 1), within)]
        step = builder.gep(cgutils.global_constant(builder, "steps", steps), offset)
        first = address(context, builder, totals, values, builder.sub(index, within))
        pointer = ir.VectorType(element, width).as_pointer()
        step, first = builder.bitcast(step, pointer), builder.bitcast(first, pointer)
        added = builder.add(builder.load(first, align=1), builder.load(step, align=1))
        builder.store(added, first, align=1)

    return types.void(totals, types.intp), generate


@instruction
def below(_: Any, row: Any, start: Any, value: Any) -> Any:
    """A word whose bit k says that row[start + k] < value."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = load_lanes(context, builder, row, arguments[0], arguments[1])
        return _word(builder, builder.icmp_signed("<", lanes, repeat_lanes(builder, arguments[2])))

    return types.int64(row, types.intp, row.dtype), generate


@instruction
def widest_gap(_: Any, x: Any, y: Any, start: Any) -> Any:
    """The largest |x - y| over 64 elements of two int16 rows; a gap past 32,767 is negative."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        gaps = _gaps(context, builder, x, *arguments)
        kind = ir.FunctionType(gaps.type.element, [gaps.type])
        largest = cgutils.get_or_insert_function(
            builder.module, kind, "llvm.vector.reduce.smax.v64i16"
        )
        return builder.call(largest, [gaps])

    return types.int16(x, y, types.intp), generate


@instruction
def gaps_from(_: Any, x: Any, y: Any, start: Any, least: Any) -> Any:
    """A word whose bit k says that the gap at start + k is `least` or more."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        gaps = _gaps(context, builder, x, *arguments[:3])
        return _word(builder, builder.icmp_signed(">=", gaps, repeat_lanes(builder, arguments[3])))

    return types.int64(x, y, types.intp, types.int16), generate


@instruction
def write_widest_gaps(_: Any, table: Any, rows: Any, entries: Any, out: Any) -> Any:
    """Set out[v] to the largest |table[rows[k], v] - entries[k]| over k, of those up to 32,767."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, listed, own, result = arguments
        count = context.make_array(rows)(context, builder, listed).nitems
        widest = cgutils.alloca_once_value(builder, ir.VectorType(ir.IntType(16), LANES)(None))
        with cgutils.for_range(builder, count) as loop:
            row = builder.load(address(context, builder, rows, listed, loop.index))
            entry = builder.load(address(context, builder, entries, own, loop.index))
            lanes = load_lanes(context, builder, table, values, builder.mul(row, row.type(LANES)))
            gaps = _differences(builder, lanes, repeat_lanes(builder, entry))
            so_far = builder.load(widest)
            builder.store(
                builder.select(builder.icmp_signed(">", gaps, so_far), gaps, so_far), widest
            )
        store_lanes(context, builder, out, result, count.type(0), builder.load(widest))

    return types.void(table, rows, entries, out), generate


def address(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """A pointer to element `start` of a contiguous array, whatever its shape."""
    return builder.gep(context.make_array(kind)(context, builder, array).data, [start])


def load_lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    first = address(context, builder, kind, array, start)
    vector = ir.VectorType(context.get_data_type(kind.dtype), LANES)
    return builder.load(builder.bitcast(first, vector.as_pointer()), align=1)


def store_lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any, lanes: Any) -> None:
    first = address(context, builder, kind, array, start)
    builder.store(lanes, builder.bitcast(first, lanes.type.as_pointer()), align=1)


def repeat_lanes(builder: Any, value: Any) -> Any:
    index = ir.IntType(32)
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, LANES)(None))


def _word(builder: Any, flags: Any) -> Any:
    return builder.bitcast(flags, ir.IntType(LANES))


def _gaps(context: Any, builder: Any, kind: Any, x: Any, y: Any, start: Any) -> Any:
    return _differences(
        builder, *(load_lanes(context, builder, kind, row, start) for row in (x, y))
    )


def _differences(builder: Any, x: Any, y: Any) -> Any:
    larger = builder.icmp_signed(">", x, y)
    return builder.sub(builder.select(larger, x, y), builder.select(larger, y, x))
