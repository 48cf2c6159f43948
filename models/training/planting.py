"""Planting attacks in a site's own requests, to measure a detector where it will work."""

from collections.abc import Sequence
from urllib.parse import quote_from_bytes

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.texts import as_buffers
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import END, NAME_END, ROW, START, VALUE


def plant_attacks(requests: pa.Table, payloads: Sequence[bytes], seed: int = 0) -> pa.Table:
    """Return one of `requests` for each payload, which replaces or follows one of its values.

    If no request has a parameter, one is added. The other columns are kept as they are.
    """
    dice, (offsets, _) = np.random.default_rng(seed), as_buffers(requests["url"])
    fields = FieldSet.of_urls(requests["url"])
    values = fields.table[
        (fields.parts == VALUE) & (fields.table[:, START] > fields.table[:, NAME_END])
    ]
    escaped = [quote_from_bytes(payload, safe="").encode() for payload in payloads]
    if len(values):
        beds = values[dice.integers(len(values), size=len(payloads))]
        rows, urls = beds[:, ROW], []
        cuts = np.where(dice.random(len(beds)) < 0.5, beds[:, START], beds[:, END])
        for row, cut, end, payload in zip(rows, cuts, beds[:, END], escaped, strict=True):
            before, after = fields.data[offsets[row] : cut], fields.data[end : offsets[row + 1]]
            urls.append(before.tobytes() + payload + after.tobytes())
    elif len(requests):
        rows = dice.integers(len(requests), size=len(payloads))
        paths = [fields.data[offsets[row] : offsets[row + 1]].tobytes() for row in rows]
        urls = [
            path + (b"&q=" if b"?" in path else b"?q=") + payload
            for path, payload in zip(paths, escaped, strict=True)
        ]
    else:
        return requests
    place = requests.column_names.index("url")
    column = pa.array(urls, pa.binary()).cast(requests["url"].type)
    return requests.take(rows).set_column(place, requests.field(place), column)
