"""Cutting decoded text into tokens: words, numbers and single symbols.

A token has an *identity* (the word in lower case, or the symbol) and a *shape* (its class: an SQL
keyword, a number, a quote). Identities let a model know an attack again, and shapes let it
recognise one that it has never seen. Numbers and random strings have no identity of their own.
"""

from collections.abc import Iterable, Mapping
from ipaddress import IPv4Network
from typing import NamedTuple

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    DOT,
    IS_DIGIT,
    IS_WORD,
    PLUS_OR_SPACE,
    SLASH,
    ZERO,
    byte_set,
    constant,
    end_of_number,
    end_of_word,
    next_digit,
    starts_with,
)
from urlsift.featurizer.kernels.hash_index import Hashes, build_index, find
from urlsift.featurizer.kernels.hashing import HASH_SEED, hash_span
from urlsift.featurizer.kernels.jit import inline, kernel, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_buffers

# Columns of a table of tokens. SPACED is 1 after white space.
IDENTITY, SHAPE, SPACED, TOKEN_START = range(4)

# A symbol's shape is a byte value. These follow, and then the classes of the lexicon.
_BEGIN, _END, _NUMBER, _HEX_NUMBER, _LETTER, _WORD, _ON_WORD, _MIXED, _FOREIGN = range(256, 265)
_X_WORD, _ADDRESS, _LOOPBACK, _LINK_LOCAL, _PRIVATE = range(265, 270)
_FIRST_CLASS = 300
_SHORTEST_GLUED = 3  # letters; shorter words end random strings too often
_LONGEST_REPEAT = 3  # of one symbol; a longer run says nothing more, and could pad an attack

_SYMBOL_SHAPE = np.arange(256)
for _alike in (b"'\"", b"/\\", b";|", bytes([*range(1, 9), *range(14, 32), 127])):
    _SYMBOL_SHAPE[list(_alike)] = _alike[0]

_IS_BLANK = byte_set(b" \t\v\f+" + bytes([PLUS_OR_SPACE]))
_EMPTY_COMMENT = constant(b"/**/")  # white space, in SQL
_HEX_PREFIX, _HANDLER_PREFIX, _HEADER_PREFIX = constant(b"0x"), constant(b"on"), constant(b"x-")
_DASH = ord("-")
_INTERNAL_RANGES = tuple(
    (int(network.network_address), network.prefixlen, name)
    for name, ranges in (
        (_LOOPBACK, "127.0.0.0/8 0.0.0.0/32"),
        (_LINK_LOCAL, "169.254.0.0/16"),
        (_PRIVATE, "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16"),
    )
    for network in map(IPv4Network, ranges.split())
)


class Lexicon(NamedTuple):
    """Words whose class is known, as an index of their hashes and the class at each place."""

    places: Hashes
    classes: Integers


def hash_lexicon(word_classes: Mapping[str, Iterable[str]]) -> tuple[Hashes, Integers]:
    """Return the hash and the class number of every word."""
    numbered = {word: n for n, words in enumerate(word_classes.values()) for word in words}
    return _hash_words(*as_buffers(list(numbered))), np.array(list(numbered.values()), np.int64)


def build_lexicon(words: Hashes, classes: Integers) -> Lexicon:
    """Index the result of `hash_lexicon`."""
    return Lexicon(build_index(words), classes)


@kernel
def token_space(longest: int) -> Hashes:
    """Return the table that `tokenize` needs for texts of up to `longest` bytes."""
    return np.empty((longest + 2, 4), np.uint64)


