"""Old days of a back-fill, which wait their turn so that live traffic can pass them.

A day costs a file and a queue however few requests it has, so years of logs take minutes. They
wait in pieces in the list `stream:backlog`, and count as part of the stream's lag and its bound.
"""

from typing import NamedTuple, cast

import pyarrow as pa
import redis

from urlsift.service.findings.scoring import as_scored
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.lease import Transaction

_NOT_ARCHIVED = {b"archived": b"no"}  # a piece of format 1 has no such mark, and is archived


class Piece(NamedTuple):
    requests: pa.RecordBatch
    is_archived: bool


class Backlog:
    """The piece that was pushed last leaves first."""

    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._pieces = keys("stream", "backlog")
        self._state = keys("stream", "state")

    def push(self, transaction: Transaction, requests: pa.RecordBatch) -> None:
        requests = requests.replace_schema_metadata(_NOT_ARCHIVED)
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with pa.ipc.new_stream(sink, requests.schema, options=options) as writer:
            writer.write_batch(requests)
        data = bytes(sink.getvalue())
        transaction.add("RPUSH", self._pieces, data)
        transaction.add("HINCRBY", self._state, "bytes", len(data))
        transaction.add("HINCRBY", self._state, "backlog", len(requests))

    def pop(self, transaction: Transaction) -> Piece | None:
        """Return the next piece, which leaves the list when the transaction commits."""
        data = cast("bytes | None", self._client.lindex(self._pieces, -1))
        if data is None:
            return None
        requests = pa.ipc.open_stream(data).read_next_batch()
        transaction.add("RPOP", self._pieces)
        transaction.add("HINCRBY", self._state, "bytes", -len(data))
        transaction.add("HINCRBY", self._state, "backlog", -len(requests))
        is_archived = requests.schema.metadata != _NOT_ARCHIVED
        return Piece(as_scored(requests.replace_schema_metadata()), is_archived)
