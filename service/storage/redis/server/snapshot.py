"""Everything under the key prefix at one instant, and putting it back."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa
import redis
from redis.client import Pipeline

from urlsift.service.core.errors import UserError
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.scripts import lua_source
from urlsift.service.storage.redis.traffic.stream import EntryId

SCAN_STEP = 1000
MAX_READINGS = 20

SCHEMA = pa.schema(
    [
        ("key", pa.string()),
        ("type", pa.string()),
        ("ttl_ms", pa.int64()),
        ("items", pa.list_(pa.large_binary())),
    ]
)


@dataclass(frozen=True)
class Row:
    """A key, or one entry of a stream; snapshot.lua describes the items."""

    key: str
    type: str
    ttl_ms: int
    items: list[bytes]


@dataclass(frozen=True)
class RedisSnapshot:
    rows: list[Row]

    @classmethod
    def take(cls, client: redis.Redis, keys: Keys) -> Self:
        reply = _read_all(client, keys)
        rows = (Row(key.decode(), kind.decode(), ttl, items) for key, kind, ttl, items in reply)
        # A lease belongs to a process, which will not be there after a restore.
        return cls([row for row in rows if not row.key.endswith(":lease")])

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls([Row(**row) for row in pa.ipc.open_stream(data).read_all().to_pylist()])

    def to_bytes(self) -> bytes:
        sink = pa.BufferOutputStream()
        options = pa.ipc.IpcWriteOptions(compression="zstd")
        with pa.ipc.new_stream(sink, SCHEMA, options=options) as writer:
            writer.write_table(pa.Table.from_pylist([vars(row) for row in self.rows], SCHEMA))
        return bytes(sink.getvalue())

    def field(self, key: str, name: str) -> bytes | None:
        """Return one field of a hash."""
        items = next((row.items for row in self.rows if row.key == key), [])
        return _pairs(items).get(name.encode())

    def first_unfolded(self) -> EntryId | None:
        """Return the id below which every entry had been archived, if there was a stream."""
        items = next((row.items for row in self.rows if row.key == "stream"), None)
        if items is None:
            return None
        entry = EntryId.parse(items[0].decode())
        return entry if len(items) > 1 else EntryId(entry.milliseconds, entry.sequence + 1)

    def replace(self, client: redis.Redis, keys: Keys) -> None:
        """Make the prefix hold this and nothing else, in one transaction."""
        pipe = client.pipeline()
        for key in client.scan_iter(keys("*"), count=SCAN_STEP):
            pipe.delete(key)
        written: set[str] = set()
        for row in self.rows:
            if row.type == "stream":
                _write_entry(pipe, keys(row.key), row.items, is_first=row.key not in written)
            else:
                _write_value(pipe, keys(row.key), row)
            if row.ttl_ms >= 0:
                pipe.pexpire(keys(row.key), row.ttl_ms)
            written.add(row.key)
        pipe.execute()


def _read_all(client: redis.Redis, keys: Keys) -> list[tuple[bytes, bytes, int, list[bytes]]]:
    """Read the keys that a scan finds, and again if a second scan finds that some were missed."""
    read = client.register_script(lua_source("snapshot"))
    names = {keys("stream", "backlog").encode(), *client.scan_iter(keys("*"), count=SCAN_STEP)}
    days = keys("day", "").encode()  # which the script finds by itself
    for _ in range(MAX_READINGS):
        reply: list[tuple[bytes, bytes, int, list[bytes]]] = read(list(names), [keys("")])
        missed = set(client.scan_iter(keys("*"), count=SCAN_STEP)) - names
        if all(name.startswith(days) for name in missed):
            return reply
        names |= missed
    raise UserError("keys were added faster than they could be listed; run the backup again")


def _write_value(pipe: Pipeline, key: str, row: Row) -> None:
    match row.type:
        case "string":
            pipe.set(key, row.items[0])
        case "hash":
            pipe.hset(key, items=row.items)
        case "list":
            pipe.rpush(key, *row.items)
        case "set":
            pipe.sadd(key, *row.items)
        case "zset":
            pipe.zadd(key, {member: float(score) for member, score in _pairs(row.items).items()})


def _write_entry(pipe: Pipeline, key: str, items: list[bytes], *, is_first: bool) -> None:
    entry_id, *fields = items
    if fields:
        pipe.xadd(key, dict(zip(fields[::2], fields[1::2], strict=True)), entry_id)
    elif is_first:  # an empty stream keeps its last id, so that ids go on rising on a slower clock
        pipe.xadd(key, {"": ""}, entry_id, maxlen=0, approximate=False)


def _pairs(items: list[bytes]) -> dict[bytes, bytes]:
    return dict(zip(items[::2], items[1::2], strict=True))
