"""Scored requests, laid out for a terminal."""

from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.core.text import printable, score_text
from urlsift.service.reports.exports.quoting import need_escapes
from urlsift.service.reports.exports.rows import Column, join_lines

SCORES_HEADER = b"SCORE  NOVELTY  KIND       URL\n"


def encode_scores(scored: pa.RecordBatch) -> memoryview:
    """Return one line a request, to follow `SCORES_HEADER`."""
    urls = scored["url"]
    odd = need_escapes(urls)
    shown = pa.array([printable(url) for url in urls.filter(odd).to_pylist()], pa.binary())
    columns = [
        Column(b"", _three_places(scored["score"])),
        Column(b"  ", _three_places(scored["novelty"])),
        Column(b"    ", pc.utf8_rpad(scored["kind"].fill_null("-"), len("traversal"))),
        Column(b"  ", pc.replace_with_mask(urls, odd, shown)),
    ]
    return join_lines(columns)


def _three_places(fractions: pa.Array) -> pa.Array:
    places = (fractions.to_numpy() * 1000).round(9).astype(np.int64)
    return pa.DictionaryArray.from_arrays(places, _thousandths())


@cache
def _thousandths() -> pa.BinaryArray:
    return pa.array([score_text(number / 1000) for number in range(1001)], pa.binary())
