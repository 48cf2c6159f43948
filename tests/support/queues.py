"""Queues built from a few written-out requests, and a detector whose answers are known."""

import zlib
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import unquote_to_bytes

import numpy as np
import pyarrow as pa

from urlsift.featurizer.secrets import MASK
from urlsift.models.detector.evidence import EVIDENCE_TYPE
from urlsift.models.detector.requests import Requests
from urlsift.models.exploits import EXPLOIT_TYPE
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.findings.queue.day_queue import DayQueue
from urlsift.service.findings.review.coverage import Knowledge
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.review.scopes import new_verdict
from urlsift.service.findings.rules import Rule, Rules
from urlsift.service.findings.scoring import score_requests
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.verdicts import Verdicts

KEY = b"a key for tests"
NOON = datetime(2026, 3, 10, 12, tzinfo=UTC)
TOMORROW = NOON + timedelta(days=1)
MARKS = {b"'": "sqli", b"<": "xss", b"../": "traversal", b"//10.": "ssrf"}


class MarkDetector:
    """Flags a value or user agent that holds one of `marks`, so no test rests on a training."""

    def __init__(self, marks=MARKS):
        self.marks = marks

    def score(self, urls, *, hosts, user_agents, referers, in_training):
        masked = Requests.of(urls, user_agents, referers).masked()
        urls = urls.to_pylist()
        found = [*map(self._attack, urls, user_agents.to_pylist())]
        malicious = np.array([one is not None for one in found], bool)
        spread = np.array([zlib.crc32(url) / 2**32 for url in urls])
        return SimpleNamespace(
            score=spread / 2 + malicious / 2,
            novelty=1 - spread,
            malicious=malicious,
            masked=masked,
            kind=pa.array([one and one[0] for one in found], pa.string()),
            evidence=pa.array([one and one[1] for one in found], EVIDENCE_TYPE),
            payload=pa.array([one and one[2] for one in found], pa.binary()),
            exploit=pa.nulls(len(urls), EXPLOIT_TYPE),
            unusual=pa.nulls(len(urls), pa.string()),
        )

    def _attack(self, url, user_agent):
        pairs = [pair.partition(b"=") for pair in url.partition(b"?")[2].split(b"&")]
        fields = [("value", name, unquote_to_bytes(value)) for name, _, value in pairs]
        for part, name, text in [*fields, ("user_agent", b"", user_agent or b"")]:
            for mark, kind in self.marks.items():
                if mark in text:
                    shown = MASK if name == b"password" else text
                    place = name.decode(errors="replace") or None
                    return kind, (part, place, shown.decode(errors="replace")[:200]), text
        return None


def request(url, client="192.0.2.1", status=404, size=300, **more):
    return {"url": url, "client": client, "status": status, "bytes": size, "time": NOON} | more


def page(url, size, client="198.51.100.1", **more):
    return request(url, client, 200, size, **more)


def address(number):
    return f"198.{18 + number // 65536}.{number // 256 % 256}.{number % 256}"


def word(number):
    """Return letters that differ for each number, since fingerprints ignore digits."""
    return str(number).translate(str.maketrans("0123456789", "abcdefghij"))


def scored(requests, detector=None, model="v1"):
    batch = pa.RecordBatch.from_pylist(requests, REQUEST_SCHEMA)
    return score_requests(detector or MarkDetector(), batch, KEY, model=model)


def queue_of(*batches, size=1000):
    baseline = Baseline()
    queue = DayQueue(size, "UTC", baseline)
    for batch in batches:
        baseline.learn(batch)
        queue.fold(batch)
    return queue


def review_of(requests, *, size=1000, detector=None, verdicts=None, rules=(), **knowledge):
    snapshot = queue_of(scored(requests, detector), size=size).snapshot()
    in_force = Verdicts((verdicts or {}).values())
    return Review(snapshot, Knowledge(in_force, rules_of(*rules), **knowledge))


def rules_of(*conditions):
    return Rules(Rule(reason="known", **one) for one in conditions)


def suspicious(review, **filters):
    return review.select(Query(suspicious=True, **filters)).items


def judge(review, finding, label):
    """Return the verdict that an analyst's click stores, by its finding's id."""
    verdict = new_verdict(finding, review.sightings(finding["id"]), label, "ann", 1)
    return {verdict.id: verdict}
