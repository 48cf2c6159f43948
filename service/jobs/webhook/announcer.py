"""Which findings are announced, and their delivery."""

import logging
import threading
import time
from collections.abc import Iterable
from typing import NamedTuple

import httpx
import redis

from urlsift.service.core.settings import Settings
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.outcomes import NOTABLE_OUTCOMES
from urlsift.service.jobs.webhook.messages import json_message, slack_message
from urlsift.service.jobs.webhook.pacing import Pacing
from urlsift.service.storage.redis.alerts import Alert, Outbox
from urlsift.service.storage.redis.keys import Keys

IDLE_SECONDS = 1.0  # between looks at an empty outbox, or at a Redis that is away
TIMEOUT_SECONDS = 10.0
GIVE_UP_SECONDS = 3 * 86_400  # longer than a weekend

logger = logging.getLogger(__name__)


class _Failure(NamedTuple):
    cause: str  # never quotes the address, which is a secret
    retry_after: float = 0


class Webhook:
    """Does nothing unless `settings.webhook_url` is set."""

    def __init__(self, settings: Settings, client: redis.Redis, keys: Keys) -> None:
        self._url = settings.webhook_url
        self._min_score = settings.webhook_min_score
        self._message = slack_message if settings.webhook_format == "slack" else json_message
        self._pacing = Pacing(settings.webhook_per_minute)
        self._outbox = Outbox(client, keys)

    def offer(self, findings: Iterable[Finding]) -> None:
        """Queue an alert for each finding that deserves one and has not had it."""
        if self._url is None:
            return
        named = {name: finding for finding in findings if (name := self._alert_name(finding))}
        if dropped := self._outbox.add(named):
            logger.warning("the webhook's outbox is full: dropped %d least urgent alerts", dropped)

    def run(self, stop: threading.Event) -> None:
        """Deliver alerts until `stop` is set. Only one process may run this at a time."""
        if self._url is None:
            return
        with httpx.Client(timeout=TIMEOUT_SECONDS, headers={"User-Agent": "urlsift"}) as http:
            while not stop.is_set():
                try:
                    pause = self._deliver_first(http, self._url.get_secret_value())
                except redis.RedisError:
                    pause = IDLE_SECONDS  # the worker reports the outage
                stop.wait(pause)

    def _alert_name(self, finding: Finding) -> str | None:
        if finding["verdict"] or not finding["suspicious"]:
            return None
        if finding["outcome"] in NOTABLE_OUTCOMES:
            # Without the day, so that a lasting leak is told once. With the outcome, so that a
            # probe that was always refused is told when it is served.
            _, _, lasting_id = finding["id"].rpartition("-")
            return f"{lasting_id}-{finding['outcome'].replace(' ', '-')}"
        is_high = self._min_score is not None and finding["score"] >= self._min_score
        return finding["id"] if is_high and finding["new"] else None

    def _deliver_first(self, http: httpx.Client, url: str) -> float:
        """Try the most urgent alert, and return how many seconds to wait before the next."""
        alert = self._outbox.first()
        if alert is None:
            return IDLE_SECONDS
        failure = self._post(http, url, alert)
        if failure is None:
            self._outbox.remove(alert)
            return self._pacing.after_success(time.monotonic())

        finding_id = alert.finding["id"]
        if time.time() - alert.queued_at > GIVE_UP_SECONDS:
            logger.error("the webhook failed (%s): giving up on %s", failure.cause, finding_id)
            self._outbox.remove(alert)
        else:
            logger.warning("the webhook failed (%s): will try %s again", failure.cause, finding_id)
            # A firewall in front of the receiver may refuse this one payload for ever.
            self._outbox.postpone(alert)
        return self._pacing.after_failure(time.monotonic(), failure.retry_after)

    def _post(self, http: httpx.Client, url: str, alert: Alert) -> _Failure | None:
        body, headers = self._message(alert.finding), {"Idempotency-Key": alert.name}
        try:
            # As a stream, so that the answer's body is never read.
            with http.stream("POST", url, json=body, headers=headers) as response:
                if response.is_success:
                    return None
                wait = response.headers.get("Retry-After", "")
                seconds = float(wait) if wait.isdecimal() else 0
                return _Failure(f"status {response.status_code}", seconds)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return _Failure(type(error).__name__)
