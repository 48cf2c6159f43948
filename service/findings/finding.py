"""A finding, as the API, `scan`, the exports and the page all show it."""

from datetime import date
from typing import Literal, TypeAlias

from typing_extensions import TypedDict  # pydantic refuses typing's before Python 3.12

FindingType: TypeAlias = Literal["campaign", "sweep", "payload", "request", "behaviour"]


class Evidence(TypedDict):
    part: str
    name: str | None
    text: str


class KnownExploit(TypedDict):
    id: str
    name: str
    product: str
    cwe: int | None


class ReviewNote(TypedDict):
    verdict: Literal["attack", "benign"]
    note: str | None
    note_by: str | None
    by: str | None
    at: str
    entry: str
    finding: str


class Share(TypedDict):
    """What some of a finding's requests come to, such as those of one client."""

    first_seen: str | None
    last_seen: str | None
    count: int
    total_bytes: int


class Finding(TypedDict):
    """Requests that belong together. Singular fields describe the most urgent of them."""

    id: str
    day: str | None
    type: FindingType
    url: str
    samples: list[str]
    method: str | None
    host: str | None
    status: int | None
    bytes: int | None
    score: float
    novelty: float
    suspicious: bool
    kind: str | None
    kinds: list[str]
    evidence: Evidence | None
    unusual: str | None
    outcome: str
    count: int
    clients: int
    client_samples: list[str]
    first_seen: str | None
    last_seen: str | None
    new: bool
    known: bool
    rule_flagged: bool
    model: str | None
    verdict: Literal["attack", "benign"] | None
    review: ReviewNote | None
    total_bytes: int
    exploit: KnownExploit | None
    reason: str | None
    revision: str
    covered_by: str | None
    reopened: ReviewNote | None
    ignored_by: str | None


def finding_id(day: str | None, key: int) -> str:
    return f"{day.replace('-', '')}-{key:016x}" if day else f"{key:016x}"


def day_of(finding_id: str) -> date | None:
    """Return the day that an id names, or None if it is no id of a day's finding."""
    try:
        return date.fromisoformat(finding_id.partition("-")[0])
    except ValueError:
        return None
