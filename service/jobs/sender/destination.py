"""The service, as the place where batches go."""

import gzip
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import httpx
import pyarrow as pa

from urlsift.featurizer import MAX_URL_BYTES
from urlsift.service.core.text import url_text
from urlsift.service.jobs.client import (
    LOOPBACK_HOSTS,
    ServiceClient,
    ServiceError,
    ServiceUnavailableError,
)
from urlsift.service.logs import Tally
from urlsift.service.logs.formats import Format, Reading

LONGEST_WAIT_SECONDS = 10
ATTACKS_PER_CALL = 1000
ATTACK_BYTES_PER_CALL = 4 * 2**20  # As JSON they may be six times as long.
_ATTACK_COLUMNS = ["url", "user_agent", "referer"]


@dataclass
class Receipts:
    """What the service has answered so far."""

    accepted: int = 0
    malicious: int = 0
    known: int = 0  # Attacks that it had already.
    dropped: int = 0  # Attacks that it cannot keep: too long, or inside a secret.


class Destination:
    """Delivers blocks of a log as traffic or as known attacks, and waits out outages."""

    def __init__(
        self,
        client: ServiceClient,
        tally: Tally,
        *,
        as_attacks: bool,
        patience_seconds: float,
        warn: Callable[[str], None],
        site: str | None = None,
    ) -> None:
        self.receipts = Receipts()
        self.as_attacks = as_attacks
        self._client = client
        self._reading = Reading(tally, flagged_only=as_attacks)
        self._patience_seconds = patience_seconds
        self._warn = warn
        self._site = site
        self._is_remote = httpx.URL(client.url).host not in LOOPBACK_HOSTS

    def identify(self, *, wait: bool) -> str:
        """Return a name that differs for another service, or for this one with new data."""
        answer = self._post("/ingest") if wait else self._client.post("/ingest")
        return f"{answer['store']}-{'attacks' if self.as_attacks else 'traffic'}"

    def deliver(self, log_format: Format, text: bytes, key: str, source: str | None) -> None:
        """Return once the service has the block. Under one key, it counts only once."""
        header = log_format.header  # Reading the block may replace it.
        skipped = self._reading.tally.skipped
        batch = log_format.read(text, self._reading)
        if self.as_attacks:
            self._deliver_attacks(batch.select(_ATTACK_COLUMNS))
        elif len(batch) or self._reading.tally.skipped > skipped:
            params = {"log_format": log_format.definition(), "source": source, "site": self._site}
            self._deliver_traffic({k: v for k, v in params.items() if v}, header + text, key)

    def report_unknown(self, start: bytes, source: str) -> None:
        """Let the service see that a log is in no known format, so that it can warn of it too."""
        if not self.as_attacks:
            with suppress(ServiceError):
                self._client.request("POST", "/ingest", params={"source": source}, content=start)

    def summary(self) -> str:
        """Return what the service has answered, as a sentence or two."""
        got = self.receipts
        if not self.as_attacks:
            return f"Requests sent: {got.accepted:,}. Flagged: {got.malicious:,}."
        summary = f"Known attacks added: {got.accepted:,}. Known already: {got.known:,}."
        if got.dropped:
            summary += f" Dropped as too long or inside a secret: {got.dropped:,}."
        return summary

    def _deliver_traffic(self, params: dict[str, str], body: bytes, key: str) -> None:
        headers = {"Idempotency-Key": key, "Content-Type": "text/plain"}
        if self._is_remote:
            body, headers["Content-Encoding"] = gzip.compress(body, compresslevel=1), "gzip"
        answer = self._post("/ingest", params=params, headers=headers, content=body)
        self.receipts.accepted += answer["accepted"]
        self.receipts.malicious += answer["malicious"]

    def _deliver_attacks(self, batch: pa.RecordBatch) -> None:
        if len(batch) > ATTACKS_PER_CALL or (
            len(batch) > 1 and batch.nbytes > ATTACK_BYTES_PER_CALL
        ):
            self._deliver_attacks(batch[: len(batch) // 2])
            self._deliver_attacks(batch[len(batch) // 2 :])
            return
        rows = [{name: url_text(v) for name, v in row.items() if v} for row in batch.to_pylist()]
        fit = [row for row in rows if all(len(v.encode()) <= MAX_URL_BYTES for v in row.values())]
        self.receipts.dropped += len(rows) - len(fit)
        if fit:
            answer = self._post("/attacks", json={"urls": fit})
            self.receipts.accepted += answer["added"]
            self.receipts.known += answer["known"]
            self.receipts.dropped += answer["dropped"]

    def _post(self, path: str, **options: Any) -> Any:
        deadline, failures = time.monotonic() + self._patience_seconds, 0
        while True:
            try:
                answer = self._client.request("POST", path, **options).json()
            except ServiceUnavailableError as error:
                if time.monotonic() > deadline:
                    raise
                if not failures:
                    self._warn(f"Waiting to try again: {error}")
                failures += 1
                time.sleep(min(error.retry_after * failures, LONGEST_WAIT_SECONDS))
            else:
                if failures:
                    self._warn("The service answers again.")
                return answer
