"""The two innermost steps of Kendall's tau: orders into bits, and counting the bits that differ.

Both work on 64 variables at once, a byte each. A CPU that counts the bits of a byte (ARM, AVX-512
BITALG) does an XOR and a count. AVX2 cannot, but it looks up 32 half-bytes in a table at once.
There a byte holds four bits, and one look-up gives the counts against two other variables. That is
over twice as fast as the count that LLVM would emulate.
"""

from functools import partial, reduce
from itertools import product
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features

from cord_fmri.clustering._kernels.lanes import (
    LANES,
    address,
    instruction,
    load_lanes,
    repeat_lanes,
    store_lanes,
)

_FEATURES = get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
_BY_TABLE = "+avx2" in _FEATURES and "+avx512bitalg" not in _FEATURES
BITS = 4 if _BY_TABLE else 8  # used in each byte
STEP_GROUP = 3  # bytes in turn whose counts by table can be summed in half a byte
MOST_STEPS = 240 // BITS  # whose counts can be summed in a byte
_ROWS = 4  # counted together, so that the other 64 variables' bytes are loaded once for all

_BYTE, _SHORT, _INDEX = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_BYTES = ir.VectorType(_BYTE, LANES)


@instruction
def write_below(_: Any, ranks: Any, lower: Any, upper: Any, mask: Any, out: Any) -> Any:
    """Set bit k of out[v] if ranks[lower[0] + k lower[1], v] < ranks[upper[0] + k upper[1], v].

    Bits outside `mask` are cleared. `ranks` and `out` are 64 wide.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values, first, second, wanted, codes = arguments

        def row(run: Any, k: int) -> Any:
            start, stride = cgutils.unpack_tuple(builder, run)
            index = builder.add(start, builder.mul(stride, start.type(k)))
            place = builder.mul(index, start.type(LANES))
            return load_lanes(context, builder, ranks, values, place)

        bits = _all(0)
        for k in range(BITS):
            below = builder.icmp_signed("<", row(first, k), row(second, k))
            bits = builder.or_(bits, builder.select(below, _all(1 << k), _all(0)))
        bits = builder.and_(bits, repeat_lanes(builder, wanted))
        store_lanes(context, builder, out, codes, _INDEX(0), bits)

    run = types.UniTuple(types.intp, 2)
    return types.void(ranks, run, run, types.uint8, out), generate


@instruction
def add_differing_bits(
    _: Any, x: Any, y: Any, steps: Any, rows: Any, weight: Any, sums: Any
) -> Any:
    """Add `weight` times the bits in which x[:steps, a] and y[:steps, b] differ to sums[a, b].

    It does so for every b, and for a up to `rows` rounded up to four. All three arrays are 64 wide,
    and `steps` is a multiple of `STEP_GROUP`.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x_codes, y_codes, n_steps, height, factor, totals = arguments
        number = n_steps.type
        end = builder.mul(n_steps, number(LANES))
        x_bytes = address(context, builder, x, x_codes, number(0))
        counter = _TableCounter(builder, x_bytes, end) if _BY_TABLE else _Counter(builder, x_bytes)
        with cgutils.for_range_slice(builder, number(0), height, number(_ROWS)) as (first_row, _):
            for kind, codes in (x, x_codes), (y, y_codes):
                _fetch_ahead(builder, address(context, builder, kind, codes, number(0)), first_row)
            running = [cgutils.alloca_once_value(builder, _all(0)) for _ in range(_ROWS)]
            stride = number(STEP_GROUP * LANES)
            with cgutils.for_range_slice(builder, number(0), end, stride) as (group, _):
                starts = [builder.add(group, number(k * LANES)) for k in range(STEP_GROUP)]
                found = counter.count(
                    [builder.add(start, first_row) for start in starts],
                    [load_lanes(context, builder, y, y_codes, start) for start in starts],
                )
                for total, count in zip(running, found, strict=True):
                    builder.store(builder.add(builder.load(total), count), total)
            for k, count in enumerate(counter.finish([builder.load(total) for total in running])):
                start = builder.mul(builder.add(first_row, number(k)), number(LANES))
                so_far = load_lanes(context, builder, sums, totals, start)
                added = builder.mul(builder.zext(count, so_far.type), repeat_lanes(builder, factor))
                store_lanes(context, builder, sums, totals, start, builder.add(so_far, added))

    return types.void(x, y, types.intp, types.intp, sums.dtype, sums), generate


