"""Columns of hostile bytes as quoted JSON strings or CSV cells.

Both come out as valid UTF-8 with nothing that a terminal would obey. A byte that is not UTF-8
becomes `%XX`, as in `text.url_text`.
"""

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_buffers, from_buffers

_QUOTE, _APOSTROPHE, _BACKSLASH, _PERCENT, _SEMICOLON, _SPACE, _LETTER_U = b"\"'\\%; u"
_HEX_DIGITS = np.frombuffer(b"0123456789ABCDEF", np.uint8)
_FORMULA_STARTS = tuple(map(ord, "=+-@\uff1d\uff0b\uff0d\uff20"))  # plain and full-width
_MAX_GROWTH = 6  # bytes written for one byte read, as in \u0000
_INVALID = -1


def json_strings(texts: pa.Array) -> pa.BinaryArray:
    """Return each text as a JSON string. A null becomes an empty one."""
    return from_buffers(*_quote(*as_buffers(texts), False))


def csv_cells(texts: pa.Array) -> pa.BinaryArray:
    """Return each text as a one-line CSV cell that no spreadsheet takes for a formula."""
    return from_buffers(*_quote(*as_buffers(texts), True))


@kernel
def _quote(offsets: Integers, data: Bytes, for_csv: bool) -> tuple[Integers, Bytes]:
    rows = len(offsets) - 1
    out = np.empty(_MAX_GROWTH * (offsets[-1] - offsets[0]) + 3 * rows, np.uint8)
    bounds = np.zeros(rows + 1, np.int64)
    size = 0
    for row in range(rows):
        at, end = offsets[row], offsets[row + 1]
        size = _put(out, size, _QUOTE)
        if for_csv and _starts_formula(data, at, end):
            size = _put(out, size, _APOSTROPHE)
        while at < end:
            if _is_plain(data[at]):
                size = _put(out, size, data[at])
                at += 1
            elif for_csv:
                at, size = _put_csv_character(data, at, end, out, size)
            else:
                at, size = _put_json_character(data, at, end, out, size)
        size = _put(out, size, _QUOTE)
        bounds[row + 1] = size
    return bounds, out[:size]


@kernel
def _put_json_character(data: Bytes, at: int, end: int, out: Bytes, size: int) -> tuple[int, int]:
    code, length = _character(data, at, end)
    if code == _INVALID:
        return at + 1, _put_hex(out, _put(out, size, _PERCENT), data[at])
    if _is_control(code):
        size = _put(out, _put(out, size, _BACKSLASH), _LETTER_U)
        return at + length, _put_hex(out, _put_hex(out, size, code >> 8), code & 0xFF)
    if code in (_QUOTE, _BACKSLASH):
        size = _put(out, size, _BACKSLASH)
    for byte in range(at, at + length):
        size = _put(out, size, data[byte])
    return at + length, size


@kernel
def _put_csv_character(data: Bytes, at: int, end: int, out: Bytes, size: int) -> tuple[int, int]:
    code, length = _character(data, at, end)
    # Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
    opens_formula = code == _SEMICOLON and _starts_formula(data, at + 1, end)
    escaped = code == _INVALID or _is_control(code) or opens_formula
    if code == _QUOTE:
        size = _put(out, size, _QUOTE)
    for byte in range(at, at + length):
        if escaped:
            size = _put_hex(out, _put(out, size, _PERCENT), data[byte])
        else:
            size = _put(out, size, data[byte])
    return at + length, size


@kernel
def _starts_formula(data: Bytes, at: int, end: int) -> bool:
    while at < end and data[at] in (_SPACE, _QUOTE):
        at += 1
    return at < end and _character(data, at, end)[0] in _FORMULA_STARTS


@kernel
def _character(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return the code point at `at`, or `_INVALID`, and its length in bytes."""
    lead = np.int64(data[at]).item()
    if lead < 0x80:
        return lead, 1
    length = 2 if lead < 0xE0 else 3 if lead < 0xF0 else 4
    if not 0xC2 <= lead <= 0xF4 or at + length > end:
        return _INVALID, 1
    code = lead & (0x7F >> length)
    for following in range(at + 1, at + length):
        if data[following] & 0xC0 != 0x80:
            return _INVALID, 1
        code = code << 6 | data[following] & 0x3F
    smallest = 0x80 if length == 2 else 0x800 if length == 3 else 0x10000
    if not smallest <= code <= 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        return _INVALID, 1
    return code, length


@inline
def _is_plain(byte: int) -> bool:
    return _SPACE <= byte < 0x7F and byte != _QUOTE and byte != _BACKSLASH and byte != _SEMICOLON


@inline
def _is_control(code: int) -> bool:
    """Tell whether a character moves the cursor, ends a line or changes the text's direction."""
    is_layout = 0x200E <= code <= 0x200F or 0x2028 <= code <= 0x202E or 0x2066 <= code <= 0x2069
    return code < _SPACE or 0x7F <= code <= 0x9F or code == 0x061C or is_layout


@inline
def _put(out: Bytes, size: int, byte: int) -> int:
    out[size] = byte
    return size + 1


@inline
def _put_hex(out: Bytes, size: int, byte: int) -> int:
    out[size], out[size + 1] = _HEX_DIGITS[byte >> 4], _HEX_DIGITS[byte & 0xF]
    return size + 2
