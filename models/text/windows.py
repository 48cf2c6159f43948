"""Finding the worst window of each field. This is the scoring loop.

The model is linear, so a window's margins are a difference of running sums of the tokens' weights.
No matrix is built, and a field costs the same per byte however long it is.
"""

import numpy as np

from urlsift.featurizer.features.ngrams import (
    FIRST,
    PIECE,
    STOP,
    ngram_value,
    setting,
)
from urlsift.featurizer.features.tokens import Lexicon, token_space, tokenize
from urlsift.featurizer.kernels.alphabet import (
    byte_set,
    constant,
    end_of_word,
    next_capital,
    starts_with,
)
from urlsift.featurizer.kernels.hash_index import Hashes, find
from urlsift.featurizer.kernels.hashing import HASH_SEED, hash_span, mix
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.lanes import LANES, add_scaled, highest, load, store
from urlsift.featurizer.kernels.memory import empty
from urlsift.featurizer.kernels.texts import Bytes, Floats, Integers
from urlsift.featurizer.kernels.wide import WIDTH, finder
from urlsift.featurizer.parsing.decoding import PIECE_END, PIECE_START, decode, decoding_space
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import END, PART, PATH, START, Fields, longest_field
from urlsift.featurizer.parsing.wrappers import SHORTEST_BASE64
from urlsift.models.text.sums import Memo, Weights, accumulate, new_memo

PLAIN = -30.0  # the margin of a field that is a lone word or number, which is never an attack
KIND = 3  # a further column in the table of windows

_LONGEST_WHOLE = 40  # tokens
_WINDOW_SIZES = (8, 20)  # tokens; a window moves on by a quarter of its size
_MOST_REMEMBERED = 16_384  # fields
_HASHED_END = WIDTH  # bytes at each end of a field, by which its twin is sought
_HALF = np.uint64(32)
_LONE_TOKEN = 3  # with the marks for the beginning and the end
_INTERNAL_NAME = constant(b"__")  # as a key in JSON, such a word is an attack by itself
_NO_PEAKS = np.zeros((0, LANES), np.float32)

_next_zero, _next_x = finder(byte_set("0")), finder(byte_set("xX"))


