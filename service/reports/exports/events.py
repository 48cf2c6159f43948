"""A finding as an event for a SIEM: in its own fields, or in the Elastic Common Schema."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from ipaddress import ip_address
from typing import Any

from urlsift.service.findings.explanation import explain
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.severity import severity

ECS_VERSION = "8.11.0"
_SEVERITY_NUMBERS = {"low": 21, "medium": 47, "high": 73, "critical": 99}  # as Elastic's rules have


def json_event(finding: Finding, link: str, withdrawn: bool = False) -> dict[str, Any]:
    return {**finding, "severity": severity(finding), "link": link, "withdrawn": withdrawn}


def ecs_event(finding: Finding, link: str, withdrawn: bool = False) -> dict[str, Any]:
    """What ECS has no field for is under `urlsift`, which holds the whole finding."""
    explanation, addresses = explain(finding), list(_addresses(finding))
    is_hostile = finding["verdict"] == "attack" if finding["verdict"] else finding["suspicious"]
    exploit = finding["exploit"]["id"] if finding["exploit"] else ""
    event = {
        "@timestamp": finding["last_seen"] or datetime.now(UTC).isoformat(timespec="seconds"),
        "ecs": {"version": ECS_VERSION},
        "message": explanation["title"],
        "event": {
            "id": finding["id"],
            "kind": "alert" if is_hostile and not withdrawn else "event",
            "category": ["intrusion_detection", "web"],
            "type": ["denied"] if finding["outcome"] == "refused" else ["info"],
            "module": "urlsift",
            "dataset": "urlsift.findings",
            "severity": _SEVERITY_NUMBERS[severity(finding)],
            "risk_score": finding["score"],
            "reason": explanation["reason"],
            "start": finding["first_seen"],
            "end": finding["last_seen"],
            "url": link,
        },
        "observer": {"product": "urlsift", "type": "ids"},
        "rule": {"name": finding["kind"], "version": finding["model"]},
        "vulnerability": {"id": exploit if exploit.startswith("CVE-") else None},
        "source": {"ip": addresses[0] if addresses and finding["clients"] == 1 else None},
        "related": {"ip": addresses},
        "url": {"original": finding["url"], "domain": finding["host"]},
        "http": {
            "request": {"method": finding["method"]},
            "response": {"status_code": finding["status"], "body": {"bytes": finding["bytes"]}},
        },
    }
    return _without_empty(event) | {"urlsift": json_event(finding, link, withdrawn)}


EVENTS = {"json": json_event, "ecs": ecs_event}


def _addresses(finding: Finding) -> Iterator[str]:
    """Elasticsearch refuses a whole event for one host name in a field of addresses."""
    for client in finding["client_samples"]:
        with suppress(ValueError):
            yield str(ip_address(client.partition("%")[0]))


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    cleaned = {n: _without_empty(v) if isinstance(v, dict) else v for n, v in fields.items()}
    return {name: value for name, value in cleaned.items() if value not in (None, [], {})}
