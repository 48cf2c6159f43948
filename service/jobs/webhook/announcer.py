"""Which findings are announced to each receiver, and their delivery."""

import logging
import threading
import time
from collections.abc import Iterable

import httpx
import redis

from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Receiver, Settings
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.severity import SEVERITIES, severity
from urlsift.service.jobs.webhook.messages import Alert
from urlsift.service.jobs.webhook.pacing import Pacing
from urlsift.service.jobs.webhook.posting import open_http, post
from urlsift.service.reports.links import finding_link, page_address
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.alerts import DEFAULT_RECEIVER, Outbox

IDLE_SECONDS = 1.0  # between looks at an empty outbox, or at a Redis that is away
CHAT_GAP_SECONDS = 1.0  # Slack's limit
GIVE_UP_SECONDS = 3 * 86_400  # longer than a weekend

logger = logging.getLogger(__name__)


def receivers(settings: Settings) -> dict[str, Receiver]:
    """Return the receivers by name: that of `URLSIFT_WEBHOOK_URL`, and the named ones."""
    if settings.webhook_url is None:
        return settings.webhooks
    if DEFAULT_RECEIVER in settings.webhooks:
        raise UserError(f"{DEFAULT_RECEIVER!r} names URLSIFT_WEBHOOK_URL; name the other one anew")
    fields = {name: getattr(settings, f"webhook_{name}") for name in Receiver.model_fields}
    return {DEFAULT_RECEIVER: Receiver(**fields), **settings.webhooks}


class Webhook:
    """Does nothing unless the settings name a receiver."""

    def __init__(self, settings: Settings, client: redis.Redis, keys: Keys) -> None:
        self._announcers = [
            _Announcer(name, receiver, Outbox(client, keys, name), settings)
            for name, receiver in receivers(settings).items()
        ]

    def offer(self, findings: Iterable[Finding]) -> None:
        """Queue an alert for each finding and receiver that deserves one and has not had it."""
        if self._announcers:
            open_findings = [one for one in findings if one["suspicious"] and not one["verdict"]]
            for announcer in self._announcers:
                announcer.offer(open_findings)

    def run(self, stop: threading.Event) -> None:
        """Deliver alerts until `stop` is set. Only one process may run this at a time."""
        # A thread for each, so that a receiver that is down delays no other.
        threads = [threading.Thread(target=one.run, args=(stop,)) for one in self._announcers]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()


class _Announcer:
    def __init__(self, name: str, receiver: Receiver, outbox: Outbox, settings: Settings) -> None:
        self._name, self._receiver, self._outbox, self._settings = name, receiver, outbox, settings
        gap = 0 if receiver.format == "json" else CHAT_GAP_SECONDS
        self._pacing = Pacing(receiver.per_minute, gap)

    def offer(self, findings: Iterable[Finding]) -> None:
        named = {name: finding for finding in findings if (name := self._alert_name(finding))}
        if dropped := self._outbox.add(named):
            logger.warning("%s has a full outbox: dropped %d least urgent alerts", self, dropped)

    def run(self, stop: threading.Event) -> None:
        with open_http() as http:
            while not stop.is_set():
                try:
                    pause = self._deliver_first(http)
                except redis.RedisError:
                    pause = IDLE_SECONDS  # the worker reports the outage
                except Exception:
                    logger.exception("%s could not be told", self)
                    pause = self._pacing.after_failure(time.monotonic())
                stop.wait(pause)

    def __str__(self) -> str:
        return f"the receiver {self._name!r}"

    def _alert_name(self, finding: Finding) -> str | None:
        if SEVERITIES.index(severity(finding)) >= SEVERITIES.index(self._receiver.min_severity):
            # Without the day, so that a lasting leak is told once. With the outcome, so that a
            # probe that was always refused is told when it is served.
            _, _, lasting_id = finding["id"].rpartition("-")
            return f"{lasting_id}-{finding['outcome'].replace(' ', '-')}"
        min_score = self._receiver.min_score
        is_high = min_score is not None and finding["score"] >= min_score
        return finding["id"] if is_high and finding["new"] else None

    def _deliver_first(self, http: httpx.Client) -> float:
        """Try the most urgent alert, and return how many seconds to wait before the next."""
        waiting = self._outbox.first()
        if waiting is None:
            return IDLE_SECONDS
        finding = waiting.finding
        alert = Alert(finding, finding_link(page_address(self._settings), finding))
        failure = post(http, self._receiver, waiting.name, alert)
        if failure is None:
            self._outbox.remove(waiting)
            return self._pacing.after_success(time.monotonic())

        if time.time() - waiting.queued_at > GIVE_UP_SECONDS:
            logger.error("%s failed (%s): giving up on %s", self, failure.cause, finding["id"])
            self._outbox.remove(waiting)
        else:
            logger.warning("%s failed (%s): will try %s again", self, failure.cause, finding["id"])
            # A firewall in front of the receiver may refuse this one payload for ever.
            self._outbox.postpone(waiting)
        return self._pacing.after_failure(time.monotonic(), failure.retry_after)
