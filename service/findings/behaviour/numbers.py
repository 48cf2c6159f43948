"""The numbers in URLs that may be ids: `/invoice/1042.pdf`, `/order/A-77`, `?user=5`."""

from functools import cache
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.alphabet import (
    AMPERSAND,
    DOT,
    EQUALS,
    IS_DIGIT,
    LOWER,
    QUESTION,
    ZERO,
    byte_set,
)
from urlsift.featurizer.kernels.hashing import HASH_SEED, Ids, Mask, mix, roll
from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_buffers

_ENDS_SEGMENT, _ENDS_VALUE = byte_set("/?"), byte_set("&=")
_MAX_PER_URL = 3
_MAX_DIGITS = 15
_MAX_PREFIX = 10  # as in `invoice-1042`
_MAX_EXTENSION = 5


class Numbers(NamedTuple):
    rows: Integers
    templates: Ids  # of the path without its numbers, and the number's place in the URL
    names: Ids  # of the parameter, or of the path's segment before the number
    values: Integers

    def where(self, mask: Mask) -> Self:
        return type(self)(
            self.rows[mask], self.templates[mask], self.names[mask], self.values[mask]
        )


def numbers_in(urls: pa.Array, wanted: Mask) -> Numbers:
    room = _MAX_PER_URL * len(urls)
    rows, values = np.empty((2, room), np.int64)
    templates, names = np.empty((2, room), np.uint64)
    size = _find_numbers(*as_buffers(urls), wanted, rows, templates, names, values)
    return Numbers(rows[:size], templates[:size], names[:size], values[:size])


@cache
def name_ids(names: tuple[str, ...]) -> Ids:
    urls = pa.array([f"/?{name}=1" for name in names])
    return numbers_in(urls, np.ones(len(urls), np.bool_)).names


@lean_kernel
def _find_numbers(
    offsets: Integers,
    data: Bytes,
    wanted: Mask,
    rows: Integers,
    templates: Ids,
    names: Ids,
    values: Integers,
) -> int:
    size = 0
    for row in range(len(wanted)):
        if not wanted[row]:
            continue
        start, end, first = offsets[row], offsets[row + 1], size
        path, name, piece, in_query = HASH_SEED, HASH_SEED, HASH_SEED, False
        for at in range(start, end + 1):
            byte = data[at] if at < end else AMPERSAND
            if at < end and not (_ENDS_VALUE[byte] if in_query else _ENDS_SEGMENT[byte]):
                piece = roll(piece, LOWER[byte])
                continue
            value = -1
            if at > start and byte != EQUALS:
                value = _value(data, start, at)
            if value >= 0 and size - first < _MAX_PER_URL:
                rows[size], names[size], values[size] = row, name, value
                templates[size] = name if in_query else path
                size += 1
            if not in_query and at > start:
                path = mix(path, piece if value < 0 else HASH_SEED)
            name = piece if value < 0 else HASH_SEED
            start, piece, in_query = at + 1, HASH_SEED, in_query or byte == QUESTION
        for number in range(first, size):
            templates[number] = mix(mix(path, templates[number]), 0)
    return size


@lean_kernel
def _value(data: Bytes, start: int, end: int) -> int:
    """Return the one number in a short text, or -1. `v2` is a version, and `page-2` a page."""
    at = start
    while at < end and at - start <= _MAX_PREFIX and not IS_DIGIT[data[at]]:
        at += 1
    first, value = at, 0
    while at < end and at - first < _MAX_DIGITS and IS_DIGIT[data[at]]:
        value = 10 * value + data[at] - ZERO
        at += 1
    is_whole = at == end or (
        data[at] == DOT and end - at <= _MAX_EXTENSION and not IS_DIGIT[data[end - 1]]
    )
    return value if at > first and is_whole and (first == start or at - first > 2) else -1
