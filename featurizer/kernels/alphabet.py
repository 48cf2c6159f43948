"""Byte values, look-up tables and the hash that the kernels share."""

import string

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.jit import inline
from urlsift.featurizer.kernels.texts import Bytes

AMPERSAND, BACKSLASH, COLON, DOT, EQUALS, HASH, PERCENT, PLUS = b"&\\:.=#%+"
QUESTION, QUOTE, SEMICOLON, SLASH, SPACE, STAR, ZERO = b'?";/ *0'

# A `+` in a query is a space in prose but a digit in base64. Decoding writes this byte, which
# UTF-8 never uses, so that both readings stay open.
PLUS_OR_SPACE = 0xFF


def byte_set(members: str | bytes) -> NDArray[np.bool_]:
    """Return a table that is true at each of `members`."""
    table = np.zeros(256, np.bool_)
    table[list(members.encode() if isinstance(members, str) else members)] = True
    return table


def digit_values(*alphabets: bytes) -> NDArray[np.int8]:
    """Return a table of each byte's place in its alphabet, and -1 for other bytes."""
    table = np.full(256, -1, np.int8)
    for alphabet in alphabets:
        table[list(alphabet)] = range(len(alphabet))
    return table


IS_DIGIT = byte_set(string.digits)
IS_LETTER = byte_set(string.ascii_letters)
IS_WORD = byte_set(string.ascii_letters + string.digits + "_")
HEX_VALUE = digit_values(b"0123456789abcdef", b"0123456789ABCDEF")
LOWER = np.frombuffer(bytes(range(256)).lower(), np.uint8)

HASH_SEED = np.uint64(0xCBF29CE484222325)
_ROLL_MULTIPLIER = np.uint64(257)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


@inline
def mix(state: np.uint64, item: int | np.integer) -> np.uint64:
    """Return the hash `state` extended by one `item`. Its high bits are the best mixed."""
    return ((state ^ (state >> np.uint64(29))) + np.uint64(item)) * _HASH_MULTIPLIER


@inline
def roll(state: np.uint64, byte: int | np.integer) -> np.uint64:
    """Return `state` extended by one byte, faster than `mix`. End a run of these with a `mix`."""
    return state * _ROLL_MULTIPLIER + np.uint64(byte)


@inline
def hash_span(state: np.uint64, text: Bytes, start: int, end: int) -> np.uint64:
    """Return the hash `state` extended by the bytes of a span."""
    for at in range(start, end):
        state = roll(state, text[at])
    return mix(state, 0)


@inline
def hash_outline(state: np.uint64, text: Bytes, start: int, end: int) -> np.uint64:
    """Like `hash_span`, but every run of digits counts as the same."""
    in_number = False
    for at in range(start, end):
        if not IS_DIGIT[text[at]]:
            state = roll(state, text[at])
        elif not in_number:
            state = roll(state, ZERO)
        in_number = IS_DIGIT[text[at]]
    return mix(state, 0)


@inline
def starts_with(text: Bytes, at: int, end: int, prefix: Bytes) -> bool:
    """Tell whether the lower-case `prefix` stands at `at`, in any letter case."""
    matched = 0
    while matched < min(len(prefix), end - at) and LOWER[text[at + matched]] == prefix[matched]:
        matched += 1
    return matched == len(prefix)


def constant(text: bytes) -> Bytes:
    """Return `text` as an array that kernels can use as a global."""
    return np.frombuffer(text, np.uint8)
