"""Parquet files and tables in memory. Their columns are chosen and read as a CSV file's are."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.texts import as_buffers
from urlsift.service.core.text import printable
from urlsift.service.logs.formats.access_logs import AccessLog
from urlsift.service.logs.formats.base import FieldFormat, Reading
from urlsift.service.logs.formats.tables import Headings
from urlsift.service.logs.inference.choice import URL_FIELDS
from urlsift.service.logs.inference.column import BLANKS, Column
from urlsift.service.logs.inference.layouts import SAMPLE_LINES
from urlsift.service.logs.tally import Tally
from urlsift.service.logs.text.blocks import STANDARD_INPUT, ContentError, open_log
from urlsift.service.logs.text.lines import Field, Fit, Lines, spread

MAGIC = b"PAR1"
BATCH_ROWS = 16_384


def is_parquet(path: Path) -> bool:
    if path == STANDARD_INPUT or not path.is_file():
        return False
    with open_log(path) as file:
        return file.read(len(MAGIC)) == MAGIC


def parquet_batches(path: Path, tally: Tally) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq  # Slow to import, and few runs need it.

    done, rows, size = tally.bytes_done, 0, path.stat().st_size
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            for batch in file.iter_batches(BATCH_ROWS, use_threads=False):
                rows += len(batch)
                tally.bytes_done = done + size * rows // file.metadata.num_rows
                yield batch
    except (pa.ArrowException, OSError) as error:
        raise ContentError(f"the Parquet file is damaged: {error}") from error


class Columnar(FieldFormat):
    def __init__(self, given: Mapping[str, Field | None]) -> None:
        super().__init__("parquet")
        self._headings = Headings(given)
        self._wrapped = AccessLog()
        self._chosen: dict[pa.Schema, dict[Field, int]] = {}

    def match(self, text: bytes, reading: Reading) -> Lines:
        raise ContentError("Parquet is read only from a file, by `scan`, `score` and `train`")

    def requests_of(self, rows: pa.RecordBatch, reading: Reading) -> pa.RecordBatch:
        columns = _flattened(pa.Table.from_batches([rows]))
        if rows.schema not in self._chosen and len(rows):
            self._chosen[rows.schema] = self._choose(columns)
        lines = Lines.at(np.zeros(1, np.uint8), np.zeros((2, len(rows)), np.int64))
        lines.fit[:] = Fit.WHOLE
        for field, index in self._chosen.get(rows.schema, {}).items():
            lines.put(field, *as_buffers(_as_text(columns[index])))
        self._wrapped.unwrap(lines)
        return self.requests_in(lines, reading)

    def doubts(self) -> list[str]:
        return self._headings.doubts(f"parquet {self._headings.assignments()}")

    def _choose(self, table: pa.Table) -> dict[Field, int]:
        rows, columns = spread(np.arange(len(table)), SAMPLE_LINES), []
        for name, column in zip(table.column_names, table.columns, strict=True):
            sample = _as_text(column).take(rows).to_pylist()
            texts = [(text or b"").decode("latin-1") for text in sample]
            columns.append(Column(name, {r: t for r, t in enumerate(texts) if t not in BLANKS}))
        chosen = self._headings.choose(columns)
        if chosen.keys().isdisjoint([*URL_FIELDS, Field.MESSAGE]):
            names = ", ".join(table.column_names[:20])
            raise ContentError(f"found no url column among: {printable(names)}")
        return chosen


def _flattened(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column as a log would have written it, or nulls if no log could."""
    if pa.types.is_dictionary(column.type):
        parts = [_as_text(pa.chunked_array([c.dictionary])).take(c.indices) for c in column.chunks]
        return pa.chunked_array([chunk for part in parts for chunk in part.chunks], pa.binary())
    if pa.types.is_timestamp(column.type):
        column = column.cast(pa.timestamp("ms", column.type.tz), safe=False).cast(
            pa.timestamp("ms")
        )
    elif pa.types.is_floating(column.type):  # What pandas makes of whole numbers with gaps.
        finite = pc.if_else(pc.less(pc.abs(column), 1e20), column, None)
        column = pc.round(finite, 3).cast(pa.decimal128(24, 3), safe=False).cast(pa.string())
        column = pc.replace_substring_regex(column, r"\.000$", "")
    for kinds in ([pa.binary()], [pa.string(), pa.binary()]):
        with suppress(pa.ArrowNotImplementedError):
            return reduce(pa.ChunkedArray.cast, kinds, column)
    return pa.chunked_array([pa.nulls(len(column), pa.binary())])
