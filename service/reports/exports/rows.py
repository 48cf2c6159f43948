"""Columns of bytes joined into rows. Arrow's own join is several times slower at this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.memory import empty
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_buffers, from_buffers
from urlsift.featurizer.kernels.wide import move

_NULL = -1


class Column(NamedTuple):
    prefix: bytes  # written before each value
    values: pa.Array  # texts, or a dictionary array of them
    if_null: bytes = b""  # written instead of the value and all around it
    suffix: bytes = b""


def join_rows(columns: Sequence[Column], end: bytes) -> pa.BinaryArray:
    """Return each row's columns one after the other, followed by `end`."""
    return from_buffers(*_joined(columns, end))


def join_lines(columns: Sequence[Column], end: bytes = b"") -> memoryview:
    """Return the same rows as lines of one text."""
    return _joined(columns, end + b"\n")[1].data


def _joined(columns: Sequence[Column], end: bytes) -> tuple[Integers, Bytes]:
    """Put all the texts in one array, so that each row is written in one go."""
    rows, texts, size = len(columns[0].values), [], 0
    columns = [*columns, Column(b"", pa.nulls(rows, pa.binary()), end)]
    spans = empty(np.int64, len(columns), 2, rows)
    frames = np.empty((len(columns), 4), np.int64)
    for number, (prefix, values, if_null, suffix) in enumerate(columns):
        offsets, data, places = _texts_and_places(values)
        data = data[offsets[0] : offsets[-1]]
        _locate(offsets + (size - offsets[0]), places, spans[number])
        frames[number] = np.cumsum([size + len(data), len(prefix), len(suffix), len(if_null)])
        texts += [data, np.frombuffer(prefix + suffix + if_null, np.uint8)]
        size = frames[number, -1]
    bounds = np.zeros(rows + 1, np.int64)
    _measure(spans, frames, bounds)
    out = empty(np.uint8, bounds[-1])
    _write(np.concatenate(texts, out=empty(np.uint8, size)), spans, frames, out)
    return bounds, out


def _texts_and_places(values: pa.Array) -> tuple[Integers, Bytes, Integers]:
    if pa.types.is_dictionary(values.type):
        places = values.indices.fill_null(_NULL).to_numpy().astype(np.int64)
        return *as_buffers(values.dictionary), places
    places = np.arange(len(values))
    if values.null_count:
        places[np.asarray(values.is_null())] = _NULL
    return *as_buffers(values), places


@lean_kernel
def _locate(offsets: Integers, places: Integers, spans: Integers) -> None:
    for row in range(len(places)):
        place = places[row]
        spans[0, row] = _NULL if place == _NULL else offsets[place]
        spans[1, row] = offsets[place + 1]


@lean_kernel
def _measure(spans: Integers, frames: Integers, bounds: Integers) -> None:
    """A column's frame has the bounds of its prefix, its suffix and what stands for a null."""
    for row in range(len(bounds) - 1):
        size = bounds[row]
        for column in range(len(frames)):
            start, end = spans[column, 0, row], spans[column, 1, row]
            if start == _NULL:
                size += frames[column, 3] - frames[column, 2]
            else:
                size += frames[column, 2] - frames[column, 0] + end - start
        bounds[row + 1] = size


@lean_kernel
def _write(text: Bytes, spans: Integers, frames: Integers, out: Bytes) -> None:
    at = 0
    for row in range(spans.shape[2]):
        for column in range(len(frames)):
            start, end = spans[column, 0, row], spans[column, 1, row]
            if start == _NULL:
                at = move(text, frames[column, 2], frames[column, 3], out, at)
            else:
                at = move(text, frames[column, 0], frames[column, 1], out, at)
                at = move(text, start, end, out, at)
                at = move(text, frames[column, 1], frames[column, 2], out, at)
