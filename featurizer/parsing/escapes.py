"""Undoing one layer of escapes: percent, HTML entity, backslash and disguised UTF-8.

Each reader takes a position and returns `(code point, bytes read)`, with 0 bytes read where no
escape of its kind stands. A malformed escape is therefore left as it is.
"""

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    AMPERSAND,
    BACKSLASH,
    DOT,
    HASH,
    HEX_VALUE,
    IS_LETTER,
    LOWER,
    PERCENT,
    SEMICOLON,
    SLASH,
    ZERO,
    byte_set,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes
from urlsift.featurizer.kernels.wide import WIDTH, lowest, marker, move

_U, _X, _OPEN_BRACE, _CLOSE_BRACE = b"ux{}"
_LAST_CODE_POINT = 0x10FFFF
_RAW_BYTE = 1 << 24  # marks a code that is written as one byte, not as UTF-8

_ENTITIES = {
    "amp": "&", "apos": "'", "bsol": "\\", "colon": ":", "comma": ",", "equals": "=",
    "grave": "`", "gt": ">", "lpar": "(", "lt": "<", "nbsp": " ", "newline": "\n", "num": "#",
    "period": ".", "quot": '"', "rpar": ")", "semi": ";", "sol": "/", "tab": "\t",
}  # fmt: skip
_LONGEST_ENTITY = max(map(len, _ENTITIES))
_ENTITY_NAMES = np.array([int.from_bytes(name.encode()) for name in _ENTITIES])
_ENTITY_CODES = np.array([ord(character) for character in _ENTITIES.values()])

# Characters that some servers map to ASCII. Only those that attacks need are folded, because
# full-width commas and brackets are ordinary in East Asian text.
_LOOKALIKES = {
    0xFF02: '"', 0xFF07: "'", 0xFF0E: ".", 0xFF0F: "/", 0xFF1C: "<", 0xFF1E: ">", 0xFF3C: "\\",
    0x02BC: "'", 0x2215: "/", 0x2216: "\\",
}  # fmt: skip
_LOOKALIKE_CODES = np.array(list(_LOOKALIKES))
_LOOKALIKE_ASCII = np.array([ord(character) for character in _LOOKALIKES.values()])
_WORTH_DISGUISING = byte_set("\"'./<>\\")

_openers = marker(byte_set(b"%&\\\xc0\xc1\xca\xe0\xe2\xef\xf0\xf8\xfc"))
# A zero is common and seldom starts an escape, so it counts only before an `x`.
_zeros, _exes = marker(byte_set("0")), marker(byte_set("xX"))


@lean_kernel
def unescape(text: Bytes, start: int, end: int) -> int:
    """Undo one layer of escapes in place and return the new end, which is `end` if none stood."""
    read = write = block = start
    while block < end:
        marks = _openers(text, block, end) | _zeros(text, block, end) & _exes(text, block + 1, end)
        while marks:
            at, marks = block + lowest(marks), marks & marks - 1
            if at < read:
                continue
            if text[np.uint64(at)] == PERCENT:
                code, width = _read_numbered(text, at, end, 1)
            else:
                code, width = _read_uncommon(text, at, end)
            if width == 0:
                continue
            write, read = move(text, read, at, text, write), at + width
            if code & _RAW_BYTE:
                text[np.uint64(write)] = code & 0xFF
                write += 1
            else:
                write = write_utf8(text, write, code)
        block += WIDTH
    return end if read == start else move(text, read, end, text, write)


@inline
def _read_uncommon(text: Bytes, at: int, end: int) -> tuple[int, int]:
    if at + 2 > end:
        return 0, 0
    if text[at] == ZERO:
        return _read_path_hex(text, at, end)
    if text[at] == BACKSLASH:
        return _read_backslash(text, at, end)
    if text[at] == AMPERSAND:
        return _read_entity(text, at, end)
    return _read_disguised_utf8(text, at, end)


