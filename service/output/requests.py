"""Arrow batches as JSON Lines and CSV, with no Python object per row."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.output.quoting import csv_cells, json_strings


def encode_jsonl(batch: pa.RecordBatch, *, optional: Collection[str] = ()) -> memoryview:
    """Return one JSON object a row. An `optional` column, never the first, is left out if null."""
    members = zip(batch.schema.names, batch.columns, strict=True)
    return as_lines(list(_object_pieces(members, optional)), len(batch))


def encode_csv(batch: pa.RecordBatch) -> memoryview:
    """Return the rows as CSV, to follow `csv_header`. A struct takes one cell for each field."""
    pieces: list[bytes | pa.Array] = []
    for column in pa.Table.from_batches([batch]).flatten().columns:
        pieces += [_rendered(column.combine_chunks(), csv_cells), b","]
    return as_lines(pieces[:-1], len(batch))


def csv_header(schema: pa.Schema) -> bytes:
    """Return the line of column names for batches of this schema."""
    names = schema.empty_table().flatten().column_names
    return ",".join(names).replace(".", "_").encode() + b"\n"


def as_lines(pieces: list[bytes | pa.Array], rows: int) -> memoryview:
    """Join constants and columns of bytes into one line a row."""
    if rows == 0:
        return memoryview(b"")
    _, offsets, data = _joined([*pieces, b"\n"], rows).buffers()
    return memoryview(data)[: np.frombuffer(offsets, np.int32)[rows]].cast("B")


def _object_pieces(
    members: Iterator[tuple[str, pa.Array]], optional: Collection[str]
) -> Iterator[bytes | pa.Array]:
    for position, (name, column) in enumerate(members):
        key = f'{"," if position else "{"}"{name}":'.encode()
        if column.null_count == len(column):
            yield b"" if name in optional else key + b"null"
        elif column.null_count and name in optional:
            yield pc.if_else(column.is_valid(), key, b"")
            yield _json_values(column)
        else:
            yield key
            yield _json_values(column).fill_null(b"null")
    yield b"}"


def _json_values(column: pa.Array) -> pa.Array:
    if not pa.types.is_struct(column.type):
        return _rendered(column, json_strings)
    fields = zip(column.type.names, column.drop_null().flatten(), strict=True)
    objects = _joined(list(_object_pieces(fields, ())), len(column) - column.null_count)
    return pc.replace_with_mask(pa.nulls(len(column), pa.binary()), column.is_valid(), objects)


def _rendered(column: pa.Array, quoted: Callable[[pa.Array], pa.Array]) -> pa.Array:
    """Return a column's values as bytes, with its nulls kept."""
    if column.null_count == len(column):
        return pa.nulls(len(column), pa.binary())
    if pa.types.is_timestamp(column.type):
        return _by_distinct_value(column, lambda times: quoted(iso_times(times)))
    if not (pa.types.is_string(column.type) or pa.types.is_binary(column.type)):
        return column.cast(pa.string()).cast(pa.binary())  # floats keep every digit
    texts = quoted(column)
    return pc.if_else(column.is_valid(), texts, None) if column.null_count else texts


def _by_distinct_value(column: pa.Array, render: Callable[[pa.Array], pa.Array]) -> pa.Array:
    distinct = column.dictionary_encode()
    return render(distinct.dictionary).take(distinct.indices)


def iso_times(times: pa.Array) -> pa.Array:
    """Return times, or milliseconds since 1970, as ISO 8601 texts in UTC."""
    # Several times faster than strftime. The cast gives "2030-01-31 12:00:00.000".
    texts = pc.binary_replace_slice(times.cast(pa.timestamp("ms")).cast(pa.string()), 10, 11, "T")
    return pc.replace_substring(pc.binary_join_element_wise(texts, "Z", ""), ".000Z", "Z")


def _joined(pieces: list[bytes | pa.Array], rows: int) -> pa.Array:
    """Join the pieces of each row, leaving out the nulls."""
    merged: list[bytes | pa.Array] = [b""]
    for piece in pieces:
        if isinstance(piece, bytes) and isinstance(merged[-1], bytes):
            merged[-1] += piece
        else:
            merged.append(piece)
    if len(merged) == 1:
        return pa.repeat(merged[0], rows)
    return pc.binary_join_element_wise(*merged, b"", null_handling="replace")
