"""Finding the texts that JSON and base64 carry inside a field."""

import string

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    EQUALS,
    PLUS_OR_SPACE,
    QUOTE,
    byte_set,
    digit_values,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes
from urlsift.featurizer.kernels.wide import WIDTH, finder, lowest, marker, move

SHORTEST_BASE64 = 8  # characters; shorter words decode to text too often by chance
_SHORTEST_PADDED = SHORTEST_BASE64 - len("==")
_STEP = WIDTH - _SHORTEST_PADDED  # so that the shortest run is seen whole
_CONVINCING_TEXT = 18  # bytes of text after which a binary tail no longer discredits base64

_OPENS_JSON = byte_set("[{")
_BETWEEN_JSON_STRINGS = byte_set(b"[]{}:, \t\r\n\xff+-.0123456789Etruefalsn")
_JSON_ESCAPES = np.zeros(256, np.uint8)
_JSON_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')

_ALPHANUMERIC = (string.ascii_uppercase + string.ascii_lowercase + string.digits).encode()
_BASE64_VALUE = digit_values(
    _ALPHANUMERIC + b"+/", _ALPHANUMERIC + b"-_", _ALPHANUMERIC + bytes([PLUS_OR_SPACE])
)
_base64_digits, _alphanumerics = marker(_BASE64_VALUE >= 0), marker(byte_set(_ALPHANUMERIC))
_next_quote, _next_in_string = finder(byte_set('"')), finder(byte_set('"\\'))

# Reading UTF-8 text: the state is the number of continuation bytes that are due.
_NO_TEXT = 4
_AFTER_BYTE = np.full((_NO_TEXT + 1, 256), _NO_TEXT, np.uint8)
_AFTER_BYTE[0, [*b"\t\r\n", *range(0x20, 0x7F)]] = 0
_AFTER_BYTE[0, 0xC2:0xE0], _AFTER_BYTE[0, 0xE0:0xF0], _AFTER_BYTE[0, 0xF0] = 1, 2, 3
_AFTER_BYTE[1:_NO_TEXT, 0x80:0xC0] = [[0], [1], [2]]


@lean_kernel
def is_json(text: Bytes, start: int, end: int) -> bool:
    """Tell whether a span is a JSON array or object with nothing but data between its strings."""
    if end - start < 2 or not _OPENS_JSON[text[start]]:
        return False
    at, strings = start, 0
    while at < end:
        if text[at] == QUOTE:
            at, strings = _closing_quote(text, at + 1, end), strings + 1
        elif not _BETWEEN_JSON_STRINGS[text[at]]:
            return False
        at += 1
    return at == end and strings > 0


@lean_kernel
def next_json_string(text: Bytes, at: int, end: int) -> tuple[int, int, int]:
    """Unquote the next string in place. Return its span, which may be empty, and what follows."""
    start = write = at = _next_quote(text, at, end) + 1
    while at < end:
        stop = _next_in_string(text, at, end)
        write, at = move(text, at, stop, text, write) if write < at else stop, stop
        if at == end or text[at] == QUOTE:
            break
        escaped = _JSON_ESCAPES[text[at + 1]] if at + 1 < end else 0
        text[write] = escaped or text[at]
        at, write = at + (2 if escaped else 1), write + 1
    return start, write, at + 1


@lean_kernel
def next_base64(text: Bytes, at: int, end: int, out: int) -> tuple[int, int]:
    """Decode the next base64 that holds text to `text[out:]`.

    Return the end of what was written, which is `out` if there was none, and where to go on.
    """
    follows_word = 0
    while at + SHORTEST_BASE64 <= end:
        digits, words = _base64_digits(text, at, end), _alphanumerics(text, at, end)
        # A slash or a dash may be the separator before the real start, as in a path.
        starts = ~(words << 1 | follows_word) & (1 << _STEP) - 1
        for step in range(_SHORTEST_PADDED):
            starts &= digits >> step
        while starts:
            start, starts = at + lowest(starts), starts & starts - 1
            if start + SHORTEST_BASE64 > end or not _begins_text(text, start):
                continue
            written, stop, is_whole = _decode_text(text, start, end, out)
            length = stop - start + 2 * (stop < end and text[stop] == EQUALS)
            if (is_whole and length >= SHORTEST_BASE64) or written - out >= _CONVINCING_TEXT:
                return written, stop
        at, follows_word = at + _STEP, words >> _STEP - 1 & 1
    return out, end


@inline
def _closing_quote(text: Bytes, at: int, end: int) -> int:
    while at < end:
        at = _next_in_string(text, at, end)
        if at == end or text[at] == QUOTE:
            break
        at += 2
    return at


@inline
def _begins_text(text: Bytes, at: int) -> bool:
    """Rule out most words by their first three bytes, without a branch for each."""
    bits = state = 0
    for step in range(4):
        bits = bits << 6 | _BASE64_VALUE[text[np.uint64(at + step)]]
    for step in range(3):
        state = _AFTER_BYTE[state, bits >> 16 - 8 * step & 0xFF]
    return state != _NO_TEXT


@inline
def _decode_text(text: Bytes, at: int, end: int, out: int) -> tuple[int, int, bool]:
    """Decode base64 for as long as it gives UTF-8 text, and tell whether all of it did."""
    bits = bit_count = state = 0
    while state != _NO_TEXT and at < end and _BASE64_VALUE[text[at]] >= 0:
        bits, bit_count, at = bits << 6 | _BASE64_VALUE[text[at]], bit_count + 6, at + 1
        if bit_count >= 8:
            bit_count -= 8
            text[out] = byte = (bits >> bit_count) & 0xFF
            state = _AFTER_BYTE[state, byte]
            out += state != _NO_TEXT
    return out, at, state == 0
