"""JSON records and `key=value` pairs, searched for known keys without being parsed into objects.

A strict parser would drop the lines that matter most: nginx writes `\\x22` and raw bytes into
its JSON, and syslog cuts long lines short.
"""

import secrets
from collections.abc import Iterator, Mapping
from enum import Enum, auto
from typing import TypeAlias

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    BACKSLASH,
    COLON,
    DOT,
    EQUALS,
    IS_DIGIT,
    IS_LETTER,
    LOWER,
    QUOTE,
    SPACE,
    byte_set,
    constant,
    starts_with,
)
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.service.logs.text.lines import (
    APOSTROPHE,
    CLOSE_BRACKET,
    CLOSE_OBJECT,
    COMMA,
    DASH,
    OPEN_BRACKET,
    OPEN_OBJECT,
    Field,
    Fit,
    Flags,
    Lines,
    Spans,
    find,
)

MAX_DEPTH = 16  # What lies deeper is passed over.
MAX_LISTED = 20_000  # Keys and values in one listing.
_SEPARATORS = b"._-( "
_FOLDED = np.frombuffer(LOWER.tobytes().translate(bytes.maketrans(_SEPARATORS, b".....")), np.uint8)
_BEGINS_VALUE = byte_set("0123456789-ft")  # A null is passed over.
_IN_KEY = IS_LETTER | IS_DIGIT | byte_set("_-.@")
_NAME, _KEY, _HEADERS = constant(b"name"), constant(b"key"), constant(b"headers")
_UNUSED = _VALUE = -1
_HASH, _RANK, _FIELD = range(3)  # The columns of the table of keys.
# What a value lies in: an object, a list, a list of headers, or an entry of either list.
_OBJECT, _LIST, _HEADER_LIST, _ENTRY, _HEADER_ENTRY = range(5)

# The multiplier of the hash, the open-addressed table, and how many of its keys have been seen.
_Table: TypeAlias = tuple[int, Integers, int]


class Syntax(Enum):
    JSON = auto()
    PAIRS = auto()


class KeyMatcher:
    """The keys that hold each field, as dotted paths. Earlier ones win, and `seen` come first.

    Letter case does not count, and `.`, `_`, `-` and nesting are all the same separator. In a list
    such as `"headers": [{"name": "Host", "value": "a"}]`, the key of `a` is `headers.Host.value`.
    """

    def __init__(
        self, syntax: Syntax, seen: Mapping[str, Field | None], expected: Mapping[str, Field]
    ) -> None:
        self._find = _find_in_json if syntax is Syntax.JSON else _find_in_pairs
        # Random, so that no client can make up a header whose name hashes like a known key.
        multiplier = secrets.randbits(62) | 1
        keys = [*seen.items(), *expected.items()]
        table = np.zeros((4 << len(keys).bit_length(), 3), np.int64)
        names = Lines.of([name.encode("latin-1") for name, _ in keys])
        fields = np.array([_UNUSED if field is None else field for _, field in keys], np.int64)
        _fill_table(names.data, names.bounds, fields, (multiplier, table, 0))
        self._table = multiplier, table, len(seen)

    def claim(self, lines: Lines, spans: Spans, rows: Integers) -> Flags:
        """Fill in the fields that `rows` lack from their `spans`. Return which have unseen keys."""
        return self._search(lines, spans, rows, lines.fields, np.zeros((1, 5), np.int64))

    def values(
        self, lines: Lines, spans: Spans, rows: Integers
    ) -> Iterator[tuple[int, str, bytes]]:
        """Yield the row, key and text of each value, as it is written."""
        listing = np.zeros((MAX_LISTED, 5), np.int64)
        self._search(lines, spans, rows, np.zeros_like(lines.fields), listing)
        keys: dict[int, str] = {}
        text = lines.data.data
        for row, path, parent, start, end in listing[1 : listing[0, 0] + 1].tolist():
            if parent == _VALUE:
                yield row, keys.get(path, ""), text[start:end].tobytes()
            elif path not in keys:
                name = text[start:end].tobytes().decode("latin-1")
                keys[path] = f"{keys[parent]}.{name}" if parent in keys else name

    def _search(
        self, lines: Lines, spans: Spans, rows: Integers, fields: Integers, listing: Integers
    ) -> Flags:
        is_new = np.zeros(len(lines), np.bool_)
        ranks, stack = np.empty(len(Field), np.int64), np.empty((MAX_DEPTH + 1, 2), np.int64)
        found = fields, ranks, is_new, listing
        self._find(lines.data, spans, rows, self._table, found, stack, lines.fit)
        return is_new


