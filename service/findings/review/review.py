"""Reading a queue: its findings, in the light of what analysts have said."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.core.text import url_text
from urlsift.service.core.times import iso_times
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.finding import Finding, Share
from urlsift.service.findings.networks import is_client
from urlsift.service.findings.outcomes import OUTCOMES
from urlsift.service.findings.queue.day_queue import Snapshot
from urlsift.service.findings.queue.grouping import Type, group
from urlsift.service.findings.review.coverage import Coverage, Knowledge
from urlsift.service.findings.review.listing import Listing, time_spans
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.scopes import with_judged_findings
from urlsift.service.findings.rules import Rules
from urlsift.service.findings.rules.matching import NO_RULE
from urlsift.service.findings.scoring import SCORED_SCHEMA
from urlsift.service.findings.sightings import Sightings, Suspicion

_ID = re.compile(r"(?:\d{8}-)?([0-9a-f]{16})")
_SENT = ("url", "user_agent", "referer")
_DETAILS = [name for name in SCORED_SCHEMA.names if name not in ("fingerprint", "payload_id")]


@dataclass(frozen=True)
class Page:
    items: list[Finding]
    total: int  # on all pages


class Review:
    """The findings of one snapshot. Building it is the costly step, so keep it to page through."""

    def __init__(self, snapshot: Snapshot, knowledge: Knowledge | None = None) -> None:
        knowledge = knowledge or Knowledge()
        self.rules = knowledge.rules
        suspects, leaders = snapshot.suspects, snapshot.leaders
        hidden = [self.rules.match_sightings(held) != NO_RULE for held in (suspects, leaders)]
        self._shown = _Listings(_part(snapshot, ~hidden[0], ~hidden[1]), knowledge)
        self._ignored = _Listings(_part(snapshot, *hidden), knowledge)
        self._grouped = self._shown.grouped

    def select(self, query: Query) -> Page:
        listing, numbers = self._select(query)
        return Page(listing.findings(numbers[query.offset :][: query.limit]), len(numbers))

    def find(self, finding_id: str) -> Finding | None:
        listing, numbers = self._locate(finding_id)
        return next(iter(listing.findings(numbers)), None)

    def sightings(self, finding_id: str, limit: int | None = None) -> Sightings:
        """Return what a finding holds, the most urgent first."""
        listing, numbers = self._locate(finding_id)
        rows = listing.rows_of(numbers[0]) if len(numbers) else numbers
        return Sightings(listing.sightings.table.take(rows[:limit]))

    def requests(self, finding_id: str, limit: int = 100) -> list[dict[str, Any]]:
        """Return the requests of a finding that the queue holds, the most urgent first."""
        held = self.sightings(finding_id, limit)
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

    def accused(self, query: Query) -> Sightings:
        """Return the sightings of the suspicious findings that a query lists, best finding first.

        They feed block lists, so whatever was judged benign is left out.
        """
        listing, numbers = self._select(replace(query, ignored=False))
        numbers = numbers[query.offset :][: 0 if query.ignored else query.limit]
        places = np.full(len(listing.groups), -1)
        places[numbers] = np.where(listing.suspicious[numbers], np.arange(len(numbers)), -1)
        place, coverage = places[listing.groups.of_row], listing.coverage
        guilty = (place >= 0) & (coverage.open | coverage.attack)
        if query.client:
            guilty &= np.asarray(is_client(listing.sightings.table["client"], query.client))
        rows = np.flatnonzero(guilty)
        return Sightings(listing.sightings.table.take(rows[np.argsort(place[rows], kind="stable")]))

    def story(self, client: str) -> list[tuple[Finding, Share]]:
        """Return the suspicious findings of an address or subnet, each with its own share."""
        listing, numbers = self._select(Query(client=client, suspicious=True, verdict="any"))
        own = np.asarray(is_client(listing.sightings.table["client"], client))
        return list(zip(listing.findings(numbers), listing.shares(numbers, own), strict=True))

    def matching(self, rules: Rules) -> list[tuple[Finding, int]]:
        """Return the listed suspicious findings, with the requests that these rules would hide."""
        listing, numbers = self._select(Query(suspicious=True))
        matched = rules.match_sightings(listing.sightings) != NO_RULE
        hidden = listing.groups.sum(matched * listing.sightings["count"])
        numbers = numbers[hidden[numbers] > 0]
        return list(zip(listing.findings(numbers), hidden[numbers].tolist(), strict=True))

    def totals(self) -> dict[str, Any]:
        """Count the findings, and the suspicious requests that were `ignored` or `dropped`."""
        listing, ignored = self._grouped, self._ignored.snapshot.suspects
        listed = ~listing.known
        suspicious = listing.table.filter(listed & listing.suspicious)
        return {
            "findings": int(listed.sum()),
            "suspicious": len(suspicious),
            "open": int((listing.suspicious & listing.open).sum()),
            "new": int((listing.suspicious & listing.new).sum()),
            "known": int(listing.known.sum()),
            "outcomes": dict(Counter(suspicious["outcome"].to_pylist())),
            "kinds": dict(Counter(suspicious["kinds"].flatten().to_pylist())),
            "types": dict(Counter(suspicious["type"].to_pylist())),
            "ignored": int(ignored["count"][ignored["role"] != Suspicion.MISSING].sum()),
            "dropped": self._shown.snapshot.dropped,
        }

    @property
    def proxies(self) -> list[str]:
        """The addresses that look like a proxy's."""
        held = self._grouped.sightings
        return sorted(held.table["client"].filter(held["shared"]).drop_null().unique().to_pylist())

    def _select(self, query: Query) -> tuple[Listing, Integers]:
        listings = self._ignored if query.ignored else self._shown
        listing = listings.grouped if query.group else listings.plain
        if query.verdict != "none" or query.as_of is None:
            return listing, listing.select(query)
        was_open = listing.open | listing.groups.max(listing.coverage.judged_since(query.as_of))
        numbers = listing.select(replace(query, verdict="any"))
        return listing, numbers[was_open[numbers]]

    def _locate(self, finding_id: str) -> tuple[Listing, Integers]:
        key = np.uint64(int(match[1], 16) if (match := _ID.fullmatch(finding_id)) else 0)
        for listings in (self._shown, self._ignored):
            if len(numbers := np.flatnonzero(listings.grouped.keys == key)):
                return listings.grouped, numbers
            if len(numbers := np.flatnonzero(listings.plain.keys == key)):
                return listings.plain, numbers
        return self._grouped, numbers


