"""Decoding a field into the texts that an application might end up reading from it.

Escapes are undone layer by layer. JSON is replaced by its strings, and base64 that holds text
adds that text. Each result is a *piece*, and is decoded again in the same way.
"""

import numpy as np

from urlsift.featurizer.kernels.alphabet import PLUS, PLUS_OR_SPACE
from urlsift.featurizer.kernels.jit import inline, kernel, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.parsing.escapes import unescape
from urlsift.featurizer.parsing.wrappers import is_json, next_base64, next_json_string

MAX_LAYERS = 8  # of escapes and wrappers together, which keeps decoding linear in the length

PIECE_START, PIECE_END, _LAYER = range(3)


@kernel
def decoding_space(longest: int) -> tuple[Bytes, Integers]:
    """Return the `text` and `pieces` that `decode` needs for fields of up to `longest` bytes."""
    # Each layer of base64 adds at most three quarters of the one around it, and each piece
    # takes at least two bytes of the piece that holds it.
    return np.empty(4 * longest + 8, np.uint8), np.empty((2 * longest + 2, 3), np.int64)


@lean_kernel
def decode(data: Bytes, start: int, end: int, text: Bytes, pieces: Integers) -> int:
    """Decode one field into `text`, list the spans of its pieces, and return how many there are.

    A piece that was replaced by its JSON strings is left empty.
    """
    free = copy_field(data, start, end, text)
    count, index = _add(pieces, 0, 0, free, 0), 0
    while index < count:
        start, end = pieces[index, PIECE_START], pieces[index, PIECE_END]
        end, layer, holds_json = _unescape_until_json(text, start, end, pieces[index, _LAYER])
        pieces[index, PIECE_END] = start if holds_json else end
        at = start if layer < MAX_LAYERS else end
        while at < end:
            if holds_json:
                inner_start, inner_end, at = next_json_string(text, at, end)
            else:
                inner_start = free
                free, at = next_base64(text, at, end, free)
                inner_end = free
            if inner_end > inner_start:
                count = _add(pieces, count, inner_start, inner_end, layer + 1)
        index += 1
    return count


@lean_kernel
def unescape_fully(text: Bytes, start: int, end: int) -> int:
    """Undo up to `MAX_LAYERS` layers of escapes in place, and return the new end."""
    for _ in range(MAX_LAYERS):
        longer, end = end, unescape(text, start, end)
        if end == longer:
            break
    return end


@inline
def copy_field(data: Bytes, start: int, end: int, text: Bytes) -> int:
    """Copy a field to the start of `text`, ready for `unescape`, and return its length."""
    field = data[start:end]  # an index that cannot be negative lets the loop use SIMD
    for at in range(len(field)):
        byte = field[at]
        text[at] = PLUS_OR_SPACE if byte == PLUS else byte
    return end - start


@inline
def _unescape_until_json(text: Bytes, start: int, end: int, layer: int) -> tuple[int, int, bool]:
    # JSON is taken apart as soon as it appears: another layer could put quotes inside its strings.
    holds_json = False
    while layer < MAX_LAYERS:
        holds_json = is_json(text, start, end)
        shorter = end if holds_json else unescape(text, start, end)
        if shorter == end:
            break
        end, layer = shorter, layer + 1
    return end, layer, holds_json


@inline
def _add(pieces: Integers, count: int, start: int, end: int, layer: int) -> int:
    pieces[count, PIECE_START], pieces[count, PIECE_END], pieces[count, _LAYER] = start, end, layer
    return count + 1
