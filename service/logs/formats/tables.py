"""Formats whose columns are named by a header: CSV, TSV and the W3C extended log."""

import csv
import re
import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from urlsift.featurizer.kernels.alphabet import HASH
from urlsift.service.logs.fields import values
from urlsift.service.logs.formats.access_logs import AccessLog
from urlsift.service.logs.formats.base import FieldFormat, Reading, doubt
from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.choice import URL_FIELDS, Choice
from urlsift.service.logs.inference.choosing import choose
from urlsift.service.logs.inference.column import BLANKS, FEW_ROWS, Column
from urlsift.service.logs.inference.keys import MAX_KEYS, assignments
from urlsift.service.logs.inference.layouts import SAMPLE_LINES
from urlsift.service.logs.inference.names import spelled
from urlsift.service.logs.matchers.catalog import HEADINGS, VARIABLES
from urlsift.service.logs.matchers.cells import Columns
from urlsift.service.logs.text.blocks import MAX_LINE_BYTES, ContentError
from urlsift.service.logs.text.lines import Escaping, Field, Lines, spread

W3C_FIELDS = b"#Fields:"
MAX_TITLE_LINES = 20
MAX_HEADER_BYTES = 16 * 1024
_SEPARATORS = ",\t;|"
_HEADING = re.compile(r"[A-Za-z_@#][\w @#%.:()\[\]/-]{0,63}|")


class W3cLog(FieldFormat):
    """IIS and CloudFront: a `#Fields:` line names the columns, until the next one does."""

    def __init__(self) -> None:
        super().__init__("w3c")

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
        header = [spelled(heading) for heading in self.header.decode("latin-1").split()[1:]]
        # Both put spaces between headings, but CloudFront puts tabs between values.
        is_cloudfront = b"\t" in lines.text(rows[0]).partition(b" ")[0]
        separator, escaping = ("\t", Escaping.PERCENT) if is_cloudfront else (" ", Escaping.NONE)
        columns = Columns(len(header), _cells_by_name(header), separator, escaping)
        if columns.has_url:
            columns.claim(lines, first, last)
            if not is_cloudfront:
                values.pluses_to_spaces(lines.data, lines.fields[Field.USER_AGENT], first, last)


class Table(FieldFormat):
    """CSV or TSV. What stands above the header is a title."""

    def __init__(self, given: Mapping[str, Field | None] | None = None) -> None:
        super().__init__("csv")
        self._headings = Headings(given or {})
        self._columns: Columns | None = None
        self._wrapped = AccessLog()  # For an export of a log's raw lines.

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
        first = 0 if self.header else self._find_header(lines)
        lines.ignored[:first] = True
        if first < len(lines):
            self._columns = self._columns or self._choose_columns(lines, first)
            self._columns.claim(lines, first, len(lines))
            self._ignore_repeated_headers(lines)
            _unquote_requests(lines)
            self._wrapped.unwrap(lines)
        return lines

    def definition(self) -> str:
        return f"csv {self._headings.assignments()}".strip()

    def doubts(self) -> list[str]:
        return self._headings.doubts(self.definition())

    def _find_header(self, lines: Lines) -> int:
        start = [lines.text(row) for row in range(len(lines))[: MAX_TITLE_LINES + FEW_ROWS]]
        row = header_row(start, self._headings.given)
        if row is None:
            raise ContentError("found no header with a url column")
        self.header = start[row] + b"\n"
        return row + 1

    def _choose_columns(self, lines: Lines, first: int) -> Columns:
        header = self.header[:-1]
        rows = [lines.text(row) for row in spread(np.arange(first, len(lines)), SAMPLE_LINES)]
        separator, columns = _sample(header, [row for row in rows if row != header])
        return Columns(len(columns), self._headings.choose(columns), separator, Escaping.QUOTES)

    def _ignore_repeated_headers(self, lines: Lines) -> None:
        header = self.header[:-1]
        is_alike = lines.bounds[1] - lines.bounds[0] == len(header)
        for row in np.flatnonzero(is_alike & (lines.first_bytes() == header[0])).tolist():
            lines.ignored[row] |= lines.text(row) == header


