"""JSON arrays, batches and indented objects, rewritten as they stream by to a record a line."""

import itertools
import re
from collections.abc import Iterable, Iterator

import numpy as np

from urlsift.featurizer.kernels.alphabet import BACKSLASH, QUOTE, SPACE, byte_set, constant
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.kernels.wide import finder, move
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
# An object that holds the records in a list: OpenTelemetry's, Azure's, CloudWatch's or a search's.
_OPENTELEMETRY = re.compile(rb'\s*\{\s*"resource_?[lL]ogs"\s*:')
_LIST = re.compile(
    rb'"(log_?records|records|logevents|events|hits|logs|entries|results?|requests|items|data)"'
    rb"\s*:\s*\[\s*\{",
    re.IGNORECASE,
)
# The first sign of a request, or else the end of a first record.
_REQUEST = re.compile(rb'"(?:\\?/|https?:|[A-Z]+ \\?/|(?:log|message|method)"\s*:)|\}\s*\n\{')
_SEARCHED_BYTES = 64 * 1024
_AS_MESSAGE = constant(b'{"message":')
_next_in_string = finder(byte_set('"\\\n'))


def is_document(start: bytes) -> bool:
    """Whether an input that begins so is JSON whose records are not one to a line."""
    return bool(_DOCUMENT.match(start.removeprefix(BYTE_ORDER_MARK)) or list_key(start))


def list_key(start: bytes) -> bytes:
    """Return the key under which an input that begins so lists its records, if it does."""
    start = start[:_SEARCHED_BYTES].removeprefix(BYTE_ORDER_MARK)
    if _OPENTELEMETRY.match(start):
        return b"log_records" if b'"resource_logs"' in start[:64] else b"logRecords"
    # A list that follows a URL or a message is a part of that record, and so is one with none.
    request = _REQUEST.search(start) if start.lstrip().startswith(b"{") else None
    if request is None or request[0].startswith(b"}"):
        return b""
    found = _LIST.search(start, 0, request.start())
    before = start[found.end() : request.start()] if found else b""
    return found[1] if found and before.count(b"[") >= before.count(b"]") else b""


def one_record_a_line(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks, rewritten if they are such a document."""
    first, whole = peek(chunks)
    if not is_document(first):
        yield from whole
        return
    rest = itertools.islice(whole, 1, None)
    key = np.frombuffer(bytearray(list_key(first)), np.uint8)
    state = np.array([0, 0, 0, not len(key), 0], np.int64)
    for chunk in itertools.chain([first.removeprefix(BYTE_ORDER_MARK)], rest):
        data = np.frombuffer(bytearray(chunk), np.uint8)
        yield _break_lines(data, int(np.count_nonzero(data == QUOTE)), key, state).tobytes()


@kernel
def _break_lines(data: Bytes, quotes: int, key: Bytes, state: Integers) -> Bytes:
    """Drop what lies between records, and make a string in the array a record's `message`.

    With a `key`, the records are those in the lists under it.
    """
    depth, in_string, is_escaped = state[0], state[1] != 0, state[2] != 0
    in_list, matched = state[3] != 0, state[4]  # How much of the key the last string has matched.
    out = np.empty(2 * len(data) + quotes * len(_AS_MESSAGE), np.uint8)
    size = at = 0
    while at < len(data):
        if in_string and in_list and not is_escaped:
            stop = _next_in_string(data, at, len(data) - 1)
            at, size = stop, move(data, at, stop, out, size)
        byte, at = data[at], at + 1
        is_outside = depth == 0 and not in_string
        if is_outside and len(key) and byte in (OPEN_BRACKET, CLOSE_BRACKET):
            in_list, matched = byte == OPEN_BRACKET and matched == len(key), -1
        if is_outside and (byte <= SPACE or byte in (COMMA, OPEN_BRACKET, CLOSE_BRACKET)):
            continue
        if in_string:
            in_string = is_escaped or byte != QUOTE
            is_escaped = not is_escaped and byte == BACKSLASH
        else:
            in_string = byte == QUOTE
            depth = max(0, depth + (in_list and byte == OPEN_OBJECT) - (byte == CLOSE_OBJECT))
        if in_string and not in_list:
            goes_on = 0 <= matched < len(key) and byte == key[matched]
            matched = 0 if is_outside else matched + 1 if goes_on else -1
        if not in_list:
            continue
        if is_outside and in_string:
            size = move(_AS_MESSAGE, 0, len(_AS_MESSAGE), out, size)
        out[size] = SPACE if byte == NEWLINE else byte
        size += 1
        if depth == 0 and not in_string and byte in (QUOTE, CLOSE_OBJECT):
            size += byte == QUOTE
            out[size - 1], out[size] = CLOSE_OBJECT, NEWLINE
            size += 1
    state[0], state[1], state[2] = depth, in_string, is_escaped
    state[3], state[4] = in_list, matched
    return out[:size]
