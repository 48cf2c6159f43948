"""Changing the days' queues and the baseline, within a transaction that the caller commits."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date

import pyarrow as pa
import redis

from urlsift.service.core.settings import Settings
from urlsift.service.findings.behaviour.notices import Notice
from urlsift.service.findings.blocklist import EVERYTHING
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.queue.day_queue import DayQueue, Snapshot
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.jobs.webhook import Webhook
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.reviews import Reviews
from urlsift.service.storage.redis.traffic.days import DayCounts
from urlsift.service.storage.redis.traffic.lease import Transaction

logger = logging.getLogger(__name__)

SEVERAL_MODELS = ""


class Queues:
    def __init__(self, settings: Settings, client: redis.Redis, reviews: Reviews) -> None:
        self._settings = settings
        self._reviews = reviews
        self._days = reviews.days
        self._webhook = Webhook(settings, client, Keys(settings.key_prefix))

    def fold(
        self, transaction: Transaction, days: Mapping[date, pa.RecordBatch], teacher: pa.RecordBatch
    ) -> None:
        """Fold these days, once the baseline has learned from `teacher`."""
        baseline = self._load_baseline()
        baseline.learn(teacher)
        first_days: dict[str, date] = {}
        for day, requests in days.items():
            for fingerprint in self._fold_day(transaction, day, requests, baseline).fingerprints():
                first_days.setdefault(fingerprint, day)
        self._days.save_seen(transaction, first_days)
        self._save_baseline(transaction, baseline)

    def rescore(
        self,
        transaction: Transaction,
        day: date,
        score: Callable[[pa.RecordBatch], pa.RecordBatch],
        model: str,
    ) -> None:
        """Score a day's candidates again. Counts and archive keep the scores that were answered."""
        queue = self._load_queue(day, self._load_baseline())
        queue.rescore(score)
        snapshot = self._save_day(transaction, day, queue, self._days.counts(day), model)
        self._days.save_seen(transaction, dict.fromkeys(snapshot.fingerprints(), day))

    def announce(self, transaction: Transaction, day: date, notices: Sequence[Notice]) -> None:
        queue = self._load_queue(day, self._load_baseline())
        queue.announce(notices)
        [model] = self._days.models([day])
        self._save_day(transaction, day, queue, self._days.counts(day), model or SEVERAL_MODELS)

    def expire(self, transaction: Transaction, *, arrived_until: float) -> None:
        self._days.expire(transaction, arrived_until=arrived_until)
        baseline = self._load_baseline()
        baseline.forget(days=self._settings.training_days)
        self._save_baseline(transaction, baseline)

    def _fold_day(
        self, transaction: Transaction, day: date, requests: pa.RecordBatch, baseline: Baseline
    ) -> Snapshot:
        queue, counts = self._load_queue(day, baseline), self._days.counts(day)
        queue.fold(self._reviews.rules.current().lumped(requests))
        counts.add(requests)
        models = {*self._days.models([day]), *requests["model"].unique().to_pylist()} - {None}
        model = str(models.pop()) if len(models) == 1 else SEVERAL_MODELS
        self._days.note_arrival(transaction, day)
        return self._save_day(transaction, day, queue, counts, model)

    def _save_day(
        self, transaction: Transaction, day: date, queue: DayQueue, counts: DayCounts, model: str
    ) -> Snapshot:
        stored = queue.to_bytes()
        snapshot = Snapshot.from_bytes(stored)
        self._reviews.rules.count_behaviour(transaction, day, snapshot.suspects)
        review = self._reviews.of_snapshot(day, snapshot)
        counts.findings = review.totals()["suspicious"]
        self._days.save(transaction, day, stored, counts, model)
        try:
            self._webhook.offer(_open_findings(review))  # before the commit, so none is lost
        except redis.OutOfMemoryError:  # folding is what frees the memory
            logger.warning("Redis is full, so alerts for %s wait for its next traffic", day)
        return snapshot

    def _save_baseline(self, transaction: Transaction, baseline: Baseline) -> None:
        if baseline.changed:
            self._days.save_baseline(transaction, baseline.to_bytes())

    def _load_baseline(self) -> Baseline:
        stored = self._days.baseline()
        return Baseline.from_bytes(stored) if stored else Baseline()

    def _load_queue(self, day: date, baseline: Baseline) -> DayQueue:
        options = (self._settings.queue_size, self._settings.timezone.key, baseline)
        stored = self._days.queue(day)
        judged = self._reviews.verdicts.fingerprints_of(day)
        if stored:
            return DayQueue.from_bytes(stored, *options, judged=judged)
        return DayQueue(*options, judged=judged)


def _open_findings(review: Review) -> Iterator[Finding]:
    yield from review.select(replace(EVERYTHING, verdict="none")).items
