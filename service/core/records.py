"""The Arrow batch in which requests travel from a reader to the scorer."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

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