@dataclass(frozen=True)
class _Listings:
    snapshot: Snapshot
    knowledge: Knowledge

    @cached_property
    def grouped(self) -> Listing:
        suspects, verdicts = self.snapshot.suspects, self.knowledge.verdicts
        excused = Coverage(suspects, None, self.knowledge).excused if verdicts else None
        rows = with_judged_findings(*_by_finding(self.snapshot, excused), suspects, verdicts)
        return Listing(*rows, self.knowledge)

    @cached_property
    def plain(self) -> Listing:
        return Listing(*_by_url(self.snapshot), self.knowledge)


def _part(snapshot: Snapshot, suspects: Mask, leaders: Mask) -> Snapshot:
    return replace(
        snapshot,
        suspects=snapshot.suspects.where(suspects),
        leaders=snapshot.leaders.where(leaders),
    )


def _by_url(snapshot: Snapshot) -> tuple[Sightings, Ids, Integers]:
    leaders = snapshot.leaders
    # An attack in a header says nothing about the other requests for that URL.
    urls = Groups(leaders["url_id"])
    flagged = leaders["role"] == Suspicion.SUSPICIOUS
    leaders = leaders.where(flagged == urls.max(flagged)[urls.of_row])
    keys = combine(leaders["url_id"], leaders["role"] == Suspicion.SUSPICIOUS)
    return leaders, keys, np.full(len(leaders), Type.REQUEST)


def _by_finding(snapshot: Snapshot, excused: Mask | None) -> tuple[Sightings, Ids, Integers]:
    suspects, leaders = snapshot.suspects, snapshot.leaders
    grouping = group(suspects, excused)
    found = grouping.types != Type.REQUEST
    swept = (leaders["role"] == Suspicion.MISSING) & np.isin(
        leaders["client_id"], suspects["client_id"][grouping.by_scanner]
    )
    rest = leaders.where((leaders["role"] != Suspicion.SUSPICIOUS) & ~swept)
    return (
        Sightings.concat([suspects.where(found), rest]),
        np.concatenate([grouping.findings[found], combine(rest["url_id"], np.zeros(len(rest)))]),
        np.concatenate([grouping.types[found], np.full(len(rest), Type.REQUEST)]),
    )
