"""The text and numbers in a field's spans, with the log's own escaping undone."""

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import (
    BACKSLASH,
    DOT,
    HASH,
    HEX_VALUE,
    IS_LETTER,
    PERCENT,
    PLUS,
    QUESTION,
    QUOTE,
    SPACE,
    ZERO,
)
from urlsift.featurizer.kernels.jit import inline, kernel, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.kernels.wide import move
from urlsift.featurizer.parsing.escapes import write_utf8
from urlsift.service.logs.text.lines import COMMA, DASH, NINE, Escaping, Spans, find

MISSING = -1
_MAX_DIGITS = 18
_LOWER_U, _LOWER_X = b"ux"
_NO_MARKER = 256
_MARKER_OF = {
    **dict.fromkeys([Escaping.BACKSLASH, Escaping.JSON, Escaping.JSON_PERCENT], BACKSLASH),
    Escaping.HASH: HASH,
    Escaping.PERCENT: PERCENT,
    Escaping.QUOTES: QUOTE,
}
_MARKERS = np.array([_MARKER_OF.get(escaping, _NO_MARKER) for escaping in Escaping])
_ESCAPE_LETTERS, _ESCAPED_BYTES = tuple(b'"\\/=bfnrtv'), tuple(b'"\\/=\b\f\n\r\t\v')
_RARE_LETTERS = tuple(b"bfv")  # Before a letter, more likely a folder's name than an escape.
# Besides control and non-ASCII bytes. Any other %XX in CloudFront's log is the client's own.
_CLOUDFRONT_ENCODES = tuple(b" <>\"#%{}|\\^~[]`'")


@kernel
def unescape(data: Bytes, spans: Spans, escaping: NDArray[np.uint8]) -> tuple[Integers, Bytes]:
    """Copy the spans out as `(offsets, data)`."""
    offsets = np.zeros(len(escaping) + 1, np.int64)
    capacity = 0
    for row in range(len(escaping)):
        capacity += spans[1, row] - spans[0, row]
    out = np.empty(capacity, np.uint8)
    size = 0
    for row in range(len(escaping)):
        start, end = spans[0, row], spans[1, row]
        marker = _MARKERS[escaping[row]]
        if start == end:
            offsets[row + 1] = size
            continue
        move(data, start, end, out, size)
        markers = marker != _NO_MARKER and find(data, start, end, marker) < end
        if markers and escaping[row] == Escaping.BACKSLASH.value:
            markers = _is_escaped(data, start, end)
        if not markers:
            size += end - start
        elif marker == QUOTE:
            size = _unquote(data, start, end, out, size)
        else:
            size = _decode(data, start, end, marker, out, size)
        if escaping[row] == Escaping.JSON_PERCENT.value:
            size = _decode(
                out, offsets[row], size, _MARKERS[Escaping.PERCENT.value], out, offsets[row]
            )
        offsets[row + 1] = size
    return offsets, out[:size]


@lean_kernel
def _is_escaped(data: Bytes, at: int, end: int) -> bool:
    r"""Whether every backslash begins an escape. In `..\..\boot.ini` they are the client's own."""
    has_escape = False
    while at < end:
        length = 1
        if data[at] == BACKSLASH:
            length = _backslash_escape(data, at, end)[1]
            if length == 1:
                return has_escape and end - at < 4  # The line may have been cut in an escape.
            is_rare = data[at + 1] in _RARE_LETTERS and at + 2 < end and IS_LETTER[data[at + 2]]
            has_escape |= not is_rare
        at += length
    return has_escape


@lean_kernel
def _unquote(data: Bytes, start: int, end: int, out: Bytes, size: int) -> int:
    """Replace the copy at `out[size:]` with the inside of its quotes, if it is a quoted cell."""
    if data[start] != QUOTE or data[end - 1] != QUOTE or start == end - 1:
        return size + end - start
    at = start + 1
    while at < end - 1:
        out[size] = data[at]
        size += 1
        at += 2 if data[at] == QUOTE and data[at + 1] == QUOTE else 1
    return size


