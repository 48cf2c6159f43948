"""Finding the worst window of each field. This is the scoring loop.

The model is linear, so a window's margins are a difference of running sums of the tokens' weights.
No matrix is built, and a field costs the same per byte however long it is.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.alphabet import IS_WORD
from urlsift.featurizer.decoding import PIECE_END, PIECE_START, decode, decoding_space
from urlsift.featurizer.fields import END, PART, PATH, START, Fields, longest_field
from urlsift.featurizer.hash_index import Hashes, find
from urlsift.featurizer.jit import inline, kernel
from urlsift.featurizer.ngrams import (
    FIRST,
    PIECE,
    STOP,
    ngram_value,
    ngrams_ending_at,
    setting,
)
from urlsift.featurizer.texts import Bytes, Floats, Integers
from urlsift.featurizer.tokens import Lexicon, token_space, tokenize
from urlsift.featurizer.wrappers import SHORTEST_BASE64

Weights: TypeAlias = NDArray[np.float32]

LANES = 16  # margins computed side by side, one for each kind of attack: a cache line of weights
PLAIN = -30.0  # the margin of a field that is a lone word or number, which is never an attack
KIND = 3  # a further column in the table of windows

_LONGEST_WHOLE = 64  # tokens
_WINDOW_SIZES = (8, 20)  # tokens; a window moves on by a quarter of its size
_LONE_TOKEN = 3  # with the marks for the beginning and the end


@kernel
def worst_windows(
    data: Bytes, fields: Fields, lexicon: Lexicon, ngrams: Hashes, weights: Weights
) -> tuple[Floats, Integers]:
    """Return each field's highest margin, and the window and kind that have it.

    `ngrams` gives an n-gram's row in `weights`, whose row 0, for unknown n-grams, is zero.
    """
    margins, windows = np.full(len(fields), PLAIN), np.zeros((len(fields), 4), np.int64)
    longest = longest_field(fields)
    text, pieces = decoding_space(longest)
    tokens = token_space(longest)
    sums = np.zeros((len(tokens) + 1, LANES), np.float32)
    for field in range(len(fields)):
        start, end = np.int64(fields[field, START]), np.int64(fields[field, END])
        if _is_short_word(data, start, end):
            continue
        in_path = fields[field, PART] == PATH
        for piece in range(decode(data, start, end, text, pieces)):
            start, end = pieces[piece, PIECE_START], pieces[piece, PIECE_END]
            count = tokenize(text, start, end, lexicon, tokens)
            if count <= _LONE_TOKEN:
                continue
            _accumulate(tokens, count, in_path, ngrams, weights, sums)
            margin, first, stop, kind = _worst_window(sums, count, in_path, ngrams, weights)
            if margin > margins[field]:
                margins[field] = margin
                windows[field, PIECE], windows[field, KIND] = piece, kind
                windows[field, FIRST], windows[field, STOP] = first, stop
    return margins, windows


@inline
def _is_short_word(data: Bytes, at: int, end: int) -> bool:
    if end - at < SHORTEST_BASE64:
        while at < end and IS_WORD[data[at]]:
            at += 1
    return at == end


@kernel
def _accumulate(
    tokens: Hashes, count: int, in_path: bool, ngrams: Hashes, weights: Weights, sums: Weights
) -> None:
    for at in range(count):
        for lane in range(LANES):
            sums[at + 1, lane] = sums[at, lane]
        for ngram in ngrams_ending_at(tokens, at, in_path):
            row = find(ngrams, ngram)
            for lane in range(LANES):
                sums[at + 1, lane] += weights[row, lane]


@kernel
def _worst_window(
    sums: Weights, count: int, in_path: bool, ngrams: Hashes, weights: Weights
) -> tuple[float, int, int, int]:
    best, best_first, best_stop, best_kind = -np.inf, 0, 0, 0
    for size in (min(count, _LONGEST_WHOLE), *_WINDOW_SIZES):
        if size > count:
            continue
        intercepts, value = find(ngrams, setting(in_path, size == count)), ngram_value(size)
        stride = size // 4
        for step in range(0, count - size + stride, stride):
            first = min(step, count - size)
            for lane in range(LANES):
                total = sums[first + size, lane] - sums[first, lane]
                margin = total * value + weights[intercepts, lane]
                if margin > best:
                    best, best_first, best_stop, best_kind = margin, first, first + size, lane
    return best, best_first, best_stop, best_kind
