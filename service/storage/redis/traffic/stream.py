"""The Redis stream that holds scored requests from a scorer's answer until the worker has them."""

import asyncio
import hashlib
import secrets
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Self, cast

import orjson
import pyarrow as pa
import redis
import redis.asyncio

from urlsift.featurizer.kernels.texts import as_buffers
from urlsift.service.core.errors import UserError
from urlsift.service.findings.scoring import as_scored
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.scripts import lua_source
from urlsift.service.storage.redis.traffic.lease import Transaction

FORMAT_VERSION = 1  # of an entry: an Arrow IPC stream, compressed as a whole
CODEC = "zstd"
SMALL_BATCH_BYTES = 64 * 2**10  # cheaper to encode on the event loop than to hand to a thread
WAKE_BYTES = 4 * 2**20  # a backlog that is worth folding before the worker's next round
BATCH_ID_SECONDS = 7 * 24 * 3600
MAX_BATCH_IDS = 250_000  # about 30 MB of Redis
WRITER_SECONDS = 600  # far longer than a client waits before it repeats a call


class StreamFullError(Exception):
    """The worker is so far behind that nothing more is accepted until it catches up."""


@dataclass(frozen=True)
class _Encoded:
    data: bytes
    size: int  # in bytes, uncompressed
    rows: int
    digest: str


@dataclass
class _Write:
    """What one round trip to Redis carries. Its reply has a letter for each entry."""

    entries: list[_Encoded] = field(default_factory=list)
    small: list[pa.RecordBatch] = field(default_factory=list)  # merged into the last entry
    reply: asyncio.Future[str] = field(default_factory=asyncio.Future)


