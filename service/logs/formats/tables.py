"""Formats whose columns are named by a header: CSV, TSV and the W3C extended log."""

import csv
import re

import numpy as np

from urlsift.featurizer.kernels.alphabet import HASH
from urlsift.service.logs.fields import values
from urlsift.service.logs.formats.base import FieldFormat, Reading
from urlsift.service.logs.matchers.catalog import HEADINGS
from urlsift.service.logs.matchers.cells import Columns
from urlsift.service.logs.text.blocks import MAX_LINE_BYTES, ContentError
from urlsift.service.logs.text.lines import Escaping, Field, Lines

W3C_FIELDS = b"#Fields:"
MAX_TITLE_LINES = 20
MAX_HEADER_BYTES = 16 * 1024
_SEPARATORS = ",\t;|"


class W3cLog(FieldFormat):
    """IIS and CloudFront: a `#Fields:` line names the columns, until the next one does."""

    name = "w3c"

    def match(self, text: bytes, reading: Reading) -> Lines:
        lines = Lines.split(text)
        lines.ignored |= lines.first_bytes() == HASH
        first = 0
        for row in np.flatnonzero(lines.ignored).tolist():
            directive = lines.text(row)[:MAX_HEADER_BYTES] + b"\n"
            if directive.startswith(W3C_FIELDS) and directive != self.header:
                self._claim(lines, first, row)
                self.header, first = directive, row
        self._claim(lines, first, len(lines))
        return lines

    def _claim(self, lines: Lines, first: int, last: int) -> None:
        rows = first + np.flatnonzero(~lines.ignored[first:last])
        if not len(rows):
            return
        header = [_name(heading) for heading in self.header.decode("latin-1").split()[1:]]
        # Both put spaces between headings, but CloudFront puts tabs between values.
        is_cloudfront = b"\t" in lines.text(rows[0]).partition(b" ")[0]
        separator, escaping = ("\t", Escaping.PERCENT) if is_cloudfront else (" ", Escaping.NONE)
        columns = Columns(header, HEADINGS, separator, escaping)
        if columns.has_url:
            columns.claim(lines, first, last)
            if not is_cloudfront:
                values.pluses_to_spaces(lines.data, lines.fields[Field.USER_AGENT], first, last)


class Table(FieldFormat):
    """CSV or TSV. What stands above the header is a title."""

    name = "csv"

    def __init__(self) -> None:
        self._columns: Columns | None = None

    def whole_records(self, text: bytes) -> int:
        """Stop before a quote that is still open, since a quoted cell may hold line breaks."""
        end, quotes = len(text), 0 if b"\t" in self.header else text.count(b'"')
        while quotes % 2 and end > max(0, len(text) - MAX_LINE_BYTES):
            start = text.rfind(b"\n", 0, end - 1) + 1
            quotes -= text.count(b'"', start, end)
            end = start
        return len(text) if quotes % 2 else end

    def match(self, text: bytes, reading: Reading) -> Lines:
        lines = Lines.split(text)
        columns, first = (self._columns, 0) if self._columns else self._find_header(lines)
        lines.ignored[:first] = True
        columns.claim(lines, first, len(lines))
        self._ignore_repeated_headers(lines)
        return lines

    def _find_header(self, lines: Lines) -> tuple[Columns, int]:
        candidates = [
            header_columns(lines.text(row)) for row in range(len(lines))[:MAX_TITLE_LINES]
        ]
        # A title may be the word "URLs", so the line that names most fields is the header.
        sizes = [len(columns.cell_of) if columns else 0 for columns in candidates]
        row = sizes.index(max(sizes)) if sizes else 0
        if not any(sizes) or (columns := candidates[row]) is None:
            raise ContentError("found no header with a url column")
        self._columns, self.header = columns, lines.text(row) + b"\n"
        return columns, row + 1

    def _ignore_repeated_headers(self, lines: Lines) -> None:
        header = self.header[:-1]
        is_alike = lines.bounds[1] - lines.bounds[0] == len(header)
        for row in np.flatnonzero(is_alike & (lines.first_bytes() == header[0])).tolist():
            lines.ignored[row] |= lines.text(row) == header


def header_columns(line: bytes) -> Columns | None:
    """Return the columns that `line` names, if one of them is a URL."""
    text = line[:MAX_HEADER_BYTES].decode("latin-1").replace("\r", " ")
    separator = max(_SEPARATORS, key=text.count)
    cells = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
    columns = Columns([_name(cell) for cell in cells], HEADINGS, separator, Escaping.QUOTES)
    return columns if columns.has_url else None


def _name(heading: str) -> str:
    """Spell `cs(User-Agent)` as `cs_user_agent`. What marks a URL is kept, so none is a heading."""
    return "_".join(re.findall(r"[a-z0-9@/?=]+", heading.lower()))
