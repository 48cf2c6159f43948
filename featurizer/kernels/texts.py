"""Columns of text as the two flat arrays that kernels work on."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Bytes: TypeAlias = NDArray[np.uint8]
Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.float64]
Texts: TypeAlias = Iterable[str | bytes | None] | pa.Array | pa.ChunkedArray

_BINARY = pa.binary()


def as_binary(texts: Texts) -> pa.BinaryArray:
    """Return `texts` as one Arrow array of bytes. Lone surrogates are kept, not refused."""
    if isinstance(texts, str | bytes):
        raise TypeError("expected a list of URLs, not a single one")
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    if isinstance(texts, pa.Array):
        return texts if texts.type == _BINARY else texts.cast(_BINARY)
    items = texts if isinstance(texts, list) else list(texts)
    try:
        return pa.array(items, _BINARY)
    except UnicodeEncodeError:
        encoded = [t.encode(errors="surrogatepass") if isinstance(t, str) else t for t in items]
        return pa.array(encoded, _BINARY)


def as_buffers(texts: Texts) -> tuple[Integers, Bytes]:
    """Return `(offsets, data)`: text `i` is `data[offsets[i]:offsets[i + 1]]`, empty if null.

    The data of an Arrow array is shared, so kernels must not write to it.
    """
    array = as_binary(texts)
    if array.null_count == len(array):
        return np.zeros(len(array) + 1, np.int64), np.zeros(0, np.uint8)
    _, offsets, data = array.buffers()
    bounds = np.frombuffer(offsets, np.int32, len(array) + 1, 4 * array.offset).astype(np.int64)
    if array.null_count and _has_bytes_under_nulls(array, bounds):
        return as_buffers(array.fill_null(b""))
    # A read-only buffer is copied, or numba would compile every kernel a second time for it.
    return bounds, np.require(np.frombuffer(data or b"", np.uint8), requirements="W")


def from_buffers(offsets: Integers, data: Bytes) -> pa.BinaryArray:
    """Wrap a kernel's output as an Arrow array, without copying the data."""
    buffers = [None, pa.py_buffer(offsets.astype(np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(_BINARY, len(offsets) - 1, buffers)


def _has_bytes_under_nulls(array: pa.BinaryArray, bounds: Integers) -> bool:
    """Arrow allows that, though it is rare."""
    return bool(((bounds[1:] > bounds[:-1]) & array.is_null().to_numpy(False)).any())
