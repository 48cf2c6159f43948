"""Fast 64-bit ids for texts, so that grouping and sorting work on integers.

They are the same in every process, and not secret: hash only what is already masked.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import IS_DIGIT
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, Texts, as_buffers

Ids: TypeAlias = NDArray[np.uint64]
Mask: TypeAlias = NDArray[np.bool_]

_FNV_OFFSET, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_SPLITMIX_STEP = np.uint64(0x9E3779B97F4A7C15)
_SPLITMIX_FIRST, _SPLITMIX_SECOND = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)
_ANY_NUMBER = np.uint64(ord("0"))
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


@kernel
def _fnv(offsets: Integers, data: Bytes, fold_digits: bool, until: int) -> Ids:
    ids = np.empty(len(offsets) - 1, np.uint64)
    for row in range(len(ids)):
        state, in_number = _FNV_OFFSET, False
        for byte in data[offsets[row] : offsets[row + 1]]:
            if byte == until:
                break
            is_digit = fold_digits and bool(IS_DIGIT[byte])
            if not (is_digit and in_number):
                state = (state ^ (_ANY_NUMBER if is_digit else np.uint64(byte))) * _FNV_PRIME
            in_number = is_digit
        ids[row] = state
    return ids


@kernel
def _stir(ids: Ids, column: Ids) -> None:
    for row in range(len(ids)):
        state = (ids[row] ^ column[row]) + _SPLITMIX_STEP
        state = (state ^ state >> np.uint64(30)) * _SPLITMIX_FIRST
        state = (state ^ state >> np.uint64(27)) * _SPLITMIX_SECOND
        ids[row] = state ^ state >> np.uint64(31)