class StreamWriter:
    """Appends for one event loop. Calls that arrive during a write share the next one."""

    def __init__(self, client: redis.asyncio.Redis, keys: Keys, *, max_bytes: int) -> None:
        self._script = client.register_script(lua_source("append"))
        self._keys = [
            keys("stream"),
            keys("stream", "state"),
            keys("stream", "batches"),
            keys("stream", "writer", secrets.token_hex(8)),
            keys("worker", "wake"),
        ]
        self._max_bytes = max_bytes
        self._calls = 0
        self._next: _Write | None = None
        self._sender: asyncio.Task[None] | None = None

    async def append(self, scored: pa.RecordBatch, batch_id: str | None = None) -> bool:
        """Return once Redis holds the batch: False if it had this batch under this id already."""
        if scored.num_rows == 0:
            return True
        if scored.get_total_buffer_size() > SMALL_BATCH_BYTES:
            return await self._append_entry(await asyncio.to_thread(_encode, [scored], batch_id))
        if batch_id is not None:
            return await self._append_entry(_encode([scored], batch_id))
        write = self._join_next_write()
        write.small.append(scored)
        return await _was_stored(write, -1)

    async def _append_entry(self, entry: _Encoded) -> bool:
        write = self._join_next_write()
        write.entries.append(entry)
        return await _was_stored(write, len(write.entries) - 1)

    def _join_next_write(self) -> _Write:
        self._next = self._next or _Write()
        if self._sender is None or self._sender.done():
            self._sender = asyncio.create_task(self._send_all())
        return self._next

    async def _send_all(self) -> None:
        while write := self._next:
            self._next = None
            try:
                write.reply.set_result(await self._send(write))
            except Exception as error:  # for the callers, who are waiting on the reply
                write.reply.set_exception(error)

    async def _send(self, write: _Write) -> str:
        entries = [*write.entries, _encode(write.small, None)] if write.small else write.entries
        self._calls += 1
        options = {
            "call": self._calls,
            "format": FORMAT_VERSION,
            "max_bytes": self._max_bytes,
            "wake_bytes": min(WAKE_BYTES, self._max_bytes // 4),
            "batch_id_seconds": BATCH_ID_SECONDS,
            "max_batch_ids": MAX_BATCH_IDS,
            "writer_seconds": WRITER_SECONDS,
            "entries": [{"size": e.size, "rows": e.rows, "digest": e.digest} for e in entries],
        }
        arguments = [orjson.dumps(options), *(entry.data for entry in entries)]
        reply: bytes = await self._script(self._keys, arguments)
        return reply.decode()


async def _was_stored(write: _Write, index: int) -> bool:
    # Shielded, because one caller that gives up must not cancel the others' reply.
    letter = (await asyncio.shield(write.reply))[index]
    if letter == "F":
        raise StreamFullError("too many requests are waiting for the worker; see `urlsift status`")
    return letter == "S"


def _encode(batches: list[pa.RecordBatch], batch_id: str | None) -> _Encoded:
    batch = batches[0] if len(batches) == 1 else pa.concat_batches(batches)
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    plain = sink.getvalue()
    digest = "" if batch_id is None else _digest(batch, batch_id)
    return _Encoded(pa.compress(plain, CODEC, asbytes=True), plain.size, len(batch), digest)


def _digest(batch: pa.RecordBatch, batch_id: str) -> str:
    """Name a batch by its id and its URLs, so that an id reused for other traffic loses nothing."""
    offsets, data = as_buffers(batch["url"])
    digest = hashlib.sha256(batch_id.encode(errors="surrogatepass"))
    digest.update((offsets - offsets[0]).data)
    digest.update(data[offsets[0] : offsets[-1]].data)
    return digest.hexdigest()[:32]


class EntryId(NamedTuple):
    """Redis numbers entries by their time of arrival, and never backwards."""

    milliseconds: int
    sequence: int

    @classmethod
    def parse(cls, text: str) -> Self:
        return cls(*map(int, text.split("-")))

    @property
    def seconds(self) -> float:
        return self.milliseconds / 1000

    def __str__(self) -> str:
        return f"{self.milliseconds}-{self.sequence}"


@dataclass(frozen=True)
class Entry:
    """An entry as the worker reads it."""

    id: EntryId
    size: int  # in bytes, uncompressed
    data: bytes

    def decode(self) -> pa.RecordBatch:
        plain = pa.decompress(self.data, self.size, CODEC)
        return as_scored(pa.ipc.open_stream(plain).read_next_batch())


def claim_entries(
    client: redis.Redis, keys: Keys, transaction: Transaction, *, max_bytes: int
) -> list[Entry]:
    """Return about `max_bytes` of the oldest entries, and the same ones until they are folded.

    Whoever takes over from a dead or stalled worker thus writes the very same archive files.
    """
    claimed = cast("bytes | None", client.hget(keys("stream", "state"), "claimed"))
    entries = []
    size = 0
    for entry in _scan(client, keys, claimed or b"+", max_bytes // 8):
        entries.append(entry)
        size += entry.size
        if size >= max_bytes and not claimed:
            break
    if entries and not claimed:
        transaction.add("HSET", keys("stream", "state"), "claimed", str(entries[-1].id))
        transaction.commit()
    return entries


def drop_entries(keys: Keys, transaction: Transaction, entries: list[Entry]) -> None:
    """Take the claimed entries off the stream."""
    state, last = keys("stream", "state"), entries[-1].id
    transaction.add(
        "XTRIM", keys("stream"), "MINID", str(last._replace(sequence=last.sequence + 1))
    )
    transaction.add("HINCRBY", state, "bytes", -sum(len(entry.data) for entry in entries))
    transaction.add("HDEL", state, "claimed")


def append_again(keys: Keys, transaction: Transaction, scored: pa.RecordBatch) -> None:
    """Put requests that are counted as recorded back on the stream, under a new id."""
    entry = _encode([scored], None)
    fields = ("format", FORMAT_VERSION, "size", entry.size, "data", entry.data)
    transaction.add("XADD", keys("stream"), "*", *fields)
    transaction.add("HINCRBY", keys("stream", "state"), "bytes", len(entry.data))


def _scan(client: redis.Redis, keys: Keys, end: bytes, page_bytes: int) -> Iterator[Entry]:
    start, count = b"-", 4
    while True:
        reply = client.xrange(keys("stream"), start, end, count)
        page = cast("list[tuple[bytes, dict[bytes, bytes]]]", reply)
        entries = [_parse(entry_id, fields) for entry_id, fields in page]
        yield from entries
        if len(page) < count:
            return
        start = b"(" + page[-1][0]
        # An entry holds one request or a million, so pages grow only while entries are small.
        if sum(entry.size for entry in entries) < page_bytes:
            count *= 2


def _parse(entry_id: bytes, fields: Mapping[bytes, bytes]) -> Entry:
    if (version := int(fields[b"format"])) > FORMAT_VERSION:
        raise UserError(
            f"a scorer wrote stream format {version}, and this worker reads up to "
            f"{FORMAT_VERSION}; upgrade the worker"
        )
    return Entry(EntryId.parse(entry_id.decode()), int(fields[b"size"]), fields[b"data"])
