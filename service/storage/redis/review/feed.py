"""The feed: each suspicious finding in its last state, in the order of their last changes.

Readers bring it up to date, by comparing the days that may have changed with what it holds. So it
costs nothing until it is read, and no way in which a finding can change has to report to it.

    feed:order      zset    finding ids, scored by the number of their last change
    feed:day:<day>  hash    finding id -> its last state, as compressed JSON
    feed:days       hash    day -> the revision of what it was last compared with
    feed:last       string  the number of the last change
"""

import hashlib
import time
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import NamedTuple, cast

import orjson
import redis
from redis.client import Pipeline

from urlsift.service.findings.blocklist import EVERYTHING
from urlsift.service.findings.finding import Finding, day_of
from urlsift.service.findings.review.review import Review
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.reviews import Reviews

COMPARE_SECONDS = 2.0  # in one read, which then says that there is more


class State(NamedTuple):
    finding: Finding
    withdrawn: bool  # it has joined another finding, is ignored, or is suspicious no more


@dataclass(frozen=True)
class Changes:
    states: list[State]
    cursor: int
    more: bool


class Feed:
    def __init__(self, client: redis.Redis, keys: Keys, reviews: Reviews) -> None:
        self._client = client
        self._keys = Keys(keys("feed"))
        self._reviews = reviews

    def read(self, cursor: int, limit: int) -> Changes:
        """Return the findings that have changed after `cursor`."""
        is_current = self._update()
        reply = self._client.zrangebyscore(
            self._keys("order"), f"({cursor}", "+inf", 0, limit + 1, withscores=True
        )
        listed = cast("list[tuple[bytes, float]]", reply)
        page, pipe = listed[:limit], self._client.pipeline(transaction=False)
        for name, _ in page:
            pipe.hget(self._keys("day", day_of(name.decode())), name)
            pipe.zscore(self._keys("order"), name)
        answers = pipe.execute()
        states = [
            _decode(state)
            for (_, number), state, number_now in zip(
                page, answers[::2], answers[1::2], strict=True
            )
            if number == number_now  # or else it has changed meanwhile, and comes later
        ]
        more = len(listed) > len(states) or not is_current
        return Changes(states, int(page[-1][1]) if page else cursor, more)

    def _update(self) -> bool:
        """Compare the days that may have changed, and tell whether there was time for all."""
        deadline = time.monotonic() + COMPARE_SECONDS
        stored = cast("dict[bytes, bytes]", self._client.hgetall(self._keys("days")))
        compared = {date.fromisoformat(day.decode()): one for day, one in stored.items()}
        current = dict(self._revisions())
        for day in compared.keys() - current.keys():
            self._forget(day)
        for day in sorted(current, reverse=True):
            if current[day] == compared.get(day):
                continue
            if time.monotonic() > deadline:
                return False
            # It starts again if another reader records a change meanwhile.
            self._client.transaction(partial(self._compare, day, current[day]), self._keys("last"))
        return True

    def _revisions(self) -> Iterator[tuple[date, bytes]]:
        """Yield a digest of all that each day's findings rest on, which the days before it join."""
        digest = hashlib.blake2b(repr(self._reviews.revision()).encode(), digest_size=8)
        for day, revision in sorted(self._reviews.days.revisions().items()):
            digest.update(f"{day} {revision}".encode())
            yield day, digest.digest()

    def _compare(self, day: date, revision: bytes, pipe: Pipeline) -> None:
        last = int(self._client.get(self._keys("last")) or 0)
        changes = _changes(self._states(day), self._reviews.of_day(day))
        # By the clock, so that a cursor is not ahead of a store that was restored or replaced.
        first = max(last + 1, time.time_ns() // 1000)
        pipe.multi()
        if changes:
            numbers = {name: number for number, name in enumerate(changes, first)}
            pipe.hset(self._keys("day", day), mapping={n: _encode(changes[n]) for n in changes})
            pipe.zadd(self._keys("order"), numbers)
            pipe.set(self._keys("last"), max(numbers.values()))
        pipe.hset(self._keys("days"), str(day), revision)

    def _states(self, day: date) -> dict[str, State]:
        stored = cast("dict[bytes, bytes]", self._client.hgetall(self._keys("day", day)))
        return {name.decode(): _decode(state) for name, state in stored.items()}

    def _forget(self, day: date) -> None:
        pipe = self._client.pipeline(transaction=False)  # a full Redis refuses transactions
        for name in self._client.hkeys(self._keys("day", day)):
            pipe.zrem(self._keys("order"), name)
        pipe.unlink(self._keys("day", day))
        pipe.hdel(self._keys("days"), str(day))
        pipe.execute()


def _changes(before: dict[str, State], review: Review) -> dict[str, State]:
    states = {name: State(state.finding, withdrawn=True) for name, state in before.items()}
    missed = replace(EVERYTHING, suspicious=False, verdict="attack")
    for finding in review.select(EVERYTHING).items + review.select(missed).items:
        is_old_false_alarm = finding["known"] and finding["verdict"] == "benign"
        if finding["id"] in before or not is_old_false_alarm:
            states[finding["id"]] = State(finding, withdrawn=False)
    return {name: state for name, state in states.items() if state != before.get(name)}


def _encode(state: State) -> bytes:
    return zlib.compress(orjson.dumps(tuple(state)))


def _decode(stored: bytes) -> State:
    return State(*orjson.loads(zlib.decompress(stored)))
