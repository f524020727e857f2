"""Bare pointers, and vectors of 16 numbers, for loops too short for LLVM to vectorise well.

Each operation is a plain Python function on NumPy arrays, which documents it and runs when the JIT
is switched off. In a kernel it becomes a few LLVM instructions, which any processor can run.
Vectors hold int32, floats or flags. They take arithmetic and comparison operators, and a number
beside a vector stands for 16 copies of itself.
"""

import operator
from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from fastcv_kernels import Array, Function

WIDTH = 16
_INT = ir.IntType(32)


class Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Vector({dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, WIDTH))


INTEGERS, FLOATS, FLAGS = map(Vector, (types.int32, types.float32, types.boolean))
DOUBLES = Vector(types.float64)


def _lowered(returns: Any, emit: Any) -> Callable[[Function], Function]:
    """Compile calls of a function to what `emit` builds from an IR builder and the arguments.

    `returns` gives the result's type from the arguments' types, or None if they do not suit.
    """

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kinds = [kind for kind in signature.args if isinstance(kind, Vector)]
        values = []
        for value, kind in zip(arguments, signature.args, strict=True):
            if isinstance(kind, types.Array):
                value = context.make_array(kind)(context, builder, value).data
            elif isinstance(kind, types.Number) and kinds and emit is not _emit_store:
                value = _copies(builder, context.cast(builder, value, kind, kinds[-1].dtype))
            values.append(value)
        return emit(builder, *values) or context.get_dummy_value()

    def register(function: Function) -> Function:
        type_callable(function)(lambda context: wraps(function)(lambda *kinds: returns(*kinds)))
        if function.__module__ == __name__:
            lower_builtin(function, types.VarArg(types.Any))(lower)
        else:
            for pair in ((Vector, Vector), (Vector, types.Number)):
                lower_builtin(function, *pair)(lower)
        return function

    return register


def _shuffled(builder: Any, first: Any, second: Any, places: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT, WIDTH)(list(places)))


def _copies(builder: Any, value: Any) -> Any:
    vector = builder.insert_element(ir.VectorType(value.type, WIDTH)(None), value, _INT(0))
    return _shuffled(builder, vector, vector, [0] * WIDTH)


def _is_float(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.FloatType | ir.DoubleType)


def _arithmetic(on_integers: str, on_floats: str) -> Any:
    def emit(builder: Any, left: Any, right: Any) -> Any:
        if _is_float(left):
            return getattr(builder, on_floats)(left, right, flags=["contract"])
        return getattr(builder, on_integers)(left, right)

    return _lowered(lambda left, *_: left if isinstance(left, Vector) else None, emit)


def _compare(builder: Any, sign: str, left: Any, right: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(left) else builder.icmp_signed)(sign, left, right)


def _comparison(sign: str) -> Any:
    return _lowered(
        lambda left, *_: FLAGS if isinstance(left, Vector) else None,
        lambda builder, left, right: _compare(builder, sign, left, right),
    )


_arithmetic("add", "fadd")(operator.add)
_arithmetic("sub", "fsub")(operator.sub)
_arithmetic("mul", "fmul")(operator.mul)
_arithmetic("", "fdiv")(operator.truediv)
_arithmetic("and_", "")(operator.and_)
_arithmetic("ashr", "")(operator.rshift)
_comparison("<")(operator.lt)
_comparison("<=")(operator.le)
_comparison(">=")(operator.ge)
_comparison("==")(operator.eq)


@_lowered(
    lambda array, _: types.CPointer(array.dtype), lambda builder, data, at: builder.gep(data, [at])
)
def pointer(array: Array, start: int) -> Array:
    """A contiguous array of numbers, or another pointer, from one place on. It has no length."""
    return array.reshape(-1)[start:]


def _address(builder: Any, data: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(data, [index]), kind.as_pointer())


def _emit_load(builder: Any, data: Any, index: Any) -> Any:
    kind = ir.VectorType(data.type.pointee, WIDTH)
    return builder.load(_address(builder, data, index, kind), align=4)


@_lowered(lambda array, _: Vector(array.dtype), _emit_load)
def load(array: Array, start: int) -> Array:
    return array[start + np.arange(WIDTH)]


def _emit_gather(builder: Any, data: Any, places: Any, index: Any) -> Any:
    """Separate loads, since many processors take longer over their one instruction for this."""
    vector, places = ir.VectorType(data.type.pointee, WIDTH)(None), builder.gep(places, [index])
    for lane in map(_INT, range(WIDTH)):
        place = builder.zext(builder.load(builder.gep(places, [lane])), index.type)
        vector = builder.insert_element(vector, builder.load(builder.gep(data, [place])), lane)
    return vector


@_lowered(lambda array, *_: Vector(array.dtype), _emit_gather)
def gather(array: Array, places: Array, start: int) -> Array:
    """The elements at 16 consecutive `places`, which are int32 and not negative."""
    return array[load(places, start)]


def _emit_store(builder: Any, data: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _address(builder, data, index, vector.type), align=4)


