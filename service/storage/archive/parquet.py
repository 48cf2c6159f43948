"""The archive's file format: Parquet with zstd, in row groups small enough to read whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from urlsift.featurizer.kernels.hashing import Mask
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.core.errors import UserError
from urlsift.service.findings.scoring import SCORED_SCHEMA

FORMAT_VERSION = 2  # 1 lacks `exploit`
FORMAT_KEY = "urlsift.format"
GROUP_ROWS = 65_536
GROUP_BYTES = 32 * 2**20  # uncompressed
# A column of texts that is stored in this little is mostly a dictionary of its distinct values.
_DICTIONARY_BYTES = 2 * 2**20

# A row passes if any of these columns passes its test.
Condition: TypeAlias = Mapping[str, Callable[[pa.Array], pa.BooleanArray]]


def encode(tables: Iterable[pa.Table]) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        SCORED_SCHEMA.with_metadata({FORMAT_KEY: str(FORMAT_VERSION)}),
        compression="zstd",
        write_statistics=["time", "score"],
        write_page_checksum=True,
    ) as writer:
        for table in coalesce(tables):
            writer.write_table(table, row_group_size=GROUP_ROWS)
    return sink.getvalue()


class RowGroup:
    """Rows that are stored together. It can be read only while its file is open."""

    def __init__(self, file: pa.NativeFile, metadata: pq.FileMetaData, number: int) -> None:
        stored = metadata.row_group(number)
        columns = map(stored.column, range(stored.num_columns))
        repetitive = [
            column.path_in_schema
            for column in columns
            if column.total_uncompressed_size <= _DICTIONARY_BYTES
            and "." not in column.path_in_schema
        ]
        self._parquet = pq.ParquetFile(
            file, metadata=metadata, read_dictionary=repetitive, page_checksum_verification=True
        )
        self._number, self._skipped, self._rows = number, 0, int(stored.num_rows)

    def __len__(self) -> int:
        return self._rows - self._skipped

    def skip(self, rows: int) -> None:
        self._skipped += rows

    def column(self, name: str) -> pa.Array:
        """Return a column, dictionary-encoded if it was stored so."""
        # On one thread, which leaves the other cores to scoring.
        stored = self._parquet.read_row_group(self._number, [name], use_threads=False)
        if not stored.num_columns:  # the file is older than the column
            return pa.nulls(len(self), SCORED_SCHEMA.field(name).type)
        return stored[0].combine_chunks()[self._skipped :]

    def passing(self, conditions: Sequence[Condition]) -> Mask:
        passing = np.ones(len(self), np.bool_)
        for condition in conditions:
            if passing.any():
                passing &= np.logical_or.reduce([self._test(*one) for one in condition.items()])
        return passing

    def read(self, names: Sequence[str] | None = None, rows: Integers | None = None) -> pa.Table:
        schema = pa.schema(map(SCORED_SCHEMA.field, names or SCORED_SCHEMA.names))
        if rows is not None and not len(rows):
            return schema.empty_table()
        columns = [self.column(name) for name in schema.names]
        if rows is not None:
            columns = [column.take(rows) for column in columns]
        return pa.table(columns, schema=schema)

    def _test(self, name: str, test: Callable[[pa.Array], pa.BooleanArray]) -> Mask:
        column = self.column(name)
        if pa.types.is_dictionary(column.type):  # so each distinct value is tested once
            return np.asarray(test(column.dictionary).take(column.indices).fill_null(False))
        return np.asarray(test(column).fill_null(False))


def row_groups(file: pa.NativeFile, name: str) -> Iterator[RowGroup]:
    metadata = pq.read_metadata(file)
    version = int((metadata.metadata or {}).get(FORMAT_KEY.encode(), FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise UserError(
            f"{name} has format {version}, and this urlsift reads up to {FORMAT_VERSION}; "
            "upgrade urlsift"
        )
    return (RowGroup(file, metadata, number) for number in range(metadata.num_row_groups))


def coalesce(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    """Join small tables, in order, into ones of about a row group."""
    held: list[pa.Table] = []
    rows = size = 0
    for table in tables:
        held.append(table)
        rows += len(table)
        size += table.get_total_buffer_size()
        if rows >= GROUP_ROWS or size >= GROUP_BYTES:
            yield pa.concat_tables(held).combine_chunks()
            held, rows, size = [], 0, 0
    if rows:
        yield pa.concat_tables(held).combine_chunks()
