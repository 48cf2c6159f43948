"""JSON log records, searched for known keys without being parsed into objects.

A strict parser would drop the lines that matter most: nginx writes `\\x22` and raw bytes into
its JSON, and syslog cuts long lines short.
"""

import secrets
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import BACKSLASH, COLON, DOT, LOWER, QUOTE, SPACE, ZERO
from urlsift.featurizer.kernels.hashing import mix
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.service.logs.text.lines import (
    CLOSE_BRACKET,
    CLOSE_OBJECT,
    COMMA,
    DASH,
    NINE,
    OPEN_OBJECT,
    UNDERSCORE,
    Escaping,
    Field,
    Lines,
    Spans,
)

MAX_DEPTH = 16  # What lies deeper is passed over.
_LOWER_F, _LOWER_T = b"ft"  # Which begin false and true. A null is passed over.
_FIELD_COUNT = len(Field)


class JsonKeys:
    """The keys that hold each field, as dotted paths. Earlier ones win.

    Letter case does not count, and `.`, `_`, `-` and nesting are all the same separator.
    """

    def __init__(self, names: Mapping[str, Field]) -> None:
        # Random, so that no client can make up a header whose name hashes like a known key.
        self._seed = np.uint64(secrets.randbits(64))
        paths = [np.frombuffer(bytearray(name.encode()), np.uint8) for name in names]
        hashes = np.array([_hash_key(self._seed, path, 0, len(path)) for path in paths], np.uint64)
        self._hashes, self._ranks = np.unique(hashes, return_index=True)
        self._fields = np.array(list(names.values()), np.int64)

    def claim(self, lines: Lines) -> None:
        """Fill in the fields of the unclaimed lines that are JSON objects."""
        rows = np.flatnonzero((lines.first_bytes() == OPEN_OBJECT) & ~lines.claimed)
        if len(rows):
            keys = (self._seed, self._hashes, self._ranks, self._fields)
            _find_values(lines.data, lines.bounds, rows, keys, lines.fields)
            lines.claimed[rows] = True
            lines.escaping[rows] = Escaping.BACKSLASH


@kernel
def _find_values(
    data: Bytes,
    bounds: Spans,
    rows: Integers,
    keys: tuple[np.uint64, NDArray[np.uint64], Integers, Integers],
    fields: Integers,
) -> None:
    seed, hashes, ranks, field_of_rank = keys
    best = np.empty(_FIELD_COUNT, np.int64)
    parents = np.full(MAX_DEPTH + 1, seed)
    for row in rows:
        at, end = bounds[0, row], bounds[1, row]
        best[:] = len(field_of_rank)
        depth, path = 0, seed
        while at < end:
            byte = data[np.uint64(at)]
            start = stop = at
            if byte == QUOTE:
                start, stop = at + 1, _string_end(data, at + 1, end)
                at = stop + 1
                while at < end and data[at] <= SPACE:
                    at += 1
                if at < end and data[at] == COLON:
                    path = _hash_key(parents[min(depth, MAX_DEPTH)], data, start, stop)
                    continue
            elif ZERO <= byte <= NINE or byte == DASH or byte in (_LOWER_F, _LOWER_T):
                at = stop = _bare_value_end(data, at, end)
            else:
                at += 1
                if byte == OPEN_OBJECT:
                    depth += 1
                    parents[min(depth, MAX_DEPTH)] = path
                elif byte == CLOSE_OBJECT and depth > 0:
                    path = parents[min(depth, MAX_DEPTH)]
                    depth -= 1
            if stop == start or (stop == start + 1 and data[start] == DASH):
                continue
            slot = np.searchsorted(hashes, path) % len(hashes)
            field = field_of_rank[ranks[slot]]
            if hashes[slot] == path and ranks[slot] < best[field]:
                best[field] = ranks[slot]
                fields[field, 0, row], fields[field, 1, row] = start, stop


@kernel
def _hash_key(parent: np.uint64, data: Bytes, start: int, end: int) -> np.uint64:
    state = mix(parent, DOT)
    for at in range(start, end):
        byte = data[np.uint64(at)]
        state = mix(state, DOT if byte in (UNDERSCORE, DASH) else LOWER[byte])
    return state


@inline
def _string_end(data: Bytes, at: int, end: int) -> int:
    while at < end and data[np.uint64(at)] != QUOTE:
        if data[np.uint64(at)] == BACKSLASH:
            at += 1
        at += 1
    return min(at, end)


@inline
def _bare_value_end(data: Bytes, at: int, end: int) -> int:
    while at < end and data[at] > SPACE and data[at] not in (COMMA, CLOSE_OBJECT, CLOSE_BRACKET):
        at += 1
    return at
