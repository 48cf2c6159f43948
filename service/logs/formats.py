"""The kinds of input, each of which turns a block of text into requests."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa

from urlsift.service.logs import columns, values
from urlsift.service.logs.blocks import MAX_LINE_BYTES
from urlsift.service.logs.catalog import LAYOUTS, NAMES, SHAPES
from urlsift.service.logs.json_lines import JsonKeys
from urlsift.service.logs.lines import HASH, NEWLINE, SLASH, Escaping, Field, Lines
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.tables import Columns
from urlsift.service.logs.tally import Tally
from urlsift.service.logs.templates import Template
from urlsift.service.records import request_batch

MAX_WRAPPERS = 3  # A shipper's record, around Docker's, around the server's own JSON.
DOCKER_PIECE_BYTES = 16 * 1024
W3C_FIELDS = b"#Fields:"
_SEPARATORS = "\t,;|"


class Format:
    """A way to read one input. It may remember a header from one block to the next."""

    name: str  # What `--log-format` calls it.
    header = b""  # What a block needs in front of it to be read by itself.

    def whole_records(self, text: bytes) -> int:
        """Return how much of `text` can be read without seeing what follows."""
        return len(text)

    def read(self, text: bytes, proxies: TrustedProxies, tally: Tally) -> pa.RecordBatch:
        """Return the requests in `text`, and count the rest."""
        raise NotImplementedError


class UrlList(Format):
    """One URL on each line, byte for byte."""

    name = "urls"

    def read(self, text: bytes, proxies: TrustedProxies, tally: Tally) -> pa.RecordBatch:
        lines = Lines.split(text)
        tally.cut += lines.cut
        return request_batch({"url": columns.whole_line_column(lines)})


class FieldFormat(Format):
    """A format whose lines hold fields."""

    def match(self, lines: Lines) -> None:
        """Fill in the fields of `lines`."""
        raise NotImplementedError

    def read(self, text: bytes, proxies: TrustedProxies, tally: Tally) -> pa.RecordBatch:
        return self.read_lines(Lines.split(text), proxies, tally)

    def read_lines(
        self, lines: Lines, proxies: TrustedProxies, tally: Tally, extra: Sequence[Field] = ()
    ) -> pa.RecordBatch:
        """Return the requests in `lines`, with a further column for each of the `extra` fields."""
        self.match(lines)
        has_url = columns.find_urls(lines)
        batch = columns.request_columns(lines, proxies)
        for field in extra:
            batch = batch.append_column(field.name.lower(), columns.text_column(lines, field))
        if batch["url"].null_count:
            has_url &= batch["url"].is_valid().to_numpy(zero_copy_only=False)
        tally.cut += lines.cut
        if len(skipped := np.flatnonzero(~has_url & ~lines.ignored)):
            tally.skip(len(skipped), lines.text(skipped[0]))
        if batch["time"].null_count:
            has_time = batch["time"].is_valid().to_numpy(zero_copy_only=False)
            tally.untimed += int(np.sum(has_url & lines.has(Field.TIME) & ~has_time))
        return batch if has_url.all() else batch.filter(has_url)


@dataclass
class AccessLog(FieldFormat):
    """Lines that each say what they are, so that one input may mix several layouts."""

    name: str
    matchers: Sequence[Template | JsonKeys]

    def match(self, lines: Lines, depth: int = 0) -> None:
        for matcher in self.matchers:
            if not lines.claimed.all():
                matcher.claim(lines)
        if depth < MAX_WRAPPERS and lines.has(Field.MESSAGE).any():
            self._unwrap(lines, depth)

    def _unwrap(self, outer: Lines, depth: int) -> None:
        """Read wrapped lines. They outrank the wrapper's fields, which may describe the shipper."""
        inner = _messages(outer)
        self.match(inner, depth + 1)
        is_bare_url = ~inner.claimed & (inner.data[inner.bounds[0]] == SLASH)
        inner.fields[Field.URL][:, is_bare_url] = inner.bounds[:, is_bare_url]
        has_message = outer.has(Field.MESSAGE)
        found = has_message & columns.find_urls(inner)
        # Logstash calls the log file's own name `path`.
        outer.fields[Field.PATH][:, has_message & ~outer.has(Field.METHOD)] = 0
        inner.fields += len(outer.data)
        np.copyto(outer.fields, inner.fields, where=found)
        np.copyto(outer.escaping, inner.escaping, where=found)
        outer.ignored |= inner.ignored
        outer.data = np.concatenate([outer.data, inner.data])


