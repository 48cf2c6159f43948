"""JSON arrays and indented objects, rewritten as they stream by to have a record on each line."""

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from urlsift.featurizer.kernels.alphabet import BACKSLASH, QUOTE, SPACE
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.service.logs.text.blocks import peek
from urlsift.service.logs.text.lines import (
    BYTE_ORDER_MARK,
    CLOSE_BRACKET,
    CLOSE_OBJECT,
    COMMA,
    NEWLINE,
    OPEN_BRACKET,
    OPEN_OBJECT,
)

# An array of records or strings, an object that goes on past its first line, or objects back to
# back. A log line may begin with a bracket too, but then a time follows.
_DOCUMENT = re.compile(
    rb"""\s*(\[\s*([{"\]]|$)|\{([^\n]*[,{\[])?[ \r]*\n[\s"]|\{[^\n]*\}\{"[\w@])"""
)
_AS_MESSAGE = tuple(b'{"message":')


def is_document(start: bytes) -> bool:
    """Whether an input that begins so is JSON whose records are not one to a line."""
    return bool(_DOCUMENT.match(start.removeprefix(BYTE_ORDER_MARK)))


def one_record_a_line(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks, rewritten if they are such a document."""
    first, whole = peek(chunks)
    if not is_document(first):
        yield from whole
        return
    rest = itertools.islice(whole, 1, None)
    state = np.zeros(3, np.int64)
    for chunk in itertools.chain([first.removeprefix(BYTE_ORDER_MARK)], rest):
        yield _break_lines(np.frombuffer(bytearray(chunk), np.uint8), state).tobytes()


@kernel
def _break_lines(data: Bytes, state: Integers) -> Bytes:
    """Drop what lies between records, and make a string in the array a record's `message`."""
    depth, in_string, is_escaped = state[0], state[1] != 0, state[2] != 0
    out = np.empty(2 * len(data) + (data == QUOTE).sum() * len(_AS_MESSAGE), np.uint8)
    size = 0
    for byte in data:
        is_between = byte <= SPACE or byte in (COMMA, OPEN_BRACKET, CLOSE_BRACKET)
        if depth == 0 and not in_string and is_between:
            continue
        if depth == 0 and not in_string and byte == QUOTE:
            for letter in _AS_MESSAGE:
                out[size] = letter
                size += 1
        out[size] = SPACE if byte == NEWLINE else byte
        size += 1
        if in_string:
            in_string = is_escaped or byte != QUOTE
            is_escaped = not is_escaped and byte == BACKSLASH
        else:
            in_string = byte == QUOTE
            depth = max(0, depth + (byte == OPEN_OBJECT) - (byte == CLOSE_OBJECT))
        if depth == 0 and not in_string and byte in (QUOTE, CLOSE_OBJECT):
            out[size] = NEWLINE
            size += 1
    state[0], state[1], state[2] = depth, in_string, is_escaped
    return out[:size]
