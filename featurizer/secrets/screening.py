"""Ruling out the plain texts, as most of a site's own URLs are, before any is cut or decoded."""

import string

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import SPACE, byte_set
from urlsift.featurizer.kernels.automaton import START
from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.secrets.names import FILE_TYPE, NAMES, PUBLIC
from urlsift.featurizer.secrets.search import PUNCTUATION, SIGNS

_NAME_SYMBOLS, _NAME_MOVES, _ = NAMES
_SIGN_SYMBOLS, _SIGN_MOVES, _ = SIGNS
_IS_TELLING_NAME = np.array(NAMES.flags) & ~(FILE_TYPE | PUBLIC) > 0
_IS_TELLING_SIGN = np.array(SIGNS.flags) & ~PUNCTUATION > 0
# Base64 and camelCase have capitals, and the rest belong to escapes and to `user:password@`.
_MAY_HIDE_SECRET = byte_set(string.ascii_uppercase + "%\\;#@")


@lean_kernel
def mark_suspects(offsets: Integers, data: Bytes, is_suspect: NDArray[np.bool_]) -> None:
    """Mark the texts that have a telling word or sign, or may hide one."""
    for row in range(len(is_suspect)):
        name, sign, found = _NAME_MOVES[START + _NAME_SYMBOLS[SPACE]], START, False
        for at in range(np.uint64(offsets[row]), np.uint64(offsets[row + 1])):
            byte = data[at]
            name = _NAME_MOVES[name + _NAME_SYMBOLS[byte]]
            sign = _SIGN_MOVES[sign + _SIGN_SYMBOLS[byte]]
            found = _IS_TELLING_NAME[_NAME_MOVES[name]] | _IS_TELLING_SIGN[_SIGN_MOVES[sign]]
            found |= _MAY_HIDE_SECRET[byte]
            if found:
                break
        name = _NAME_MOVES[name + _NAME_SYMBOLS[SPACE]]
        is_suspect[row] = found or _IS_TELLING_NAME[_NAME_MOVES[name]]
