"""Which verdict covers each sighting, and so what each finding shows of the verdicts.

A finding's own verdict covers what it held when it was judged. Any other finding is covered only
by the verdict of an earlier day, or by one on the very same requests, as when a day is listed both
by finding and by URL. It then says so.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.days import EPOCH
from urlsift.service.findings.outcomes import OUTCOMES, Outcome
from urlsift.service.findings.rules import Rules
from urlsift.service.findings.sightings import Sightings
from urlsift.service.findings.verdicts import Verdict, Verdicts, fingerprint_ids, fingerprint_texts

NONE = -1  # in place of an index into the verdicts

_NOTE_FIELDS = ("verdict", "note", "note_by", "by", "at", "entry", "finding")
_NOTE_TYPE = pa.struct([(name, pa.string()) for name in _NOTE_FIELDS])


@dataclass(frozen=True)
class Knowledge:
    """What is known beyond one day's traffic."""

    verdicts: Verdicts = field(default_factory=Verdicts)
    rules: Rules = field(default_factory=Rules)
    earlier: Collection[str] = ()  # fingerprints seen on earlier days
    known_attacks: Collection[bytes] = ()  # masked URLs that a rule system reported


class Coverage:
    """Its masks have one entry a sighting. `keys` names their findings, once they have any."""

    def __init__(self, sightings: Sightings, keys: Ids | None, knowledge: Knowledge) -> None:
        self._sightings, self._knowledge = sightings, knowledge
        self._fingerprints = sightings.fingerprints()
        self._verdicts = verdicts = knowledge.verdicts.items
        days = np.array([(one.day - EPOCH).days for one in verdicts], np.int64)

        self._own = np.full(len(sightings), NONE)
        if keys is not None and verdicts:
            judged = combine(np.array([one.key for one in verdicts], np.uint64), days)
            self._own = _positions(combine(keys, sightings["day"]), judged)
        self._covering, self._lapsed = self._match()

        self.new = _positions(self._fingerprints, fingerprint_ids(knowledge.earlier)) == NONE
        self.open = self._covering == NONE
        self.attack = self._covered_by(one.verdict == "attack" for one in verdicts)
        self.known = ~self.open & (np.append(days, 0)[self._covering] < sightings["day"])
        self.excused = self.known & ~self.attack

    def judged_since(self, time: datetime) -> Mask:
        return self._covered_by(one.at >= time for one in self._verdicts)

    def columns(self, groups: Groups) -> dict[str, pa.Array]:
        """Return the fields of `Finding` that tell of verdicts and rules."""
        is_open, own = groups.max(self.open), groups.max(self._own)
        # Of several verdicts on other findings, the newest is shown, and an attack before any.
        deciding = self.attack == groups.max(self.attack)[groups.of_row]
        newest = groups.min(np.where(deciding, self._covering, len(self._verdicts)))
        shown = np.where(is_open, NONE, np.where(own == NONE, newest, own))
        lapsed = np.where(own == NONE, groups.max(self._lapsed), own)
        is_given = np.array([*(one.verdict is not None for one in self._verdicts), False])

        notes = pa.array(map(_note, self._verdicts), _NOTE_TYPE)
        review = _take(notes, shown)
        rules = self._knowledge.rules
        hiding = rules.match_sightings(self._sightings)[groups.first]
        return {
            "verdict": pc.struct_field(review, "verdict"),
            "review": review,
            "revision": self._revisions(groups, own, shown),
            "covered_by": _take(notes.field("finding"), np.where(own == NONE, shown, NONE)),
            "reopened": _take(notes, np.where(is_open & is_given[lapsed], lapsed, NONE)),
            "ignored_by": _take(pa.array(rules.ids, pa.string()), hiding),
        }

    def _covered_by(self, chosen: Iterable[bool]) -> Mask:
        return np.array([*chosen, False])[self._covering]

    def _match(self) -> tuple[Integers, Integers]:
        """Return the verdict that covers each sighting, or else one that saw a lesser outcome."""
        sightings, verdicts = self._sightings, self._knowledge.verdicts
        covering, lapsed = np.full((2, len(sightings)), NONE)
        judged = _positions(self._fingerprints, fingerprint_ids(verdicts.by_payload))
        rows = np.flatnonzero(judged != NONE)
        numbers = {one.entry: number for number, one in enumerate(self._verdicts)}
        # Without a status, nothing says that the server gave it more.
        outcomes = np.where(
            sightings.table["status"].is_valid(), sightings["outcome"], max(Outcome)
        )
        columns = (sightings["client_id"], outcomes, sightings["day"], self._own)
        for row, fingerprint, client, outcome, day, own in zip(
            rows.tolist(),
            fingerprint_texts(self._fingerprints[rows]),
            *(column[rows].tolist() for column in columns),
            strict=True,
        ):
            if own != NONE and self._verdicts[own].covers(fingerprint, outcome):
                covering[row] = own
                continue
            label = self._verdicts[own].verdict if own != NONE else "any"
            seen = OUTCOMES[sightings["outcome"][row]]
            for other in verdicts.reaching(fingerprint, client):
                if other.day < _date(day) or _saw(other, fingerprint, client, seen, _date(day)):
                    # An older verdict that agrees may have seen a worse outcome than the newest.
                    if label not in ("any", other.verdict):
                        break
                    label = other.verdict
                    if other.covers(fingerprint, outcome):
                        covering[row], lapsed[row] = numbers[other.entry], NONE
                        break
                    lapsed[row] = numbers[other.entry]
        return covering, lapsed

    def _revisions(self, groups: Groups, own: Integers, shown: Integers) -> pa.Array:
        """Hash each finding's payloads, their outcomes and its verdict. Counts play no part."""
        contents = combine(self._fingerprints, self._sightings["outcome"])
        distinct = np.zeros(len(contents), np.bool_)
        distinct[Groups(combine(groups.of_row, contents)).first] = True
        entries = text_ids(pa.array([*(one.entry for one in self._verdicts), ""]))
        revisions = combine(groups.sum(contents * distinct), entries[own], entries[shown])
        return pa.array(fingerprint_texts(revisions), pa.string())


def _saw(verdict: Verdict, fingerprint: str, client: int, outcome: str, day: date) -> bool:
    """Tell whether these very requests were in the finding that was judged."""
    scope = verdict.scope
    is_same = client in scope.clients and scope.payloads[fingerprint] == outcome
    return verdict.day == day and verdict.suspicious and is_same


@cache
def _date(day: int) -> date:
    return EPOCH + timedelta(max(day, 0))


def _note(verdict: Verdict) -> dict[str, Any]:
    at = f"{verdict.at.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return vars(verdict) | {"at": at, "finding": verdict.id}


def _take(values: pa.Array, numbers: Integers) -> pa.Array:
    return values.take(pa.array(numbers, mask=numbers == NONE))


def _positions(ids: Ids, wanted: Ids) -> Integers:
    return np.asarray(pc.index_in(ids, pa.array(wanted)).fill_null(NONE), np.int64)
