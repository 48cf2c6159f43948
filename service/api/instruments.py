"""The Prometheus counters that an API process keeps itself.

`urlsift serve` sets PROMETHEUS_MULTIPROC_DIR, so its API processes keep them in shared files,
and any one of them can report the totals of all.
"""

import os
from pathlib import Path

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
LATENCY_BUCKETS_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)


class Instruments:
    def __init__(self) -> None:
        if shared := os.environ.get(SHARED_FOLDER_VARIABLE):
            Path(shared).mkdir(mode=0o700, exist_ok=True)  # systemd clears it when a user logs out
        self._registry = CollectorRegistry()
        self._latency = Histogram(
            "urlsift_http_request_duration_seconds",
            "Time to answer an HTTP request.",
            ["method", "route", "status"],
            buckets=LATENCY_BUCKETS_SECONDS,
            registry=self._registry,
        )
        self._latency_of: dict[tuple[str, str, int], Histogram] = {}  # `labels` is slow
        self._skipped = self._counter("skipped_lines", "Lines sent to /ingest that had no URL.")
        self._unrecorded = self._counter("unrecorded_checks", "Checks that Redis did not take.")
        scored = self._counter("scored_urls", "URLs scored.", "recorded")
        flagged = self._counter("flagged_urls", "URLs scored as malicious.", "recorded")
        self._counters = {
            recorded: (scored.labels(label), flagged.labels(label))
            for recorded, label in [(True, "true"), (False, "false")]
        }

    def observe_request(self, method: str, route: str, status: int, seconds: float) -> None:
        labels = method, route, status
        if labels not in self._latency_of:
            self._latency_of[labels] = self._latency.labels(*labels)
        self._latency_of[labels].observe(seconds)

    def count_scored(self, urls: int, malicious: int, recorded: bool) -> None:
        scored, flagged = self._counters[recorded]
        scored.inc(urls)
        flagged.inc(malicious)

    def count_skipped_lines(self, lines: int) -> None:
        self._skipped.inc(lines)

    def count_unrecorded_checks(self, checks: int) -> None:
        self._unrecorded.inc(checks)

    def collector(self) -> Collector:
        if SHARED_FOLDER_VARIABLE in os.environ:
            return MultiProcessCollector(None)  # type: ignore[no-untyped-call]
        return self._registry

    def _counter(self, name: str, description: str, *labels: str) -> Counter:
        return Counter(f"urlsift_{name}", description, labels, registry=self._registry)
