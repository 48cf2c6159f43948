"""Finding the evidence's place in the decoded URL."""

from typing import NamedTuple

import numpy as np

from urlsift.featurizer.parsing.decoding import MAX_LAYERS
from urlsift.featurizer.parsing.escapes import unescape
from urlsift.featurizer.parsing.fields import PART_NAMES, split_urls
from urlsift.service.core.text import url_text
from urlsift.service.findings.finding import Evidence

HEADER_NAMES = {"user_agent": "User-Agent", "referer": "Referer"}
ELLIPSIS = "…"


class Highlight(NamedTuple):
    """Joined, the three parts are the decoded URL."""

    before: str
    payload: str
    after: str


def highlight(url: str, evidence: Evidence | None) -> Highlight:
    """Split the decoded URL around the evidence. A payload in a header follows the URL."""
    raw = _with_spaces(url.encode())
    if evidence is None:
        return Highlight(_decoded(raw), "", "")
    text = evidence["text"]
    if header := HEADER_NAMES.get(evidence["part"]):
        return Highlight(f"{_decoded(raw)} · {header}: ", text, "")

    wanted = text.strip(ELLIPSIS)
    spans = _guilty_spans(raw, evidence)
    for start, end in spans:
        field = _decoded(raw[start:end])
        # Whether a plus is a space depends on the application, so either matches.
        at = field.replace("+", " ").find(wanted.replace("+", " "))
        if at >= 0:
            stop = at + len(wanted)
            before, after = _decoded(raw[:start]), _decoded(raw[end:])
            return Highlight(before + field[:at], field[at:stop], field[stop:] + after)

    # The text came out of base64 or JSON, and is shown in its wrapper's place.
    if spans:
        start, end = max(spans, key=lambda span: span[1] - span[0])
        return Highlight(_decoded(raw[:start]), text, _decoded(raw[end:]))
    # The URL was stored shortened, and lost the field.
    return Highlight(f"{_decoded(raw)} {ELLIPSIS} ", text, "")


def _guilty_spans(raw: bytes, evidence: Evidence) -> list[tuple[int, int]]:
    """The spans of the fields that have the evidence's part and, for a value, its name."""
    fields = split_urls(np.array([0, len(raw)]), np.frombuffer(bytearray(raw), np.uint8))
    part, name = evidence["part"], evidence["name"]
    return [
        (start, end)
        for _, index, name_start, name_end, start, end in fields.tolist()
        if PART_NAMES[index] == part
        and (part == "key" or not name or _is_named(raw[name_start:name_end], name))
    ]


def _is_named(raw_name: bytes, name: str) -> bool:
    return name in (url_text(raw_name), _decoded(raw_name))


def _with_spaces(raw: bytes) -> bytes:
    path, mark, query = raw.partition(b"?")
    return path + mark + query.replace(b"+", b" ")


def _decoded(raw: bytes) -> str:
    """Undo escapes as the detector does, so that its evidence can be found in the result."""
    text, end = np.frombuffer(bytearray(raw), np.uint8), len(raw)
    for _ in range(MAX_LAYERS):
        shorter = unescape(text, 0, end)
        if shorter == end:
            break
        end = shorter
    return url_text(text[:end].tobytes())
