"""What a scan has to say, before it takes the form of a table or a page."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from zoneinfo import ZoneInfo

from urlsift.service.core.text import counted
from urlsift.service.findings.review.query import Query, listed
from urlsift.service.findings.review.review import Page, Review
from urlsift.service.findings.review.story import Story
from urlsift.service.findings.review.summary import ScanSummary

_FILTERS = ("kind", "outcome", "host", "client", "text")


@dataclass(frozen=True)
class ScanReport:
    summary: ScanSummary
    review: Review
    page: Page
    query: Query
    zone: ZoneInfo
    day: date | None = None
    stories: Sequence[Story] = ()
    routines: Sequence[str] = ()  # what the model excuses, which a few clients could have faked

    @property
    def scope(self) -> str:
        """Say how much of what is listed, so that nobody takes a part for the whole."""
        shown, total, noun = len(self.page.items), self.page.total, "finding"
        is_filtered = self.query.suspicious or any(getattr(self.query, name) for name in _FILTERS)
        if not is_filtered and self.query.group and self.query.by == "priority":
            total, noun = self.summary["findings"], "suspicious finding"
        scope = counted(total, noun)
        if filters := self._filters():
            scope += f" for {' '.join(filters)}"
        if shown < total:
            return f"The first {shown:,} of {scope}. A larger --top lists more."
        return f"{scope}, and then the highest scores." if shown > total else f"{scope}."

    def _filters(self) -> list[str]:
        given = {name: " or ".join(listed(getattr(self.query, name))) for name in _FILTERS}
        words = [
            f"--{name} {value}" for name, value in (given | {"day": self.day}).items() if value
        ]
        if self.query.suspicious:
            words.append("--missed" if self.query.rule_flagged is False else "--flagged")
        return words