# The fields, the rank of the key that gave each, which rows have unseen keys, and the listing.
_Found: TypeAlias = tuple[Integers, Integers, Flags, Integers]


@lean_kernel
def _fill_table(data: Bytes, names: Spans, fields: Integers, keys: _Table) -> None:
    for rank in range(len(fields)):
        path = _hash_key(0, data, names[0, rank], names[1, rank], keys[0])
        slot = keys[1][_slot(keys[1], path)]
        if slot[_HASH] == 0:
            slot[_HASH], slot[_RANK], slot[_FIELD] = path, rank, fields[rank]


@lean_kernel
def _find_in_json(
    data: Bytes,
    spans: Spans,
    rows: Integers,
    keys: _Table,
    found: _Found,
    stack: Integers,
    fits: Bytes,
) -> None:
    """`stack` has, for each depth, the path of what was opened there and what kind it is."""
    for row in rows:
        at, end = spans[0, row], spans[1, row]
        found[1][:] = len(keys[1])
        depth = path = parent = key_start = key_end = 0
        kind = _OBJECT
        while at < end:
            byte = data[np.uint64(at)]
            start, at = at, at + 1
            if byte == QUOTE:
                start, stop = at, closing_quote(data, at, end, QUOTE)
                at = stop + 1
                while at < end and data[np.uint64(at)] <= SPACE:
                    at += 1
                if at < end and data[np.uint64(at)] == COLON:
                    path = _enter(parent, data, start, stop, keys, found)
                    key_start, key_end, at = start, stop, at + 1
                    continue
                if kind == _ENTRY and _is_name(data, key_start, key_end):
                    parent, kind = _enter(parent, data, start, stop, keys, found), _OBJECT
                    continue
                if kind == _HEADER_ENTRY:  # ["Host", "a"]
                    path, kind = _enter(parent, data, start, stop, keys, found), _LIST
                    continue
                if kind == _HEADER_LIST:  # "Host: a"
                    colon = find(data, start + 1, stop, COLON)
                    path, start = _enter(parent, data, start, colon, keys, found), colon + 2
                _keep(data, row, path, min(start, stop), stop, keys, found)
            elif _BEGINS_VALUE[byte]:
                at = _bare_value_end(data, at, end)
                _keep(data, row, path, start, at, keys, found)
            elif byte in (OPEN_OBJECT, OPEN_BRACKET):
                stack[min(depth, MAX_DEPTH), 0], stack[min(depth, MAX_DEPTH), 1] = parent, kind
                parent = parent if kind in (_LIST, _HEADER_LIST) else path
                kind, depth = _kind_within(kind, byte, data, key_start, key_end), depth + 1
            elif byte in (CLOSE_OBJECT, CLOSE_BRACKET) and depth > 0:
                depth -= 1
                path = parent = stack[min(depth, MAX_DEPTH), 0]
                kind = stack[min(depth, MAX_DEPTH), 1]
        fits[row] = Fit.WHOLE.value if depth == 0 else Fit.CUT.value


@lean_kernel
def _find_in_pairs(
    data: Bytes,
    spans: Spans,
    rows: Integers,
    keys: _Table,
    found: _Found,
    _stack: Integers,
    _fits: Bytes,
) -> None:
    fields, ranks = found[0], found[1]
    for row in rows:
        at, end = spans[0, row], spans[1, row]
        for field in range(len(ranks)):  # What stands before the pairs is kept.
            ranks[field] = -1 if fields[field, 1, row] > fields[field, 0, row] else len(keys[1])
        while at < end:
            equals = equals_sign(data, at, end)
            if equals == at:
                at = find(data, at, end, SPACE) + 1
                continue
            path, start = _enter(0, data, at, equals, keys, found), equals + 1
            if start < end and data[start] in (QUOTE, APOSTROPHE):
                start, stop = start + 1, _quoted_value_end(data, start + 1, end, data[start])
            else:
                stop = _unquoted_value_end(data, start, end)
            _keep(data, row, path, start, stop, keys, found)
            at = stop + 1


@inline
def _enter(parent: int, data: Bytes, start: int, end: int, keys: _Table, found: _Found) -> int:
    path = _hash_key(parent, data, start, end, keys[0])
    _list(found[3], 0, path, parent, start, end)
    return path


