"""The archive's file format: Parquet with zstd, in row groups small enough to read whole."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from urlsift.service.core.errors import UserError
from urlsift.service.findings.scoring import SCORED_SCHEMA, as_scored

FORMAT_VERSION = 2  # 1 lacks `exploit`
FORMAT_KEY = "urlsift.format"
GROUP_ROWS = 65_536
GROUP_BYTES = 32 * 2**20  # uncompressed


@dataclass(frozen=True)
class Condition:
    """Picks rows by a few columns, so that the others are read only where something matches."""

    columns: Sequence[str]
    matches: Callable[[pa.Table], pa.BooleanArray]

    @classmethod
    def on(cls, column: str, test: Callable[[pa.Array, Any], pa.BooleanArray], wanted: Any) -> Self:
        return cls([column], lambda requests: test(requests[column], wanted))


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


def open_parquet(file: pa.NativeFile, name: str) -> pq.ParquetFile:
    parquet = pq.ParquetFile(file, page_checksum_verification=True)
    version = int((parquet.metadata.metadata or {}).get(FORMAT_KEY.encode(), FORMAT_VERSION))
    if version > FORMAT_VERSION:
        raise UserError(
            f"{name} has format {version}, and this urlsift reads up to {FORMAT_VERSION}; "
            "upgrade urlsift"
        )
    return parquet


def read_groups(
    parquet: pq.ParquetFile,
    columns: Sequence[str] | None,
    where: Sequence[Condition],
    groups: Sequence[int] = (),  # by default, all
) -> Iterator[pa.Table]:
    def read(group: int, names: Sequence[str]) -> pa.Table:
        # On one thread, which leaves the other cores to scoring.
        stored = parquet.read_row_group(group, names, use_threads=False)
        schema = pa.schema(map(SCORED_SCHEMA.field, names))
        return pa.Table.from_batches(
            [as_scored(one, schema) for one in stored.to_batches()], schema
        )

    for group in groups or range(parquet.num_row_groups):
        passing = np.ones(parquet.metadata.row_group(group).num_rows, np.bool_)
        for condition in where:
            if passing.any():
                passing &= np.asarray(
                    condition.matches(read(group, condition.columns)).fill_null(False)
                )
        if passing.any():
            requests = read(group, columns or SCORED_SCHEMA.names)
            yield requests if passing.all() else requests.filter(passing)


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
