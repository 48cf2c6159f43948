"""Finding text in requests as a reader sees it, which is decoded."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_buffers, from_buffers
from urlsift.featurizer.kernels.wide import move
from urlsift.featurizer.parsing.decoding import unescape_fully


def has_text(requests: pa.RecordBatch | pa.Table, text: str) -> pa.BooleanArray:
    """Tell which requests hold `text` in their URL or their evidence."""
    return pc.or_(in_url(requests["url"], text), in_evidence(requests["evidence"], text))


def in_url(urls: pa.Array, text: str) -> pa.BooleanArray:
    """Tell which URLs hold `text`, as they were sent or decoded."""
    offsets, data = as_buffers(urls)
    bounds, decoded = np.zeros_like(offsets), np.empty(offsets[-1] - offsets[0], np.uint8)
    _unescape_all(offsets, data, bounds, decoded)
    found = np.array(contains(from_buffers(bounds, decoded), text))
    escaped = np.diff(bounds) != np.diff(offsets)
    found[escaped] |= np.asarray(contains(urls.filter(escaped), text))
    return pa.array(found)


def in_evidence(evidence: pa.Array, text: str) -> pa.BooleanArray:
    texts = pc.struct_field(evidence, "text")
    found = np.array(texts.is_valid())  # few have any, and Arrow would search the nulls too
    found[found] = np.asarray(contains(texts.drop_null(), text))
    return pa.array(found)


def contains(texts: pa.Array, text: str) -> pa.BooleanArray:
    """Tell which texts hold `text` in any case. A plus and a space match each other."""
    # Spelled out, because Arrow folds the case of bytes as if they were Latin-1.
    pattern = "".join("[ +]" if c in " +" else _in_any_case(c) for c in text)
    return pc.match_substring_regex(texts.cast(pa.binary()), pattern).fill_null(False)


def _in_any_case(character: str) -> str:
    forms = sorted({character, character.lower(), character.upper()})
    spelled = (
        "".join(rf"\x{byte:02x}" for byte in form.encode(errors="replace")) for form in forms
    )
    return f"(?:{'|'.join(spelled)})"


@lean_kernel
def _unescape_all(offsets: Integers, data: Bytes, bounds: Integers, decoded: Bytes) -> None:
    for row in range(len(offsets) - 1):
        end = move(data, offsets[row], offsets[row + 1], decoded, bounds[row])
        bounds[row + 1] = unescape_fully(decoded, bounds[row], end)
