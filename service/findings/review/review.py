"""Reading a queue: its findings, in the light of what analysts have said."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import combine
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.core.text import url_text
from urlsift.service.core.times import iso_times
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.days import EPOCH
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.outcomes import OUTCOMES
from urlsift.service.findings.queue.day_queue import Snapshot
from urlsift.service.findings.queue.grouping import Type, group
from urlsift.service.findings.queue.rescoring import is_whole
from urlsift.service.findings.review.coverage import Coverage
from urlsift.service.findings.review.listing import Listing, time_spans
from urlsift.service.findings.review.query import Query, is_client
from urlsift.service.findings.scoring import SCORED_SCHEMA
from urlsift.service.findings.sightings import Sightings, Suspicion
from urlsift.service.findings.verdicts import Binding, Label, Memory, Standing, fingerprint_texts

_ID = re.compile(r"(?:\d{8}-)?([0-9a-f]{16})")
_SENT = ("url", "user_agent", "referer")
_DETAILS = [name for name in SCORED_SCHEMA.names if name not in ("fingerprint", "payload_id")]


@dataclass(frozen=True)
class Page:
    items: list[Finding]
    total: int  # on all pages


class Review:
    """The findings of one snapshot. Building it is the costly step, so keep it to page through."""

    def __init__(self, snapshot: Snapshot, memory: Memory | None = None) -> None:
        self._snapshot, self._memory = snapshot, memory or Memory()
        self._grouped = _grouped_listing(snapshot, self._memory)

    def select(self, query: Query) -> Page:
        listing = self._grouped if query.group else self._plain
        numbers = listing.select(query)
        return Page(listing.findings(numbers[query.offset :][: query.limit]), len(numbers))

    def find(self, finding_id: str) -> Finding | None:
        listing, numbers = self._locate(finding_id)
        return next(iter(listing.findings(numbers)), None)

    def requests(self, finding_id: str, limit: int = 100) -> list[dict[str, Any]]:
        """Return the requests of a finding that the queue holds, the most urgent first."""
        listing, rows = self._rows(finding_id)
        held = Sightings(listing.sightings.table.take(rows[:limit]))
        first_seen, last_seen = time_spans(held["first_seen"], held["last_seen"])
        outcomes = pa.array(OUTCOMES).take(held["outcome"])
        held = held.replace(
            time=iso_times(held.table["time"]),
            first_seen=first_seen,
            last_seen=last_seen,
            outcome=outcomes,
        )
        shown = held.table.select([*_DETAILS, "outcome", "count", "first_seen", "last_seen"])
        return [
            row | {name: url_text(row[name]) for name in _SENT if row[name] is not None}
            for row in shown.to_pylist()
        ]

    def bindings(self, finding_id: str, label: Label) -> list[Binding]:
        """Return what a verdict on this finding covers: the payloads that it holds now."""
        listing, rows = self._rows(finding_id)
        held = Sightings(listing.sightings.table.take(rows))
        payloads = Groups(held.fingerprints(), -held["score"], held["tiebreak"])
        best = Sightings(held.table.take(payloads.first))
        # A missing script is suspicious only for its company, so alone it would teach a falsehood.
        teaches = is_whole(best) & ((best["role"] != Suspicion.MISSING) | (label == "benign"))
        requests = best.table.select(_SENT).to_pylist()
        outcomes = payloads.min(held["outcome"])
        return [
            Binding(
                fingerprint,
                self._worst_judged(fingerprint, label, outcomes[number]),
                EPOCH + timedelta(max(int(best["day"][number]), 0)),
                requests[number] if teaches[number] else None,
            )
            for number, fingerprint in enumerate(fingerprint_texts(best.fingerprints()))
        ]

    def accused(self, query: Query) -> Sightings:
        """Return the sightings of the suspicious findings that a query lists, best finding first.

        They feed block lists, so whatever was judged benign is left out.
        """
        listing = self._grouped if query.group else self._plain
        numbers = listing.select(query)[query.offset :][: query.limit]
        places = np.full(len(listing.groups), -1)
        places[numbers] = np.where(listing.suspicious[numbers], np.arange(len(numbers)), -1)
        place = places[listing.groups.of_row]
        coverage = Coverage(listing.sightings, listing.keys[listing.groups.of_row], self._memory)
        guilty = (place >= 0) & (coverage.open | coverage.attack)
        if query.client:
            guilty &= np.asarray(is_client(listing.sightings.table["client"], query.client))
        rows = np.flatnonzero(guilty)
        return Sightings(listing.sightings.table.take(rows[np.argsort(place[rows], kind="stable")]))

    def clients(self, query: Query) -> list[str]:
        accused = self.accused(query)
        return list(accused.table["client"].filter(~accused["shared"]).unique().to_pylist())

    def totals(self) -> dict[str, Any]:
        """Count the day's findings. `precision` is the share of the judged that were attacks."""
        listing = self._grouped
        listed, judged = ~listing.known, ~listing.open & ~listing.known
        attacks, verdicts = int((judged & listing.attack).sum()), int(judged.sum())
        suspicious = listing.table.filter(listed & listing.suspicious)
        return {
            "findings": int(listed.sum()),
            "suspicious": len(suspicious),
            "new": int((listing.suspicious & listing.new).sum()),
            "known": int(listing.known.sum()),
            "attack": attacks,
            "benign": verdicts - attacks,
            "precision": attacks / verdicts if verdicts else None,
            "outcomes": dict(Counter(suspicious["outcome"].to_pylist())),
            "kinds": dict(Counter(suspicious["kinds"].flatten().to_pylist())),
            "types": dict(Counter(suspicious["type"].to_pylist())),
            "dropped": self._snapshot.dropped,
        }

    @property
    def proxies(self) -> list[str]:
        """The addresses that look like a proxy's."""
        held = self._grouped.sightings
        return sorted(held.table["client"].filter(held["shared"]).drop_null().unique().to_pylist())

    @cached_property
    def _plain(self) -> Listing:
        leaders = self._snapshot.leaders
        # An attack in a header says nothing about the other requests for that URL.
        urls = Groups(leaders["url_id"])
        flagged = leaders["role"] == Suspicion.SUSPICIOUS
        leaders = leaders.where(flagged == urls.max(flagged)[urls.of_row])
        types = np.full(len(leaders), Type.REQUEST)
        keys = combine(leaders["url_id"], leaders["role"] == Suspicion.SUSPICIOUS)
        return Listing(leaders, keys, types, self._memory)

    def _locate(self, finding_id: str) -> tuple[Listing, Integers]:
        key = np.uint64(int(match[1], 16) if (match := _ID.fullmatch(finding_id)) else 0)
        if len(numbers := np.flatnonzero(self._grouped.keys == key)):
            return self._grouped, numbers
        return self._plain, np.flatnonzero(self._plain.keys == key)

    def _rows(self, finding_id: str) -> tuple[Listing, Integers]:
        listing, numbers = self._locate(finding_id)
        return listing, listing.rows_of(numbers[0]) if len(numbers) else numbers

    def _worst_judged(self, fingerprint: str, label: Label, outcome: int) -> str:
        """Judging a payload's refused requests does not reopen its worse ones, judged before."""
        before = self._memory.verdicts.get(fingerprint)
        if before and before.label == label:
            outcome = min(outcome, OUTCOMES.index(before.outcome))
        return OUTCOMES[outcome]


def _grouped_listing(snapshot: Snapshot, memory: Memory) -> Listing:
    suspects, leaders = snapshot.suspects, snapshot.leaders
    grouping = group(suspects, Standing(suspects, memory).excused if memory.verdicts else None)
    found = grouping.types != Type.REQUEST
    swept = (leaders["role"] == Suspicion.MISSING) & np.isin(
        leaders["client_id"], suspects["client_id"][grouping.by_scanner]
    )
    rest = leaders.where((leaders["role"] != Suspicion.SUSPICIOUS) & ~swept)
    return Listing(
        Sightings.concat([suspects.where(found), rest]),
        np.concatenate([grouping.findings[found], combine(rest["url_id"], np.zeros(len(rest)))]),
        np.concatenate([grouping.types[found], np.full(len(rest), Type.REQUEST)]),
        memory,
    )
