"""Finding the texts that JSON and base64 carry inside a field."""

import string

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    BACKSLASH,
    EQUALS,
    PLUS_OR_SPACE,
    QUOTE,
    byte_set,
    digit_values,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes

SHORTEST_BASE64 = 8  # characters; shorter words decode to text too often by chance
_SHORTEST_PADDED = SHORTEST_BASE64 - len("==")
_CONVINCING_TEXT = 18  # bytes of text after which a binary tail no longer discredits base64

_OPENS_JSON = byte_set("[{")
_BETWEEN_JSON_STRINGS = byte_set(b"[]{}:, \t\r\n\xff+-.0123456789Etruefalsn")
_JSON_ESCAPES = np.zeros(256, np.uint8)
_JSON_ESCAPES[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')

_ALPHANUMERIC = (string.ascii_uppercase + string.ascii_lowercase + string.digits).encode()
_BASE64_VALUE = digit_values(
    _ALPHANUMERIC + b"+/", _ALPHANUMERIC + b"-_", _ALPHANUMERIC + bytes([PLUS_OR_SPACE])
)
_FIRST_BASE64_SYMBOL = len(_ALPHANUMERIC)
_IS_PRINTABLE = byte_set(bytes(range(0x20, 0x7F)) + b"\t\r\n")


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
    while at < end and text[at] != QUOTE:
        at += 1
    start = write = at = at + 1
    while at < end and text[at] != QUOTE:
        escaped = _JSON_ESCAPES[text[at + 1]] if text[at] == BACKSLASH and at + 1 < end else 0
        text[write] = escaped or text[at]
        at, write = at + (2 if escaped else 1), write + 1
    return start, write, at + 1


@lean_kernel
def next_base64(text: Bytes, at: int, end: int, out: int) -> tuple[int, int]:
    """Decode the next base64 that holds text to `text[out:]`.

    Return the end of what was written, which is `out` if there was none, and where to go on.
    """
    at = _next_run(text, at, end)
    while at + SHORTEST_BASE64 <= end:
        written, stop, is_whole = _decode_text(text, at, end, out)
        is_padded = stop < end and text[stop] == EQUALS
        if (
            is_whole and stop - at + 2 * is_padded >= SHORTEST_BASE64
        ) or written - out >= _CONVINCING_TEXT:
            return written, stop
        # A slash or a dash may be the separator before the real start, as in a path.
        at = max(at, stop - 1)
        while at < end and 0 <= _BASE64_VALUE[text[at]] < _FIRST_BASE64_SYMBOL:
            at += 1
        at = _next_run(text, at + 1, end)
    return out, end


@inline
def _next_run(text: Bytes, at: int, end: int) -> int:
    """Skip the words that are too short for base64, without a branch for each."""
    run = 0
    while at < end and run < _SHORTEST_PADDED:
        run = run + 1 if _BASE64_VALUE[text[np.uint64(at)]] >= 0 else 0
        at += 1
    return at - run


@inline
def _closing_quote(text: Bytes, at: int, end: int) -> int:
    while at < end and text[np.uint64(at)] != QUOTE:
        at += 2 if text[np.uint64(at)] == BACKSLASH else 1
    return at


@inline
def _decode_text(text: Bytes, at: int, end: int, out: int) -> tuple[int, int, bool]:
    """Decode base64 for as long as it gives UTF-8 text, and tell whether all of it did."""
    bits = bit_count = continuations = 0
    is_text = True
    while is_text and at < end and _BASE64_VALUE[text[at]] >= 0:
        bits, bit_count, at = bits << 6 | _BASE64_VALUE[text[at]], bit_count + 6, at + 1
        if bit_count >= 8:
            bit_count -= 8
            byte = (bits >> bit_count) & 0xFF
            if continuations:
                is_text, continuations = byte & 0xC0 == 0x80, continuations - 1
            elif 0xC2 <= byte <= 0xF0:
                continuations = 1 + (byte >= 0xE0) + (byte >= 0xF0)
            else:
                is_text = _IS_PRINTABLE[byte]
            text[out] = byte
            out += is_text
    return out, at, is_text and continuations == 0