@_lowered(lambda *_: types.none, _emit_store)
def store(array: Array, start: int, vector: Array) -> None:
    array[start + np.arange(WIDTH)] = vector


@_lowered(lambda: INTEGERS, lambda builder: ir.VectorType(_INT, WIDTH)(list(range(WIDTH))))
def lane_numbers() -> Array:
    return np.arange(WIDTH, dtype=np.int32)


@_lowered(lambda: INTEGERS, lambda builder: ir.VectorType(_INT, WIDTH)(None))
def zeros() -> Array:
    return np.zeros(WIDTH, np.int32)


@_lowered(lambda: DOUBLES, lambda builder: ir.VectorType(ir.DoubleType(), WIDTH)(None))
def double_zeros() -> Array:
    return np.zeros(WIDTH)


@_lowered(
    lambda _: FLOATS,
    lambda builder, vector: builder.sitofp(vector, ir.VectorType(ir.FloatType(), WIDTH)),
)
def as_floats(integers: Array) -> Array:
    return integers.astype(np.float32)


def _emit_view(builder: Any, vector: Any) -> Any:
    element = _INT if _is_float(vector) else ir.FloatType()
    return builder.bitcast(vector, ir.VectorType(element, WIDTH))


@_lowered(lambda kind: INTEGERS if kind == FLOATS else FLOATS, _emit_view)
def reinterpreted(vector: Array) -> Array:
    """The bits of floats as integers, or those of integers as floats."""
    return vector.view(np.int32 if vector.dtype == np.float32 else np.float32)


@_lowered(lambda flags, kind, _: kind, lambda builder, *values: builder.select(*values))
def where(flags: Array, chosen: Array, otherwise: Any) -> Array:
    return np.where(flags, chosen, otherwise).astype(chosen.dtype)


def _emit_minimum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_compare(builder, "<", left, right), left, right)


@_lowered(lambda kind, _: kind, _emit_minimum)
def minimum(left: Array, right: Array) -> Array:
    return np.minimum(left, right)


def _emit_maximum(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_compare(builder, ">", left, right), left, right)


@_lowered(lambda kind, _: kind, _emit_maximum)
def maximum(left: Array, right: Any) -> Array:
    return np.maximum(left, right)  # type: ignore[no-any-return, unused-ignore]


def _folding(combine: Any) -> Callable[[Function], Function]:
    def emit(builder: Any, vector: Any) -> Any:
        for step in (8, 4, 2, 1):
            partners = _shuffled(builder, vector, vector, (lane ^ step for lane in range(WIDTH)))
            vector = combine(builder, vector, partners)
        return builder.extract_element(vector, _INT(0))

    return _lowered(lambda kind: kind.dtype, emit)


@_folding(_emit_minimum)
def smallest(vector: Array) -> Any:
    return vector.min()


@_folding(_emit_maximum)
def largest(vector: Array) -> Any:
    return vector.max()


@_folding(lambda builder, left, right: builder.add(left, right))
def total(integers: Array) -> int:
    return int(integers.sum())


@_folding(lambda builder, left, right: builder.fadd(left, right))
def double_total(doubles: Array) -> float:
    return float(doubles.sum())


def _emit_running_sums(builder: Any, vector: Any, before: Any) -> Any:
    for step in (1, 2, 4, 8):
        places = range(WIDTH - step, 2 * WIDTH - step)
        vector = builder.add(vector, _shuffled(builder, vector.type(None), vector, places))
    return builder.add(vector, _shuffled(builder, before, before, [WIDTH - 1] * WIDTH))


@_lowered(lambda *_: INTEGERS, _emit_running_sums)
def running_sums(integers: Array, before: Array) -> Array:
    """The cumulative sums, going on from the last of those `before`."""
    return integers.cumsum(dtype=np.int32) + before[-1]  # type: ignore[no-any-return]


@_lowered(
    lambda _: types.int64,
    lambda builder, flags: builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64)),
)
def as_bits(flags: Array) -> int:
    """Bit i is the flag in lane i."""
    return int(flags @ 2 ** np.arange(WIDTH))


@_lowered(lambda _: types.int64, lambda builder, word: builder.ctpop(word))
def count_bits(word: int) -> int:
    """How many bits of a 64-bit integer are set."""
    return int(np.int64(word).view(np.uint64)).bit_count()


@_lowered(lambda _: types.int64, lambda builder, word: builder.cttz(word, cgutils.true_bit))
def first_bit(word: int) -> int:
    """The place of the lowest bit that is set in a 64-bit integer, which must not be zero."""
    return (int(word) & -int(word)).bit_length() - 1


def _emit_choose(builder: Any, *values: Any) -> Any:
    chosen = builder.select(*values)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@_lowered(lambda flag, kind, other: kind if kind == other else None, _emit_choose)
def choose(flag: Any, chosen: Any, otherwise: Any) -> Any:
    """One of two numbers of the same type, without a branch that could be mispredicted."""
    return chosen if flag else otherwise
