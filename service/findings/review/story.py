"""One client's findings in time order, from its first probe to the last answer that it got."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from typing_extensions import TypedDict

from urlsift.service.core.times import iso_times
from urlsift.service.findings.explanation import Explanation, explain
from urlsift.service.findings.finding import Finding, Share
from urlsift.service.findings.networks import is_client
from urlsift.service.findings.review.review import Review

STORY_COLUMNS = ("client", "time", "bytes")


class Step(Finding):
    explanation: Explanation
    share: Share  # the client's own part of the finding


class Story(TypedDict):
    """The figures count all of the client's requests: what it took often looked harmless."""

    client: str
    requests: int
    total_bytes: int
    first_seen: str | None
    last_seen: str | None
    items: list[Step]


def tell_stories(
    clients: Sequence[str], reviews: Iterable[Review], requests: Iterable[pa.RecordBatch]
) -> list[Story]:
    """Return the story of each address or subnet. `requests` need only `STORY_COLUMNS`."""
    stories = [
        Story(client=client, requests=0, total_bytes=0, first_seen=None, last_seen=None, items=[])
        for client in clients
    ]
    for review in reviews:
        for story in stories:
            for finding, share in review.story(story["client"]):
                story["items"].append({**finding, "explanation": explain(finding), "share": share})
    for batch in requests:
        for story in stories:
            _count(
                story,
                batch.select(STORY_COLUMNS).filter(is_client(batch["client"], story["client"])),
            )
    for story in stories:
        story["items"].sort(key=lambda step: _in_order(step["share"]["first_seen"]))
    return stories


def attackers(findings: Iterable[Finding], review: Review) -> list[str]:
    """Return the clients that are alone behind a suspicious finding, in the findings' order."""
    alone = (
        one["client_samples"][0] for one in findings if one["suspicious"] and one["clients"] == 1
    )
    proxies = set(review.proxies)
    return [client for client in dict.fromkeys(alone) if client not in proxies]


def _count(story: Story, requests: pa.RecordBatch) -> None:
    story["requests"] += len(requests)
    story["total_bytes"] += pc.sum(requests["bytes"]).as_py() or 0
    span = pa.array([pc.min(requests["time"]), pc.max(requests["time"])], requests["time"].type)
    times = [*iso_times(span).to_pylist(), story["first_seen"], story["last_seen"]]
    story["first_seen"] = min(filter(None, times), key=_in_order, default=None)
    story["last_seen"] = max(filter(None, times), key=_in_order, default=None)


def _in_order(time: str | None) -> str:
    """Without its Z, a whole second sorts before its fractions."""
    return (time or "").removesuffix("Z")
