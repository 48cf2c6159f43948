"""Rows of sixteen floats as SIMD values, for use inside kernels.

numba unrolls a loop this short into scalar code, which makes scoring and training several times
slower. These four operations say in LLVM's own terms what the loop would have said. They expect
C-contiguous float32 matrices with `LANES` columns.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("lanes")
register_model(_LanesType)(lambda manager, type_: models.PrimitiveModel(manager, type_, _VECTOR))


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(matrix.data, _VECTOR.as_pointer()), [arguments[1]])


def _load(_: Any, matrix: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _lanes(matrix, types.intp), emit


def _store(_: Any, matrix: Any, row: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.void(matrix, types.intp, _lanes), emit


def _add_scaled(_: Any, base: Any, value: Any, factor: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), arguments[2], ir.IntType(32)(0))
        everywhere = ir.VectorType(ir.IntType(32), LANES)(None)
        factors = builder.shuffle_vector(first, first, everywhere)
        return builder.fadd(arguments[0], builder.fmul(arguments[1], factors))

    return _lanes(_lanes, _lanes, types.float32), emit


def _highest(_: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"llvm.vector.reduce.fmax.v{LANES}f32"
        prototype = ir.FunctionType(ir.FloatType(), [_VECTOR])
        reduce = cgutils.get_or_insert_function(builder.module, prototype, name)
        return builder.call(reduce, arguments, fastmath=("nnan",))

    return types.float32(_lanes), emit


load: Callable[[Any, int], object] = intrinsic(_load)
"""Return `matrix[row]`."""
store: Callable[[Any, int, object], None] = intrinsic(_store)
"""Set `matrix[row]` to a value."""
add_scaled: Callable[[object, object, float], object] = intrinsic(_add_scaled)
"""Return `base + value * factor`."""
highest: Callable[[object], float] = intrinsic(_highest)
"""Return the greatest of the lanes."""
