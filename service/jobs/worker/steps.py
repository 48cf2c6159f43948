"""The worker's steps. Each reads Redis, computes, and commits once, so any may be cut short."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime
from functools import lru_cache, partial
from typing import TypeAlias

import pyarrow as pa
import redis

from urlsift.service.core.settings import Settings
from urlsift.service.findings.days import split_by_day
from urlsift.service.findings.scoring import score_requests
from urlsift.service.jobs.nightly.announcing import notices_of
from urlsift.service.jobs.worker.queues import Queues
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.parts import Part
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.reviews import Reviews
from urlsift.service.storage.redis.server.connection import prepare_store
from urlsift.service.storage.redis.traffic.backlog import Backlog
from urlsift.service.storage.redis.traffic.days import DAY_SECONDS
from urlsift.service.storage.redis.traffic.lease import Lease, Transaction
from urlsift.service.storage.redis.traffic.progress import note_error, note_folded
from urlsift.service.storage.redis.traffic.retention import Retention
from urlsift.service.storage.redis.traffic.stream import (
    Entry,
    append_again,
    claim_entries,
    drop_entries,
)
from urlsift.service.storage.redis.training.models import ModelRegistry
from urlsift.service.storage.redis.training.routines import RoutineStore

FOLD_BYTES = 32 * 2**20  # of uncompressed requests in one commit, which bounds the worker's memory
DAYS_PER_COMMIT = 32  # under a second of work, after which live traffic has its turn
ARCHIVE_THREADS = 4  # for the many small files of a back-fill, whose time goes on syncing
RESCORE_SECONDS = DAY_SECONDS  # days whose traffic arrived this recently follow a new model

Days: TypeAlias = dict[date, pa.RecordBatch]


class Steps:
    def __init__(self, settings: Settings, client: redis.Redis, lease: Lease) -> None:
        self._settings = settings
        self._client = client
        self._keys = Keys(settings.key_prefix)
        self._lease = lease
        self._archive = Archive.open(settings)
        self._archive_threads = ThreadPoolExecutor(ARCHIVE_THREADS, "archive")
        self._backlog = Backlog(client, self._keys)
        self._reviews = Reviews(client, self._keys)
        self._days = self._reviews.days
        self._queues = Queues(settings, client, self._reviews)
        self._detector = lru_cache(1)(ModelRegistry(client, self._keys).detector)

    def fold(self) -> int:
        """Take the stream's oldest entries, and return how many requests reached their queues.

        The archive is written first, and the entries leave the stream in the commit that counts
        them. If that commit never comes, the next attempt writes the same files again. Of entries
        that span many days, as old logs do, all but the newest days go to the backlog.
        """
        transaction = self._begin()
        entries = claim_entries(self._client, self._keys, transaction, max_bytes=FOLD_BYTES)
        if not entries:
            return 0
        scored = _decode(entries)
        *older, newest = _in_pieces(self._by_day(scored))
        self._archive_days(newest, entries)
        self._reviews.count_hits(transaction, pa.concat_batches(newest.values()))
        drop_entries(self._keys, transaction, entries)
        for piece in older:
            self._backlog.push(transaction, pa.concat_batches(piece.values()))
        return self._commit_days(transaction, newest, teacher=scored)

    def fold_backlog(self) -> int:
        """Take a piece of the backlog the way of new traffic, and return what was folded."""
        transaction = self._begin()
        piece = self._backlog.pop(transaction)
        if piece is None:
            return 0
        if piece.is_archived:
            return self._commit_days(transaction, self._by_day(piece.requests), piece.requests)
        append_again(self._keys, transaction, piece.requests)  # its files need a new id for a name
        transaction.commit()
        return self.fold()

    def outdated_days(self, version: str) -> list[date]:
        """Return the current days that hold scores of another model, oldest first."""
        days = self._days.days(arrived_from=time.time() - RESCORE_SECONDS)
        models = self._days.models(days)
        return [day for day, model in zip(days, models, strict=True) if model != version]

    def rescore(self, day: date, version: str) -> None:
        detector, key = self._detector(version), prepare_store(self._client, self._keys)
        transaction = self._begin()
        score = partial(score_requests, detector, fingerprint_key=key, model=version)
        self._queues.rescore(transaction, day, score, version)
        transaction.commit()

    def announce(self) -> None:
        """Show the active model's new routines in the newest day's queue."""
        transaction, store = self._begin(), RoutineStore(self._client, self._keys)
        new = store.unannounced(ModelRegistry(self._client, self._keys).history().routines())
        today = datetime.now(self._settings.timezone).date()
        if new and (day := max((day for day in self._days.days() if day <= today), default=None)):
            self._queues.announce(transaction, day, notices_of(new, day, self._settings.timezone))
            store.note_announced(transaction, new)
            transaction.commit()

    def expire(self) -> None:
        """Drop the queues and counts of days for which nothing has arrived in QUEUE_DAYS."""
        transaction = self._begin()
        retention = Retention(self._client, self._keys, "queue")
        oldest = retention.keep_from(time.time(), self._settings.queue_days)
        self._queues.expire(transaction, arrived_until=oldest)
        transaction.commit()

    def report(self, error: str | None) -> None:
        """Publish why folding fails, or that it no longer does."""
        transaction = self._begin()
        note_error(self._keys, transaction, error)
        transaction.commit()

    def _archive_days(self, days: Days, entries: list[Entry]) -> None:
        archive_day = partial(self._archive_day, entries=entries)
        list(self._archive_threads.map(archive_day, days, days.values()))

    def _archive_day(self, day: date, requests: pa.RecordBatch, entries: list[Entry]) -> None:
        last = entries[-1].id
        # The archive is ahead after a crash, and after Redis was restored from a backup.
        ends = [part.last for part in self._archive.parts(day) if part.first <= last]
        fresh = [entry for entry in entries if not ends or entry.id > ends[-1]]
        if len(fresh) < len(entries):
            requests = self._by_day(_decode(fresh)).get(day) if fresh else None
        if requests is not None:
            self._archive.write(Part(day, fresh[0].id, last), [pa.Table.from_batches([requests])])

    def _commit_days(self, transaction: Transaction, days: Days, teacher: pa.RecordBatch) -> int:
        self._queues.fold(transaction, days, teacher)
        folded = sum(map(len, days.values()))
        note_folded(self._keys, transaction, folded)
        transaction.commit()
        return folded

    def _by_day(self, scored: pa.RecordBatch) -> Days:
        return dict(split_by_day(scored, self._settings.timezone.key))

    def _begin(self) -> Transaction:
        return Transaction(self._client, self._keys, self._lease)


def _decode(entries: list[Entry]) -> pa.RecordBatch:
    return pa.concat_batches([entry.decode() for entry in entries])


def _in_pieces(days: Days) -> list[Days]:
    """Cut the days, oldest first, into a commit's worth each. Only the oldest may have fewer."""
    ordered = list(days.items())
    ends = range(len(ordered), 0, -DAYS_PER_COMMIT)
    return [dict(ordered[max(end - DAYS_PER_COMMIT, 0) : end]) for end in reversed(ends)]