class _Counter:
    """Writes the code that counts by XOR."""

    def __init__(self, builder: Any, x_bytes: Any) -> None:
        self._builder, self._x = builder, x_bytes

    def count(self, places: list[Any], columns: list[Any]) -> list[Any]:
        """Four rows' counts over some steps, given where in x their bytes are and y's bytes."""
        builder, kind = self._builder, ir.FunctionType(_BYTES, [_BYTES])
        count_bits = cgutils.get_or_insert_function(builder.module, kind, "llvm.ctpop.v64i8")

        def differing(row: int, place: Any, others: Any) -> Any:
            own = builder.load(builder.gep(self._x, [builder.add(place, place.type(row))]))
            return builder.call(count_bits, [builder.xor(others, repeat_lanes(builder, own))])

        return [
            reduce(builder.add, map(partial(differing, row), places, columns))
            for row in range(_ROWS)
        ]

    def finish(self, totals: list[Any]) -> list[Any]:
        return totals


class _TableCounter:
    """Writes the code that counts by table: two rows a look-up, one in each half of the byte."""

    def __init__(self, builder: Any, x_bytes: Any, end: Any) -> None:
        self._builder = builder
        entries = bytearray(
            (first ^ other).bit_count() + 16 * (second ^ other).bit_count()
            for second, first, other in product(range(16), repeat=3)
        )
        self._tables = cgutils.global_constant(builder, "counts", cgutils.make_bytearray(entries))
        self._tables.align = 16
        # Where each two rows' table starts: times 17 puts their half-bytes side by side.
        self._starts = cgutils.alloca_once(builder, _BYTE, MOST_STEPS * LANES)
        pairs = ir.VectorType(_SHORT, LANES // 2)
        with cgutils.for_range_slice(builder, end.type(0), end, end.type(LANES)) as (place, _):
            both = builder.load(_pointer(builder, x_bytes, place, pairs), align=1)
            joined = builder.and_(builder.mul(both, pairs(17)), pairs(0xFF0))
            builder.store(joined, _pointer(builder, self._starts, place, pairs), align=1)

    def count(self, places: list[Any], columns: list[Any]) -> list[Any]:
        """Four rows' counts over some steps. An even row's hold 16 times the next row's too."""
        counts = []
        for row in range(0, _ROWS, 2):
            both = reduce(self._builder.add, map(partial(self._look_up, row), places, columns))
            counts += [both, self._builder.lshr(both, _all(4))]
        return counts

    def finish(self, totals: list[Any]) -> list[Any]:
        for row in range(0, _ROWS, 2):
            totals[row] = self._builder.sub(
                totals[row], self._builder.shl(totals[row + 1], _all(4))
            )
        return totals

    def _look_up(self, row: int, place: Any, others: Any) -> Any:
        builder, half = self._builder, ir.VectorType(_BYTE, 32)
        kind = ir.FunctionType(half, [half, half])
        shuffle = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pshuf.b")
        own = _pointer(builder, self._starts, builder.add(place, place.type(row)), _SHORT)
        start = builder.zext(builder.load(own, align=1), place.type)
        table = builder.load(_pointer(builder, self._tables, start, ir.VectorType(_BYTE, 16)))
        pick = partial(_pick, builder)
        low, high = (
            builder.call(shuffle, [pick(table, table, range(32)), pick(others, others, lanes)])
            for lanes in (range(32), range(32, LANES))
        )
        return pick(low, high, range(LANES))


def _fetch_ahead(builder: Any, codes: Any, first_row: Any) -> None:
    """Ask the cache for these rows' share of the bytes after `codes`, which are counted next."""
    kind = ir.FunctionType(ir.VoidType(), [codes.type, _INDEX, _INDEX, _INDEX])
    prefetch = builder.module.declare_intrinsic("llvm.prefetch", [codes.type], kind)
    number = first_row.type
    share = builder.mul(builder.add(first_row, number(LANES)), number(MOST_STEPS))
    for line in range(0, _ROWS * MOST_STEPS, 64):
        start = builder.gep(codes, [builder.add(share, number(line))])
        builder.call(prefetch, [start, _INDEX(0), _INDEX(3), _INDEX(1)])  # read, nearest, data


def _pointer(builder: Any, memory: Any, n_bytes: Any, kind: Any) -> Any:
    first = builder.gep(builder.bitcast(memory, _BYTE.as_pointer()), [n_bytes])
    return builder.bitcast(first, kind.as_pointer())


def _all(byte: int) -> Any:
    return _BYTES([byte] * LANES)


def _pick(builder: Any, first: Any, second: Any, lanes: range) -> Any:
    """Some lanes of two vectors laid end to end."""
    return builder.shuffle_vector(first, second, ir.VectorType(_INDEX, len(lanes))(list(lanes)))
