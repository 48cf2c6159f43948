"""Byte values and look-up tables that the kernels share."""

import string

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.jit import inline
from urlsift.featurizer.kernels.texts import Bytes
from urlsift.featurizer.kernels.wide import finder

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

next_digit, end_of_number = finder(IS_DIGIT), finder(~IS_DIGIT)
next_capital, end_of_word = finder(byte_set(string.ascii_uppercase)), finder(~IS_WORD)
next_slash = finder(byte_set("/"))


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
