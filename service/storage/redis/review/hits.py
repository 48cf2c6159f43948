"""How many requests each verdict or rule has matched, which shows whether it is still in use.

<owner>:hits       hash   id -> requests
<owner>:last_hit   zset   ids by the time of the last of them
"""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, cast

import redis
from redis.client import Pipeline

from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.lease import Transaction


class Hits:
    def __init__(self, client: redis.Redis, owner: Keys) -> None:
        self._client = client
        self._counts, self._times = owner("hits"), owner("last_hit")

    def add(self, transaction: Transaction, name: str, count: int, last: datetime) -> None:
        transaction.add("HINCRBY", self._counts, name, count)
        transaction.add("ZADD", self._times, "GT", last.timestamp(), name)

    def reset(self, pipe: Pipeline, name: str) -> None:
        pipe.hdel(self._counts, name)
        pipe.zrem(self._times, name)

    def read(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """Return the `hits` and `last_hit` of each."""
        if not names:
            return []
        counts = cast("list[bytes | None]", self._client.hmget(self._counts, names))
        times = self._client.zmscore(self._times, list(names))
        return [
            {"hits": int(count or 0), "last_hit": last and datetime.fromtimestamp(last, UTC)}
            for count, last in zip(counts, times, strict=True)
        ]
