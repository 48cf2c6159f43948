"""Known attacks: requests that a rule system or a person reported. The keys are in labels.lua."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import cast

import pyarrow as pa
import redis
from pydantic import BaseModel, ConfigDict, Field

from urlsift.service.findings.review.reported import LABEL_SCHEMA, label_id
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.scripts import lua_source

# Past either bound, the labels that were reported longest ago make room.
MAX_LABELS = 50_000
MAX_BYTES = 64 * 2**20
LABELS_PER_CALL = 1000  # so that no call keeps Redis from the scorers for long


class StoredLabel(BaseModel):
    """The columns of LABEL_SCHEMA, and who reported them."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: str = Field("", exclude=True)  # the name under which it is stored
    url: bytes
    host: str | None = None
    user_agent: bytes | None = None
    referer: bytes | None = None
    by: str
    at: datetime


class LabelStore:
    """One label per distinct URL. Callers mask secrets first."""

    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._labels = keys("labels")
        self._order = keys("labels", "order")
        self._bytes = keys("labels", "bytes")
        self._revision = keys("labels", "revision")
        self._keys = [self._labels, self._order, self._bytes, self._revision]
        self._script = client.register_script(lua_source("labels"))

    def add(self, masked: pa.RecordBatch, *, by: str) -> int:
        """Store a batch with the columns of LABEL_SCHEMA, and return how many URLs were new."""
        new = 0
        for start in range(0, masked.num_rows, LABELS_PER_CALL):
            now = datetime.now(UTC)
            arguments: list[str | float] = ["add", MAX_LABELS, MAX_BYTES, now.timestamp()]
            for row in masked.slice(start, LABELS_PER_CALL).select(LABEL_SCHEMA.names).to_pylist():
                label = StoredLabel(**row, by=by, at=now)
                arguments += [label_id(label.url), label.model_dump_json(exclude_none=True)]
            new += int(self._script(self._keys, arguments))
        return new

    def remove(self, ids: Sequence[str]) -> int:
        """Return how many of them there were."""
        return int(self._script(self._keys, ["remove", *ids]))

    def clear(self) -> int:
        pipe = self._client.pipeline()
        pipe.hlen(self._labels)
        pipe.unlink(self._labels, self._order, self._bytes)
        pipe.incr(self._revision)
        return int(pipe.execute()[0])

    def revision(self) -> bytes | None:
        """Return a value that changes whenever the labels do."""
        return cast("bytes | None", self._client.get(self._revision))

    def count(self) -> int:
        return self._client.hlen(self._labels)

    def contains(self, masked_urls: Sequence[bytes]) -> list[bool]:
        """Tell, for each URL, whether it was reported as an attack."""
        if not masked_urls:
            return []
        times = self._client.zmscore(self._order, [label_id(url) for url in masked_urls])
        return [time is not None for time in times]

    def newest_first(self, offset: int = 0, limit: int = MAX_LABELS) -> Iterator[StoredLabel]:
        ids = cast("list[bytes]", self._client.zrevrange(self._order, offset, offset + limit - 1))
        for start in range(0, len(ids), LABELS_PER_CALL):
            some = ids[start : start + LABELS_PER_CALL]
            found = cast("list[bytes | None]", self._client.hmget(self._labels, some))
            for id_, stored in zip(some, found, strict=True):
                if stored:
                    label = StoredLabel.model_validate_json(stored)
                    label.id = id_.decode()
                    yield label

    def table(self) -> pa.Table:
        """Return every label for training, in an order that does not depend on arrival."""
        rows = [dict(label) for label in self.newest_first()]
        return pa.Table.from_pylist(rows, LABEL_SCHEMA).sort_by("url")
