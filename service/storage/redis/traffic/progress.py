"""How far the worker has come through the stream, and waiting for it to catch up.

The hash `stream:state` holds:

    recorded, folded  requests ever appended, and ever committed to their queues
    bytes             the size of the entries that are waiting, and of the backlog
    oldest            the id of the first of those entries
    skew              milliseconds by which ids run ahead of a clock that stepped back
    backlog           the requests in the backlog
    claimed           the id up to which the worker has begun to fold
    revision          changes with each of the worker's commits
    error             why its last attempt failed
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import redis
import redis.asyncio

from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.lease import Transaction

WAIT_SECONDS = 5.0  # for the worker, before a reader settles for what there is
POLL_SECONDS = 0.01
SHORT_BACKLOG_PIECES = 4  # what the worker gets through in that time


@dataclass(frozen=True)
class Progress:
    now: float  # by the clock that numbers the entries: Unix time, unless that stepped back
    recorded: int
    folded: int
    backlog_requests: int
    backlog_pieces: int
    lag_bytes: int
    lag_seconds: float
    worker_alive: bool
    last_error: str | None

    @classmethod
    def parse(cls, replies: list[Any]) -> Self:
        state, pieces, leased, (seconds, microseconds) = replies
        now = seconds + microseconds / 1e6 + int(state.get(b"skew", 0)) / 1000
        oldest = state.get(b"oldest")
        lag_seconds = now - int(oldest.partition(b"-")[0]) / 1000 if oldest else 0.0
        return cls(
            now=now,
            recorded=int(state.get(b"recorded", 0)),
            folded=int(state.get(b"folded", 0)),
            backlog_requests=int(state.get(b"backlog", 0)),
            backlog_pieces=pieces,
            lag_bytes=int(state.get(b"bytes", 0)),
            lag_seconds=round(max(lag_seconds, 0.0), 3),
            worker_alive=bool(leased),
            last_error=state.get(b"error", b"").decode() or None,
        )

    @property
    def lag_requests(self) -> int:
        return self.recorded - self.folded

    def is_worth_waiting(self, target: int) -> bool:
        # A short lag without a worker may only mean that the worker is still starting.
        working = self.worker_alive or self.lag_seconds < WAIT_SECONDS
        out_of_reach = self.backlog_requests if self.backlog_pieces > SHORT_BACKLOG_PIECES else 0
        return self.folded + out_of_reach < target and working and self.last_error is None


async def read_progress(client: redis.asyncio.Redis, keys: Keys) -> Progress:
    pipeline = client.pipeline(transaction=False)  # a full Redis refuses transactions
    _ask_for_progress(pipeline, keys)
    return Progress.parse(await pipeline.execute())


def read_progress_blocking(client: redis.Redis, keys: Keys) -> Progress:
    pipeline = client.pipeline(transaction=False)
    _ask_for_progress(pipeline, keys)
    return Progress.parse(pipeline.execute())


async def catch_up(client: redis.asyncio.Redis, keys: Keys) -> Progress:
    """Wake the worker, and wait briefly until it has folded what was recorded before this call."""
    progress = await read_progress(client, keys)
    target, deadline = progress.recorded, time.monotonic() + WAIT_SECONDS
    if progress.is_worth_waiting(target):
        with suppress(redis.OutOfMemoryError):  # the worker then comes by on its next round
            await client.rpush(keys("worker", "wake"), 1)
    while progress.is_worth_waiting(target) and time.monotonic() < deadline:
        await asyncio.sleep(POLL_SECONDS)
        progress = await read_progress(client, keys)
    return progress


def catch_up_blocking(client: redis.Redis, keys: Keys, *, seconds: float = 60) -> Progress:
    """`catch_up` for a job in the background, which can afford to wait for longer."""
    progress = read_progress_blocking(client, keys)
    target, deadline = progress.recorded, time.monotonic() + seconds
    if progress.is_worth_waiting(target):
        with suppress(redis.OutOfMemoryError):
            client.rpush(keys("worker", "wake"), 1)
    while progress.is_worth_waiting(target) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        progress = read_progress_blocking(client, keys)
    return progress


def note_folded(keys: Keys, transaction: Transaction, requests: int) -> None:
    transaction.add("HINCRBY", keys("stream", "state"), "folded", requests)


def note_error(keys: Keys, transaction: Transaction, error: str | None) -> None:
    transaction.add("HSET", keys("stream", "state"), "error", error or "")


def take_wake(client: redis.Redis, keys: Keys, seconds: float) -> bool:
    """Tell whether a reader or a large backlog asks for a fold, waiting for up to `seconds`."""
    woken = bool(seconds and client.blpop([keys("worker", "wake")], seconds))
    return bool(client.delete(keys("worker", "wake"))) or woken


def _ask_for_progress(pipeline: redis.Redis | redis.asyncio.Redis, keys: Keys) -> None:
    pipeline.hgetall(keys("stream", "state"))
    pipeline.llen(keys("stream", "backlog"))
    pipeline.exists(keys("worker", "lease"))
    pipeline.time()