@inline
def _keep(
    data: Bytes, row: int, path: int, start: int, end: int, keys: _Table, found: _Found
) -> None:
    if end == start or (end == start + 1 and data[start] == DASH):
        return
    (_, table, seen), (fields, ranks, is_new, listing) = keys, found
    _list(listing, row, path, _VALUE, start, end)
    slot = _slot(table, path)
    rank, field = table[slot, _RANK], table[slot, _FIELD]
    is_known = table[slot, _HASH] != 0
    if not is_known or rank >= seen:
        is_new[row] = True
    # Of several X-Forwarded-For headers, the last is the one that a proxy wrote.
    if is_known and field != _UNUSED and rank < ranks[field] + (field == Field.FORWARDED_FOR.value):
        ranks[field] = rank
        fields[field, 0, row], fields[field, 1, row] = start, end


@inline
def _list(listing: Integers, row: int, path: int, parent: int, start: int, end: int) -> None:
    """Add a key or a value to the listing, if it has room. Its first cell counts them."""
    at = listing[0, 0] + 1
    if at < len(listing):
        listing[0, 0], listing[at, 0], listing[at, 1], listing[at, 2] = at, row, path, parent
        listing[at, 3], listing[at, 4] = start, end


@inline
def _slot(table: Integers, path: int) -> int:
    slot = (path >> 40) & (len(table) - 1)
    while table[np.uint64(slot), _HASH] not in (0, path):
        slot = (slot + 1) & (len(table) - 1)
    return slot


@inline
def _hash_key(parent: int, data: Bytes, start: int, end: int, multiplier: int) -> int:
    state, factor = np.uint64(parent), np.uint64(multiplier)
    state = (state + np.uint64(DOT)) * factor
    for at in range(start, end):
        state = (state + np.uint64(_FOLDED[data[np.uint64(at)]])) * factor
    return np.int64(state)  # type: ignore[return-value]  # to numba it is an int


@inline
def _kind_within(outer: int, opener: int, data: Bytes, key_start: int, key_end: int) -> int:
    if opener == OPEN_OBJECT:
        return _ENTRY if outer in (_LIST, _HEADER_LIST) else _OBJECT
    if outer == _HEADER_LIST:
        return _HEADER_ENTRY
    is_headers = starts_with(data, max(key_start, key_end - len(_HEADERS)), key_end, _HEADERS)
    return _HEADER_LIST if is_headers and outer != _LIST else _LIST


@inline
def _is_name(data: Bytes, start: int, end: int) -> bool:
    if end - start == len(_KEY):
        return starts_with(data, start, end, _KEY)
    return end - start == len(_NAME) and starts_with(data, start, end, _NAME)


@inline
def closing_quote(data: Bytes, start: int, end: int, quote: int) -> int:
    """Return the next `quote` that no backslash protects, or `end`."""
    at = find(data, start, end, quote)
    while at < end:
        before = at
        while before > start and data[np.uint64(before - 1)] == BACKSLASH:
            before -= 1
        if (at - before) % 2 == 0:
            break
        at = find(data, at + 1, end, quote)
    return at


@inline
def _bare_value_end(data: Bytes, at: int, end: int) -> int:
    while at < end and data[at] > SPACE and data[at] not in (COMMA, CLOSE_OBJECT, CLOSE_BRACKET):
        at += 1
    return at


@inline
def equals_sign(data: Bytes, start: int, end: int) -> int:
    """Return where the `=` of a key at `start` stands, or `start` if there is no key."""
    at = start
    while at < end and _IN_KEY[data[np.uint64(at)]]:
        at += 1
    return at if start < at < end and data[at] == EQUALS and not IS_DIGIT[data[start]] else start


@inline
def _quoted_value_end(data: Bytes, at: int, end: int, quote: int) -> int:
    """Not every writer escapes quotes, so the closing one is the one before the next key."""
    at = first = closing_quote(data, at, end, quote)
    while at + 1 < end and (data[at + 1] > SPACE or equals_sign(data, at + 2, end) == at + 2):
        at = closing_quote(data, at + 1, end, quote)
    return at if at < end else first


@inline
def _unquoted_value_end(data: Bytes, at: int, end: int) -> int:
    """A number ends at a space. Other text may hold spaces, and goes on up to the next key."""
    while at < end and (IS_DIGIT[data[np.uint64(at)]] or data[np.uint64(at)] == DOT):
        at += 1
    if at == end or data[at] == SPACE:
        return at
    while at < end and (data[np.uint64(at)] != SPACE or equals_sign(data, at + 1, end) == at + 1):
        at += 1
    while data[at - 1] == SPACE:
        at -= 1
    return at
