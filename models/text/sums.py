"""The running sums of the weights of some tokens' n-grams.

The weights are too large for the processor's cache. But the five n-grams of words, or of shapes,
that end at one token come together again and again, so their sum is remembered. The others are
looked up in steps, each for all of them, so that the waits for memory overlap.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.features.ngrams import NGRAMS_PER_TOKEN, shape_ngrams, word_ngrams
from urlsift.featurizer.kernels.hash_index import Hashes, expect, find
from urlsift.featurizer.kernels.jit import inline
from urlsift.featurizer.kernels.lanes import LANES, add_scaled, load, store
from urlsift.featurizer.kernels.memory import empty, prefetch

Weights: TypeAlias = NDArray[np.float32]
Memo: TypeAlias = tuple[Hashes, Weights, Hashes]  # keys, their sums, and room for what is missing

_MOST_SUMS = 8_192
_TOGETHER = NGRAMS_PER_TOKEN // 2
_KEY, _TOKEN = _TOGETHER, _TOGETHER + 1  # columns of what is missing, after its n-grams


def new_memo(sums: int, tokens: int) -> Memo:
    """Return a memo for about so many sums, in texts of up to so many tokens."""
    slots = min(1 << sums.bit_length(), _MOST_SUMS)
    missing = np.empty((2 * tokens, _TOKEN + 1), np.uint64)
    return np.zeros(slots, np.uint64), empty(np.float32, slots, LANES), missing


@inline
def accumulate(
    tokens: Hashes,
    count: int,
    in_path: bool,
    ngrams: Hashes,
    weights: Weights,
    memo: Memo,
    sums: Weights,
) -> None:
    """Set `sums[n]` to the total of the first `n` tokens. Row 0 of `weights` is zero."""
    keys, rows, missing = memo
    zero, misses = load(weights, 0), 0
    for at in range(count):
        store(sums, at + 1, zero)
        misses = _recall(word_ngrams(tokens, at, in_path), at + 1, ngrams, memo, misses, sums)
        misses = _recall(shape_ngrams(tokens, at, in_path), at + 1, ngrams, memo, misses, sums)
    for miss in range(misses):
        for column in range(_TOGETHER):
            missing[miss, column] = find(ngrams, missing[miss, column])
            prefetch(weights, missing[miss, column])
    for miss in range(misses):
        total, key, token = zero, missing[miss, _KEY], missing[miss, _TOKEN]
        for column in range(_TOGETHER):
            total = add_scaled(total, load(weights, missing[miss, column]), 1)
        keys[_slot(key, keys)] = key
        store(rows, _slot(key, keys), total)
        store(sums, token, add_scaled(load(sums, token), total, 1))
    total = zero
    store(sums, 0, total)
    for at in range(1, count + 1):
        total = add_scaled(total, load(sums, at), 1)
        store(sums, at, total)


@inline
def _recall(
    together: tuple[np.uint64, ...],
    token: int,
    ngrams: Hashes,
    memo: Memo,
    misses: int,
    sums: Weights,
) -> int:
    """Add a remembered sum to the token's, or note it as missing. Return the number of those."""
    keys, rows, missing = memo
    key = together[0] ^ together[1] + together[2] ^ together[3] + together[4]
    if keys[_slot(key, keys)] == key:
        store(sums, token, add_scaled(load(sums, token), load(rows, _slot(key, keys)), 1))
        return misses
    for column in range(_TOGETHER):
        missing[misses, column] = together[column]
        expect(ngrams, together[column])
    missing[misses, _KEY], missing[misses, _TOKEN] = key, token
    return misses + 1


@inline
def _slot(key: np.uint64, keys: Hashes) -> int:
    return int((key >> np.uint64(40)) & np.uint64(len(keys) - 1))
