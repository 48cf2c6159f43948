"""Scores and records requests for the routes, with whichever model is active.

A scoring pass and a write to Redis each have a fixed cost far above that of one URL. So small
requests that are waiting at the same moment share one pass and one write, and large ones go to
a thread, where they hold nobody up.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from urlsift.service.core.records import REQUEST_SCHEMA, request_batch
from urlsift.service.findings.scoring import score_requests
from urlsift.service.jobs.scorer.active_model import ActiveModel
from urlsift.service.storage.redis.traffic.stream import StreamWriter

# A request within both limits is scored on the event loop, in well under a millisecond.
SMALL_ROWS = 16
SMALL_BYTES = 8192
ROWS_AT_ONCE = 65_536  # which bounds the working memory of a large batch

T = TypeVar("T")
Row = Mapping[str, Any]  # a request, keyed by the names in REQUEST_SCHEMA
Result = dict[str, Any]  # score, novelty, malicious, kind, evidence and exploit
Counter = Callable[[int, int, bool], None]  # is told how many were scored, flagged, and if recorded


@dataclass(frozen=True)
class ScoredBatch:
    model: str
    batch: pa.RecordBatch  # in SCORED_SCHEMA
    duplicate: bool = False  # already recorded under the same batch id


@dataclass(frozen=True)
class ScoredRows:
    model: str
    results: list[Result]


class Scorer:
    def __init__(
        self, active: ActiveModel, fingerprint_key: bytes, stream: StreamWriter, count: Counter
    ) -> None:
        self._active = active
        self._fingerprint_key = fingerprint_key
        self._stream = stream
        self._count = count
        # Not the loop's own threads, which may all be waiting for Redis or the archive.
        self._threads = ThreadPoolExecutor(os.cpu_count(), "score")
        # Two queues, so that what is only scored never waits behind a write.
        self._queues = {
            True: _SharedPasses(lambda rows: self._score_small(rows, record=True)),
            False: _SharedPasses(lambda rows: self._score_small(rows, record=False)),
        }

    def close(self) -> None:
        self._threads.shutdown()

    async def score_and_record(
        self, batch: pa.RecordBatch, *, record: bool = True, batch_id: str | None = None
    ) -> ScoredBatch:
        """Score a batch of requests in a thread. If `record`, return only once Redis holds it."""
        scored = await self._in_thread(lambda: self._score(batch, record))
        fresh = await self._accept(scored.batch, record, batch_id)
        return ScoredBatch(scored.model, scored.batch, duplicate=not fresh)

    async def score_rows(
        self, rows: Sequence[Row], *, record: bool = True, batch_id: str | None = None
    ) -> ScoredRows:
        """Like `score_and_record`, from and to Python values, and cheap for a single request."""
        if batch_id is None and _is_small(rows):
            return await self._queues[record].submit(rows)
        batch, answer = await self._in_thread(lambda: self._score_rows(rows, record))
        await self._accept(batch, record, batch_id)
        return answer

    async def _score_small(self, rows: Sequence[Row], *, record: bool) -> ScoredRows:
        batch, answer = self._score_rows(rows, record)
        await self._accept(batch, record, None)
        return answer

    def _score_rows(self, rows: Sequence[Row], record: bool) -> tuple[pa.RecordBatch, ScoredRows]:
        names = {"url"}.union(*rows)
        columns = {name: [row.get(name) for row in rows] for name in names}
        scored = self._score(request_batch(columns), record)
        return scored.batch, ScoredRows(scored.model, _results(scored.batch))

    def _score(self, batch: pa.RecordBatch, record: bool) -> ScoredBatch:
        model = self._active.model
        key = self._fingerprint_key if record else None
        batch = _with_arrival_times(batch) if record else batch
        parts = [
            score_requests(model.detector, batch.slice(at, ROWS_AT_ONCE), key, model=model.version)
            for at in range(0, max(len(batch), 1), ROWS_AT_ONCE)
        ]
        return ScoredBatch(model.version, pa.concat_batches(parts) if parts[1:] else parts[0])

    async def _accept(self, scored: pa.RecordBatch, record: bool, batch_id: str | None) -> bool:
        fresh = not record or await self._stream.append(scored, batch_id)
        if fresh:
            self._count(len(scored), scored["malicious"].true_count, record)
        return fresh

    def _in_thread(self, work: Callable[[], T]) -> Awaitable[T]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work)


class _SharedPasses:
    """Runs one pass at a time, over all the rows that have arrived since the last one began.

    There is no timer: a lone request starts its pass at the loop's next turn.
    """

    def __init__(self, run_pass: Callable[[Sequence[Row]], Awaitable[ScoredRows]]) -> None:
        self._run_pass = run_pass
        self._rows: list[Row] = []
        self._callers: list[tuple[asyncio.Future[ScoredRows], slice]] = []
        self._task: asyncio.Task[None] | None = None

    def submit(self, rows: Sequence[Row]) -> asyncio.Future[ScoredRows]:
        loop = asyncio.get_running_loop()
        answer = loop.create_future()
        self._callers.append((answer, slice(len(self._rows), len(self._rows) + len(rows))))
        self._rows += rows
        if self._task is None or self._task.done():
            self._task = loop.create_task(self._run_until_idle())
        return answer

    async def _run_until_idle(self) -> None:
        while callers := self._callers:
            rows, self._rows, self._callers = self._rows, [], []
            try:
                scored = await self._run_pass(rows)
            except Exception as error:  # for the callers, who are waiting
                for answer, _ in callers:
                    if not answer.cancelled():
                        answer.set_exception(error)
            else:
                for answer, part in callers:
                    if not answer.cancelled():
                        answer.set_result(ScoredRows(scored.model, scored.results[part]))


def _is_small(rows: Sequence[Row]) -> bool:
    if len(rows) > SMALL_ROWS:
        return False
    return sum(len(v) for row in rows for v in row.values() if type(v) is bytes) <= SMALL_BYTES


def _with_arrival_times(batch: pa.RecordBatch) -> pa.RecordBatch:
    """Replace a time that is missing, in the future, or not after 1970 by the time of arrival."""
    field, now = REQUEST_SCHEMA.field("time"), time.time_ns() // 1_000_000
    given = batch["time"].to_numpy(zero_copy_only=False).view(np.int64)  # a null is negative
    times = pa.array(np.where((given > 0) & (given < now), given, now), field.type)
    return batch.set_column(REQUEST_SCHEMA.get_field_index("time"), field, times)


def _results(scored: pa.RecordBatch) -> list[Result]:
    scores, novelties = scored["score"].to_numpy().tolist(), scored["novelty"].to_numpy().tolist()
    # Written out, because a literal is three times as fast to make as a merged dict.
    results = [
        {
            "score": score,
            "novelty": novelty,
            "malicious": False,
            "kind": None,
            "evidence": None,
            "exploit": None,
        }
        for score, novelty in zip(scores, novelties, strict=True)
    ]
    malicious = scored["malicious"]
    if malicious.true_count:
        flagged = scored.select(list(results[0])).filter(malicious).to_pylist()
        positions = np.flatnonzero(malicious.to_numpy(zero_copy_only=False)).tolist()
        for position, result in zip(positions, flagged, strict=True):
            results[position] = result
    return results
