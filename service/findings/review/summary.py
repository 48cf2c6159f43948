"""What a whole log comes to: the figures with which `scan` opens."""

from collections import Counter
from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.core.times import iso_times
from urlsift.service.findings.networks import (
    CLOUDFLARE_NETWORKS,
    PRIVATE_NETWORKS,
    Network,
    in_networks,
)
from urlsift.service.findings.outcomes import NOTABLE_OUTCOMES, is_refusal
from urlsift.service.findings.review.review import Review

_CLIENTS_SAMPLED_PER_BATCH = 32
_MOST_REQUESTS = 0.6
_FEW_ADDRESSES = 5


class ScanSummary(TypedDict):
    files: list[str]
    lines: int
    skipped: int
    requests: int
    flagged: int
    refused: int  # of the flagged requests
    first_seen: str | None
    last_seen: str | None
    findings: int  # suspicious ones
    sensitive_files: int
    breaches: int  # possible ones
    notable: int  # findings with a server error or an unusual response
    campaigns: int
    sweeps: int
    behaviours: int
    ignored: int  # by rules
    proxies: list[str]


class Overview:
    """Running totals over scored batches."""

    def __init__(self) -> None:
        self._requests = self._flagged = self._refused = 0
        self._span: list[int] = []
        self._clients: Counter[str] = Counter()

    def count(self, scored: pa.RecordBatch) -> None:
        flagged = np.asarray(scored["malicious"])
        self._requests += len(scored)
        self._flagged += int(flagged.sum())
        self._refused += int((flagged & is_refusal(scored["status"])).sum())
        span = pc.min_max(scored["time"].cast(pa.int64())).as_py()
        if span["min"] is not None:
            times = [*self._span, *span.values()]
            self._span = [min(times), max(times)]
        sample = scored["client"][:: max(len(scored) // _CLIENTS_SAMPLED_PER_BATCH, 1)]
        self._clients.update(sample.drop_null().to_pylist())

    def summary(
        self, review: Review, files: Sequence[str], lines: int, skipped: int
    ) -> ScanSummary:
        totals = review.totals()
        leaks, breaches, *others = (
            totals["outcomes"].get(outcome, 0) for outcome in NOTABLE_OUTCOMES
        )
        first, last = iso_times(pa.array(self._span, pa.int64())).to_pylist() or (None, None)
        return ScanSummary(
            files=list(files),
            lines=lines,
            skipped=skipped,
            requests=self._requests,
            flagged=self._flagged,
            refused=self._refused,
            first_seen=first,
            last_seen=last,
            findings=totals["suspicious"],
            sensitive_files=leaks,
            breaches=breaches,
            notable=sum(others),
            campaigns=totals["types"].get("campaign", 0),
            sweeps=totals["types"].get("sweep", 0),
            behaviours=totals["types"].get("behaviour", 0),
            ignored=totals["ignored"],
            proxies=self._proxies(review.proxies),
        )

    def _proxies(self, by_traffic: list[str]) -> list[str]:
        """Return the busiest clients, if most requests come through proxies or where they live.

        A little such traffic is no cause for a warning: a server that calls itself looks the same.
        """
        busiest = [client for client, _ in self._clients.most_common()]
        suspects = _within(busiest, PRIVATE_NETWORKS)[:_FEW_ADDRESSES]
        suspects += _within(busiest, CLOUDFLARE_NETWORKS)
        suspects = list(dict.fromkeys(by_traffic + suspects))
        carried = sum(self._clients[client] for client in suspects)
        return (
            suspects[:_FEW_ADDRESSES] if carried >= _MOST_REQUESTS * self._clients.total() else []
        )


def _within(clients: list[str], networks: Sequence[Network]) -> list[str]:
    column = pa.array(clients, pa.string())
    return list(column.filter(in_networks(column, networks)).to_pylist())
