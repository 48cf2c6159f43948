"""Naming the key group of a field: its host, its path template and its key.

A field has up to four ids, from narrow to wide, and 0 for each that it lacks.

         a value or a key             a path                                 a header
TEXT     its group and its own text   the path, and the first key after it   its own text
OWN      host, path template and key  what stands before its last number
WIDE     host and key                 its first folder
VIEW                                  its third folder, as `raw` in a forge
"""

import string

import numpy as np

from urlsift.featurizer.kernels.alphabet import (
    DOT,
    IS_DIGIT,
    SLASH,
    byte_set,
    next_digit,
    next_slash,
)
from urlsift.featurizer.kernels.hashing import Ids, hash_outline, hash_span, mix
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.kernels.wide import finder
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import (
    END,
    KEY,
    NAME_END,
    NAME_START,
    PART,
    PATH,
    ROW,
    START,
    USER_AGENT,
    Fields,
)

TEXT, OWN, WIDE, VIEW = range(4)

_SHORTEST_ID = 8  # bytes of a segment with a digit inside; `v2` and `oauth2` are names
_IN_BASE_NAME = byte_set(string.ascii_letters + string.digits + "-._$")
_next_dot = finder(byte_set("."))


def group_ids(fields: FieldSet, chosen: Integers, hosts: Ids) -> Ids:
    """Return the four ids of each chosen field. `hosts` has an id for each request."""
    return _group_ids(fields.data, fields.table, chosen, hosts)


@inline
def last_number(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Return the span of a path's last segment that starts with a digit. It is empty if none."""
    at = end - 1 if next_digit(data, start, end) < end else start
    while at > start and not (IS_DIGIT[data[at]] and data[at - 1] == SLASH):
        at -= 1
    return (at, next_slash(data, at, end)) if at > start else (end, end)


@kernel
def _group_ids(data: Bytes, fields: Fields, chosen: Integers, hosts: Ids) -> Ids:
    ids = np.zeros((len(chosen), 4), np.uint64)
    row, template = -1, np.uint64(0)
    for out in range(len(chosen)):
        field = chosen[out]
        part, start, end = fields[field, PART], fields[field, START], fields[field, END]
        host = mix(hosts[fields[field, ROW]], part + 1)
        if part >= USER_AGENT:
            ids[out, TEXT] = _hash_text(host, data, start, end)
            continue
        if part == PATH:
            _name_path(data, fields, field, host, ids[out])
            continue
        if fields[field, ROW] != row:
            row, path = fields[field, ROW], field
            while fields[path, PART] != PATH:
                path -= 1
            template = _hash_template(hosts[row], data, fields[path, START], fields[path, END])
        name, name_end = fields[field, NAME_START], fields[field, NAME_END]
        if part == KEY:  # `filter[age][$gt]` and `filter[$or]` are one parameter's keys
            name_end = name
            while name_end < end and _IN_BASE_NAME[data[name_end]]:
                name_end += 1
        ids[out, WIDE] = hash_outline(host, data, name, name_end)
        ids[out, OWN] = mix(ids[out, WIDE], template)
        ids[out, TEXT] = _hash_text(ids[out, OWN], data, start, end)
    return ids


@inline
def _name_path(data: Bytes, fields: Fields, field: int, host: np.uint64, ids: Ids) -> None:
    start, end = fields[field, START], fields[field, END]
    ids[TEXT] = hash_outline(mix(host, TEXT), data, start, end)
    if field + 1 < len(fields) and fields[field + 1, PART] == KEY:
        key = field + 1
        ids[TEXT] = hash_outline(ids[TEXT], data, fields[key, NAME_START], fields[key, NAME_END])
    number, _ = last_number(data, start, end)
    if number < end:
        ids[OWN] = _hash_template(mix(host, OWN), data, start, number)
    at = start + 1
    for depth in range(3):
        stop = next_slash(data, at, end)
        if stop >= end or stop == at or data[at] == DOT:  # no site shares a folder such as `.git`
            break
        if depth != 1:
            level = VIEW if depth else WIDE
            ids[level] = _hash_template(mix(host, level), data, at, stop)
        at = stop + 1


@inline
def _hash_template(state: np.uint64, data: Bytes, at: int, end: int) -> np.uint64:
    """Hash a path in which all the segments that look like ids count as the same."""
    while at < end:
        stop = next_slash(data, at, end)
        digit = next_digit(data, at, stop)
        is_id = (digit < stop) & ((digit == at) | (stop - at >= _SHORTEST_ID))
        state = mix(state, 1) if is_id else hash_span(state, data, at, stop)
        at = stop + 1
    return state


@inline
def _hash_text(state: np.uint64, data: Bytes, start: int, end: int) -> np.uint64:
    """Hash a text whatever numbers it holds, unless they are dotted, as in an address."""
    at, dotted = _next_dot(data, start + 1, end - 1), 0
    while at < end - 1:
        dotted += IS_DIGIT[data[at - 1]] & IS_DIGIT[data[at + 1]]
        at = _next_dot(data, at + 1, end - 1)
    if dotted >= 3:
        return hash_span(state, data, start, end)
    return hash_outline(state, data, start, end)
