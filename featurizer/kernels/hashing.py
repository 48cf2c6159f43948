"""Fast 64-bit hashes of text. They are the same in every process, and not secret.

`text_ids` names the texts of a column, so that grouping and sorting work on integers. `mix` and
`roll` build a hash up piece by piece inside a kernel. Queues in Redis hold the first and model
files the second, so neither can change without a new format version.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import IS_DIGIT, ZERO
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, Texts, as_buffers

Ids: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]

HASH_SEED = np.uint64(0xCBF29CE484222325)
_ROLL_MULTIPLIER = np.uint64(257)
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FNV_PRIME = np.uint64(0x100000001B3)
_SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)
_SPLITMIX_FIRST, _SPLITMIX_SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_NO_BYTE = -1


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
def hash_span(state: np.uint64, text: Bytes, start: int, end: int) -> np.uint64:
    """Return the hash `state` extended by the bytes of a span."""
    for at in range(start, end):
        state = roll(state, text[at])
    return mix(state, 0)


@inline
def hash_outline(state: np.uint64, text: Bytes, start: int, end: int) -> np.uint64:
    """Like `hash_span`, but every run of digits counts as the same."""
    for at in range(start, end):
        byte = _outline_byte(text, start, at)
        if byte != _NO_BYTE:
            state = roll(state, byte)
    return mix(state, 0)


@inline
def _outline_byte(text: Bytes, start: int, at: int) -> int | np.int64:
    """Return the byte at `at` with digits folded: a run of them is one zero, and then no byte."""
    if not IS_DIGIT[text[at]]:
        return np.int64(text[at])
    return _NO_BYTE if at > start and IS_DIGIT[text[at - 1]] else ZERO


@kernel
def _fnv(offsets: Integers, data: Bytes, fold_digits: bool, until: int) -> Ids:
    ids = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(ids)):
        state = HASH_SEED
        for at in range(offsets[row], offsets[row + 1]):
            if data[at] == until:
                break
            byte = _outline_byte(data, offsets[row], at) if fold_digits else np.int64(data[at])
            if byte != _NO_BYTE:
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