@inline
def _read_numbered(text: Bytes, at: int, end: int, prefix: int) -> tuple[int, int]:
    """Read two hex digits after `prefix` bytes, or `u` and four hex digits after one."""
    if at + prefix + 2 <= end:
        first = np.uint64(at + prefix)
        high, low = HEX_VALUE[text[first]], HEX_VALUE[text[first + np.uint64(1)]]
        if high >= 0 and low >= 0:
            return _RAW_BYTE | (high * 16 + low), prefix + 2
    if at + 6 <= end and LOWER[text[at + 1]] == _U:
        code, digits = _read_number(text, at + 2, at + 6, 16)
        if digits == 4:
            return code, 6
    return 0, 0


@lean_kernel
def _read_backslash(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read JavaScript's `\\x3c`, `\\u003c`, `\\u{3c}` or `\\074`."""
    letter = LOWER[text[at + 1]]
    if letter == _X:
        return _read_numbered(text, at, end, 2)
    if letter != _U:
        code, digits = _read_number(text, at + 1, min(at + 4, end), 8)
        return (code, 4) if digits == 3 and code < 0x80 else (0, 0)
    if at + 2 < end and text[at + 2] == _OPEN_BRACE:
        code, digits = _read_number(text, at + 3, end, 16)
        is_closed = digits > 0 and at + 3 + digits < end and text[at + 3 + digits] == _CLOSE_BRACE
        return (code, digits + 4) if is_closed else (0, 0)
    return _read_numbered(text, at, end, 1)


@lean_kernel
def _read_path_hex(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read `0x2e`, `0x2f` or `0x5c`, which traversal fuzzers write for a dot or a slash."""
    code, digits = _read_number(text, at + 2, min(at + 4, end), 16)
    return (code, 4) if digits == 2 and code in (DOT, SLASH, BACKSLASH) else (0, 0)


@lean_kernel
def _read_entity(text: Bytes, at: int, end: int) -> tuple[int, int]:
    if text[at + 1] == HASH:
        is_hex = at + 2 < end and LOWER[text[at + 2]] == _X
        first = at + 2 + is_hex
        code, digits = _read_number(text, first, end, 16 if is_hex else 10)
        stop = first + digits
        closed = stop < end and text[stop] == SEMICOLON
        return (code, stop + closed - at) if digits else (0, 0)
    name, stop = 0, at + 1
    while stop < min(end, at + 1 + _LONGEST_ENTITY) and IS_LETTER[text[stop]]:
        name, stop = name << 8 | LOWER[text[stop]], stop + 1
    if stop < end and text[stop] == SEMICOLON:
        for entity in range(len(_ENTITY_NAMES)):
            if _ENTITY_NAMES[entity] == name:
                return _ENTITY_CODES[entity], stop + 1 - at
    return 0, 0


@lean_kernel
def _read_disguised_utf8(text: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read an overlong form or a look-alike of an ASCII character, as lax decoders do."""
    lead = int(text[at])
    width = 2 + (lead >= 0xE0) + (lead >= 0xF0) + (lead >= 0xF8) + (lead >= 0xFC)
    if at + width > end:
        return 0, 0
    code = lead & (0x7F >> width)
    for step in range(1, width):
        code = code << 6 | text[at + step] & 0x3F
    code = _fold_lookalike(code)
    return (code, width) if code < 0x80 and _WORTH_DISGUISING[code] else (0, 0)


@inline
def _fold_lookalike(code: int) -> int:
    for lookalike in range(len(_LOOKALIKE_CODES)):
        if _LOOKALIKE_CODES[lookalike] == code:
            code = _LOOKALIKE_ASCII[lookalike]
    return code


@lean_kernel
def _read_number(text: Bytes, start: int, end: int, base: int) -> tuple[int, int]:
    number, at = 0, start
    while at < end and 0 <= HEX_VALUE[text[at]] < base:
        number, at = min(number * base + HEX_VALUE[text[at]], _LAST_CODE_POINT), at + 1
    return number, at - start


@lean_kernel
def write_utf8(text: Bytes, at: int, code: int) -> int:
    """Write a code point, even a lone surrogate, and return where it ends."""
    if code < 0x80:
        text[at] = code
        return at + 1
    width = 2 + (code >= 0x800) + (code >= 0x10000)
    text[at] = (0xF00 >> width) & 0xFF | code >> 6 * (width - 1)
    for step in range(1, width):
        text[at + step] = 0x80 | (code >> 6 * (width - 1 - step)) & 0x3F
    return at + width
