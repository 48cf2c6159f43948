"""A day's findings as analysts see them: its queue, read with all that is remembered about it."""

from collections.abc import Hashable
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from itertools import compress

import redis

from urlsift.service.findings.queue.day_queue import Snapshot
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.verdicts import Memory
from urlsift.service.storage.redis.days import DayStore
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.labels import LabelStore
from urlsift.service.storage.redis.lease import read_revision
from urlsift.service.storage.redis.verdicts import VerdictStore

CACHED_DAYS = 4


class Reviews:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._keys = keys
        self.days = DayStore(client, keys)
        self.verdicts = VerdictStore(client, keys)
        self._labels = LabelStore(client, keys)
        self._cached: dict[date, tuple[Hashable, Review]] = {}  # the one read longest ago first
        # One thread, so that readers who come together rank the day once, and because Arrow's
        # allocator keeps the working memory of a ranking for each thread that has done one.
        self._ranker = ThreadPoolExecutor(1, "rank")

    def of_day(self, day: date) -> Review:
        """Return the day's findings, ranking them again only if something has changed."""
        folded = read_revision(self._client, self._keys)
        revisions = (folded, self.verdicts.revision(), self._labels.revision())
        return self._ranker.submit(self._at_revisions, day, revisions).result()

    def of_snapshot(self, day: date, snapshot: Snapshot) -> Review:
        fingerprints = snapshot.fingerprints()
        urls = snapshot.urls() if self._labels.count() else []
        memory = Memory(
            verdicts=self.verdicts.lookup(fingerprints),
            earlier=self.days.seen_before(day, fingerprints),
            known_attacks=set(compress(urls, self._labels.contains(urls))),
        )
        return Review(snapshot, memory)

    def _at_revisions(self, day: date, revisions: Hashable) -> Review:
        cached = self._cached.pop(day, None)
        review = cached[1] if cached and cached[0] == revisions else self._load(day)
        self._cached[day] = revisions, review
        if len(self._cached) > CACHED_DAYS:
            del self._cached[next(iter(self._cached))]
        return review

    def _load(self, day: date) -> Review:
        queue = self.days.queue(day)
        return self.of_snapshot(day, Snapshot.from_bytes(queue) if queue else Snapshot.empty())
