"""Masking the secrets in URLs and headers, before anything is stored or shown.

A value or a path segment is replaced as a whole, even if the secret is only a part of it or lies
under layers of encoding. Separators stay, so a masked URL has the same fields as the original.
"""

from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import EQUALS, SEMICOLON, SLASH, constant
from urlsift.featurizer.kernels.jit import kernel, lean_kernel
from urlsift.featurizer.kernels.texts import (
    Bytes,
    Integers,
    Texts,
    as_binary,
    as_buffers,
    from_buffers,
)
from urlsift.featurizer.parsing.fields import (
    END,
    KEY,
    NAME_END,
    NAME_START,
    PART,
    PATH,
    ROW,
    Fields,
    split_urls,
)
from urlsift.featurizer.secrets.search import holds_secret, is_secret_parameter, is_secret_segment
from urlsift.featurizer.secrets.shapes import password_span

MASK = b"[masked]"
_MASK = constant(MASK)

Marks: TypeAlias = NDArray[np.bool_]  # true at each byte of a secret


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
    marks = np.zeros(len(data), np.bool_)
    text = np.empty(2 * np.diff(offsets).max(initial=0) + 8, np.uint8)
    _mark_secrets(offsets, data, split_urls(offsets, data), text, marks)
    if not marks.any():
        return array
    # A run of marks that crosses into the next text takes a second mask.
    most_masks = np.count_nonzero(marks[1:] > marks[:-1]) + len(offsets)
    masked = np.empty(len(data) + most_masks * len(MASK), np.uint8)
    bounds = _replace_marked(offsets, data, marks, masked)
    return from_buffers(bounds, masked).take(distinct.indices)


@lean_kernel
def _mark_secrets(
    offsets: Integers, data: Bytes, fields: Fields, text: Bytes, marks: Marks
) -> None:
    for field in range(len(fields)):
        end = fields[field, END]
        if fields[field, PART] == PATH:
            # From the start of the URL, so as to take in `user:password@host`.
            _mark_path(data, offsets[fields[field, ROW]], end, text, marks)
        elif fields[field, PART] != KEY:
            _mark_parameter(
                data, fields[field, NAME_START], fields[field, NAME_END], end, text, marks
            )


@lean_kernel
def _mark_path(data: Bytes, start: int, end: int, text: Bytes, marks: Marks) -> None:
    """Mark passwords before an `@`, secret segments, and secret `;name=value` parameters."""
    at = start
    while at < end:
        stop, name_end = at, end
        while stop < end and data[stop] != SLASH and data[stop] != SEMICOLON:
            if data[stop] == EQUALS:
                name_end = min(name_end, stop)
            stop += 1
        follows_slash = at > start and data[at - 1] == SLASH
        if follows_slash and is_secret_segment(data, start, at - 1, end):
            _mark(marks, at, stop)
        else:
            _mark_parameter(data, at, min(name_end, stop), stop, text, marks)
        if stop + 1 < end and data[stop] == data[stop + 1] == SLASH:
            first, last = password_span(data, stop, end)
            _mark(marks, first, last)
        at = stop + 1


@lean_kernel
def _mark_parameter(
    data: Bytes, start: int, name_end: int, end: int, text: Bytes, marks: Marks
) -> None:
    value = name_end + 1
    if holds_secret(data, start, name_end, text):
        # The "name" is data, such as JSON or a token, and an `=` may have cut the secret in two.
        _mark(marks, start, name_end)
        _mark(marks, value, end)
    elif value < end and (
        is_secret_parameter(data, start, name_end, end, text)
        or holds_secret(data, value, end, text)
    ):
        _mark(marks, value, end)


@lean_kernel
def _mark(marks: Marks, start: int, end: int) -> None:
    for at in range(start, end):
        marks[at] = True


@kernel
def _replace_marked(offsets: Integers, data: Bytes, marks: Marks, masked: Bytes) -> Integers:
    bounds = np.zeros(len(offsets), np.int64)
    free = 0
    for row in range(len(offsets) - 1):
        for at in range(offsets[row], offsets[row + 1]):
            if not marks[at]:
                masked[free] = data[at]
                free += 1
            elif at == offsets[row] or not marks[at - 1]:
                for byte in _MASK:
                    masked[free] = byte
                    free += 1
        bounds[row + 1] = free
    return bounds