class Headings:
    """Which column of a table holds which field. `given` are those that the user has named."""

    def __init__(self, given: Mapping[str, Field | None]) -> None:
        self.given = {spelled(heading): field for heading, field in given.items()}
        self._learned: dict[str, Field] = {}
        self._choice = Choice()

    def choose(self, columns: Sequence[Column]) -> dict[Field, int]:
        """Return each field's column. A known heading counts where the sample has no value."""
        names = [spelled(column.name) for column in columns]
        self._choice = choose([c for c in columns if spelled(c.name) not in self.given])
        chosen = {field: columns.index(same[0]) for field, same in self._choice.columns.items()}
        for field, cell in _cells_by_name(names).items():
            is_judged = field in VARIABLES and columns[cell].values
            lacks_url = field is Field.URL and chosen.keys().isdisjoint(URL_FIELDS)
            if (lacks_url or not is_judged) and names[cell] not in self.given:
                chosen.setdefault(field, cell)
        self._learned = {names[c]: f for f, c in chosen.items() if HEADINGS.get(names[c]) is not f}
        given = {f: names.index(n) for n, f in self.given.items() if f is not None and n in names}
        self._choice.doubts = {f: c for f, c in self._choice.doubts.items() if f not in given}
        return chosen | given

    def assignments(self) -> str:
        return assignments({**self._learned, **self.given})

    def doubts(self, log_format: str) -> list[str]:
        return [
            doubt(field, column.name, shlex.quote(log_format))
            for field, column in self._choice.doubts.items()
        ]


def header_row(
    lines: Sequence[bytes], given: Mapping[str, Field | None], before: int = MAX_TITLE_LINES
) -> int | None:
    """Return which of an input's first lines is the header of a table with URLs, if one is."""
    sizes = [
        len(_fields_under(line, lines[row + 1 :][:FEW_ROWS], given))
        for row, line in enumerate(lines[: min(before, MAX_TITLE_LINES)])
    ]
    # A title may be the word "URLs", so the line that names most fields is the header.
    return sizes.index(max(sizes)) if any(sizes) else None


def _fields_under(
    line: bytes, rows: Sequence[bytes], given: Mapping[str, Field | None]
) -> set[Field | None]:
    """Return the fields of a table that has this header, or none if it would have no requests."""
    names = [] if line.startswith(b"{") else [spelled(c.name) for c in _sample(line, [])[1]]
    fields = {*_cells_by_name(names), *map(given.get, names)} - {None}
    has_lines = False
    if _is_headings(line) and not any(_is_headings(row) for row in rows if row != line):
        columns = _sample(line, rows)[1]
        fields |= set(choose(columns).columns)
        has_lines = any(column.share(looks.LOG_LINE) for column in columns)
    return fields if has_lines or not fields.isdisjoint(URL_FIELDS) else set()


def _unquote_requests(lines: Lines) -> None:
    """A request line can be taken apart only once it is out of its quotes."""
    if lines.has(Field.REQUEST).any():
        lines.put(
            Field.REQUEST, *values.unescape(lines.data, lines.fields[Field.REQUEST], lines.escaping)
        )


def _is_headings(line: bytes) -> bool:
    names = [column.name for column in _sample(line, [])[1]]
    has_value = any(looks.METHOD.fullmatch(n) or looks.USUAL_HOST.fullmatch(n) for n in names)
    return len(names) > 1 and any(names) and all(map(_HEADING.fullmatch, names)) and not has_value


def _sample(header: bytes, rows: Sequence[bytes]) -> tuple[str, list[Column]]:
    """Return the separator, and the columns of the rows that have as many cells as the header."""
    separator = max(_SEPARATORS, key=header[:MAX_HEADER_BYTES].decode("latin-1").count)

    def cells(line: bytes) -> list[str]:
        text = line[:MAX_HEADER_BYTES].decode("latin-1").replace("\r", " ")
        return next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])

    columns = [Column(heading.strip()) for heading in cells(header)[:MAX_KEYS]]
    for row, found in enumerate(map(cells, rows)):
        for column, value in zip(columns, found, strict=True) if len(found) == len(columns) else ():
            if value.strip() not in BLANKS:
                column.values[row] = re.sub(r"^(\d+)\.0$", r"\1", value.strip())
    return separator, columns


def _cells_by_name(header: Sequence[str]) -> dict[Field, int]:
    return {
        field: header.index(name) for name, field in reversed(HEADINGS.items()) if name in header
    }