@lean_kernel
def _decode(data: Bytes, at: int, end: int, marker: int, out: Bytes, size: int) -> int:
    while at < end:
        stop = find(data, at, end, marker)
        at, size = stop, move(data, at, stop, out, size)
        if at == end:
            break
        value, length = data[at], 1
        if marker == BACKSLASH:
            value, length = _backslash_escape(data, at, end)
        else:
            code = _hex(data, at + 1, 2, end)
            if code != MISSING and (
                marker == HASH or not SPACE <= code < 127 or code in _CLOUDFRONT_ENCODES
            ):
                value, length = code, 3
        if length > 4:
            size = write_utf8(out, size, value)
        else:
            out[size] = value
            size += 1
        at += length
    return size


@inline
def _backslash_escape(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return the byte or code point that an escape stands for, and the escape's length."""
    letter = data[at + 1] if at + 1 < end else 0
    unit = _hex(data, at + 2, 4 if letter == _LOWER_U else 2, end)
    if letter == _LOWER_X and unit != MISSING:
        return unit, 4
    if letter == _LOWER_U and unit != MISSING:
        low = _hex(data, at + 8, 4, end)
        is_pair = unit >> 10 == 0x36 and low >> 10 == 0x37
        if is_pair and data[at + 6] == BACKSLASH and data[at + 7] == _LOWER_U:
            return 0x10000 + ((unit & 0x3FF) << 10 | low & 0x3FF), 12
        return unit, 6
    for index in range(len(_ESCAPE_LETTERS)):
        if letter == _ESCAPE_LETTERS[index]:
            return _ESCAPED_BYTES[index], 2
    return BACKSLASH, 1


@inline
def _hex(data: Bytes, start: int, digits: int, end: int) -> int:
    if start + digits > end:
        return MISSING
    value = 0
    for at in range(start, start + digits):
        if HEX_VALUE[data[at]] < 0:
            return MISSING
        value = value * 16 + HEX_VALUE[data[at]]
    return value


@kernel
def make_printable(data: Bytes) -> None:
    """Replace all but printable ASCII, in text that has no reason to hold anything else."""
    for at in range(len(data)):
        data[at] = data[at] if SPACE <= data[at] < 127 else QUESTION


@kernel
def numbers(data: Bytes, spans: Spans) -> Integers:
    """Read whole numbers, also as spreadsheets write them: `"1,024"` or `200.0`."""
    values = np.full(spans.shape[1], MISSING, np.int64)
    for row in range(len(values)):
        value = digits = 0
        for at in range(spans[0, row], spans[1, row]):
            byte = data[np.uint64(at)]
            if ZERO <= byte <= NINE:
                value = value * 10 + byte - ZERO
                digits += 1
            elif byte == DOT and at + 2 == spans[1, row] and data[at + 1] == ZERO:
                break
            elif byte not in (SPACE, QUOTE, PLUS, COMMA):
                digits = 0
                break
        if 0 < digits <= _MAX_DIGITS:
            values[row] = value
    return values


@kernel
def clear_dashes(data: Bytes, spans: Spans) -> None:
    """Empty the spans that hold `-`, which is how logs write a missing value."""
    for row in range(spans.shape[1]):
        if spans[1, row] == spans[0, row] + 1 and data[spans[0, row]] == DASH:
            spans[1, row] = spans[0, row]


@kernel
def pluses_to_spaces(data: Bytes, spans: Spans, first: int, last: int) -> None:
    """Undo, in place, how IIS writes a space. Of `++` the second is a plus: `; +http://...`."""
    for row in range(first, last):
        for at in range(spans[0, row], spans[1, row]):
            if data[at] == PLUS and (at == spans[0, row] or data[at - 1] != SPACE):
                data[at] = SPACE
