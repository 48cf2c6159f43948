"""Named Arrow tables as one compressed, versioned string of bytes."""

from collections.abc import Mapping

import pyarrow as pa

from urlsift.service.core.errors import UserError

FORMAT = 2


def pack(tables: Mapping[str, pa.RecordBatch]) -> bytes:
    # An Arrow stream has one schema, so each table becomes a list of structs in a single row.
    row = pa.record_batch(
        {
            name: pa.ListArray.from_arrays([0, len(table)], table.to_struct_array())
            for name, table in tables.items()
        },
        metadata={"format": str(FORMAT)},
    )
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with pa.ipc.new_stream(sink, row.schema, options=options) as stream:
        stream.write_batch(row)
    return bytes(sink.getvalue())


def unpack(data: bytes, what: str, *, first: int | None = None) -> dict[str, pa.RecordBatch]:
    """Undo `pack`. `what` names the data in an error. `first` leaves out the later tables."""
    options = pa.ipc.IpcReadOptions(use_threads=False, included_fields=first and [*range(first)])
    try:
        row = pa.ipc.open_stream(data, options=options).read_next_batch()
    except (pa.ArrowException, OSError, StopIteration) as error:
        raise UserError(f"{what} is damaged: {error}") from error
    if int(row.schema.metadata[b"format"]) > FORMAT:
        raise UserError(f"{what} was written by a newer urlsift; upgrade this one")
    return {name: pa.RecordBatch.from_struct_array(row[name].values) for name in row.schema.names}
