"""Counting the requests that verdicts match, so that each shows whether it is still in use."""

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.findings.sightings import request_fingerprints
from urlsift.service.findings.verdicts import fingerprint_texts
from urlsift.service.storage.redis.verdicts import Hits


def count_hits(scored: pa.RecordBatch, bound: frozenset[str]) -> dict[str, Hits]:
    """Return the hits on each of the `bound` fingerprints that the requests have."""
    if not bound:
        return {}
    wanted = pa.array([int(name, 16) for name in bound], pa.uint64())
    requests = pa.table({"fingerprint": request_fingerprints(scored), "time": scored["time"]})
    matched = requests.filter(pc.is_in(requests["fingerprint"], wanted))
    groups = matched.group_by("fingerprint").aggregate([([], "count_all"), ("time", "max")])
    names = fingerprint_texts(groups["fingerprint"].to_numpy())
    hits = map(Hits, groups["count_all"].to_pylist(), groups["time_max"].to_pylist())
    return dict(zip(names, hits, strict=True))
