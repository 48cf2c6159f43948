"""A day's queue: folds any amount of scored traffic into a bounded set of sightings."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine
from urlsift.featurizer.kernels.texts import Floats
from urlsift.service.findings.behaviour.notices import NEW_ROUTINE, Notice, notice_sightings
from urlsift.service.findings.behaviour.watch import DAY_SLOTS, Watch
from urlsift.service.findings.columns.distinct import matches
from urlsift.service.findings.columns.packing import pack, unpack
from urlsift.service.findings.outcomes import judge
from urlsift.service.findings.queue.grouping import group
from urlsift.service.findings.queue.published import are_published
from urlsift.service.findings.queue.rescoring import rescored
from urlsift.service.findings.queue.trimming import best_ids, shorten, trim_leaders, trim_suspects
from urlsift.service.findings.sightings import Pool, Sightings, Suspicion, suspicion_levels, url_ids
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.site.crowds import Crowds
from urlsift.service.findings.site.traffic import Traffic
from urlsift.service.findings.verdicts import fingerprint_texts

SIGHTINGS_PER_SLOT = 20
_SNAPSHOT_TABLES = 3  # with which a stored queue begins. Only the worker needs the rest.
_MIN_CAPACITY = 2000  # so that a small queue still counts a few hundred clients exactly
# Work is done on this much traffic at a time, which makes a tiny batch cost next to nothing.
_BUFFER_ROWS, _BUFFER_BYTES, _BUFFER_BATCHES = 100_000, 32 * 2**20, 1000


@dataclass(frozen=True)
class Snapshot:
    """What a queue holds at one moment."""

    suspects: Sightings  # everything suspicious, in as much detail as fits, and behaviour
    leaders: Sightings  # the top distinct URLs: by score, by novelty, and the harmless by score
    dropped: int = 0  # suspicious requests for which there was no room

    @classmethod
    def empty(cls) -> Self:
        return cls(Sightings.empty(), Sightings.empty())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls.from_tables(unpack(data, "the day's queue", first=_SNAPSHOT_TABLES))

    @classmethod
    def from_tables(cls, tables: dict[str, pa.RecordBatch]) -> Self:
        dropped = tables["totals"]["dropped"][0].as_py()
        suspects, leaders = (Sightings.from_stored(tables[n]) for n in ("suspects", "leaders"))
        return cls(suspects, leaders, dropped)

    def to_tables(self) -> dict[str, pa.RecordBatch]:
        totals = pa.record_batch({"dropped": [self.dropped]})
        return {"suspects": self.suspects.table, "leaders": self.leaders.table, "totals": totals}

    def fingerprints(self) -> list[str]:
        """Return every fingerprint that a verdict or an earlier day could matter for."""
        held = [self.suspects.fingerprints(), self.leaders.fingerprints()]
        return fingerprint_texts(np.sort(pc.unique(np.concatenate(held))))

    def urls(self) -> list[bytes]:
        urls = pa.concat_arrays([self.suspects.table["url"], self.leaders.table["url"]])
        return list(urls.unique().to_pylist())


class DayQueue:
    """Holds enough to list the top `size` findings of the traffic folded into it.

    The worker keeps one for each day. `scan` gives one a whole log, and more `capacity` for
    suspicious sightings; campaigns are still told day by day. The caller teaches `baseline`.
    Sightings with a `judged` fingerprint stay as the analyst saw them, whatever is learned later.
    """

    def __init__(
        self,
        size: int,
        zone: ZoneInfo | str,
        baseline: Baseline,
        *,
        capacity: int = 0,
        judged: Collection[str] = (),
    ) -> None:
        self._judged = np.array([int(text, 16) for text in judged], np.uint64)
        self._size, self._zone, self._baseline = size, zone, baseline
        self._leader_capacity = max(SIGHTINGS_PER_SLOT * size, _MIN_CAPACITY)
        self._capacity = max(capacity, self._leader_capacity)
        self._suspects, self._leaders, self._dropped = Sightings.empty(), Sightings.empty(), 0
        self._crowds, self._notices = Crowds(), Sightings.empty()
        self._watch = Watch(zone, baseline, self._crowds, max(capacity, DAY_SLOTS))
        self._buffer: list[pa.RecordBatch] = []
        self._buffer_rows = self._buffer_bytes = 0
        self._unsettled: list[Sightings] = []

    def fold(self, scored: pa.RecordBatch) -> None:
        """Add a batch in `SCORED_SCHEMA`, with fingerprints."""
        self._buffer.append(scored)
        self._buffer_rows += len(scored)
        self._buffer_bytes += scored.nbytes
        if (
            self._buffer_rows >= _BUFFER_ROWS
            or self._buffer_bytes >= _BUFFER_BYTES
            or len(self._buffer) >= _BUFFER_BATCHES
        ):
            self._digest()

    def announce(self, notices: Sequence[Notice]) -> None:
        """Add a finding for each notice that the queue does not hold yet."""
        new = notice_sightings(notices, self._zone)
        fresh = new.where(~np.isin(new["fingerprint"], self._notices["fingerprint"]))
        self._notices = Sightings.concat([self._notices, fresh])

    def rescore(self, score: Callable[[pa.RecordBatch], pa.RecordBatch]) -> None:
        """Give the requests that the queue holds a new model's scores."""
        self._digest()
        self._settle_suspects()
        suspects, _ = rescored(self._suspects, score, self._zone, self._are_judged(self._suspects))
        leaders, old_roles = rescored(
            self._leaders, score, self._zone, self._are_judged(self._leaders)
        )
        accused = (leaders["role"] > old_roles) & ~np.isin(leaders["url_id"], suspects["url_id"])
        cleared = suspects["role"] == Suspicion.ORDINARY
        unlisted = cleared & ~np.isin(suspects["url_id"], leaders["url_id"])
        self._suspects = Sightings.concat([suspects.where(~cleared), leaders.where(accused)])
        self._leaders = Sightings.concat([leaders, suspects.where(unlisted)])
        self._add_leaders(Sightings.empty())

    def snapshot(self) -> Snapshot:
        self._digest()
        self._settle_suspects()
        held = self._suspects
        behaviour = self._watch.sightings(lambda: held.where(group(held).by_scanner))
        suspects = [held, behaviour, self._notices]
        published = held["fingerprint"][held["published"]]
        leaders = self._leaders.replace(published=np.isin(self._leaders["fingerprint"], published))
        return Snapshot(Sightings.concat(suspects), self._assessed(leaders), self._dropped)

    def to_bytes(self) -> bytes:
        tables = self.snapshot().to_tables()
        return pack(tables | self._watch.to_tables() | {"crowds": self._crowds.to_batch()})

    @classmethod
    def from_bytes(
        cls,
        data: bytes,
        size: int,
        zone: ZoneInfo | str,
        baseline: Baseline,
        *,
        judged: Collection[str] = (),
    ) -> Self:
        tables = unpack(data, "the day's queue")
        held, queue = Snapshot.from_tables(tables), cls(size, zone, baseline, judged=judged)
        # Behaviour is found anew from its counters.
        behaviour = held.suspects["role"] == Suspicion.BEHAVIOUR
        queue._suspects, queue._leaders = held.suspects.where(~behaviour), held.leaders
        queue._notices = held.suspects.where(
            behaviour & matches(held.suspects.table["kind"], NEW_ROUTINE)
        )
        queue._dropped = held.dropped
        queue._crowds.load(tables["crowds"])
        queue._watch.load(tables)
        return queue

    def _digest(self) -> None:
        if not self._buffer:
            return
        scored = pa.concat_batches(self._buffer) if len(self._buffer) > 1 else self._buffer[0]
        self._buffer, self._buffer_rows, self._buffer_bytes = [], 0, 0
        traffic = Traffic(scored, self._zone)
        self._crowds.count(traffic)
        self._watch.count(traffic)
        role = suspicion_levels(traffic)

        held = self._leaders
        leading = self._leading(
            url=np.concatenate([url_ids(traffic), held["url_id"]]),
            role=np.concatenate([role, held["role"]]),
            score=np.concatenate([scored["score"], held["score"]]),
            novelty=np.concatenate([scored["novelty"], held["novelty"]]),
        )
        leads, still_leads = np.split(leading, [len(scored)])
        wanted = leads | (role != Suspicion.ORDINARY)
        new = Sightings.of(scored.filter(wanted), self._zone)
        self._leaders = held.where(still_leads | self._are_judged(held))
        self._add_leaders(new.where(leads[wanted]))
        self._add_suspects(new.where(new["role"] != Suspicion.ORDINARY))

    def _leading(self, url: Ids, role: NDArray[np.int8], score: Floats, novelty: Floats) -> Mask:
        """Return the rows whose URL is among the top ones."""
        if len(url) <= self._size:
            return np.ones(len(url), np.bool_)
        harmless = role != Suspicion.SUSPICIOUS
        best = [
            best_ids(url, score, self._size),
            best_ids(url, novelty, self._size),
            # Twice as many, so that the list stays full when verdicts take some out.
            best_ids(url[harmless], score[harmless], 2 * self._size),
        ]
        return np.asarray(pc.is_in(url, pa.array(np.concatenate(best))))

    def _add_leaders(self, new: Sightings) -> None:
        leaders = Sightings.concat([self._leaders, new])
        clients = np.where(leaders["pool"] == Pool.CLIENTS, 0, leaders["client_id"])
        keys = combine(leaders["url_id"], leaders["role"], clients)
        leaders = trim_leaders(leaders.replace(key=keys).merged(), self._leader_capacity)
        self._leaders = shorten(leaders, self._leader_capacity)

    def _add_suspects(self, new: Sightings) -> None:
        if len(new):
            self._unsettled.append(new)
        waiting_rows = sum(len(part) for part in self._unsettled)
        waiting_bytes = sum(part.table.nbytes for part in self._unsettled)
        if waiting_rows >= self._capacity or waiting_bytes >= _BUFFER_BYTES:
            self._settle_suspects()

    def _settle_suspects(self) -> None:
        if not (len(self._suspects) or self._unsettled):
            return
        suspects = Sightings.concat([self._suspects, *self._unsettled]).merged()
        self._unsettled = []
        missing = (suspects["role"] == Suspicion.MISSING) & (suspects["pool"] < Pool.PAYLOADS)
        missing &= ~self._are_judged(suspects)
        suspects = suspects.where(~(missing & self._baseline.serves(suspects["path_key"])))
        suspects = suspects.replace(published=are_published(suspects, self._watch, self._baseline))
        suspects, dropped = trim_suspects(self._assessed(suspects), self._capacity)
        self._suspects = shorten(suspects, self._capacity)
        self._dropped += dropped

    def _are_judged(self, sightings: Sightings) -> Mask:
        if len(self._judged) == 0:
            return np.zeros(len(sightings), np.bool_)
        return np.isin(sightings.fingerprints(), self._judged)

    def _assessed(self, sightings: Sightings) -> Sightings:
        if len(sightings) == 0:
            return sightings
        unknown = np.asarray(sightings.table["client"].is_null())
        return sightings.replace(
            outcome=judge(sightings, self._baseline),
            shared=unknown | self._crowds.are_proxies(sightings["client_id"]),
        )