def worst_windows(
    fields: FieldSet, lexicon: Lexicon, ngrams: Hashes, weights: Weights, peaks: Weights = _NO_PEAKS
) -> tuple[Floats, Integers]:
    """Return each field's highest margin, and the window and kind that have it.

    `ngrams` gives an n-gram's row in `weights`, whose row 0, for unknown n-grams, is zero.
    `peaks`, if given, has a row for each field, which is raised to the highest margin of each kind.
    """
    margins, windows = np.empty(len(fields)), empty(np.int64, len(fields), KIND + 1)
    longest = longest_field(fields.table)
    tokens = token_space(longest)
    sums, found = empty(np.float32, len(tokens) + 1, LANES), np.empty((2, LANES), np.float32)
    recent = np.zeros(min(len(fields), _MOST_REMEMBERED) + 1, np.uint64)
    memo = new_memo(len(fields) + longest // 8, len(tokens))
    space = (*decoding_space(longest), tokens, sums, found, recent, memo)
    _search(fields.data, fields.table, *lexicon, ngrams, weights, space, margins, windows, peaks)
    return margins, windows


@lean_kernel
def _search(
    data: Bytes,
    fields: Fields,
    places: Hashes,
    classes: Integers,
    ngrams: Hashes,
    weights: Weights,
    space: tuple[Bytes, Integers, Hashes, Weights, Weights, Hashes, Memo],
    margins: Floats,
    windows: Integers,
    peaks: Weights,
) -> None:
    text, pieces, tokens, sums, found, recent, memo = space
    lexicon = Lexicon(places, classes)
    for field in range(len(fields)):
        start, end = fields[field, START], fields[field, END]
        margins[field] = PLAIN
        for column in range(KIND + 1):
            windows[field, column] = 0
        if _is_plain(data, start, end):
            continue
        twin = _earlier_twin(data, fields, field, recent)
        if twin >= 0:
            margins[field] = margins[twin]
            for column in range(KIND + 1):
                windows[field, column] = windows[twin, column]
            if len(peaks):
                store(peaks, field, load(peaks, twin))
            continue
        in_path = fields[field, PART] == PATH
        for piece in range(decode(data, start, end, text, pieces)):
            start, end = pieces[piece, PIECE_START], pieces[piece, PIECE_END]
            count = tokenize(text, start, end, lexicon, tokens)
            if count <= _LONE_TOKEN and not starts_with(text, start, end, _INTERNAL_NAME):
                continue
            accumulate(tokens, count, in_path, ngrams, weights, memo, sums)
            margin, first, stop = _worst_window(
                sums, count, in_path, ngrams, weights, found, peaks[field : field + 1]
            )
            if margin > margins[field]:
                margins[field] = margin
                windows[field, PIECE], windows[field, KIND] = piece, _first_lane_with(found, margin)
                windows[field, FIRST], windows[field, STOP] = first, stop


@inline
def _is_plain(data: Bytes, start: int, end: int) -> bool:
    """Tell, without decoding, whether a field is one word that holds no base64 and no `0x2f`."""
    may_be_base64 = (next_capital(data, start, end) < end) & (end - start >= SHORTEST_BASE64)
    may_be_hex = (_next_zero(data, start, end) < end) & (_next_x(data, start, end) < end)
    return not (end_of_word(data, start, end) < end) | may_be_base64 | may_be_hex


@inline
def _earlier_twin(data: Bytes, fields: Fields, field: int, recent: Hashes) -> int:
    """Return a remembered field with the same bytes, or -1. Distinct URLs share many fields."""
    start, end = fields[field, START], fields[field, END]
    head = mix(HASH_SEED, 2 * (end - start) + (fields[field, PART] == PATH))
    head = hash_span(head, data, start, min(start + _HASHED_END, end))
    tag = hash_span(head, data, max(end - _HASHED_END, start + _HASHED_END), end) >> _HALF
    slot = tag * np.uint64(len(recent)) >> _HALF
    twin = np.int64(recent[slot] ^ tag << _HALF) - 1  # far out of range unless the tags agree
    recent[slot] = tag << _HALF | np.uint64(field + 1)
    if not 0 <= twin < field or (fields[twin, PART] == PATH) != (fields[field, PART] == PATH):
        return -1
    if fields[twin, END] - fields[twin, START] != end - start:
        return -1
    ours, theirs, differences = data[start:end], data[fields[twin, START] :], 0
    for at in range(len(ours)):
        differences |= ours[at] ^ theirs[at]
    return -1 if differences else int(twin)


@inline
def _first_lane_with(found: Weights, margin: float) -> int:
    lane = 0
    while lane < LANES - 1 and found[0, lane] < margin:
        lane += 1
    return lane


@inline
def _worst_window(
    sums: Weights,
    count: int,
    in_path: bool,
    ngrams: Hashes,
    weights: Weights,
    found: Weights,
    peak: Weights,
) -> tuple[float, int, int]:
    """Return the highest margin and its range of tokens. Leave each kind's margin in `found`."""
    best, best_first, best_stop = -np.inf, 0, 0
    for size in (min(count, _LONGEST_WHOLE), *_WINDOW_SIZES):
        if size > count:
            continue
        intercepts = load(weights, find(ngrams, setting(in_path, size == count)))
        value, stride = ngram_value(size), max(size // 4, 1)
        for step in range(0, count - size + stride, stride):
            first = min(step, count - size)
            total = add_scaled(load(sums, first + size), load(sums, first), -1)
            margins = add_scaled(intercepts, total, value)
            if highest(margins) > best:
                best, best_first, best_stop = highest(margins), first, first + size
                store(found, 0, margins)
            if len(peak):
                store(found, 1, margins)
                for lane in range(LANES):
                    peak[0, lane] = max(peak[0, lane], found[1, lane])
    return best, best_first, best_stop
