"""Logs whose lines each show their own layout, so that one input may mix several."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pyarrow.compute as pc

from urlsift.service.logs.fields import columns, values
from urlsift.service.logs.formats.base import FieldFormat, Reading
from urlsift.service.logs.matchers.catalog import LAYOUTS, NAMES, SHAPES
from urlsift.service.logs.matchers.json_lines import JsonKeys
from urlsift.service.logs.matchers.templates import LineMatcher
from urlsift.service.logs.text.lines import NEWLINE, RETURN, Escaping, Field, Lines

ANY_LAYOUT = "access"
MAX_WRAPPERS = 3  # A shipper's record, around Docker's, around the server's own JSON.
DOCKER_PIECE_BYTES = 16 * 1024

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_DIRECTIVE = re.compile(
    rf"\s*(?:log_format\s+\S+\s+|(?='|escape=))(?:escape=(\w+)\s+)?((?:(?:{_QUOTED})\s*)+);?\s*",
    re.DOTALL,
)


class AccessLog(FieldFormat):
    """Each line is read by the first matcher that claims it."""

    def __init__(self, name: str, matchers: Sequence[LineMatcher | JsonKeys]) -> None:
        self.name = name
        self._matchers = matchers

    def match(self, text: bytes, reading: Reading) -> Lines:
        lines = Lines.split(text)
        self.claim(lines)
        return lines

    def claim(self, lines: Lines, depth: int = 0) -> None:
        """Fill in the fields of the lines that are understood."""
        for matcher in self._matchers:
            if not lines.claimed.all():
                matcher.claim(lines)
        if depth < MAX_WRAPPERS and lines.has(Field.MESSAGE).any():
            self._unwrap(lines, depth)

    def _unwrap(self, outer: Lines, depth: int) -> None:
        """Read wrapped lines. They outrank the wrapper's fields, which may describe the shipper."""
        inner = _messages(outer)
        has_message = outer.has(Field.MESSAGE)
        inner.claimed |= ~has_message
        _claim_bare_urls(inner)
        self.claim(inner, depth + 1)
        found = columns.find_urls(inner)
        # Logstash calls the log file's own name `path`.
        outer.fields[Field.PATH][:, has_message & ~outer.has(Field.METHOD)] = 0
        np.copyto(outer.fields, inner.fields + len(outer.data), where=found)
        np.copyto(outer.escaping, inner.escaping, where=found)
        outer.ignored |= inner.ignored
        outer.data = np.concatenate([outer.data, inner.data])


def _messages(outer: Lines) -> Lines:
    """Return the wrapped lines, row for row, rejoining the long ones that Docker has split."""
    offsets, data = values.unescape(outer.data, outer.fields[Field.MESSAGE], outer.escaping)
    inner = Lines.at(data, np.stack([offsets[:-1], offsets[1:]]))
    starts, ends = inner.bounds
    is_piece = (ends - starts == DOCKER_PIECE_BYTES) & (data[ends - 1] != NEWLINE)
    for line_end in (NEWLINE, RETURN):
        ends -= (ends > starts) & (data[ends - 1] == line_end)
    for row in np.flatnonzero(is_piece[:-1])[::-1]:
        ends[row], ends[row + 1] = ends[row + 1], starts[row + 1]
        inner.ignored[row + 1] = True
    return inner


def _claim_bare_urls(lines: Lines) -> None:
    if np.isin(lines.first_bytes(), list(b"/h")).any():
        is_url = pc.match_substring_regex(columns.whole_line_column(lines), "^(/|https?://)")
        rows = is_url.fill_null(False).to_numpy(zero_copy_only=False)
        lines.fields[Field.URL][:, rows] = lines.bounds[:, rows]
        lines.claimed |= rows


@cache
def known_layouts(name: str = ANY_LAYOUT) -> AccessLog:
    """Return the layouts of one format, or all. JSON is always read, since it may wrap them."""
    templates = [
        LineMatcher(text, NAMES, SHAPES, escaping=escaping, adds_origin=adds_origin)
        for format_name, text, escaping, adds_origin in LAYOUTS
        if name in (format_name, ANY_LAYOUT, "json")
    ]
    return AccessLog(name, [JsonKeys(NAMES), *templates])


def custom_layout(definition: str) -> AccessLog:
    """Return the format of a bare template, or of a `log_format` directive as in nginx.conf."""
    text, escaping = definition, Escaping.BACKSLASH
    if directive := _DIRECTIVE.fullmatch(definition):
        text = "".join(piece[1:-1] for piece in re.findall(_QUOTED, directive[2], re.DOTALL))
        escaping = Escaping.NONE if directive[1] == "none" else escaping
    text = re.sub(r"\\([\"'t])", lambda escape: escape[1].replace("t", "\t"), text).strip()
    template = LineMatcher(text, NAMES, SHAPES, escaping=escaping)
    # A template that is itself JSON goes first, as its keys may be unknown ones.
    matchers: list[LineMatcher | JsonKeys] = [template, JsonKeys(NAMES)]
    return AccessLog(definition, matchers if text.startswith("{") else matchers[::-1])
