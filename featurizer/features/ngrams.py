"""The hashed n-grams of a *window*: a run of tokens in one piece of a decoded field."""

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.features.tokens import (
    IDENTITY,
    SHAPE,
    SPACED,
    TOKEN_START,
    Lexicon,
    token_space,
    tokenize,
)
from urlsift.featurizer.kernels.alphabet import PLUS_OR_SPACE, SPACE
from urlsift.featurizer.kernels.hash_index import Hashes
from urlsift.featurizer.kernels.hashing import HASH_SEED, mix
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.parsing.decoding import PIECE_END, PIECE_START, decode, decoding_space
from urlsift.featurizer.parsing.fields import END, PART, PATH, START, Fields, longest_field

# Columns of a table of windows, one row a field: the piece, and the range of its tokens.
PIECE, FIRST, STOP = range(3)

NGRAMS_PER_TOKEN = 10


@inline
def word_ngrams(tokens: Hashes, at: int, in_path: bool) -> tuple[np.uint64, ...]:
    """Return the hashes of the n-grams that end at one token and hold an identity."""
    back1, back2 = max(at - 1, 0), max(at - 2, 0)
    word = mix(HASH_SEED, tokens[at, IDENTITY])
    two_words = mix(word, tokens[back1, IDENTITY])
    return (
        mix(word, 1000 + in_path),
        two_words,
        mix(two_words, tokens[back2, IDENTITY]),
        mix(word, tokens[back1, SHAPE] + np.uint64(2000)),
        mix(mix(~HASH_SEED, tokens[at, SHAPE]), tokens[back1, IDENTITY] + np.uint64(2000)),
    )


@inline
def shape_ngrams(tokens: Hashes, at: int, in_path: bool) -> tuple[np.uint64, ...]:
    """Return the hashes of the n-grams of shapes alone that end at one token."""
    back1, back2, back3, back4 = max(at - 1, 0), max(at - 2, 0), max(at - 3, 0), max(at - 4, 0)
    shape = mix(~HASH_SEED, tokens[at, SHAPE])
    two_shapes = mix(shape, tokens[back1, SHAPE])
    three_shapes = mix(two_shapes, tokens[back2, SHAPE])
    four_shapes = mix(three_shapes, tokens[back3, SHAPE])
    return (
        mix(shape, 1000 + in_path),
        mix(two_shapes, tokens[at, SPACED] + np.uint64(1000 + 2 * in_path)),
        three_shapes,
        four_shapes,
        mix(four_shapes, tokens[back4, SHAPE]),
    )


@inline
def setting(in_path: bool, is_whole: bool) -> np.uint64:
    """Return the hash of the feature that says where a window stands. It acts as an intercept."""
    return mix(HASH_SEED, 3000 + 2 * in_path + is_whole)


@inline
def ngram_value(token_count: int) -> float:
    """Return what each n-gram of a window counts for, so that windows of any size compare."""
    return float(1 / np.sqrt(NGRAMS_PER_TOKEN * token_count))


@kernel
def window_features(
    data: Bytes, fields: Fields, windows: Integers, lexicon: Lexicon
) -> tuple[Integers, Hashes, NDArray[np.float32]]:
    """Return one window of each field as a sparse row: row bounds, hashes and values."""
    bounds = np.zeros(len(fields) + 1, np.int64)
    for field in range(len(fields)):
        size = windows[field, STOP] - windows[field, FIRST]
        bounds[field + 1] = bounds[field] + 1 + NGRAMS_PER_TOKEN * size
    hashes, values = np.empty(bounds[-1], np.uint64), np.empty(bounds[-1], np.float32)
    text, pieces = decoding_space(longest_field(fields))
    tokens = token_space(longest_field(fields))
    for field in range(len(fields)):
        count = _tokenize_piece(data, fields, windows, field, lexicon, text, pieces, tokens)
        first, stop, out = windows[field, FIRST], windows[field, STOP], bounds[field]
        in_path = fields[field, PART] == PATH
        hashes[out], values[out] = setting(in_path, stop - first == count), 1
        for at in range(first, stop):
            for ngram in word_ngrams(tokens, at, in_path) + shape_ngrams(tokens, at, in_path):
                out += 1
                hashes[out], values[out] = ngram, ngram_value(stop - first)
    return bounds, hashes, values


@kernel
def window_texts(
    data: Bytes, fields: Fields, windows: Integers, lexicon: Lexicon, limit: int
) -> tuple[Integers, Bytes]:
    """Return the decoded text of each window, with as much around it as fits in `limit` bytes."""
    offsets, room = np.zeros(len(fields) + 1, np.int64), 0
    for field in range(len(fields)):
        room += min(limit, fields[field, END] - fields[field, START])
    copied = np.empty(room, np.uint8)
    text, pieces = decoding_space(longest_field(fields))
    tokens = token_space(longest_field(fields))
    for field in range(len(fields)):
        count = _tokenize_piece(data, fields, windows, field, lexicon, text, pieces, tokens)
        piece = windows[field, PIECE]
        piece_start, piece_end = pieces[piece, PIECE_START], pieces[piece, PIECE_END]
        starts = tokens.view(np.int64)[:, TOKEN_START]
        start, end = starts[windows[field, FIRST]], starts[min(windows[field, STOP], count - 1)]
        start -= max(limit - (end - start), 0) // 2
        start = max(min(start, piece_end - limit), piece_start)
        out = offsets[field]
        for byte in text[start : min(start + limit, piece_end)]:
            copied[out] = SPACE if byte == PLUS_OR_SPACE else byte
            out += 1
        offsets[field + 1] = out
    return offsets, copied[: offsets[-1]]


@kernel
def _tokenize_piece(
    data: Bytes,
    fields: Fields,
    windows: Integers,
    field: int,
    lexicon: Lexicon,
    text: Bytes,
    pieces: Integers,
    tokens: Hashes,
) -> int:
    decode(data, fields[field, START], fields[field, END], text, pieces)
    piece = windows[field, PIECE]
    return tokenize(text, pieces[piece, PIECE_START], pieces[piece, PIECE_END], lexicon, tokens)
