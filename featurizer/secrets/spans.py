"""Cutting texts into the spans that are masked as a whole, and decoding them.

A table of spans has two rows, a name and a value, for each parameter and each path segment. A
segment with no `=` is all name. Decoding adds a row for each text that it finds in base64.
"""

from typing import NamedTuple, TypeAlias

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    COLON,
    EQUALS,
    PLUS,
    PLUS_OR_SPACE,
    SEMICOLON,
    SLASH,
    SPACE,
    byte_set,
    next_capital,
)
from urlsift.featurizer.kernels.hashing import HASH_SEED, hash_span, mix
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.kernels.wide import finder
from urlsift.featurizer.parsing.decoding import unescape_fully
from urlsift.featurizer.parsing.fields import parameter_span, path_span
from urlsift.featurizer.parsing.wrappers import next_base64
from urlsift.featurizer.secrets.shapes import password_span

Spans: TypeAlias = Integers

# Columns. The owner is the span that this one was found in, or else itself. A name's id is
# a hash of its whole pair.
ROW, OWNER, START, END, DECODED_END, ID = range(6)

_SEGMENT_SEED, _PARAMETER_SEED = HASH_SEED, ~HASH_SEED
_next_cut, _next_escape = finder(byte_set("/;=: ")), finder(byte_set("%&\\"))


class Decoded(NamedTuple):
    """Each span is decoded where it stood, with spaces after it to fill its place."""

    text: Bytes
    spans: Spans
    sent: int  # how many of the spans are names and values
    passwords: Integers  # the start and end of each in a `//user:password@`, which may cross spans


def decode_spans(offsets: Integers, data: Bytes, rows: Integers, harmless: Integers) -> Decoded:
    """Cut and decode some texts of `data`, but for pairs whose id is in `harmless`."""
    # A pair takes at least a byte. Each layer of base64 adds at most three quarters of the one
    # around it, in texts of at least four bytes.
    spans = np.empty((3 * len(data) + 2, ID + 1), np.int64)
    text = np.empty(5 * len(data) + 8, np.uint8)
    text[: len(data)] = data
    text[(data == PLUS).nonzero()] = PLUS_OR_SPACE
    passwords = np.empty((len(data) + 1, 2), np.int64)
    sent, logins = _cut(offsets, data, rows, harmless, spans, passwords)
    return Decoded(text, spans[: _decode(text, len(data), spans, sent)], sent, passwords[:logins])


@lean_kernel
def _cut(
    offsets: Integers,
    data: Bytes,
    rows: Integers,
    harmless: Integers,
    spans: Spans,
    passwords: Integers,
) -> tuple[int, int]:
    count = logins = 0
    for row in rows:
        # From the start of the URL, so as to take in `user:password@host`.
        at, end = offsets[row], offsets[row + 1]
        path_start, path_end = path_span(data, at, end)
        is_prose = path_start == at < end and data[at] != SLASH
        while at < path_end:
            name_end, stop = _segment(data, at, path_end, is_prose)
            # The same bytes may be cut or judged differently in another place.
            place = 2 * (name_end - at) + (at > offsets[row] and data[at - 1] == SLASH)
            id_ = _id_of(mix(_SEGMENT_SEED, place), data, at, stop)
            count, at = _add_pair(spans, count, row, at, name_end, stop, id_, harmless), stop + 1
            if at < path_end and data[stop] == data[at] == SLASH:
                passwords[logins, 0], passwords[logins, 1] = password_span(data, stop, path_end)
                logins += passwords[logins, 1] > passwords[logins, 0]
        at = path_end + 1
        while at < end:
            name_end, stop = parameter_span(data, at, end)
            id_ = _id_of(_PARAMETER_SEED, data, at, stop)
            count, at = _add_pair(spans, count, row, at, name_end, stop, id_, harmless), stop + 1
    return count, logins


@inline
def _id_of(seed: np.uint64, data: Bytes, start: int, end: int) -> int:
    return int(np.int64(hash_span(seed, data, start, end)))


@inline
def slot_of(id_: int, ids: Integers) -> int:
    """Return an id's place in a table whose length is a power of two."""
    return (id_ >> 40) & (len(ids) - 1)


@inline
def _segment(data: Bytes, start: int, end: int, is_prose: bool) -> tuple[int, int]:
    """Return where a segment's name ends, and where the segment does.

    In prose, such as a user agent, `:` also starts a value, and its first word may hold slashes.
    """
    at, name_end, in_word = _next_cut(data, start, end), end, False
    while at < end:
        byte = data[at]
        if byte == SEMICOLON or (byte == SLASH and not in_word):
            return min(name_end, at), at
        is_label = is_prose and byte == COLON and at + 1 < end and data[at + 1] != SLASH
        if byte == EQUALS or is_label:
            name_end, in_word = min(name_end, at), is_prose
        elif byte == SPACE and in_word:
            in_word = data[at - 1] == COLON
        at = _next_cut(data, at + 1, end)
    return name_end, end


@inline
def _add_pair(
    spans: Spans,
    count: int,
    row: int,
    start: int,
    name_end: int,
    end: int,
    id_: int,
    harmless: Integers,
) -> int:
    if start == end or harmless[slot_of(id_, harmless)] == id_:
        return count
    spans[count, ROW], spans[count, OWNER], spans[count, ID] = row, count, id_
    spans[count, START], spans[count, END] = start, name_end
    spans[count + 1, OWNER] = count + 1
    spans[count + 1, START], spans[count + 1, END] = min(name_end + 1, end), end
    return count + 2


@lean_kernel
def _decode(text: Bytes, free: int, spans: Spans, count: int) -> int:
    span = 0
    while span < count:
        at, end = spans[span, START], spans[span, END]
        if _next_escape(text, at, end) < end:
            end = unescape_fully(text, at, end)
            for place in range(end, spans[span, END]):
                text[place] = SPACE
        spans[span, DECODED_END] = end
        if next_capital(text, at, end) == end:  # as base64 of any text does
            at = end
        while at < end:
            written, at = next_base64(text, at, end, free)
            if written > free:
                spans[count, OWNER] = spans[span, OWNER]
                spans[count, START], spans[count, END] = free, written
                count, free = count + 1, written
        span += 1
    return count
