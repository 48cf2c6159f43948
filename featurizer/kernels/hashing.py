"""Fast 64-bit hashes of text. They are the same in every process, and not secret.

`text_ids` names the texts of a column, so that grouping and sorting work on integers. `mix` and
`roll` build a hash up piece by piece inside a kernel. Queues in Redis hold the first and model
files the second, so neither can change without a new format version.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import IS_DIGIT, ZERO, next_digit
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, Texts, as_buffers
from urlsift.featurizer.kernels.wide import WIDTH, dot

Ids: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]

HASH_SEED = np.uint64(0xCBF29CE484222325)
_ROLL_MULTIPLIER = np.uint64(257)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FNV_PRIME = np.uint64(0x100000001B3)
_SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)
_SPLITMIX_FIRST, _SPLITMIX_SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_NO_BYTE = -1
_OUTLINE = np.where(IS_DIGIT, ZERO, np.arange(256)).astype(np.uint8)
# Falling powers of the multiplier, and then zeros for the bytes that follow a span.
_POWERS = np.pad(_ROLL_MULTIPLIER ** np.arange(WIDTH + 1, dtype=np.uint64)[::-1], (0, WIDTH))


def text_ids(texts: Texts, *, fold_digits: bool = False, until: int = _NO_BYTE) -> Ids:
    """Return an id for each text, or its part before the byte `until`. A null counts as empty."""
    return combine(_fnv(*as_buffers(texts), fold_digits, until))


def combine(*columns: NDArray[np.generic]) -> Ids:
    """Return one evenly spread id for each row of these integer columns."""
    ids = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        _stir(ids, column.astype(np.uint64))
    return ids


@inline
def mix(state: np.uint64, item: int | np.integer) -> np.uint64:
    """Return the hash `state` extended by one `item`. Its high bits are the best mixed."""
    return ((state ^ (state >> np.uint64(29))) + np.uint64(item)) * _HASH_MULTIPLIER


@inline
def roll(state: np.uint64, byte: int | np.integer) -> np.uint64:
    """Return `state` extended by one byte, faster than `mix`. End a run of these with a `mix`."""
    return state * _ROLL_MULTIPLIER + np.uint64(byte)


@inline
def hash_span(
    state: np.uint64, text: Bytes, start: int, end: int, in_lower_case: bool = False
) -> np.uint64:
    """Return the hash `state` extended by the bytes of a span, as `roll` and a `mix` would."""
    while start < end:
        unused = max(WIDTH - (end - start), 0)
        state = state * _POWERS[np.uint64(unused)]
        state += dot(text, start, in_lower_case, _POWERS, unused + 1)
        start += WIDTH
    return mix(state, 0)


@inline
def hash_outline(state: np.uint64, text: Bytes, start: int, end: int) -> np.uint64:
    """Like `hash_span`, but every run of digits counts as the same."""
    if next_digit(text, start, end) == end:
        return hash_span(state, text, start, end)
    was_digit = False
    for at in range(np.uint64(start), np.uint64(end)):
        byte, is_repeat, was_digit = _folded(text[at], was_digit)
        state = state if is_repeat else roll(state, byte)
    return mix(state, 0)


@inline
def _folded(byte: np.uint8, follows_digit: bool) -> tuple[np.uint8, bool, bool]:
    """Make a run of digits one zero. Return the byte, whether to skip it, and if it is a digit."""
    return _OUTLINE[byte], follows_digit & IS_DIGIT[byte], IS_DIGIT[byte]


@kernel
def _fnv(offsets: Integers, data: Bytes, fold_digits: bool, until: int) -> Ids:
    ids = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(ids)):
        state, was_digit = HASH_SEED, False
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            if data[at] == until:
                break
            byte, is_repeat = data[at], False
            if fold_digits:
                byte, is_repeat, was_digit = _folded(byte, was_digit)
            if not is_repeat:
                state = (state ^ np.uint64(byte)) * _FNV_PRIME
        ids[row] = state
    return ids


@kernel
def _stir(ids: Ids, column: Ids) -> None:
    for row in range(len(ids)):
        state = (ids[row] ^ column[row]) + _SPLITMIX_STEP
        state = (state ^ state >> np.uint64(30)) * _SPLITMIX_FIRST
        state = (state ^ state >> np.uint64(27)) * _SPLITMIX_SECOND
        ids[row] = state ^ state >> np.uint64(31)
