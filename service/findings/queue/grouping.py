"""Which sightings make one finding.

No single key groups scanners: one sends the same payload to every path, another every payload to
the same path. So a busy client is one finding, and what remains groups by payload.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.groups import Groups, dense_ranks
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.sightings import PROBE, Pool, Sightings, Suspicion

SCANNER_REQUESTS = 5  # different ones in a day make a campaign or a sweep
_OWN_ROWS = 5  # for a scanner's requests with each notable outcome


class Type(IntEnum):
    CAMPAIGN = 0
    SWEEP = 1
    PAYLOAD = 2
    REQUEST = 3
    BEHAVIOUR = 4


TYPES = tuple(finding_type.name.lower() for finding_type in Type)


@dataclass(frozen=True)
class Grouping:
    """For each sighting: its finding, that finding's `Type`, and whether its source is a scanner.

    A missing script that is no part of a sweep has the type `REQUEST`, as has a published file.
    """

    findings: Ids
    types: Integers
    by_scanner: Mask


def sources(suspects: Sightings) -> Ids:
    """Return who sent each request, or where it aimed if the address says nothing."""
    return np.where(suspects["shared"], suspects["place_id"], suspects["client_id"])


def group(suspects: Sightings, excused: Mask | None = None) -> Grouping:
    """Assign sightings to findings. `excused` ones are known false alarms and make no scanner."""
    # A served file is about the file, not the client: crawlers fetch whatever is linked.
    counted = suspects["outcome"] != Outcome.SENSITIVE_FILE_SERVED
    behaviour, published = suspects["role"] == Suspicion.BEHAVIOUR, suspects["published"]
    counted &= (suspects["pool"] != Pool.CLIENTS) & ~behaviour & ~published
    if excused is not None:
        counted &= ~excused
    senders = sources(suspects)
    in_campaign, in_sweep = _scanners(suspects, senders, counted)
    by_scanner = in_campaign | in_sweep

    flagged = (suspects["role"] == Suspicion.SUSPICIOUS) & ~published
    notable = flagged & (suspects["outcome"] < Outcome.UNKNOWN)
    apart = notable & (~by_scanner | _among_first_notable(suspects, senders, notable))
    # Verdicts are stored under the ids of findings, which hold this number for the outcome.
    outcomes = np.maximum(suspects["outcome"] - 1, 0)
    findings = np.select(
        [apart, by_scanner],
        [combine(suspects["fingerprint"], outcomes), senders],
        combine(suspects["payload_id"], flagged),
    )
    types = np.select(
        [behaviour, apart, in_campaign, in_sweep, flagged],
        [Type.BEHAVIOUR, Type.PAYLOAD, Type.CAMPAIGN, Type.SWEEP, Type.PAYLOAD],
        Type.REQUEST,
    )
    return Grouping(findings, types, by_scanner)


def _scanners(suspects: Sightings, senders: Ids, counted: Mask) -> tuple[Mask, Mask]:
    """Return the sightings that belong to a campaign, and those that belong to a sweep."""
    days = Groups(combine(senders, suspects["day"]))
    flagged = counted & (suspects["role"] == Suspicion.SUSPICIOUS)
    probing = counted & np.asarray(pc.equal(suspects.table["kind"], PROBE))
    # The payload counts too: in a header or a masked password it leaves the URL the same.
    requests = days.count_distinct(combine(suspects["url_id"], suspects["fingerprint"]), flagged)
    busy = (requests >= SCANNER_REQUESTS)[days.of_row]
    attacking = days.max(flagged & ~probing)[days.of_row]
    # A probe's fingerprint is of its path, so a changing query makes no sweep.
    probes = days.count_distinct(suspects["fingerprint"], probing)
    sweeping = (probes >= SCANNER_REQUESTS)[days.of_row]
    return counted & busy & attacking, probing & sweeping


def _among_first_notable(suspects: Sightings, senders: Ids, notable: Mask) -> Mask:
    """Without this limit, a scanner on a site that fails for any input would fill the queue."""
    rows = np.flatnonzero(notable & (suspects["pool"] < Pool.PAYLOADS))
    ranks = dense_ranks(
        combine(senders[rows], suspects["day"][rows], suspects["outcome"][rows]),
        suspects["fingerprint"][rows],
        -suspects["score"][rows],
    )
    first = np.zeros(len(suspects), np.bool_)
    first[rows] = ranks < _OWN_ROWS
    return first
