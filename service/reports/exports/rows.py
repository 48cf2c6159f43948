"""Columns of bytes joined into rows. Arrow's own join is several times slower at this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_buffers, from_buffers


class Column(NamedTuple):
    prefix: bytes  # written before each value
    values: pa.Array
    if_null: bytes = b""  # written instead of the value and all around it
    suffix: bytes = b""


def join_rows(columns: Sequence[Column], end: bytes) -> pa.BinaryArray:
    """Return each row's columns one after the other, followed by `end`."""
    return from_buffers(*_joined(columns, end))


def join_lines(columns: Sequence[Column], end: bytes = b"") -> memoryview:
    """Return the same rows as lines of one text."""
    return _joined(columns, end + b"\n")[1].data


def _joined(columns: Sequence[Column], end: bytes) -> tuple[Integers, Bytes]:
    rows = len(columns[0].values)
    sizes, parts = np.zeros(rows, np.int64), []
    for prefix, values, if_null, suffix in [
        *columns,
        Column(b"", pa.nulls(rows, pa.binary()), end),
    ]:
        offsets, data = as_buffers(values)
        valid = np.array(values.is_valid())
        sizes += np.where(valid, len(prefix + suffix) + np.diff(offsets), len(if_null))
        fixed = _writable(prefix), _writable(if_null), _writable(suffix)
        parts.append((offsets, data, valid, *fixed))
    bounds = np.concatenate([[0], np.cumsum(sizes)])
    out, cursors = np.empty(bounds[-1], np.uint8), bounds[:-1].copy()
    for part in parts:
        _append(out, cursors, *part)
    return bounds, out


def _writable(text: bytes) -> Bytes:
    return np.frombuffer(bytearray(text), np.uint8)


@kernel
def _append(
    out: Bytes,
    cursors: Integers,
    offsets: Integers,
    data: Bytes,
    valid: NDArray[np.bool_],
    prefix: Bytes,
    if_null: Bytes,
    suffix: Bytes,
) -> None:
    for row in range(len(cursors)):
        if valid[row]:
            at = _copy(prefix, 0, len(prefix), out, cursors[row])
            at = _copy(data, offsets[row], offsets[row + 1], out, at)
            cursors[row] = _copy(suffix, 0, len(suffix), out, at)
        else:
            cursors[row] = _copy(if_null, 0, len(if_null), out, cursors[row])


@inline
def _copy(source: Bytes, start: int, end: int, out: Bytes, at: int) -> int:
    # Unsigned indexes spare numba its check for negative ones.
    for step in range(end - start):
        out[np.uint64(at + step)] = source[np.uint64(start + step)]
    return at + end - start
