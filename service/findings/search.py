"""Finding text in requests as a reader sees it, which is decoded."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_buffers, from_buffers
from urlsift.featurizer.parsing.decoding import unescape_fully

TEXT_COLUMNS = ("url", "evidence")


def has_text(requests: pa.RecordBatch | pa.Table, text: str) -> pa.BooleanArray:
    """Tell which requests hold `text` in their URL, as sent or decoded, or in their evidence."""
    urls, evidence = requests["url"], pc.struct_field(requests["evidence"], "text")
    found = np.zeros(len(requests), np.bool_)
    for texts in (urls, from_buffers(*_unescaped(*as_buffers(urls))), evidence):
        found |= np.asarray(contains(texts, text))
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


@kernel
def _unescaped(offsets: Integers, data: Bytes) -> tuple[Integers, Bytes]:
    bounds = np.zeros(len(offsets), np.int64)
    texts = np.empty(offsets[-1] - offsets[0], np.uint8)
    for row in range(len(offsets) - 1):
        start = end = bounds[row]
        for at in range(offsets[row], offsets[row + 1]):
            texts[end] = data[at]
            end += 1
        bounds[row + 1] = unescape_fully(texts, start, end)
    return bounds, texts[: bounds[-1]]
