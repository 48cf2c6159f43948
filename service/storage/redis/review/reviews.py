"""A day's findings as analysts see them: its queue, read with all that is known about it."""

from collections.abc import Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from itertools import compress, groupby

import pyarrow as pa
import redis

from urlsift.service.findings.finding import Finding, day_of
from urlsift.service.findings.queue.day_queue import Snapshot
from urlsift.service.findings.review.coverage import Knowledge
from urlsift.service.findings.review.exemptions import Exemptions
from urlsift.service.findings.review.review import Review
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.rules import RuleStore
from urlsift.service.storage.redis.review.verdicts import VerdictStore
from urlsift.service.storage.redis.traffic.days import DayStore
from urlsift.service.storage.redis.traffic.lease import Transaction, read_revision
from urlsift.service.storage.redis.training.labels import LabelStore

CACHED_DAYS = 4


@dataclass(frozen=True)
class _Traffic:
    """The part of a day's review that no verdict or rule changes."""

    snapshot: Snapshot
    fingerprints: list[str]
    earlier: set[str]


@dataclass
class _Held:
    """A review, with the revisions of what it was made from."""

    folded: bytes
    days: list[tuple[date, str]]
    judged: Hashable
    traffic: _Traffic
    review: Review


class Reviews:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._keys = keys
        self.days = DayStore(client, keys)
        self.verdicts = VerdictStore(client, keys)
        self.rules = RuleStore(client, keys)
        self._labels = LabelStore(client, keys)
        self._cached: dict[date, _Held] = {}  # the one read longest ago first
        self._false_alarms_at = lru_cache(1)(lambda _revision: self.verdicts.on_false_alarms())
        # One thread, so that readers who come together rank the day once, and because Arrow's
        # allocator keeps the working memory of a ranking for each thread that has done one.
        self._ranker = ThreadPoolExecutor(1, "rank")

    def revision(self) -> Hashable:
        """Return a value that changes with whatever, besides traffic, changes a finding."""
        return self.verdicts.revision(), self.rules.revision(), self._labels.revision()

    def of_day(self, day: date) -> Review:
        """Return the day's findings, redoing only as much of the work as a change has undone."""
        revisions = read_revision(self._client, self._keys), self.revision()
        return self._ranker.submit(self._at_revisions, day, *revisions).result()

    def of_snapshot(self, day: date, snapshot: Snapshot) -> Review:
        return self._review(day, self._traffic(day, snapshot))

    def find(self, ids: Iterable[str]) -> Iterator[tuple[Review, Finding]]:
        """Yield the findings that exist, ranking each of their days only once."""
        for day, names in groupby(sorted(set(ids)), day_of):
            if day is not None:
                review = self.of_day(day)
                yield from ((review, found) for name in names if (found := review.find(name)))

    def exemptions(self) -> Exemptions:
        return Exemptions(self.rules.current(), self._false_alarms_at(self.verdicts.revision()))

    def count_hits(self, transaction: Transaction, scored: pa.RecordBatch) -> None:
        self.verdicts.count_hits(transaction, scored)
        self.rules.count_hits(transaction, scored)

    def _at_revisions(self, day: date, folded: bytes, judged: Hashable) -> Review:
        held = self._cached.pop(day, None)
        if held is None or held.folded != folded:
            # Which of its findings are new depends on the days before it.
            days = [(one, saved) for one, saved in self.days.revisions().items() if one <= day]
            if held is None or held.days != days:
                queue = self.days.queue(day)
                traffic = self._traffic(
                    day, Snapshot.from_bytes(queue) if queue else Snapshot.empty()
                )
                held = _Held(folded, days, judged, traffic, self._review(day, traffic))
        if held.judged != judged:
            held.review = self._review(day, held.traffic)
        held.folded, held.judged = folded, judged
        self._cached[day] = held
        if len(self._cached) > CACHED_DAYS:
            del self._cached[next(iter(self._cached))]
        return held.review

    def _traffic(self, day: date, snapshot: Snapshot) -> _Traffic:
        fingerprints = snapshot.fingerprints()
        return _Traffic(snapshot, fingerprints, self.days.seen_before(day, fingerprints))

    def _review(self, day: date, traffic: _Traffic) -> Review:
        urls = traffic.snapshot.urls() if self._labels.count() else []
        knowledge = Knowledge(
            verdicts=self.verdicts.relevant(traffic.fingerprints, day),
            rules=self.rules.current(),
            earlier=traffic.earlier,
            known_attacks=set(compress(urls, self._labels.contains(urls))),
        )
        return Review(traffic.snapshot, knowledge)
