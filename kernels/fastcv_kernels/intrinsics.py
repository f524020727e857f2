"""Two machine operations that Numba has no spelling for. They can be called from kernels only.

- `prefetch(array, index)` starts loading `array.flat[index]` into the cache.
- `load_word(data, index)` reads eight bytes of a uint8 array, at any alignment, as one int64.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any, pointer: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.bitcast(builder.gep(array.data, [arguments[1]]), pointer)


def _prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = _address(context, builder, signature, arguments, cgutils.voidptr_t)
        flag = ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, flag, flag, flag])
        function = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        # The flags: for reading; keep in every cache level; data, not code.
        builder.call(function, [address, flag(0), flag(3), flag(1)])

    return types.void(array, types.int64), emit


def _load_word(typing_context: Any, data: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, ir.IntType(64).as_pointer())
        return builder.load(address, align=1)

    return types.int64(data, types.int64), emit


prefetch = intrinsic(_prefetch)
load_word = intrinsic(_load_word)
