"""Columns of hostile bytes as they stand between the quotes of JSON strings or CSV cells.

Both come out as valid UTF-8 with nothing that a terminal would obey, by the rules of `core.text`.
"""

import json
import re
from collections.abc import Callable
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.alphabet import SPACE, byte_set
from urlsift.featurizer.kernels.hashing import Mask
from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers, as_binary, as_buffers
from urlsift.featurizer.kernels.wide import finder
from urlsift.service.core.text import printable, url_text

_FORMULA = '[ "]*[-=+@\uff1d\uff0b\uff0d\uff20]'  # plain and full-width
_STARTS_FORMULA = re.compile(_FORMULA)
# Where the list separator is a semicolon, a spreadsheet starts a new cell after one.
_OPENS_FORMULA = re.compile(f";(?={_FORMULA})")
_MAY_HOLD_FORMULA = "(^|;) *[-=+@]"  # in a text that is otherwise plain
_JSON = json.JSONEncoder(ensure_ascii=False)
_next_special = finder(~byte_set(bytes(range(SPACE, 0x7F))) | byte_set('"\\'))


def json_strings(texts: pa.Array) -> pa.BinaryArray:
    """Return each text as the inside of a JSON string."""
    texts = as_binary(texts)
    return _escaped(texts, need_escapes(texts), _json_string)


def csv_cells(texts: pa.Array) -> pa.BinaryArray:
    """Return each text as the inside of a one-line cell that no spreadsheet takes for a formula."""
    texts = as_binary(texts)
    formulas = pc.match_substring_regex(texts, _MAY_HOLD_FORMULA).fill_null(False)
    return _escaped(texts, pc.or_(need_escapes(texts), formulas), _csv_cell)


def _json_string(text: str) -> str:
    return _spelled(_JSON.encode(text)[1:-1], lambda hidden: json.dumps(hidden)[1:-1])


def _csv_cell(text: str) -> str:
    text = _OPENS_FORMULA.sub("%3B", _spelled(text, quote)).replace('"', '""')
    return f"'{text}" if _STARTS_FORMULA.match(text) else text


def _spelled(text: str, spell: Callable[[str], str]) -> str:
    if printable(text) == text:
        return text
    return "".join(c if printable(c) == c else spell(c) for c in text)


def need_escapes(texts: pa.BinaryArray) -> pa.BooleanArray:
    """Tell the texts that hold a quote, a backslash, or anything but printable ASCII."""
    marked = np.empty(len(texts), np.bool_)
    _mark_special(*as_buffers(texts), marked)
    return pa.array(marked)


@lean_kernel
def _mark_special(offsets: Integers, data: Bytes, marked: Mask) -> None:
    for row in range(len(marked)):
        marked[row] = _next_special(data, offsets[row], offsets[row + 1]) < offsets[row + 1]


def _escaped(
    texts: pa.BinaryArray, special: pa.BooleanArray, write: Callable[[str], str]
) -> pa.BinaryArray:
    """Write the few `special` texts one by one, and leave the others as they are."""
    if not special.true_count:
        return texts
    distinct = texts.filter(special).dictionary_encode()
    written = [write(url_text(text)).encode() for text in distinct.dictionary.to_pylist()]
    return pc.replace_with_mask(texts, special, pa.array(written).take(distinct.indices))
