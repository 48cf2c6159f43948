"""How old stored data is, by a clock that may jump.

A clock that leaps ahead looks the same as a service that was off for as long. Neither may delete
everything at once, so the worker notes each time that it looks, and a gap counts as one day.
"""

import logging
from contextlib import suppress
from datetime import date

import redis
from pydantic import BaseModel

from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.days import DAY_SECONDS, DayStore

logger = logging.getLogger(__name__)

MAX_GAPS = 1000  # each is a day of age, so older ones no longer matter


class _History(BaseModel):
    looked_at: float
    gaps: list[tuple[float, float]] = []  # spans that do not count, oldest first


class Retention:
    """The age of one store. Its history is a field of the hash `retention`."""

    def __init__(self, client: redis.Redis, keys: Keys, store: str) -> None:
        self._client, self._keys, self._store = client, keys, store

    def keep_from(self, now: float, days: int) -> float:
        """Return the Unix time before which data is more than `days` old."""
        history = self._history(now)
        gaps = [(start, min(end, now)) for start, end in history.gaps if start < now]
        if now - history.looked_at > DAY_SECONDS:
            gaps.append((history.looked_at + DAY_SECONDS, now))
            logger.warning(
                "The clock jumped, or no worker ran, for %d days. The %s ages by one day for that",
                (now - history.looked_at) // DAY_SECONDS,
                self._store,
            )
        noted = _History(looked_at=now, gaps=gaps[-MAX_GAPS:]).model_dump_json()
        with suppress(redis.OutOfMemoryError):  # expiry may be what makes room
            self._client.hset(self._keys("retention"), self._store, noted)

        oldest = now - days * DAY_SECONDS
        for start, end in reversed(gaps):
            if end > oldest:
                oldest -= end - start
        return oldest

    def _history(self, now: float) -> _History:
        if stored := self._client.hget(self._keys("retention"), self._store):
            return _History.model_validate_json(stored)
        days = DayStore(self._client, self._keys)
        return _History(looked_at=days.last_arrival(before=date.max) or now)
