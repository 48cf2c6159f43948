"""A URL as *events* that a site profile can count.

An event is one observation in a *context*: this path on this host, this key on this path, this
value, length, make-up, symbol or set of repeated symbols for this key on this path. Numbers in
paths and keys are folded.
"""

import string

import numpy as np

from urlsift.featurizer.kernels.alphabet import PLUS_OR_SPACE, SPACE
from urlsift.featurizer.kernels.hash_index import Hashes
from urlsift.featurizer.kernels.hashing import HASH_SEED, hash_outline, hash_span, mix
from urlsift.featurizer.kernels.jit import inline, kernel, lean_kernel
from urlsift.featurizer.kernels.memory import empty
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.parsing.decoding import copy_field
from urlsift.featurizer.parsing.escapes import unescape
from urlsift.featurizer.parsing.fields import (
    END,
    KEY,
    NAME_END,
    NAME_START,
    PART,
    PATH,
    ROW,
    START,
    Fields,
    longest_field,
)

# Columns of a table of events. A context is one aspect of an owner: a host, a path or a key.
FIELD, ASPECT, OWNER, CONTEXT, ITEM = range(5)

ASPECTS = ("path", "key_set", "key", "value", "length", "makeup", "symbol", "repeats")
OF_PATH, OF_KEY_SET, OF_KEY, OF_VALUE, OF_LENGTH, OF_MAKEUP, OF_SYMBOL, OF_REPEATS = range(
    len(ASPECTS)
)

# A make-up lists the runs of a value, two bits each: 1 for digits alone, 6 for `12ab`.
DIGITS, LETTERS, _OTHER = 1, 2, 3
_RUNS_IN_MAKEUP = 4
NON_ASCII = 127  # the symbol that stands for every byte from here on

_RUN_OF = np.array(
    [
        DIGITS if b.isdigit() else LETTERS if b.isalpha() else _OTHER
        for b in map(int.to_bytes, range(256))
    ]
)
_SYMBOL_OF = np.minimum(np.arange(256), NON_ASCII)
_SYMBOL_OF[PLUS_OR_SPACE] = SPACE
# The last field in which each symbol stood. Letters and digits count as seen, for ever.
_NOT_SEEN = np.where(_RUN_OF[: NON_ASCII + 1] == _OTHER, -1, np.iinfo(np.int64).max)
_REPEAT_BIT = np.zeros(NON_ASCII + 1, np.int64)
_REPEAT_BIT[list(string.punctuation.encode())] = 1 << np.arange(len(string.punctuation))
_REPEAT_BIT[list(b"-._")] = 0  # these repeat in any name
_MOST_SYMBOLS = len(np.unique(_SYMBOL_OF[_RUN_OF == _OTHER]))
_SITE = np.uint64(1)
_EXACT_LENGTHS = 12  # longer values are measured in steps of a fifth


def url_events(data: Bytes, fields: Fields, hosts: Hashes) -> Hashes:
    """Return the events of split URLs, in the order of their fields. Each URL has a host's id."""
    events = empty(np.uint64, _most_events(fields), 5)
    text, symbol_seen_in = np.empty(longest_field(fields), np.uint8), _NOT_SEEN.copy()
    return events[: _list_events(data, fields, hosts, text, symbol_seen_in, events)]


@lean_kernel
def _most_events(fields: Fields) -> int:
    room = 0
    for field in range(len(fields)):
        room += 5 + min(fields[field, END] - fields[field, START], _MOST_SYMBOLS)
    return room


@lean_kernel
def _list_events(
    data: Bytes,
    fields: Fields,
    hosts: Hashes,
    text: Bytes,
    symbol_seen_in: Integers,
    events: Hashes,
) -> int:
    count, key_set, path = 0, 0, HASH_SEED
    for field in range(len(fields)):
        start, end = fields[field, START], fields[field, END]
        if fields[field, PART] == PATH:
            host = hosts[fields[field, ROW]]
            path = hash_outline(HASH_SEED + host, data, start, end)
            key_set = _put(events, count, field, OF_PATH, _SITE + host, path)
            count = _put(events, key_set, field, OF_KEY_SET, path, 0)
        elif fields[field, PART] != KEY:
            key = hash_outline(path, data, fields[field, NAME_START], fields[field, NAME_END])
            events[key_set, ITEM] += key
            count = _put(events, count, field, OF_KEY, path, key)
            length = unescape(text, 0, copy_field(data, start, end, text))
            repeats = 0
            for at in range(length):
                symbol = _SYMBOL_OF[text[np.uint64(at)]]
                if symbol_seen_in[symbol] < field:
                    symbol_seen_in[symbol] = field
                    count = _put(events, count, field, OF_SYMBOL, key, symbol)
                else:
                    repeats |= _REPEAT_BIT[symbol]
            count = _put(events, count, field, OF_REPEATS, key, repeats)
            count = _put(events, count, field, OF_MAKEUP, key, _makeup(text, length))
            count = _put(events, count, field, OF_LENGTH, key, _length_step(length))
            count = _put(events, count, field, OF_VALUE, key, hash_span(key, text, 0, length))
    return count


@inline
def event_hash(events: Hashes, event: int) -> np.uint64:
    """Return the hash that stands for an event in a profile."""
    return mix(events[event, CONTEXT], events[event, ITEM])


@kernel
def event_hashes(events: Hashes) -> Hashes:
    """Return the `event_hash` of each event."""
    hashes = np.empty(len(events), np.uint64)
    for event in range(len(events)):
        hashes[event] = event_hash(events, event)
    return hashes


@inline
def _makeup(text: Bytes, length: int) -> int:
    makeup = at = 0
    while at < length and makeup < 4 ** (_RUNS_IN_MAKEUP - 1):
        run = _RUN_OF[text[at]]
        makeup, at = makeup if run == makeup % 4 else makeup * 4 + run, at + 1
    return makeup


@inline
def _length_step(length: int) -> int:
    if length <= _EXACT_LENGTHS:
        return length
    return _EXACT_LENGTHS + 1 + int(np.log(length / _EXACT_LENGTHS) / np.log(1.2))


@inline
def _put(
    events: Hashes, count: int, field: int, aspect: int, owner: np.uint64, item: int | np.uint64
) -> int:
    events[count, FIELD], events[count, ASPECT], events[count, OWNER] = field, aspect, owner
    events[count, CONTEXT], events[count, ITEM] = mix(owner, aspect), item
    return count + 1
