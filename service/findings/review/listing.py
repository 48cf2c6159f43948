"""Findings as columns: summed up and ranked once, then filtered and paged cheaply."""

from collections.abc import Collection
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, Mask, text_ids
from urlsift.featurizer.kernels.texts import Floats, Integers
from urlsift.service.core.text import url_text
from urlsift.service.core.times import iso_times
from urlsift.service.findings.behaviour.patterns import ID_WALKING, PASSWORD_GUESSING
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.days import NO_DAY
from urlsift.service.findings.finding import Finding, Share, finding_id
from urlsift.service.findings.outcomes import OUTCOMES, Outcome
from urlsift.service.findings.queue.grouping import TYPES, Type
from urlsift.service.findings.review.coverage import Coverage, Knowledge
from urlsift.service.findings.review.query import Query, listed
from urlsift.service.findings.scoring import MAX_EVIDENCE_CHARACTERS
from urlsift.service.findings.sightings import (
    ALL_CLIENTS,
    NEVER_FIRST,
    NEVER_LAST,
    PROBE,
    Sightings,
    Suspicion,
)
from urlsift.service.findings.site.baseline import NO_SIZE

SAMPLES = 5  # URLs and clients shown for a finding
# One address's findings past this many wait behind everyone else's, even if it seems a proxy.
_FAIR_SHARE = 100
_LONG_EFFORT = 100  # requests
_PURPOSEFUL = pa.array([PASSWORD_GUESSING.kind, ID_WALKING.kind])
_SHOWN = (
    *("url", "method", "host", "status", "bytes"),
    *("kind", "evidence", "unusual", "model", "exploit"),
)


