"""A client's story, laid out for a terminal."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from rich.text import Text

from urlsift.service.core.text import counted, printable, size_text
from urlsift.service.core.times import local_minute
from urlsift.service.findings.review.story import Story
from urlsift.service.reports.terminal.scan_table import request_line, style_of

_NO_TIME = "-".ljust(len("2030-01-31 14:05"))
_INDENT = " " * (len(_NO_TIME) + 4)


def story_lines(story: Story, zone: ZoneInfo) -> Iterator[Text]:
    def minute(time: str | None) -> str:
        return local_minute(time, zone) if time else _NO_TIME

    head = f"{printable(story['client'])}: {_taken(story['requests'], story['total_bytes'])}"
    if story["first_seen"]:
        head += f", from {minute(story['first_seen'])} to {minute(story['last_seen'])} ({zone.key})"
    yield Text(head, "bold")
    for step in story["items"]:
        share, explanation = step["share"], step["explanation"]
        what = f"{explanation['title']}: {step['outcome']}"
        taken = _taken(share["count"], share["total_bytes"])
        yield Text(f"  {minute(share['first_seen'])}  {printable(what)} ({taken})", style_of(step))
        yield Text(_INDENT + request_line(step))
        yield Text(_INDENT + printable(explanation["reason"]), "dim")
    if not story["items"]:
        yield Text("  It is in no finding.")


def _taken(requests: int, size: int) -> str:
    return f"{counted(requests, 'request')}, {size_text(size)}"
