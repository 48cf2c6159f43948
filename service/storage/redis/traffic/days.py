"""Each day's queue and counts, and what is remembered from one day to the next.

day:<day>     hash    `queue` (the day's candidates), `counts` and `revision`
days          zset    the days that have them, scored by when traffic last arrived for each
days:models   hash    the model version that scored each day's candidates; empty if several did
baseline      string  which paths the site serves, and at what sizes
seen          zset    fingerprints, scored by the last day of arrival and the first day seen
"""

import time
from collections import Counter
from collections.abc import Sequence
from datetime import date
from secrets import token_hex
from typing import cast

import numpy as np
import pyarrow as pa
import redis
from pydantic import BaseModel, Field

from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.lease import Transaction

DAY_SECONDS = 86_400
HISTOGRAM_BINS = 20
MAX_SEEN = 250_000  # fingerprints, about 25 MB of Redis; those gone the longest are forgotten
ORDINALS = 10**7  # more than any day's ordinal, so that one score holds two days
RECENT_DAYS = 3  # today, and a tomorrow from a fast clock, leave room for one that is earlier
SEEN_PER_COMMAND = 2000  # Lua unpacks no more than 8,000 words


class DayCounts(BaseModel):
    requests: int = 0
    malicious: int = 0
    findings: int = Field(0, description="The suspicious findings in the day's queue.")
    histogram: list[int] = Field(
        [0] * HISTOGRAM_BINS, description="Requests by score, from 0 to 1 in equal steps."
    )
    kinds: dict[str, int] = Field({}, description="Malicious requests by attack family.")

    def add(self, scored: pa.RecordBatch) -> None:
        self.requests += len(scored)
        self.malicious += scored["malicious"].true_count
        bins = np.minimum(scored["score"].to_numpy() * HISTOGRAM_BINS, HISTOGRAM_BINS - 1)
        counts = np.bincount(bins.astype(np.intp), minlength=HISTOGRAM_BINS)
        self.histogram = (counts + self.histogram).tolist()
        kinds = scored["kind"].drop_null().value_counts().to_pylist()
        totals = Counter(self.kinds) + Counter({kind["values"]: kind["counts"] for kind in kinds})
        self.kinds = dict(totals.most_common())


class DayStore:
    """Anyone may read. Changes go into a worker's transaction."""

    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._keys = keys

    def days(self, *, arrived_from: float = -np.inf, arrived_until: float = np.inf) -> list[date]:
        """Return the days that hold data, oldest first. The bounds are Unix times."""
        names = self._client.zrangebyscore(self._keys("days"), arrived_from, arrived_until)
        return sorted(date.fromisoformat(name.decode()) for name in cast("list[bytes]", names))

    def has_arrivals(self, *, within_days: int) -> bool:
        since = time.time() - within_days * DAY_SECONDS
        return self._client.zcount(self._keys("days"), since, "+inf") > 0

    def last_arrival(self, *, before: date) -> float | None:
        """Return the Unix time at which traffic last arrived for any day before this one."""
        reply = self._client.zrevrange(self._keys("days"), 0, RECENT_DAYS - 1, withscores=True)
        arrivals = cast("list[tuple[bytes, float]]", reply)
        return next((at for name, at in arrivals if name.decode() < str(before)), None)

    def queue(self, day: date) -> bytes | None:
        return cast("bytes | None", self._client.hget(self._keys("day", day), "queue"))

    def counts(self, day: date) -> DayCounts:
        return self.counts_of([day])[0]

    def counts_of(self, days: Sequence[date]) -> list[DayCounts]:
        return [DayCounts.model_validate_json(one or "{}") for one in self._fields(days, "counts")]

    def models(self, days: Sequence[date]) -> list[str | None]:
        """Return the version that scored each day: empty if several did, None for a new day."""
        if not days:
            return []
        versions = self._client.hmget(self._keys("days", "models"), list(map(str, days)))
        return [None if v is None else v.decode() for v in cast("list[bytes | None]", versions)]

    def revisions(self) -> dict[date, str]:
        """Return, for every stored day, a text that changes whenever the day is saved."""
        days = self.days()
        revisions = self._fields(days, "revision")
        return {day: (one or b"").decode() for day, one in zip(days, revisions, strict=True)}

    def baseline(self) -> bytes | None:
        return cast("bytes | None", self._client.get(self._keys("baseline")))

    def seen_before(self, day: date, fingerprints: Sequence[str]) -> set[str]:
        scores = self._seen_scores(fingerprints)
        return {name for name, score in scores.items() if score % ORDINALS < day.toordinal()}

    def save(
        self, transaction: Transaction, day: date, queue: bytes, counts: DayCounts, model: str
    ) -> None:
        fields = ("queue", queue, "counts", counts.model_dump_json(), "revision", token_hex(8))
        transaction.add("HSET", self._keys("day", day), *fields)
        transaction.add("HSET", self._keys("days", "models"), str(day), model)

    def note_arrival(self, transaction: Transaction, day: date) -> None:
        transaction.add("ZADD", self._keys("days"), time.time(), str(day))

    def save_baseline(self, transaction: Transaction, baseline: bytes) -> None:
        transaction.add("SET", self._keys("baseline"), baseline)

    def save_seen(self, transaction: Transaction, first_days: dict[str, date]) -> None:
        """Remember that each fingerprint occurred on its day, unless it did on an earlier one."""
        stored = self._seen_scores(list(first_days))
        arrival = int(time.time()) // DAY_SECONDS * ORDINALS
        changed: list[str | int] = []
        for name, day in first_days.items():
            first = min(day.toordinal(), stored.get(name, ORDINALS - 1) % ORDINALS)
            if stored.get(name) != arrival + first:
                changed += [arrival + first, name]
        for start in range(0, len(changed), 2 * SEEN_PER_COMMAND):
            words = changed[start : start + 2 * SEEN_PER_COMMAND]
            transaction.add("ZADD", self._keys("seen"), *words)
        transaction.add("ZREMRANGEBYRANK", self._keys("seen"), 0, -MAX_SEEN - 1)

    def expire(self, transaction: Transaction, *, arrived_until: float) -> None:
        for day in self.days(arrived_until=arrived_until):
            transaction.add("UNLINK", self._keys("day", day))
            transaction.add("ZREM", self._keys("days"), str(day))
            transaction.add("HDEL", self._keys("days", "models"), str(day))
        forgotten = int(arrived_until) // DAY_SECONDS * ORDINALS
        transaction.add("ZREMRANGEBYSCORE", self._keys("seen"), "-inf", forgotten)

    def _fields(self, days: Sequence[date], name: str) -> list[bytes | None]:
        pipeline = self._client.pipeline(transaction=False)
        for day in days:
            pipeline.hget(self._keys("day", day), name)
        return list(pipeline.execute())

    def _seen_scores(self, fingerprints: Sequence[str]) -> dict[str, int]:
        if not fingerprints:
            return {}
        reply = self._client.zmscore(self._keys("seen"), list(fingerprints))
        scores = zip(fingerprints, reply, strict=True)
        return {name: int(score) for name, score in scores if score is not None}
