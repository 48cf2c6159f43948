"""What an ignore rule would hide, before it is made."""

from collections import Counter
from dataclasses import dataclass
from datetime import date

from urlsift.service.findings.finding import Finding
from urlsift.service.findings.outcomes import OUTCOMES
from urlsift.service.findings.rules import Conditions, Rule, Rules
from urlsift.service.storage.redis.review.reviews import Reviews

PREVIEW_DAYS = 7
SHOWN_FINDINGS = 20


@dataclass(frozen=True)
class Preview:
    days: list[date]
    findings: int
    requests: int
    outcomes: dict[str, int]
    worst: list[tuple[Finding, int]]  # each with the number of its requests that would be hidden


def preview(reviews: Reviews, conditions: Conditions, day: date | None) -> Preview:
    """Try the conditions on the suspicious findings of one day, or else of the newest few."""
    rules = Rules([Rule.model_validate(conditions.conditions() | {"reason": "preview"})])
    days = [day] if day else reviews.days.days()[-PREVIEW_DAYS:]
    matches = [match for day in reversed(days) for match in reviews.of_day(day).matching(rules)]
    matches.sort(key=lambda match: OUTCOMES.index(match[0]["outcome"]))
    return Preview(
        days=days,
        findings=len(matches),
        requests=sum(hidden for _, hidden in matches),
        outcomes=Counter(finding["outcome"] for finding, _ in matches),
        worst=matches[:SHOWN_FINDINGS],
    )
