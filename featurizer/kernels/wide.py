"""Working on many bytes at a time, for use inside kernels.

A loop over single bytes costs a mispredicted branch at the end of every short word. These
operations look at `WIDTH` bytes in one step, in LLVM's own terms, on any processor. They take
C-contiguous arrays. A search never reads outside its array, and `move` is checked as an index is.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from urlsift.featurizer.kernels.texts import Bytes

WIDTH = 32

Search: TypeAlias = Callable[[Bytes, int, int], int]
"""Takes a text and a span of it."""

_BYTE, _WORD, _MARKS = ir.IntType(8), ir.IntType(64), ir.IntType(WIDTH)
_BLOCK = ir.VectorType(_BYTE, WIDTH)


def marker(members: NDArray[np.bool_]) -> Search:
    """Return a function that has a bit for each of `members` in the first `WIDTH` of a span."""

    def marks(_: Any, text: Any, start: Any, end: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array, start, end = _span(context, builder, signature, arguments)
            found = _marks(builder, _load(builder, array, start), members)
            length = _clamp(builder, builder.sub(end, start))
            return builder.and_(found, builder.not_(builder.shl(_WORD(-1), length)))

        return types.intp(text, types.intp, types.intp), emit

    return intrinsic(marks)  # type: ignore[no-any-return]


def finder(members: NDArray[np.bool_]) -> Search:
    """Return a function that finds the first of `members` in a span, or else the span's end."""

    def find(_: Any, text: Any, start: Any, end: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            span = _span(context, builder, signature, arguments)
            return _search(builder, *span, lambda block: _marks(builder, block, members))

        return types.intp(text, types.intp, types.intp), emit

    return intrinsic(find)  # type: ignore[no-any-return]


def _find_either(_: Any, text: Any, start: Any, end: Any, one: Any, other: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def marks(block: Any) -> Any:
            alike = (builder.icmp_unsigned("==", block, _spread(builder, b)) for b in arguments[3:])
            return builder.zext(builder.bitcast(builder.or_(*alike), _MARKS), _WORD)

        return _search(builder, *_span(context, builder, signature, arguments), marks)

    return types.intp(text, types.intp, types.intp, types.uint8, types.uint8), emit


def _search(builder: Any, array: Any, start: Any, end: Any, marks: Callable[[Any], Any]) -> Any:
    """Emit the loop over blocks that ends at the first mark."""
    place = cgutils.alloca_once(builder, _WORD)
    builder.store(start, place)
    again, done = builder.append_basic_block(), builder.append_basic_block()
    builder.branch(again)
    builder.position_at_end(again)
    at = builder.load(place)
    found = marks(_load(builder, array, at))
    skipped = builder.cttz(builder.or_(found, _WORD(1 << WIDTH)), cgutils.true_bit)
    following = builder.add(at, _WORD(WIDTH))
    builder.store(following, place)
    is_over = builder.icmp_signed(">=", following, end)
    builder.cbranch(builder.or_(cgutils.is_true(builder, found), is_over), done, again)
    builder.position_at_end(done)
    return _least(builder, builder.add(at, skipped), end)


def _spread(builder: Any, byte: Any) -> Any:
    first = builder.insert_element(_BLOCK(ir.Undefined), byte, cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, WIDTH)(None))


def _load(builder: Any, array: Any, at: Any) -> Any:
    """Emit the load of `WIDTH` bytes, with zeros for those past the array's end."""
    source, left = builder.gep(array.data, [at]), builder.sub(array.nitems, at)
    before = builder.block
    with builder.if_then(builder.icmp_signed("<", left, _WORD(WIDTH)), likely=False):
        padded = builder.bitcast(cgutils.alloca_once_value(builder, _BLOCK(None)), source.type)
        cgutils.raw_memcpy(builder, padded, source, _clamp(builder, left), 1)
        near_end = builder.block
    address = builder.phi(source.type)
    address.add_incoming(source, before)
    address.add_incoming(padded, near_end)
    return builder.load(builder.bitcast(address, _BLOCK.as_pointer()), align=1)


def _clamp(builder: Any, length: Any) -> Any:
    """Emit a length's share of one block: from 0 to `WIDTH`."""
    positive = builder.select(builder.icmp_signed("<", length, _WORD(0)), _WORD(0), length)
    return _least(builder, positive, _WORD(WIDTH))


def _least(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed("<", one, other), one, other)


def _span(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any, Any]:
    return context.make_array(signature.args[0])(context, builder, arguments[0]), *arguments[1:3]


def _marks(builder: Any, block: Any, members: NDArray[np.bool_]) -> Any:
    """Emit one comparison for each range of members, or of other bytes if those are fewer."""
    is_inverted = bool(members[0] and members[-1])
    edges = np.flatnonzero(np.diff(members != is_inverted, prepend=False, append=False)).tolist()
    found = _MARKS(0)
    for first, after in zip(edges[::2], edges[1::2], strict=True):
        is_in = _is_between(builder, block, first, after)
        found = builder.or_(found, builder.bitcast(is_in, _MARKS))
    return builder.zext(builder.not_(found) if is_inverted else found, _WORD)


def _is_between(builder: Any, block: Any, first: int, after: int) -> Any:
    above = builder.sub(block, _BLOCK([first] * WIDTH))
    return builder.icmp_unsigned("<", above, _BLOCK([after - first] * WIDTH))


def _dot(_: Any, text: Any, at: Any, in_lower_case: Any, factors: Any, first: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, at, in_lower_case = _span(context, builder, signature, arguments)
        block, words = _load(builder, array, at), ir.VectorType(_WORD, WIDTH)
        is_capital = _is_between(builder, block, ord("A"), ord("Z") + 1)
        lower = builder.select(is_capital, builder.or_(block, _BLOCK([0x20] * WIDTH)), block)
        block = builder.zext(builder.select(in_lower_case, lower, block), words)
        table = context.make_array(signature.args[3])(context, builder, arguments[3])
        address = builder.bitcast(builder.gep(table.data, arguments[4:]), words.as_pointer())
        name, prototype = f"llvm.vector.reduce.add.v{WIDTH}i64", ir.FunctionType(_WORD, [words])
        total = cgutils.get_or_insert_function(builder.module, prototype, name)
        return builder.call(total, [builder.mul(block, builder.load(address, align=8))])

    return types.uint64(text, types.intp, types.boolean, factors, types.intp), emit


def _lowest(_: Any, marks: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.intp(types.intp), emit


def _move(_: Any, source: Any, start: Any, end: Any, target: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, start, end = _span(context, builder, signature, arguments)
        target = context.make_array(signature.args[3])(context, builder, arguments[3])
        addresses = builder.gep(target.data, arguments[4:]), builder.gep(source.data, [start])
        length = builder.sub(end, _least(builder, start, end))
        stop = builder.add(arguments[4], length)
        if context.enable_boundscheck:
            for place, last in ((start, end), (end, source.nitems), (stop, target.nitems)):
                cgutils.do_boundscheck(context, builder, place, builder.add(last, _WORD(1)))
        cgutils.raw_memmove(builder, *addresses, length, 1)
        return stop

    return types.intp(source, types.intp, types.intp, target, types.intp), emit


dot: Callable[[Bytes, int, bool, NDArray[np.uint64], int], np.uint64] = intrinsic(_dot)
"""Return the sum of `WIDTH` bytes from a place, times as many factors from the one named."""
find_either: Callable[[Bytes, int, int, int, int], int] = intrinsic(_find_either)
"""Return where one of two bytes first stands in a span, or else the span's end."""
lowest: Callable[[int], int] = intrinsic(_lowest)
"""Return the place of the first of some marks."""
move: Callable[[Bytes, int, int, Bytes, int], int] = intrinsic(_move)
"""Copy a span to a place in a target, even within one array, and return where it ends there."""
