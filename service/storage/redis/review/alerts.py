"""A receiver's outbox: alerts that wait to be sent. The keys are in lua/alerts.lua."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import cast

import orjson
import redis

from urlsift.service.findings.finding import Finding
from urlsift.service.findings.outcomes import OUTCOMES
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.scripts import lua_source

DEFAULT_RECEIVER = "webhook"  # that of URLSIFT_WEBHOOK_URL
MAX_WAITING = 2000
MAX_REMEMBERED = 200_000
REMEMBERED_SECONDS = 30 * 86_400
# Urgency is a time in seconds, plus one of these steps for each rank of outcome.
_OUTCOME_STEP = 1e10


@dataclass(frozen=True)
class Waiting:
    name: str
    finding: Finding
    queued_at: float  # seconds since the epoch


class Outbox:
    """Alerts leave worst outcome first, then newest first. A name is queued only once."""

    def __init__(self, client: redis.Redis, keys: Keys, receiver: str = DEFAULT_RECEIVER) -> None:
        self._client = client
        own = Keys(keys("alerts") if receiver == DEFAULT_RECEIVER else keys("alerts", receiver))
        self._queued, self._waiting, self._findings = own("queued"), own("waiting"), own("findings")
        self._add = client.register_script(lua_source("alerts"))

    def add(self, findings: Mapping[str, Finding]) -> int:
        """Queue findings under their names. Return how many alerts a full outbox dropped."""
        if not findings:
            return 0
        # Most were offered before, and need not travel to Redis again.
        times = self._client.zmscore(self._queued, list(findings))
        entries: list[str | float | bytes] = []
        for (name, finding), queued_at in zip(findings.items(), times, strict=True):
            if queued_at is None:
                entries += [name, _urgency(finding), orjson.dumps(finding)]
        if not entries:
            return 0
        now = time.time()
        bounds = [now, now - REMEMBERED_SECONDS, MAX_REMEMBERED, MAX_WAITING]
        return int(self._add([self._queued, self._waiting, self._findings], [*bounds, *entries]))

    def first(self) -> Waiting | None:
        """Return the most urgent alert, which stays here until it is removed."""
        names = cast("list[bytes]", self._client.zrange(self._waiting, -1, -1))
        if not names:
            return None
        name = names[0].decode()
        pipe = self._client.pipeline()
        pipe.hget(self._findings, name)
        pipe.zscore(self._queued, name)
        finding, queued_at = pipe.execute()
        return Waiting(name, filled_in(orjson.loads(finding)), queued_at or 0) if finding else None

    def postpone(self, alert: Waiting) -> None:
        """Move an alert behind all that have failed less often."""
        step = -_OUTCOME_STEP * len(OUTCOMES)
        self._client.zadd(self._waiting, {alert.name: step}, xx=True, incr=True)

    def remove(self, alert: Waiting) -> None:
        pipe = self._client.pipeline()
        pipe.zrem(self._waiting, alert.name)
        pipe.hdel(self._findings, alert.name)
        pipe.execute()

    def __len__(self) -> int:
        return self._client.zcard(self._waiting)


def filled_in(fields: Mapping[str, object]) -> Finding:
    """Return a finding with every field, though an earlier version may have stored it."""
    return cast("Finding", {**dict.fromkeys(Finding.__annotations__), **fields})


def _urgency(finding: Finding) -> float:
    last_seen = finding["last_seen"]
    seconds = datetime.fromisoformat(last_seen).timestamp() if last_seen else 0
    return seconds - _OUTCOME_STEP * OUTCOMES.index(finding["outcome"])
