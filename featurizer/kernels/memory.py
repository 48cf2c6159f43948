"""The memory of large tables: getting it, reaching it in time, and giving it back."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

T = TypeVar("T", bound=np.generic)


def empty(dtype: type[T], *shape: int) -> NDArray[T]:
    """Like `np.empty`, but from Arrow's pool, which uses pages again and aligns to cache lines.

    NumPy gives large arrays back to the system, and a fresh page costs more than filling it.
    """
    return np.ndarray(shape, dtype, pa.allocate_buffer(math.prod(shape) * dtype().itemsize))


def prefer_small_pool() -> None:
    """Take the pool that keeps least of what several threads free, if Arrow has it."""
    if "jemalloc" in pa.supported_memory_backends():
        pa.set_memory_pool(pa.jemalloc_memory_pool())


def release_unused() -> None:
    """Give freed memory back to the system, or the next step's would come on top of it."""
    for backend in pa.supported_memory_backends():  # "system" is NumPy's too
        getattr(pa, f"{backend}_memory_pool")().release_unused()


def _prefetch(_: Any, array: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table = context.make_array(signature.args[0])(context, builder, arguments[0])
        offset = builder.mul(arguments[1], builder.extract_value(table.strides, 0))
        address = builder.gep(builder.bitcast(table.data, cgutils.voidptr_t), [offset])
        to_read, to_keep, as_data = map(cgutils.int32_t, (0, 3, 1))
        prototype = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        builder.call(fetch, [address, to_read, to_keep, as_data])

    return types.void(array, types.intp), emit


prefetch: Callable[[NDArray[Any], int | np.integer], None] = intrinsic(_prefetch)
"""Start to bring a row of an array into the processor's cache, without waiting for it."""
