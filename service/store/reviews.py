"""A day's findings as analysts see them: its queue, read with all that is remembered about it."""

import threading
from collections.abc import Hashable
from datetime import date
from functools import lru_cache
from itertools import compress

import redis

from urlsift.service.findings import Memory, Review, Snapshot
from urlsift.service.store.days import DayStore
from urlsift.service.store.keys import Keys
from urlsift.service.store.labels import LabelStore
from urlsift.service.store.lease import read_revision
from urlsift.service.store.verdicts import VerdictStore

CACHED_REVIEWS = 4


class Reviews:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._keys = keys
        self.days = DayStore(client, keys)
        self.verdicts = VerdictStore(client, keys)
        self._labels = LabelStore(client, keys)
        self._cached = lru_cache(CACHED_REVIEWS)(self._load)
        self._loading = threading.Lock()  # readers that come together rank the day once

    def of_day(self, day: date) -> Review:
        """Return the day's findings, ranking them again only if something has changed."""
        folded = read_revision(self._client, self._keys)
        revisions = (folded, self.verdicts.revision(), self._labels.revision())
        with self._loading:
            return self._cached(day, revisions)

    def of_snapshot(self, day: date, snapshot: Snapshot) -> Review:
        fingerprints, urls = snapshot.fingerprints(), snapshot.urls()
        alerts = compress(urls, self._labels.contains(urls)) if self._labels.count() else ()
        memory = Memory(
            verdicts=self.verdicts.lookup(fingerprints),
            earlier=self.days.seen_before(day, fingerprints),
            alerts=set(alerts),
        )
        return Review(snapshot, memory)

    def _load(self, day: date, _revisions: Hashable) -> Review:
        queue = self.days.queue(day)
        return self.of_snapshot(day, Snapshot.from_bytes(queue) if queue else Snapshot.empty())
