"""Machine operations that Numba does not offer.

Each is written as a plain Python function, which documents the operation and runs when the JIT is
switched off. Inside a kernel, Numba replaces the call with the LLVM instructions from the matching
`_emit_*` function.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from fastcv_kernels import Array, Function

# Four AVX2 registers of float64: enough independent sums to hide the latency of a multiply-add.
LANES = 16
# Random reads of a table disturb the processor's prefetching of a sequential read in the same loop.
# Such loops therefore prefetch this many elements ahead themselves.
STREAM_AHEAD = 512


def _emitted_by(emit: Any, returns: Any = types.none) -> Callable[[Function], Function]:
    """Make Numba compile calls of the decorated function to the instructions that `emit` builds.

    `emit` receives an IR builder, the first argument's data pointer, and the other arguments as
    int64.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        pairs = zip(arguments[1:], signature.args[1:], strict=True)
        integers = [context.cast(builder, value, kind, types.int64) for value, kind in pairs]
        return emit(builder, array.data, *integers) or context.get_dummy_value()

    def register(function: Function) -> Function:
        type_callable(function)(lambda context: wraps(function)(lambda *arguments: returns))
        lower_builtin(function, types.Array, types.VarArg(types.Integer))(lower)
        return function

    return register


def _emit_prefetch(builder: Any, data: Any, index: Any) -> None:
    address = builder.bitcast(builder.gep(data, [index]), cgutils.voidptr_t)
    flag = ir.IntType(32)
    shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
    function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
    # The flags: for reading; keep in every cache level; data, not code.
    builder.call(function, [address, flag(0), flag(3), flag(1)])


@_emitted_by(_emit_prefetch)
def prefetch(array: Array, index: int) -> None:
    """Start loading `array.flat[index]` into the cache. An index out of bounds is harmless.

    It never changes a result.
    """


def _emit_load_word(builder: Any, data: Any, index: Any) -> Any:
    address = builder.bitcast(builder.gep(data, [index]), ir.IntType(64).as_pointer())
    return builder.load(address, align=1)


@_emitted_by(_emit_load_word, returns=types.int64)
def load_word(data: Array, index: int) -> int:
    """Read eight bytes of a uint8 array, at any alignment, as one int64."""
    return int(data[index : index + 8].view(np.int64)[0])


def _emit_claim(builder: Any, data: Any, index: Any, key: Any) -> Any:
    outcome = builder.cmpxchg(builder.gep(data, [index]), key.type(0), key, "monotonic")
    return builder.select(builder.extract_value(outcome, 1), key, builder.extract_value(outcome, 0))


@_emitted_by(_emit_claim, returns=types.int64)
def claim(table: Array, index: Any, key: int) -> int:
    """Atomically store `key` at table[index] (int64) if that is zero. Return the entry's value."""
    table[index] = table[index] or key
    return int(table[index])


def _emit_store_eight(builder: Any, data: Any, index: Any, base: Any, offsets: Any) -> None:
    vector = ir.VectorType(base.type, 8)
    widened = builder.zext(builder.bitcast(offsets, ir.VectorType(ir.IntType(8), 8)), vector)
    first = builder.insert_element(vector(None), base, ir.IntType(32)(0))
    bases = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 8)(None))
    address = builder.bitcast(builder.gep(data, [index]), vector.as_pointer())
    builder.store(builder.add(bases, widened), address, align=8)


@_emitted_by(_emit_store_eight)
def store_eight(out: Array, index: int, base: int, offsets: int) -> None:
    """Set out[index : index + 8] (int64) to `base` plus each byte of `offsets`, in one store."""
    out[index : index + 8] = np.int64(base) + np.array([offsets], np.int64).view(np.uint8)


def _emit_eliminate(builder: Any, data: Any, *cells: Any) -> None:
    out, left, step, right, count, factor = cells
    vector = ir.VectorType(ir.DoubleType(), LANES)
    space = builder.bitcast(data, vector.as_pointer())

    def load(cell: Any) -> Any:
        return builder.load(builder.gep(space, [cell]), align=8)

    total = cgutils.alloca_once_value(builder, load(out))
    with cgutils.for_range(builder, count) as loop:
        one = load(builder.add(left, builder.mul(loop.index, step)))
        product = builder.fmul(one, load(builder.add(right, loop.index)), flags=["contract"])
        builder.store(builder.fsub(builder.load(total), product, flags=["contract"]), total)
    scaled = builder.fmul(builder.load(total), load(factor))
    builder.store(scaled, builder.gep(space, [out]), align=8)


@_emitted_by(_emit_eliminate)
def eliminate(
    space: Array, out: int, left: int, step: int, right: int, count: int, factor: int
) -> None:
    """One step of a triangular solve in every lane, with the sums held in registers.

    `space` is contiguous float64[..., LANES]. The other arguments count in cells of LANES values.
    """
    cells = space.reshape(-1, LANES)
    products = cells[left::step][:count] * cells[right : right + count]
    cells[out] = (cells[out] - products.sum(axis=0)) * cells[factor]