class Listing:
    """The findings that `keys` make of `sightings`. Its arrays have one entry a finding."""

    def __init__(
        self, sightings: Sightings, keys: Ids, types: Integers, knowledge: Knowledge
    ) -> None:
        self.sightings = sightings
        self.coverage = coverage = Coverage(sightings, keys, knowledge)
        is_flagged = (sightings["role"] == Suspicion.SUSPICIOUS) & ~sightings["published"]
        is_flagged |= types != Type.REQUEST
        # A finding shows the request that most needs a look, never one that was already judged.
        urgency = np.where(is_flagged, sightings["outcome"], len(OUTCOMES))
        bodiless = sightings["size"] == NO_SIZE
        # A behaviour is best shown by its busiest client and day, and a campaign by an exploit.
        named = np.asarray(sightings.table["exploit"].is_valid())
        weights = np.where(types == Type.BEHAVIOUR, sightings["count"], named)
        # Sightings come in order of key, so that column breaks ties at no cost.
        self.groups = groups = Groups(
            keys, ~coverage.open, urgency, -weights, -sightings["score"], bodiless, sightings["key"]
        )
        self.keys, self.types = keys[groups.first], groups.min(types)
        self.suspicious, self.outcomes = (
            is_flagged[groups.first],
            sightings["outcome"][groups.first],
        )
        self.open, self.known = groups.max(coverage.open), groups.min(coverage.known)
        self.attack = ~self.open & groups.max(coverage.attack)
        self.new = groups.max(coverage.new) & ~self.known

        telling = coverage.open | ~self.open[groups.of_row]
        scores = groups.max(np.where(telling, sightings["score"], 0.0))
        novelties = groups.max(np.where(telling, sightings["novelty"], 0.0))
        self.table = self._summed_up(scores, novelties, knowledge.known_attacks)
        self._made: dict[int, Finding] = {}
        self._urgency, self._orders = urgency[groups.first], dict[str, Integers]()

    def select(self, query: Query) -> Integers:
        """Return the numbers of all the findings that pass the query's filters, best first."""
        tests = [self.groups.max(matches) for matches in query.matches(self.sightings)]
        tests.append(self._has_verdict(query))
        if query.outcome:
            tests.append(np.isin(self.outcomes, [*map(OUTCOMES.index, listed(query.outcome))]))
        if query.type:
            tests.append(np.isin(self.types, [*map(TYPES.index, listed(query.type))]))
        for flag in ("new", "suspicious", "rule_flagged"):
            if (wanted := getattr(query, flag)) is not None:
                tests.append(np.asarray(self.table[flag]) == wanted)
        order = self._order(query.by)
        return order.compress(np.logical_and.reduce(tests)[order])

    def findings(self, numbers: Integers) -> list[Finding]:
        if missing := [number for number in numbers.tolist() if number not in self._made]:
            rows = self.table.take(missing).to_pylist()
            self._made.update(zip(missing, map(self._finished, rows), strict=True))
        return [self._made[number].copy() for number in numbers.tolist()]

    def rows_of(self, number: int) -> Integers:
        """Return the sightings of one finding, the most urgent first."""
        return self.groups.rows_of(number)

    def shares(self, numbers: Integers, rows: Mask) -> list[Share]:
        """Sum up these findings again, over only the sightings that `rows` picks."""

        def picked(name: str, otherwise: int) -> Integers:
            return np.where(rows, self.sightings[name], otherwise)

        groups = self.groups
        first_seen, last_seen = time_spans(
            groups.min(picked("first_seen", NEVER_FIRST))[numbers],
            groups.max(picked("last_seen", NEVER_LAST))[numbers],
        )
        sums = {name: groups.sum(picked(name, 0))[numbers] for name in ("count", "total_bytes")}
        shares = pa.record_batch({"first_seen": first_seen, "last_seen": last_seen} | sums)
        return cast("list[Share]", shares.to_pylist())

    def _order(self, by: str) -> Integers:
        if by not in self._orders:
            ties, scores = (
                self.sightings["url_id"][self.groups.first],
                np.asarray(self.table["score"]),
            )
            self._orders[by] = (
                self._by_priority(self._urgency, scores, ties)
                if by == "priority"
                else np.lexsort((ties, -scores, -np.asarray(self.table[by])))
            )
        return self._orders[by]

    def _by_priority(self, urgency: Integers, scores: Floats, ties: Ids) -> Integers:
        clients = self.sightings["client_id"][self.groups.first]
        waits = Groups(clients, self.known, urgency, -scores, ties).ranks() >= _FAIR_SHARE
        # The score of a served file says little. How many have a copy says more.
        weights = (urgency == Outcome.SENSITIVE_FILE_SERVED) * np.asarray(self.table["clients"])
        # Nor does a behaviour have a score, so a long effort with a purpose leads its outcome.
        leads = np.asarray(pc.is_in(self.table["kind"], _PURPOSEFUL))
        leads = leads & (np.asarray(self.table["count"]) >= _LONG_EFFORT)
        weights = np.where(leads, self.table["count"], weights)
        breach = urgency == Outcome.POSSIBLE_BREACH
        urgency = np.where(breach, Outcome.SENSITIVE_FILE_SERVED, urgency)
        return np.lexsort(
            (ties, -scores, -weights, ~breach, urgency, waits & self.suspicious, ~self.suspicious)
        )

    def _has_verdict(self, query: Query) -> Mask:
        everything = np.ones(len(self.groups), np.bool_)
        choices: dict[str | None, Mask] = {
            None: ~self.known if query.group else everything,
            "none": self.open,
            "attack": self.attack,
            "benign": ~self.open & ~self.attack,
            "any": everything,
        }
        return choices[query.verdict]

    def _summed_up(
        self, scores: Floats, novelties: Floats, known_attacks: Collection[bytes]
    ) -> pa.RecordBatch:
        sightings, groups = self.sightings, self.groups
        table, days = sightings.table, groups.max(sightings["day"])
        first_seen, last_seen = time_spans(
            groups.min(sightings["first_seen"]), groups.max(sightings["last_seen"])
        )
        columns = {name: table[name].take(groups.first) for name in _SHOWN} | {
            "id": self.keys,
            "day": pa.array(days.astype(np.int32), pa.date32(), days == NO_DAY).cast(pa.string()),
            "type": pa.array(TYPES).take(self.types),
            "samples": groups.samples(table["url"], text_ids(table["url"]), SAMPLES),
            "score": scores,
            "novelty": novelties,
            "suspicious": self.suspicious,
            "kinds": groups.samples(table["kind"], text_ids(table["kind"]), len(table)),
            "outcome": pa.array(OUTCOMES).take(self.outcomes),
            "count": groups.sum(sightings["count"]),
            "clients": self._client_counts(),
            "client_samples": groups.samples(table["client"], sightings["client_id"], SAMPLES),
            "first_seen": first_seen,
            "last_seen": last_seen,
            "new": self.new,
            "known": self.known,
            "rule_flagged": groups.max(_is_reported(table["url"], known_attacks)),
            "reason": self._reasons(days),
            "total_bytes": groups.sum(sightings["total_bytes"]),
            **self.coverage.columns(groups),
        }
        return pa.record_batch({name: columns[name] for name in Finding.__annotations__})

    def _reasons(self, last_days: Integers) -> pa.Array:
        """A reason tells of one day, which a finding that spans several has to name."""
        days, first = self.sightings["day"], self.groups.first
        reasons = self.sightings.table["reason"].take(first)
        several = (self.groups.min(days) < last_days) & (days[first] != NO_DAY)
        dates = pa.array(days[first].astype(np.int32), pa.date32(), ~several).cast(pa.string())
        return pc.if_else(several, pc.binary_join_element_wise(dates, reasons, ": "), reasons)

    def _client_counts(self) -> Integers:
        """Count the clients, or estimate them where some were pooled.

        Ids are spread evenly and a pool takes the largest, so those below it are a fair sample.
        """
        groups, ids = self.groups, self.sightings["client_id"]
        named = np.asarray(self.sightings.table["client"].is_valid())
        floors = groups.min(self.sightings["client_floor"])
        counted = groups.count_distinct(ids, named)
        if (floors == ALL_CLIENTS).all():
            return counted
        sampled = groups.count_distinct(ids, named & (ids < floors[groups.of_row]))
        estimates = np.rint(sampled * (float(ALL_CLIENTS) / floors))
        at_most = groups.sum(self.sightings["count"])
        return np.asarray(estimates.clip(counted, at_most), np.int64)

    def _finished(self, row: dict[str, Any]) -> Finding:
        row["id"] = finding_id(row["day"], row["id"])
        row["url"] = url_text(row["url"])
        row["samples"] = [url_text(url) for url in row["samples"]]
        if row["kind"] == PROBE and not row["evidence"]:  # known by its name, not by the model
            path = row["url"].partition("?")[0][-MAX_EVIDENCE_CHARACTERS:]
            row["evidence"] = {"part": "path", "name": None, "text": path}
        return cast("Finding", row)


def _is_reported(urls: pa.Array, known_attacks: Collection[bytes]) -> Mask:
    if not known_attacks:
        return np.zeros(len(urls), np.bool_)
    return np.asarray(pc.is_in(urls, pa.array(list(known_attacks), pa.binary())))


def time_spans(first_seen: Integers, last_seen: Integers) -> list[pa.Array]:
    """Return both as ISO 8601 texts, null for requests without a time."""
    timeless = last_seen == NEVER_LAST
    return [iso_times(pa.array(times, mask=timeless)) for times in (first_seen, last_seen)]
