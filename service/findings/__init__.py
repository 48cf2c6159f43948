"""From scored requests to a queue worth reading. Pure: `scan` and the service share all of it.

scored batches -> DayQueue (sightings, bounded) -> Snapshot -> Review -> findings
                     ^                                           ^
                  Baseline (usual responses)                  Memory (verdicts, earlier days)
"""

from urlsift.service.findings.baseline import Baseline
from urlsift.service.findings.days import split_by_day
from urlsift.service.findings.finding import Evidence, Finding, FindingType, day_of
from urlsift.service.findings.outcomes import NOTABLE_OUTCOMES, OUTCOMES
from urlsift.service.findings.paths import decoded_paths
from urlsift.service.findings.query import Query, is_client
from urlsift.service.findings.queue import DayQueue, Snapshot
from urlsift.service.findings.review import Page, Review
from urlsift.service.findings.sightings import request_fingerprints
from urlsift.service.findings.verdicts import Binding, Memory, Verdict, fingerprint_texts

__all__ = [
    "NOTABLE_OUTCOMES",
    "OUTCOMES",
    "Baseline",
    "Binding",
    "DayQueue",
    "Evidence",
    "Finding",
    "FindingType",
    "Memory",
    "Page",
    "Query",
    "Review",
    "Snapshot",
    "Verdict",
    "day_of",
    "decoded_paths",
    "fingerprint_texts",
    "is_client",
    "request_fingerprints",
    "split_by_day",
]
