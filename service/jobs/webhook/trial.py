"""A test alert: a made-up finding, posted as a real one is."""

import secrets
from datetime import UTC, datetime

from urlsift.service.core.settings import Receiver, Settings
from urlsift.service.findings.finding import Finding, finding_id
from urlsift.service.jobs.webhook.messages import Alert
from urlsift.service.jobs.webhook.posting import Failure, open_http, post
from urlsift.service.reports.links import page_address
from urlsift.service.storage.redis.review.alerts import filled_in


def send_test_alert(settings: Settings, receiver: Receiver) -> Failure | None:
    alert = Alert(_example(), page_address(settings), is_test=True)
    with open_http() as http:
        return post(http, receiver, f"test-{secrets.token_hex(8)}", alert)


def _example() -> Finding:
    now, url = datetime.now(UTC), "/item?id=7%27--"
    day, time = str(now.date()), f"{now:%Y-%m-%dT%H:%M:%SZ}"
    fields = {
        "id": finding_id(day, 0),
        "day": day,
        "first_seen": time,
        "last_seen": time,
        "type": "payload",
        "url": url,
        "samples": [url],
        "method": "GET",
        "host": "example.com",
        "kind": "sqli",
        "kinds": ["sqli"],
        "score": 0.99,
        "novelty": 0.0,
        "suspicious": True,
        "evidence": {"part": "value", "name": "id", "text": "7'--"},
        "status": 500,
        "outcome": "server error",
        "count": 1,
        "new": True,
        "known": False,
        "clients": 1,
        "client_samples": ["192.0.2.1"],
        "rule_flagged": False,
        "total_bytes": 0,
    }
    return filled_in(fields)