def _messages(outer: Lines) -> Lines:
    """Return the wrapped lines, row for row, rejoining the long ones that Docker has split."""
    offsets, data = values.unescape(outer.data, outer.fields[Field.MESSAGE], outer.escaping)
    data = np.append(data, np.uint8(0))  # So that an empty last line has a first byte.
    bounds = np.stack([offsets[:-1], offsets[1:]]).astype(np.int32)
    is_ended = (data[bounds[1] - 1] == NEWLINE) & (bounds[1] > bounds[0])
    pieces = np.flatnonzero(((np.diff(offsets) == DOCKER_PIECE_BYTES) & ~is_ended)[:-1])
    bounds[1] -= is_ended
    inner = Lines.at(data, bounds)
    for row in pieces[::-1]:
        bounds[1, row], bounds[1, row + 1] = bounds[1, row + 1], bounds[0, row + 1]
        inner.ignored[row + 1] = True
    return inner


@cache
def known_layouts(name: str = "access") -> AccessLog:
    """Return the access log format called `name`. `access` is all of them."""
    templates = [
        Template(
            layout.template, NAMES, SHAPES, escaping=layout.escaping, adds_origin=layout.adds_origin
        )
        for layout in LAYOUTS
        if name in (layout.format, "access", "json")
    ]
    return AccessLog(name, [JsonKeys(NAMES), *templates])


class W3cLog(FieldFormat):
    """IIS and CloudFront: a `#Fields:` line names the columns, until the next one does."""

    name = "w3c"

    def match(self, lines: Lines) -> None:
        lines.ignored |= lines.data[lines.bounds[0]] == HASH
        first = 0
        for row in np.flatnonzero(lines.ignored):
            if (directive := lines.text(row)).startswith(W3C_FIELDS):
                self._match_rows(lines, first, int(row))
                self.header, first = directive + b"\n", int(row)
        self._match_rows(lines, first, len(lines))

    def _match_rows(self, lines: Lines, first: int, last: int) -> None:
        rows = first + np.flatnonzero(~lines.ignored[first:last])
        if not len(rows):
            return
        header = [_column_name(name) for name in self.header.decode("latin-1").split()[1:]]
        # Both separate their headings with spaces, but CloudFront separates values with tabs.
        is_cloudfront = lines.text(rows[0]).count(b"\t") >= max(len(header) - 1, 1)
        separator, escaping = ("\t", Escaping.PERCENT) if is_cloudfront else (" ", Escaping.NONE)
        cells = Columns(header, NAMES, separator, escaping)
        if cells.has_url:
            cells.claim(lines, first, last)
            if not is_cloudfront:
                values.pluses_to_spaces(lines.data, lines.fields[Field.USER_AGENT], first, last)


class Table(FieldFormat):
    """CSV or TSV. What stands above the header is a title."""

    name = "csv"

    def __init__(self) -> None:
        self.columns: Columns | None = None

    def whole_records(self, text: bytes) -> int:
        # A quoted cell may hold line breaks, so stop before a quote that is still open.
        end, quotes = len(text), text.count(b'"') if b"\t" not in self.header else 0
        while quotes % 2 and end > max(0, len(text) - MAX_LINE_BYTES):
            start = text.rfind(b"\n", 0, end - 1) + 1
            quotes -= text.count(b'"', start, end)
            end = start
        return len(text) if quotes % 2 else end

    def match(self, lines: Lines) -> None:
        first = 0
        while self.columns is None and first < len(lines):
            if found := table_header(lines.text(first)):
                self.columns, self.header = found, lines.text(first) + b"\n"
            first += 1
        if self.columns:
            lines.ignored[:first] = True
            self.columns.claim(lines, first, len(lines))
            lines.ignored |= _equal_to(lines, self.header[:-1])  # Files that were joined.


def _equal_to(lines: Lines, text: bytes) -> np.typing.NDArray[np.bool_]:
    same = lines.bounds[1] - lines.bounds[0] == len(text)
    same &= lines.data[lines.bounds[0]] == text[0]
    for row in np.flatnonzero(same):
        same[row] = lines.text(row) == text
    return same


def table_header(line: bytes) -> Columns | None:
    """Return the columns that `line` names, if one of them is a URL."""
    text = line.decode("latin-1").replace("\r", " ")
    if len(text) > csv.field_size_limit():
        return None
    separator = max(_SEPARATORS, key=text.count)
    if separator not in text:
        separator = ","
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    found = Columns([_column_name(cell) for cell in cells], NAMES, separator, Escaping.QUOTES)
    return found if found.has_url else None


def _column_name(heading: str) -> str:
    return "_".join(re.findall(r"[a-z0-9@/?=]+", heading.lower()))
