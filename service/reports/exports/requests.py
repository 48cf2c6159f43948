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
        columns.append(_column(comma, values.combine_chunks(), comma, csv_cells))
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
        if pa.types.is_struct(batch[name].type):
            members.append(Column(key, _json_objects(batch[name]), if_null))
        else:
            members.append(_column(key, batch[name], if_null, json_strings))
    return members


def _json_objects(column: pa.StructArray) -> pa.Array:
    texts = pa.nulls(len(column), pa.binary())
    if column.null_count == len(column):
        return texts
    objects = join_rows(_members(pa.RecordBatch.from_struct_array(column.drop_null())), b"}")
    return pc.replace_with_mask(texts, column.is_valid(), objects)


def _column(
    prefix: bytes, values: pa.Array, if_null: bytes, escaped: Callable[[pa.Array], pa.Array]
) -> Column:
    """Return how to write some values: texts and times between quotes, and numbers bare."""
    if values.null_count == len(values):
        return Column(prefix, pa.nulls(len(values), pa.binary()), if_null)
    if pa.types.is_string(values.type) or pa.types.is_binary(values.type):
        return Column(prefix + b'"', escaped(values), if_null, b'"')
    if pa.types.is_timestamp(values.type):
        return Column(prefix + b'"', _each_once(iso_times, values), if_null, b'"')
    return Column(prefix, _each_once(_numerals, values), if_null)


def _each_once(write: Callable[[pa.Array], pa.Array], values: pa.Array) -> pa.DictionaryArray:
    distinct = values.dictionary_encode()
    return pa.DictionaryArray.from_arrays(distinct.indices, write(distinct.dictionary), safe=False)


def _numerals(values: pa.Array) -> pa.StringArray:
    texts = values.cast(pa.string())
    if pa.types.is_floating(values.type):
        # Every digit is kept. A reader that infers types must not take a novelty of 0 for a count.
        return pc.if_else(pc.equal(values, 0), "0.0", texts)
    return texts
