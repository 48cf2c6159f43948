"""From a finding's sightings to a verdict on them, and back."""

from datetime import UTC, datetime

import numpy as np

from urlsift.featurizer.kernels.hashing import Ids, combine
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.days import EPOCH
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.outcomes import OUTCOMES
from urlsift.service.findings.queue.grouping import TYPES
from urlsift.service.findings.queue.rescoring import is_whole
from urlsift.service.findings.sightings import Sightings, Suspicion
from urlsift.service.findings.verdicts import (
    TYPES_ABOUT_A_PAYLOAD,
    Label,
    Sample,
    Scope,
    Verdict,
    Verdicts,
    entry_name,
    fingerprint_ids,
    fingerprint_texts,
)

MAX_SAMPLES = 200  # for each verdict, so that one campaign does not drown the others in training


def new_verdict(
    finding: Finding, held: Sightings, label: Label | None, by: str, number: int
) -> Verdict:
    """Return a verdict on what this finding holds, as entry `number` of its history."""
    entry, scope = entry_name(finding["id"], number), _scope(held, finding["type"], label)
    given = {"entry": entry, "verdict": label, "by": by, "at": datetime.now(UTC), "scope": scope}
    return Verdict.model_validate({**finding, **given, "note": None, "note_by": None})


def _scope(held: Sightings, finding_type: str, label: Label | None) -> Scope:
    payloads = Groups(held.fingerprints(), -held["score"], held["tiebreak"])
    best = Sightings(held.table.take(payloads.first))
    names = fingerprint_texts(best.fingerprints())
    outcomes = [OUTCOMES[worst] for worst in payloads.min(held["outcome"])]

    if label == "attack":
        # A missing script is suspicious only for its company, so alone it would teach a falsehood.
        teaches = is_whole(best) & (best["role"] != Suspicion.MISSING)
    else:
        teaches = is_whole(best) & (label == "benign" and finding_type in TYPES_ABOUT_A_PAYLOAD)
    rows = np.flatnonzero(teaches)[:MAX_SAMPLES]
    requests = best.table.select(list(Sample.model_fields)).take(rows).to_pylist()
    return Scope(
        payloads=dict(zip(names, outcomes, strict=True)),
        clients=frozenset(held["client_id"].tolist()),
        samples={names[row]: Sample(**one) for row, one in zip(rows, requests, strict=True)},
    )


def with_judged_findings(
    listed: Sightings, keys: Ids, types: Integers, suspects: Sightings, verdicts: Verdicts
) -> tuple[Sightings, Ids, Integers]:
    """Give a judged finding its sightings back if later traffic has regrouped them all.

    That happens when a payload's client goes on to a campaign, or turns out to be a proxy.
    """
    if not verdicts:
        return listed, keys, types
    present, days = set(keys.tolist()), set(np.unique(suspects["day"]).tolist())
    fingerprints, claims = suspects.fingerprints(), np.full(len(suspects), -1)
    for number, verdict in enumerate(verdicts.items):
        day, scope = (verdict.day - EPOCH).days, verdict.scope
        is_listed_by_url = verdict.type == "request" and verdict.suspicious
        if day in days and verdict.key not in present and not is_listed_by_url:
            rows = np.flatnonzero(np.isin(fingerprints, fingerprint_ids(scope.payloads)))
            rows = rows[np.isin(suspects["client_id"][rows], np.array([*scope.clients], np.uint64))]
            seen = [
                OUTCOMES.index(scope.payloads[f]) for f in fingerprint_texts(fingerprints[rows])
            ]
            claims[rows[(suspects["outcome"][rows] >= seen) & (claims[rows] < 0)]] = number
    claimed = claims >= 0
    if not claimed.any():
        return listed, keys, types
    stays = ~np.isin(_identities(listed), _identities(suspects)[claimed])
    owners = [verdicts.items[number] for number in claims[claimed]]
    return (
        Sightings.concat([listed.where(stays), suspects.where(claimed)]),
        np.concatenate([keys[stays], np.array([owner.key for owner in owners], np.uint64)]),
        np.concatenate([types[stays], [TYPES.index(owner.type) for owner in owners]]),
    )


def _identities(sightings: Sightings) -> Ids:
    """The same for a suspect and for its copy among the leaders, whose keys differ."""
    return combine(sightings.fingerprints(), sightings["client_id"], sightings["outcome"])