@lean_kernel
def tokenize(text: Bytes, start: int, end: int, lexicon: Lexicon, tokens: Hashes) -> int:
    """Write a span's tokens, between marks for its beginning and end, and return their number."""
    places, classes = lexicon
    _put(tokens, 0, np.uint64(_BEGIN), _BEGIN, False, start)
    at, count, spaced, repeats = start, 1, False, 0
    while at < end:
        byte, stop = text[np.uint64(at)], at + 1
        if _IS_BLANK[byte]:
            at, spaced = stop, True
            continue
        if byte == SLASH and starts_with(text, at, end, _EMPTY_COMMENT):
            at, spaced = at + len(_EMPTY_COMMENT), True
            continue
        if IS_WORD[byte]:
            stop, identity, shape = _read_word(text, at, end)
            place = find(places, identity)
            if shape == _MIXED and not place and IS_DIGIT[byte]:
                stop, shape = _number_before_word(text, at, stop, places)
            if shape == _NUMBER and stop < end and text[stop] == DOT:
                stop, network, shape = _read_address(text, at, stop, end)
                identity = np.uint64(network)
            elif place:
                shape = _FIRST_CLASS + classes[place - 1]
            elif shape != _WORD and shape != _LETTER:
                identity = np.uint64(shape)
        elif byte >= 0x80:
            while stop < end and 0x80 <= text[stop] < PLUS_OR_SPACE:
                stop += 1
            identity, shape = np.uint64(_FOREIGN), _FOREIGN
        else:
            identity, shape = np.uint64(byte), _SYMBOL_SHAPE[byte]
        repeats = repeats + 1 if identity == tokens[count - 1, IDENTITY] else 1
        if repeats <= _LONGEST_REPEAT:
            _put(tokens, count, identity, shape, spaced, at)
            count += 1
        at, spaced = stop, False
    _put(tokens, count, np.uint64(_END), _END, spaced, end)
    return count + 1


@inline
def _read_word(text: Bytes, start: int, end: int) -> tuple[int, np.uint64, int]:
    """Read letters and digits, joined by underscores or single dashes."""
    at, number_end = end_of_word(text, start, end), end_of_number(text, start, end)
    while number_end < at < end - 1 and text[np.uint64(at)] == _DASH and IS_WORD[text[at + 1]]:
        at = end_of_word(text, at + 1, end)
    length = at - start
    if number_end == at:
        shape = _NUMBER
    elif next_digit(text, start, at) < at:
        is_hex = text[start] == ZERO and starts_with(text, start, at, _HEX_PREFIX)
        shape = _HEX_NUMBER if is_hex else _MIXED
    elif length > 4 and starts_with(text, start, at, _HANDLER_PREFIX):
        shape = _ON_WORD
    elif starts_with(text, start, at, _HEADER_PREFIX):
        shape = _X_WORD
    else:
        shape = _WORD if length > 1 else _LETTER
    return at, hash_span(HASH_SEED, text, start, at, True), shape


@inline
def _number_before_word(text: Bytes, start: int, end: int, places: Hashes) -> tuple[int, int]:
    """Cut a word after its leading digits if a known one follows, as in `1union`."""
    at = end_of_number(text, start, end)
    if end - at >= _SHORTEST_GLUED and find(places, _read_word(text, at, end)[1]):
        return at, _NUMBER
    return end, _MIXED


@lean_kernel
def _read_address(text: Bytes, start: int, number_end: int, end: int) -> tuple[int, int, int]:
    """Read on from a number if it starts an IPv4 address, whose identity is its range.

    All internal ranges share one shape.
    """
    at, address, octet, dots = start, 0, 0, 0
    while at < end and octet < 256:
        if IS_DIGIT[text[at]]:
            octet = octet * 10 + text[at] - ZERO
        elif text[at] == DOT and dots < 3 and at + 1 < end and IS_DIGIT[text[at + 1]]:
            address, octet, dots = (address + octet) << 8, 0, dots + 1
        else:
            break
        at += 1
    if dots < 3 or octet > 255:
        return number_end, _NUMBER, _NUMBER
    identity = _ADDRESS
    for network, length, name in _INTERNAL_RANGES:
        if ((address + octet) ^ network) >> (32 - length) == 0:
            identity = name
    return at, identity, _ADDRESS if identity == _ADDRESS else _LOOPBACK


@kernel
def _hash_words(offsets: Integers, data: Bytes) -> Hashes:
    hashes = np.empty(len(offsets) - 1, np.uint64)
    for word in range(len(hashes)):
        hashes[word] = _read_word(data, offsets[word], offsets[word + 1])[1]
    return hashes


@inline
def _put(
    tokens: Hashes, index: int, identity: np.uint64, shape: int, spaced: bool, start: int
) -> None:
    tokens[index, IDENTITY], tokens[index, SHAPE] = identity, shape
    tokens[index, SPACED], tokens[index, TOKEN_START] = spaced, start
