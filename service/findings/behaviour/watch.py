"""Counting for every pattern of behaviour, and turning what they find into sightings."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from hashlib import blake2b
from itertools import islice
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Ids, combine
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.behaviour.counters import Counters, Records
from urlsift.service.findings.behaviour.pattern import Match, Site
from urlsift.service.findings.behaviour.patterns import PATH_GUESSING, PATTERNS
from urlsift.service.findings.sightings import ALL_CLIENTS, NEVER_FIRST, NEVER_LAST, Pool, Sightings
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.site.crowds import Crowds
from urlsift.service.findings.site.traffic import Traffic

DAY_SLOTS = 2**14  # counters for each pattern. Stored queues hold the numbers of their slots.
_COUNTERS_PER_MATCH = 1024
_SLOTS_PER_MATCH = 16  # which bounds the findings of a pattern


class Watch:
    def __init__(
        self, zone: ZoneInfo | str, baseline: Baseline, crowds: Crowds, slots: int = DAY_SLOTS
    ) -> None:
        self._zone, self._baseline, self._crowds = zone, baseline, crowds
        self._max_matches = slots // _SLOTS_PER_MATCH
        self._counters = {one: Counters(slots, one.protected, one.examples) for one in PATTERNS}

    def count(self, traffic: Traffic) -> None:
        for pattern, counters in self._counters.items():
            pattern.count(counters, traffic, self._baseline)

    def sightings(self, scans: Callable[[], Sightings]) -> Sightings:
        """Return the behaviour so far, but not what `scans` (campaigns and sweeps) tell."""
        site, parts = self._site(cache(scans)), [Sightings.empty()]
        for pattern, counters in self._counters.items():
            if matches := list(islice(pattern.find(counters, site), self._max_matches)):
                parts.append(self._sightings_of(pattern.kind, matches, counters))
                if pattern is PATH_GUESSING:
                    site.guesses.append(parts[-1])
        return Sightings.concat(parts)

    def pages_served(self, sightings: Sightings) -> Integers:
        """Return how many pages each sighting's client got from that host on that day."""
        return self._site().pages_served(sightings.table)

    def to_tables(self) -> dict[str, pa.RecordBatch]:
        tables = (counters.to_tables(pattern.kind) for pattern, counters in self._counters.items())
        return {name: table for some in tables for name, table in some.items()}

    def load(self, tables: Mapping[str, pa.RecordBatch]) -> None:
        for pattern, counters in self._counters.items():
            counters.load(tables, pattern.kind)

    def _site(self, scans: Callable[[], Sightings] = Sightings.empty) -> Site:
        visitors = self._counters[PATH_GUESSING]
        return Site(self._zone, self._baseline, self._crowds, scans, visitors)

    def _sightings_of(self, kind: str, matches: Sequence[Match], counters: Counters) -> Sightings:
        """Each counter gives its examples, the first of which stands for its other requests too."""
        kept, floors = zip(*(_pooled(match.records) for match in matches), strict=True)
        records = np.concatenate(kept)
        owners, examples = counters.examples(records)
        sizes = [len(some) for some in kept]
        of_match = np.repeat(np.arange(len(matches)), sizes)[owners]
        seen, records = Sightings.of(examples, self._zone), records[owners]
        is_first = np.diff(owners, prepend=-1) != 0

        def with_rest(totals: Integers, own: Integers) -> Integers:
            shown = np.bincount(owners, own).astype(np.int64)[owners]
            return np.asarray(own + is_first * (totals - shown))

        in_concert = np.array([match.in_concert for match in matches])[of_match]
        floor = np.array(floors, np.uint64)[of_match]
        pools = np.select(
            [in_concert, records["client"] >= floor], [Pool.PAYLOADS, Pool.CLIENTS], Pool.NOTHING
        )
        timed = records["last"] > 0
        return seen.replace(
            count=with_rest(records["count"], seen["count"]),
            total_bytes=with_rest(records["bytes"], seen["total_bytes"]),
            first_seen=np.where(timed, records["first"], NEVER_FIRST),
            last_seen=np.where(timed, records["last"], NEVER_LAST),
            outcome=np.array([match.outcome for match in matches], np.int8)[of_match],
            pool=pools.astype(np.int8),
            client_floor=floor,
            shared=self._site().are_shared(records, examples),
            tiebreak=combine(
                seen["tiebreak"], np.arange(len(seen)) - np.searchsorted(owners, owners)
            ),
        ).as_behaviour(
            kind,
            subject_ids(kind, [match.subject for match in matches])[of_match],
            pa.array([match.reason for match in matches]).take(of_match),
        )


def _pooled(records: Records) -> tuple[Records, np.uint64]:
    """Let one counter stand for a crowd's rest. Also return the smallest client id among those."""
    if len(records) <= _COUNTERS_PER_MATCH:
        return records, ALL_CLIENTS
    records = records[np.argsort(records["client"], kind="stable")]
    kept, rest = records[:_COUNTERS_PER_MATCH].copy(), records[_COUNTERS_PER_MATCH - 1 :]
    for name, total in (("count", np.sum), ("bytes", np.sum), ("first", np.min), ("last", np.max)):
        kept[name][-1] = total(rest[name])
    return kept, rest["client"][0]


def subject_ids(kind: str, subjects: Sequence[tuple[object, ...]]) -> Ids:
    """Verdicts are stored under these ids, so a pattern's subjects must keep their form."""
    texts = (repr((kind, *map(str, subject))).encode() for subject in subjects)
    digests = b"".join(blake2b(text, digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8").astype(np.uint64)
