"""Counting the requests that verdicts match, so that each shows whether it is still in use."""

from functools import lru_cache

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.findings import request_fingerprints
from urlsift.service.findings.verdicts import fingerprint_texts
from urlsift.service.store.lease import Transaction
from urlsift.service.store.verdicts import Hits, VerdictStore


class HitCounter:
    def __init__(self, verdicts: VerdictStore) -> None:
        self._verdicts = verdicts
        self._bound = lru_cache(1)(self._read_bound)

    def count(self, transaction: Transaction, scored: pa.RecordBatch) -> None:
        bound = self._bound(self._verdicts.revision())
        if len(bound) == 0:
            return
        fingerprints = request_fingerprints(scored)
        requests = pa.table({"fingerprint": fingerprints, "time": scored["time"]})
        matched = requests.filter(pc.is_in(requests["fingerprint"], bound))
        groups = matched.group_by("fingerprint").aggregate([([], "count_all"), ("time", "max")])
        names = fingerprint_texts(groups["fingerprint"].to_numpy())
        hits = map(Hits, groups["count_all"].to_pylist(), groups["time_max"].to_pylist())
        self._verdicts.add_hits(transaction, dict(zip(names, hits, strict=True)))

    def _read_bound(self, _revision: bytes | None) -> pa.Array:
        return pa.array([int(name, 16) for name in self._verdicts.bound()], pa.uint64())
