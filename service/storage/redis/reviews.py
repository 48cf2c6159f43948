"""A day's findings as analysts see them: its queue, read with all that is remembered about it."""

from collections.abc import Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from itertools import compress, groupby

import pyarrow as pa
import pyarrow.compute as pc
import redis

from urlsift.service.findings.finding import Finding, day_of
from urlsift.service.findings.queue.day_queue import Snapshot
from urlsift.service.findings.review.coverage import Knowledge
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.sightings import request_fingerprints
from urlsift.service.findings.verdicts import Label, fingerprint_texts
from urlsift.service.storage.redis.days import DayStore
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.labels import LabelStore
from urlsift.service.storage.redis.lease import Transaction, read_revision
from urlsift.service.storage.redis.verdicts import Hits, Judgement, VerdictStore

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

    def revision(self) -> Hashable:
        """Return a value that changes with whatever, besides traffic, changes a finding."""
        return self.verdicts.revision(), self._labels.revision()

    def of_day(self, day: date) -> Review:
        """Return the day's findings, ranking them again only if something has changed."""
        folded = read_revision(self._client, self._keys)
        revisions = (folded, self.revision())
        return self._ranker.submit(self._at_revisions, day, revisions).result()

    def of_snapshot(self, day: date, snapshot: Snapshot) -> Review:
        fingerprints = snapshot.fingerprints()
        urls = snapshot.urls() if self._labels.count() else []
        knowledge = Knowledge(
            verdicts=self.verdicts.lookup(fingerprints),
            earlier=self.days.seen_before(day, fingerprints),
            known_attacks=set(compress(urls, self._labels.contains(urls))),
        )
        return Review(snapshot, knowledge)

    def give(self, ids: list[str], label: Label, note: str | None, by: str) -> list[Judgement]:
        now = datetime.now(UTC)
        verdicts = []
        for day, review, finding in self._findings(ids):
            judgement = Judgement(
                id=finding["id"],
                day=day,
                verdict=label,
                note=note or None,
                by=by,
                at=now,
                url=finding["url"],
                kind=finding["kind"],
                outcome=finding["outcome"],
            )
            verdicts.append((judgement, review.bindings(finding["id"], label)))
        if verdicts:
            self.verdicts.give(verdicts)
        return [judgement for judgement, _ in verdicts]

    def undo(self, ids: list[str]) -> list[str]:
        fingerprints: dict[str, list[str]] = {name: [] for name in ids}
        for _, review, finding in self._findings(ids):
            if label := finding["verdict"]:
                bindings = review.bindings(finding["id"], label)
                fingerprints[finding["id"]] = [binding.fingerprint for binding in bindings]
        return self.verdicts.undo(fingerprints)

    def count_hits(self, transaction: Transaction, scored: pa.RecordBatch) -> None:
        """Credit requests to the verdicts that they match."""
        if not (bound := self.verdicts.bound()):
            return
        wanted = pa.array([int(name, 16) for name in bound], pa.uint64())
        requests = pa.table({"fingerprint": request_fingerprints(scored), "time": scored["time"]})
        matched = requests.filter(pc.is_in(requests["fingerprint"], wanted))
        groups = matched.group_by("fingerprint").aggregate([([], "count_all"), ("time", "max")])
        names = fingerprint_texts(groups["fingerprint"].to_numpy())
        hits = map(Hits, groups["count_all"].to_pylist(), groups["time_max"].to_pylist())
        self.verdicts.add_hits(transaction, dict(zip(names, hits, strict=True)))

    def _findings(self, ids: list[str]) -> Iterator[tuple[date, Review, Finding]]:
        """Yield the findings that exist, ranking each of their days only once."""
        for day, names in groupby(sorted(set(ids)), day_of):
            if day is not None:
                review = self.of_day(day)
                yield from ((day, review, found) for name in names if (found := review.find(name)))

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
