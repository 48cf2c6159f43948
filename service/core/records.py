"""The Arrow batch in which requests travel from a reader to the scorer."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer import MAX_URL_BYTES

# What a client sends is `binary`, because attacks are often not valid UTF-8.
# Only `url` is always present; a source that lacks a column leaves it null.
REQUEST_SCHEMA = pa.schema(
    [
        pa.field("url", pa.binary(), nullable=False),
        ("method", pa.string()),
        ("host", pa.string()),
        ("client", pa.string()),
        ("time", pa.timestamp("ms", "UTC")),
        ("status", pa.int16()),
        ("bytes", pa.int64()),
        ("user_agent", pa.binary()),
        ("referer", pa.binary()),
    ]
)

# The most that is kept of each field, on every way in: characters of text, and bytes of binary.
FIELD_LIMITS = {
    "url": MAX_URL_BYTES,
    "method": 32,
    "host": 261,  # the longest domain name, and a port
    "client": 255,
    "user_agent": MAX_URL_BYTES,
    "referer": MAX_URL_BYTES,
}


def request_batch(columns: Mapping[str, Any]) -> pa.RecordBatch:
    """Build a batch from Arrow arrays or lists, with nulls for the columns that are not given."""
    rows = len(columns["url"])
    arrays = [
        pa.array(columns[field.name], field.type)
        if field.name in columns
        else pa.nulls(rows, field.type)
        for field in REQUEST_SCHEMA
    ]
    return pa.RecordBatch.from_arrays(arrays, schema=REQUEST_SCHEMA)


def gathered(batches: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.RecordBatch]:
    """Join batches until they have `size` bytes. What a batch repeats is worked out only once."""
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        if sum(part.nbytes for part in waiting) >= size:
            joined, waiting = pa.concat_batches(waiting), []
            yield joined
    if waiting:
        yield pa.concat_batches(waiting)


def within_limits(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Cut each field to its limit. A client chooses these texts, so it must not lose a batch."""
    for name, limit in FIELD_LIMITS.items():
        column = batch[name]
        if column.nbytes > limit and (pc.max(pc.binary_length(column)).as_py() or 0) > limit:
            cut = pc.binary_slice if pa.types.is_binary(column.type) else pc.utf8_slice_codeunits
            place = batch.schema.get_field_index(name)
            batch = batch.set_column(place, batch.field(place), cut(column, 0, limit))
    return batch
