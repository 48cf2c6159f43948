"""One post to one receiver."""

from typing import NamedTuple

import httpx

from urlsift.service.core.settings import Receiver
from urlsift.service.jobs.webhook.messages import MESSAGES, Alert

TIMEOUT_SECONDS = 10.0


class Failure(NamedTuple):
    cause: str  # never quotes the address, which is a secret
    retry_after: float = 0


def open_http() -> httpx.Client:
    return httpx.Client(timeout=TIMEOUT_SECONDS, headers={"User-Agent": "urlsift"})


def post(http: httpx.Client, receiver: Receiver, name: str, alert: Alert) -> Failure | None:
    url, body = receiver.url.get_secret_value(), MESSAGES[receiver.format](alert)
    try:
        # As a stream, so that the answer's body is never read.
        with http.stream("POST", url, json=body, headers={"Idempotency-Key": name}) as response:
            if response.is_success:
                return None
            wait = response.headers.get("Retry-After", "")
            return Failure(f"status {response.status_code}", float(wait) if wait.isdecimal() else 0)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return Failure(type(error).__name__)
