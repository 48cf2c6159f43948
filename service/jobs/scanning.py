"""A whole log through one queue, with no server: the work behind `urlsift scan`."""

import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import IO
from zoneinfo import ZoneInfo

import pyarrow as pa

from urlsift.featurizer.kernels.cache import cached_bytes
from urlsift.featurizer.kernels.memory import release_unused
from urlsift.models import Detector
from urlsift.models.exploits import Catalogue
from urlsift.service.core.pipeline import map_in_order
from urlsift.service.core.records import REQUEST_SCHEMA, gathered
from urlsift.service.findings.days import EPOCH, day_numbers
from urlsift.service.findings.queue.day_queue import DayQueue, Snapshot
from urlsift.service.findings.review.coverage import Knowledge
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.reported import label_id
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.review.story import attackers, tell_stories
from urlsift.service.findings.review.summary import Overview
from urlsift.service.findings.rules import Rules
from urlsift.service.findings.scoring import score_requests
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.site.routines import routines_of
from urlsift.service.logs import ReadOptions, Tally, read_requests, total_bytes
from urlsift.service.reports.scan import ScanReport

MAX_STORIES = 20
_MIN_QUEUE_SIZE = 1000
_SUSPICIOUS_SIGHTINGS = 200_000  # a log may span years, so it gets ten times a day's room
_BATCH_BYTES = 3 * 2**20
_BATCHES_AHEAD = 2  # so that scoring goes on while the queue digests
_SPOOL_MEMORY_BYTES = 256 * 2**20


class Traffic:
    """Requests that can be read twice. What came through a pipe is kept for the second time."""

    def __init__(self, paths: Sequence[Path], options: ReadOptions, spool: IO[bytes]) -> None:
        self.paths, self._options, self._spool = paths, options, spool
        self._tallies: list[Tally] = []

    @property
    def first_tally(self) -> Tally:
        """What the first reading skipped. A replay sees only the requests."""
        return self._tallies[0]

    @property
    def is_unread(self) -> bool:
        return not self._tallies

    def read_and_keep(self, tally: Tally) -> Iterator[pa.RecordBatch]:
        if total_bytes(self.paths) is not None or self._spool.tell():
            yield from self.read(tally)
            return
        compressed = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        batches = self.read(tally)
        with pa.ipc.new_stream(self._spool, REQUEST_SCHEMA, options=compressed) as stream:
            for batch in batches:
                stream.write_batch(batch)
                yield batch

    def read(self, tally: Tally) -> Iterator[pa.RecordBatch]:
        self._tallies.append(tally)
        if self._spool.tell():
            return self._replay(tally)
        return read_requests(self.paths, self._options, tally)

    def _replay(self, tally: Tally) -> Iterator[pa.RecordBatch]:
        self._spool.seek(0)
        for batch in pa.ipc.open_stream(self._spool):
            tally.requests += len(batch)
            yield batch


@contextmanager
def open_traffic(paths: Sequence[Path], options: ReadOptions) -> Iterator[Traffic]:
    # The spool is not masked yet. If it outgrows memory, its file has no name and dies with us.
    with tempfile.SpooledTemporaryFile(_SPOOL_MEMORY_BYTES) as spool:
        yield Traffic(paths, options, spool)


@dataclass(frozen=True)
class Scan:
    """What a scan looks for."""

    top: int = _MIN_QUEUE_SIZE
    zone: ZoneInfo = field(default_factory=lambda: ZoneInfo("UTC"))
    day: date | None = None
    known_attacks: pa.RecordBatch | None = None
    exploits: Catalogue | None = None  # in place of the detector's
    rules: Rules = field(default_factory=Rules)

    def run(
        self, detector: Detector, requests: Iterable[pa.RecordBatch], model_name: str | None = None
    ) -> tuple[Review, Overview]:
        """Return the findings. A model with no name is one that learned from these requests."""
        score = partial(
            score_requests,
            replace(detector, exploits=self.exploits or detector.exploits),
            fingerprint_key=_local_fingerprint_key(),
            model=model_name or "scan",
            in_training=model_name is None,
        )
        release_unused()
        baseline, overview = Baseline(), Overview()
        size = max(self.top, _MIN_QUEUE_SIZE)
        queue = DayQueue(size, self.zone, baseline, capacity=_SUSPICIOUS_SIGHTINGS)
        for batch in map_in_order(score, gathered(requests, _BATCH_BYTES), _BATCHES_AHEAD):
            baseline.learn(batch)
            batch = self._of_the_day(batch)
            overview.count(batch)
            queue.fold(self.rules.lumped(batch))
        return self._review(queue.snapshot()), overview

    def report(
        self,
        traffic: Traffic,
        detector: Detector,
        query: Query,
        reading: Callable[[str], AbstractContextManager[Tally]],
        *,
        model_name: str | None,
        with_stories: bool,
    ) -> ScanReport:
        """Score the traffic, and read it once more for stories. `reading` shows each pass."""
        read = traffic.read_and_keep if with_stories else traffic.read
        with reading("Scoring") as tally:
            review, overview = self.run(detector, read(tally), model_name)
        page, stories = review.select(query), []
        clients = [query.client] if query.client else attackers(page.items, review)
        if with_stories and clients:
            with reading("Following the attackers") as again:
                requests = map(self._of_the_day, traffic.read(again))
                stories = tell_stories(clients[:MAX_STORIES], [review], requests)
        skipped = traffic.first_tally.skipped
        files = [str(path) for path in traffic.paths]
        summary = overview.summary(review, files, tally.requests + skipped, skipped)
        routines = [routine.summary for routine in routines_of(detector.card)]
        return ScanReport(summary, review, page, query, self.zone, self.day, stories, routines)

    def _of_the_day(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        if self.day is None:
            return batch
        return batch.filter(day_numbers(batch["time"], self.zone) == (self.day - EPOCH).days)

    def _review(self, snapshot: Snapshot) -> Review:
        flagged = []
        if self.known_attacks:
            reported = set(map(label_id, self.known_attacks["url"].to_pylist()))
            flagged = [url for url in snapshot.urls() if label_id(url) in reported]
        return Review(snapshot, Knowledge(known_attacks=flagged, rules=self.rules))


def _local_fingerprint_key() -> bytes:
    """Return this user's key, so that a finding has the same id in every scan."""
    return cached_bytes("fingerprint-key", lambda: secrets.token_bytes(32))
