"""Arrow batches as JSON Lines and CSV, with no Python object per row."""

from collections.abc import Callable, Collection

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.core.times import iso_times
from urlsift.service.reports.exports.quoting import csv_cells, json_strings
from urlsift.service.reports.exports.rows import Column, join_lines, join_rows


def encode_jsonl(batch: pa.RecordBatch, *, optional: Collection[str] = ()) -> memoryview:
    """Return one JSON object a row. An `optional` column, never the first, is left out if null."""
    return join_lines(_members(batch, optional), b"}")


def encode_csv(batch: pa.RecordBatch) -> memoryview:
    """Return the rows as CSV, to follow `csv_header`. A struct takes one cell for each field."""
    columns = []
    for position, values in enumerate(pa.Table.from_batches([batch]).flatten().columns):
        comma = b"," if position else b""
        columns.append(Column(comma, _rendered(values.combine_chunks(), csv_cells), comma))
    return join_lines(columns)


def csv_header(schema: pa.Schema) -> bytes:
    """Return the line of column names for batches of this schema."""
    names = schema.empty_table().flatten().column_names
    return ",".join(names).replace(".", "_").encode() + b"\n"


def _members(batch: pa.RecordBatch, optional: Collection[str] = ()) -> list[Column]:
    members = []
    for position, name in enumerate(batch.schema.names):
        key = f'{"," if position else "{"}"{name}":'.encode()
        if_null = b"" if name in optional else key + b"null"
        members.append(Column(key, _json_values(batch[name]), if_null))
    return members


def _json_values(column: pa.Array) -> pa.Array:
    if not pa.types.is_struct(column.type):
        return _rendered(column, json_strings)
    texts = pa.nulls(len(column), pa.binary())
    if column.null_count == len(column):
        return texts
    objects = join_rows(_members(pa.RecordBatch.from_struct_array(column.drop_null())), b"}")
    return pc.replace_with_mask(texts, column.is_valid(), objects)


def _rendered(column: pa.Array, quoted: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Return a column's values as texts, with its nulls kept."""
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.binary())
    if pa.types.is_timestamp(column.type):
        distinct = column.dictionary_encode()
        return quoted(iso_times(distinct.dictionary)).take(distinct.indices)
    if pa.types.is_floating(column.type):
        # Every digit is kept. A reader that infers types must not take a novelty of 0 for a count.
        return pc.if_else(pc.equal(column, 0), "0.0", column.cast(pa.string()))
    if not (pa.types.is_string(column.type) or pa.types.is_binary(column.type)):
        return column.cast(pa.string())
    texts = quoted(column)
    return pc.if_else(column.is_valid(), texts, None) if column.null_count else texts
