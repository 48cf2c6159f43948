"""Splitting URLs into fields: the path, and each key and value of the query and the fragment.

A table of fields is an integer matrix with one row a field. It points into the URLs' bytes and
copies nothing. Each URL gives one path row, then a key row and a value row for each parameter.
"""

import string
from typing import TypeAlias

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    AMPERSAND,
    HASH,
    HEX_VALUE,
    IS_DIGIT,
    IS_LETTER,
    LOWER,
    PERCENT,
    QUESTION,
    SLASH,
    byte_set,
    constant,
    starts_with,
)
from urlsift.featurizer.kernels.jit import inline, kernel, lean_kernel
from urlsift.featurizer.kernels.memory import empty
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.kernels.wide import finder, marker, move

Fields: TypeAlias = Integers

# Columns: the URL's number, the part, the span of the parameter's name, and the field's own span.
ROW, PART, NAME_START, NAME_END, START, END = range(6)

PART_NAMES = ("path", "key", "value", "fragment", "user_agent", "referer")
PATH, KEY, VALUE, FRAGMENT, USER_AGENT, REFERER = range(len(PART_NAMES))

_IN_AUTHORITY = byte_set(string.ascii_letters + string.digits + "-._:@[]")
_IN_NAME = byte_set(string.ascii_letters + string.digits + "-._$[]")
_ENDS_PATH = byte_set("?#")
_next_path_end, _next_separator = finder(_ENDS_PATH), finder(byte_set("&#"))
_next_equals, _end_of_name = finder(byte_set("=")), finder(~_IN_NAME)
_entity_signs = marker(byte_set("#;"))
_AFTER_SCHEME = constant(b"://")
_LT, _GT, _QUOT = constant(b"&lt;"), constant(b"&gt;"), constant(b"&quot;")
_X = ord("x")


def split_urls(offsets: Integers, data: Bytes) -> Fields:
    """Return the fields of absolute URLs or request targets."""
    fields = empty(np.int64, _most_fields(offsets, data), 6)
    return fields[: _split(offsets, data, fields)]


@lean_kernel
def _most_fields(offsets: Integers, data: Bytes) -> int:
    separators = 0
    for at in range(np.uint64(offsets[0]), np.uint64(offsets[-1])):
        separators += (data[at] == AMPERSAND) | (data[at] == HASH) | (data[at] == QUESTION)
    return int(len(offsets) - 1 + 2 * separators)


@lean_kernel
def _split(offsets: Integers, data: Bytes, fields: Fields) -> int:
    count = 0
    for row in range(len(offsets) - 1):
        end = offsets[row + 1]
        start, at = path_span(data, offsets[row], end)
        _put(fields, count, row, PATH, start, start, start, at)
        count += 1
        part = VALUE
        while at < end:
            if data[at] == HASH:
                part = FRAGMENT
            start = at + 1
            name_end, at = parameter_span(data, start, end)
            # An `=` inside an injected key is part of the attack, not the start of a value.
            key_end = name_end if _is_name(data, start, name_end) else at
            _put(fields, count, row, KEY, start, name_end, start, key_end)
            _put(fields, count + 1, row, part, start, name_end, min(name_end + 1, at), at)
            count += 2
    return count


def whole_texts(offsets: Integers, part: int | Integers) -> Fields:
    """Return one field for each text, for what is not split, such as a header."""
    fields = np.zeros((len(offsets) - 1, 6), np.int64)
    fields[:, ROW] = np.arange(len(fields))
    fields[:, PART] = part
    fields[:, START] = offsets[:-1]
    fields[:, END] = offsets[1:]
    return fields


@lean_kernel
def longest_field(fields: Fields) -> int:
    """Return the length of the longest field."""
    longest = 0
    for field in range(len(fields)):
        longest = max(longest, fields[field, END] - fields[field, START])
    return longest


@kernel
def gather(data: Bytes, starts: Integers, ends: Integers) -> tuple[Integers, Bytes]:
    """Copy spans of `data` into a new column of texts."""
    offsets = np.zeros(len(starts) + 1, np.int64)
    for span in range(len(starts)):
        offsets[span + 1] = offsets[span] + ends[span] - starts[span]
    copied = np.empty(offsets[-1], np.uint8)
    for span in range(len(starts)):
        move(data, starts[span], ends[span], copied, offsets[span])
    return offsets, copied


@lean_kernel
def path_span(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return the span of the URL's path. A scheme and host that look tampered with stay in it."""
    at = start
    while at < end and IS_LETTER[data[at]]:
        at += 1
    if start < at <= start + len("https") and starts_with(data, at, end, _AFTER_SCHEME):
        at += len(_AFTER_SCHEME)
        while at < end and _IN_AUTHORITY[data[at]]:
            at += 1
        is_web = LOWER[data[start]] == ord("h")
        if is_web and (at == end or data[at] == SLASH or _ENDS_PATH[data[at]]):
            start = at
    at = _next_path_end(data, start, end)
    while at < end and not _separates(data, start, at, end):
        at = _next_path_end(data, at + 1, end)
    return start, at


@lean_kernel
def parameter_span(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return where the name of the parameter at `start` ends, and where its value ends."""
    at = _next_separator(data, start, end)
    while at < end and not _separates(data, start, at, end):
        at = _next_separator(data, at + 1, end)
    return _next_equals(data, start, at), at


@inline
def _separates(data: Bytes, start: int, at: int, end: int) -> bool:
    """Tell a separator from the `&` or `#` of an HTML entity that was sent unescaped."""
    may_be_entity = _entity_signs(data, at, min(at + len(_QUOT), end))
    return not may_be_entity or _is_no_entity(data, start, at, end)


@lean_kernel
def _is_no_entity(data: Bytes, start: int, at: int, end: int) -> bool:
    if data[at] == HASH:
        return at == start or not _is_numeric_entity(data, at - 1, end)
    return not (
        _is_numeric_entity(data, at, end)
        or starts_with(data, at, end, _LT)
        or starts_with(data, at, end, _GT)
        or starts_with(data, at, end, _QUOT)
    )


@inline
def _is_numeric_entity(data: Bytes, at: int, end: int) -> bool:
    return bool(
        at + 2 < end
        and data[at] == AMPERSAND
        and data[at + 1] == HASH
        and (IS_DIGIT[data[at + 2]] or LOWER[data[at + 2]] == _X)
    )


@inline
def _is_name(data: Bytes, at: int, end: int) -> bool:
    at = _end_of_name(data, at, end)
    while at + 2 < end and data[at] == PERCENT:
        if not _IN_NAME[(HEX_VALUE[data[at + 1]] * 16 + HEX_VALUE[data[at + 2]]) & 0xFF]:
            break
        at = _end_of_name(data, at + 3, end)
    return at >= end


@inline
def _put(
    fields: Fields, index: int, row: int, part: int, name: int, name_end: int, start: int, end: int
) -> None:
    fields[index, ROW], fields[index, PART] = row, part
    fields[index, NAME_START], fields[index, NAME_END] = name, name_end
    fields[index, START], fields[index, END] = start, end
