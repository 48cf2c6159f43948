"""Masking the secrets in URLs and headers, before anything is stored or shown.

A value or a path segment is replaced as a whole, even if the secret is only a part of it or lies
under layers of encoding. Separators stay, so a masked URL has the same fields as the original.
"""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import SLASH, constant
from urlsift.featurizer.kernels.jit import inline, lean_kernel
from urlsift.featurizer.kernels.texts import (
    Bytes,
    Integers,
    Texts,
    as_binary,
    as_buffers,
    from_buffers,
)
from urlsift.featurizer.kernels.wide import move
from urlsift.featurizer.parsing.fields import path_span
from urlsift.featurizer.secrets.names import meaning_of
from urlsift.featurizer.secrets.places import (
    IS_SECRET,
    NO_SECRET,
    is_private_link,
    is_secret_value,
    judge_segment,
    may_be_credential,
    names_user,
)
from urlsift.featurizer.secrets.screening import mark_suspects
from urlsift.featurizer.secrets.search import mark_holders
from urlsift.featurizer.secrets.shapes import SHORTEST_TOKEN, looks_random
from urlsift.featurizer.secrets.spans import (
    DECODED_END,
    END,
    ID,
    ROW,
    START,
    Spans,
    decode_spans,
    slot_of,
)

MASK = b"[masked]"
_MASK = constant(MASK)
_BYTES_AT_ONCE = 1 << 16  # so that the passes find their tables in the processor's cache
_NEITHER = -1
_HARMLESS_KEPT = 1 << 15


def mask_secrets(texts: Texts) -> pa.BinaryArray:
    """Return `texts` with `MASK` in place of each secret. Masking twice changes nothing more.

    >>> mask_secrets(["/login?user=ann&password=hunter2"]).to_pylist()
    [b'/login?user=ann&password=[masked]']
    """
    array = as_binary(texts)
    if array.null_count == len(array):
        return array
    # Traffic repeats itself, user agents above all, and hashing is far cheaper than searching.
    distinct = array.dictionary_encode()
    offsets, data = as_buffers(distinct.dictionary)
    # Segments and parameters repeat too. Those harmless in one chunk are left out of the next ones.
    harmless = np.zeros(_HARMLESS_KEPT if len(data) > _BYTES_AT_ONCE else 1, np.int64)
    found, first = [], 0
    while first < len(offsets) - 1:
        start = offsets[first]
        after = min(offsets.searchsorted(start + _BYTES_AT_ONCE), len(offsets) - 1)
        some = _find_secrets(
            offsets[first : after + 1] - start, data[start : offsets[after]], harmless
        )
        found.append(some + start)
        first = after
    secrets = np.concatenate(found)
    if len(secrets) == 0:
        return array
    masked = np.empty(len(data) + len(secrets) * len(MASK), np.uint8)
    bounds = np.zeros(len(offsets), np.int64)
    _replace(offsets, data, secrets[secrets[:, 0].argsort()], masked, bounds)
    return from_buffers(bounds, masked).take(distinct.indices)


def _find_secrets(offsets: Integers, data: Bytes, harmless: Integers) -> Integers:
    """Return the start and the end of each secret. They may overlap."""
    is_suspect = np.empty(len(offsets) - 1, np.bool_)
    mark_suspects(offsets, data, is_suspect)
    (suspects,) = is_suspect.nonzero()
    if len(suspects) == 0:
        return np.empty((0, 2), np.int64)
    text, spans, sent, passwords = decode_spans(offsets, data, suspects, harmless)
    holds_secret = np.zeros(sent, np.bool_)
    mark_holders(text, spans, holds_secret)
    secrets = np.empty((sent + 2, 2), np.int64)
    count = _list_secrets(offsets, data, text, spans[:sent], holds_secret, harmless, secrets)
    return np.concatenate([secrets[:count], passwords])


@lean_kernel
def _list_secrets(
    offsets: Integers,
    data: Bytes,
    text: Bytes,
    spans: Spans,
    holds_secret: NDArray[np.bool_],
    harmless: Integers,
    secrets: Integers,
) -> int:
    count, link_row, query, in_link, has_user = 0, -1, 0, False, False
    for name in range(0, len(spans), 2):
        value, start, end = name + 1, spans[name, START], spans[name + 1, END]
        first, after = offsets[spans[name, ROW]], offsets[spans[name, ROW] + 1]
        is_segment = start > first and data[start - 1] == SLASH
        guilty = _guilty_span(text, spans, holds_secret, name, not is_segment)
        is_initial = not is_segment and may_be_credential(
            text, start, spans[name, DECODED_END], spans[value, START], spans[value, DECODED_END]
        )
        is_harmless = guilty == _NEITHER and not is_initial
        if not is_segment and not is_harmless:
            # Only now, with a secret or a token in hand, is it worth asking what the link is for.
            if link_row != spans[name, ROW]:
                link_row, query = spans[name, ROW], path_span(data, first, after)[1]
                in_link = is_private_link(data, first, query, after)
                has_user = names_user(data, query, after)
            guilty = _guilty_span(text, spans, holds_secret, name, in_link and start > query)
            guilty = value if is_initial and has_user else guilty
        place = judge_segment(text, first, start, after) if is_segment else NO_SECRET
        if place == IS_SECRET:
            count = _add(secrets, count, start, end)
        elif guilty != _NEITHER:
            count = _add(secrets, count, spans[guilty, START], spans[name, END])
            count = _add(secrets, count, spans[value, START], end)
        # Its neighbours read a segment from `text`, so one with escapes must be decoded each time.
        is_plain = spans[name, DECODED_END] + spans[value, DECODED_END] == spans[name, END] + end
        if is_harmless and place == NO_SECRET and (is_plain or not is_segment):
            harmless[slot_of(spans[name, ID], harmless)] = spans[name, ID]
    return count


@lean_kernel
def _guilty_span(
    text: Bytes, spans: Spans, holds_secret: NDArray[np.bool_], name: int, in_link: bool
) -> int:
    """Return the span from which a pair must be masked: its name, its value, or neither.

    A "name" may be data, such as JSON or a token, and an `=` may have cut the secret in two.
    """
    value, start, name_end = name + 1, spans[name, START], spans[name, DECODED_END]
    if holds_secret[name] or holds_secret[value]:
        return name if holds_secret[name] else value
    if spans[value, END] == spans[value, START]:
        return name if in_link and looks_random(text, start, name_end, SHORTEST_TOKEN) else _NEITHER
    meaning = meaning_of(text, start, name_end)
    is_secret = is_secret_value(
        text, meaning, spans[value, START], spans[value, DECODED_END], in_link
    )
    return value if is_secret else _NEITHER


@inline
def _add(secrets: Integers, count: int, start: int, end: int) -> int:
    secrets[count, 0], secrets[count, 1] = start, end
    return count + (end > start)


@lean_kernel
def _replace(
    offsets: Integers, data: Bytes, secrets: Integers, masked: Bytes, bounds: Integers
) -> None:
    free = secret = 0
    for row in range(len(offsets) - 1):
        at, end = offsets[row], offsets[row + 1]
        while secret < len(secrets) and secrets[secret, 0] < end:
            if secrets[secret, 0] > at or at == offsets[row]:
                free = move(data, at, secrets[secret, 0], masked, free)
                free = move(_MASK, 0, len(_MASK), masked, free)
            at, secret = max(at, secrets[secret, 1]), secret + 1
        bounds[row + 1] = free = move(data, at, end, masked, free)
