"""Which format an input is in: the one that was named, or the one its first lines show."""

import re
from collections.abc import Callable

import numpy as np

from urlsift.service.core.errors import UserError
from urlsift.service.logs.fields import columns
from urlsift.service.logs.formats import parquet
from urlsift.service.logs.formats.access_logs import ANY_LAYOUT, AccessLog
from urlsift.service.logs.formats.audit_logs import AuditLog, begins_entry
from urlsift.service.logs.formats.base import Format, UrlList
from urlsift.service.logs.formats.tables import (
    MAX_TITLE_LINES,
    W3C_FIELDS,
    Table,
    W3cLog,
    header_row,
)
from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.column import FEW_ROWS
from urlsift.service.logs.matchers.catalog import EXTENSIBLE, LAYOUTS, NAMES
from urlsift.service.logs.matchers.templates import LineMatcher
from urlsift.service.logs.tally import quote_line
from urlsift.service.logs.text.blocks import ContentError
from urlsift.service.logs.text.json_documents import list_key
from urlsift.service.logs.text.lines import OPEN_OBJECT, Escaping, Field, Flags, Lines

SAMPLE_LINES = 200
_SAMPLE_BYTES = 256 * 1024
_OWN_CLASS: dict[str, Callable[[], Format]] = {"urls": UrlList, "w3c": W3cLog, "audit": AuditLog}
_LAYOUTS = list(dict.fromkeys([*EXTENSIBLE, *(layout.format for layout in LAYOUTS)]))
_ALIASES = {"common": "combined", "iis": "w3c", "cloudfront": "w3c", "tsv": "csv", "istio": "envoy"}
_ASSIGNMENT = re.compile(r" +(\S+)=\$(\w+)")
_ASSIGNMENTS = re.compile(rf"(json|csv|parquet|.*\$pairs)((?:{_ASSIGNMENT.pattern})+) *")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_DIRECTIVE = re.compile(
    rf"\s*(?:log_format\s+\S+\s+|(?='|escape=))(?:escape=(\w+)\s+)?((?:(?:{_QUOTED})\s*)+);?\s*",
    re.DOTALL,
)
# A line that can only be a URL begins as one. Without that, it must have no space in it, and
# not be the `sep=;` that Excel puts above a header.
_URL = re.compile(
    rb"\s*(/(?![^\s?]*: )|\?|[a-zA-Z][a-zA-Z0-9+.-]*://)"
    rb"|(?!sep=.$)[\w.~%:@-]+[/?=]\S*$|[\w-]+(\.[\w-]+)+(:\d+)?$"
)
# A log's line may begin with its URL too, but other fields follow.
_FIELD = re.compile(
    rf"""(?:^|[\s|;,])(?:\w+=)?["\[]?(?:(?P<address>{looks.ONE_ADDRESS})|(?P<time>{looks.ANY_DATE})"""
    rf"|(?P<method>{looks.ANY_METHOD}\b)|(?P<status>(?:{looks.USUAL_STATUS.pattern})(?![^\s|;,\"])))".encode()
)
_WITH_STATUS = re.compile(rf"/\S*\s(?:{looks.USUAL_STATUS.pattern})(?:\s[\d.]+)*".encode())


class UnknownFormatError(ContentError):
    """No format fits an input that begins with `start`."""

    def __init__(self, start: bytes) -> None:
        self.start = start
        self.first_line = start.lstrip().partition(b"\n")[0]
        super().__init__(
            "unknown format. Expected a list of URLs, an access log as text or JSON, a table with a"
            " url column, or a ModSecurity audit log, but found no request in it."
            f" Describe its layout with --log-format. It begins: {quote_line(self.first_line)}"
        )


def named_format(name: str) -> Format:
    """Return the format that `--log-format` names, or spells out in nginx's syntax."""
    first, *learned = name.split("\n")
    if first == ANY_LAYOUT:
        templates = [part for part in learned if not part.startswith("json ")]
        return AccessLog(given=templates, keys=named_fields(learned[-1] if learned else ""))
    keys = named_fields(name)
    text = _ASSIGNMENTS.sub(r"\1", name) if keys else name
    if "$" in text:
        return AccessLog(name, own=_own_layout(text), keys=keys)
    key = _ALIASES.get(text.lower(), text.lower())
    if key in _OWN_CLASS:
        return _OWN_CLASS[key]()
    if key in ("csv", "parquet"):
        return Table(keys) if key == "csv" else parquet.Columnar(keys)
    if key in (*_LAYOUTS, "json", ANY_LAYOUT):
        return AccessLog(name if keys else key, keys=keys)
    raise UserError(
        f"unknown log format {name!r}: use {', '.join([*_LAYOUTS, 'json', 'csv', *_OWN_CLASS])},"
        " or the text of an nginx log_format in single quotes"
    )


def named_fields(name: str) -> dict[str, Field | None]:
    """Return the keys that a format such as `json who=$remote_addr` names."""
    found = _ASSIGNMENTS.fullmatch(name)
    fields = {}
    for key, variable in _ASSIGNMENT.findall(found[2]) if found else ():
        if variable.lower() not in (*NAMES, "other"):
            raise UserError(f"the log format gives {key!r} as ${variable}, which is no known field")
        fields[key.encode().decode("latin-1")] = NAMES.get(variable.lower())
    return fields


def recognise(text: bytes) -> Format | None:
    """Return the format of an input that begins with `text`, or None if that does not show it."""
    if text.startswith(parquet.MAGIC):
        return parquet.Columnar({})
    if list_key(text):
        return AccessLog()
    lines = Lines.split(text[: text.find(b"\n", _SAMPLE_BYTES) + 1 or None])
    sample = [lines.text(row) for row in range(len(lines))[:SAMPLE_LINES]]
    have_status = len(sample) > 1 and all(map(_WITH_STATUS.fullmatch, sample))
    is_url = [bool(_URL.match(line)) and not (have_status or _has_fields(line)) for line in sample]
    # A URL may hold anything, so nothing after the first one can be a header.
    if headed := _format_with_header(sample, [*is_url, True].index(True)):
        return headed
    urls = sum(is_url)
    if 2 * urls > len(sample):
        return UrlList()
    # A few lines are quick to try, and nearly always enough.
    if not urls and (
        _log_lines(Lines.of(sample[:FEW_ROWS])).any() or _log_lines(Lines.split(text)).any()
    ):
        return AccessLog()
    if urls and _log_lines(Lines.of(sample)).sum() > urls:
        return AccessLog()
    is_url = [bool(_URL.match(line)) for line in sample]
    return UrlList() if any(is_url) and (is_url[0] or 4 * sum(is_url) >= len(sample)) else None


def _own_layout(definition: str) -> LineMatcher:
    """Return the matcher of a bare template, or of a `log_format` directive as in nginx.conf."""
    text, escape = definition, None
    if directive := _DIRECTIVE.fullmatch(definition):
        text = "".join(piece[1:-1] for piece in re.findall(_QUOTED, directive[2], re.DOTALL))
        escape = directive[1]
    text = re.sub(r"\\([\"'t])", lambda found: found[1].replace("t", "\t"), text).strip()
    if escape == "none":
        return LineMatcher(text, Escaping.NONE)
    is_json = escape == "json" or text.startswith("{")
    return LineMatcher(text, Escaping.JSON if is_json else Escaping.BACKSLASH)


def _has_fields(line: bytes) -> bool:
    return len({found.lastgroup for found in _FIELD.finditer(line, 0, 2048)}) > 1


def _format_with_header(sample: list[bytes], first_url: int) -> Format | None:
    for row, line in enumerate(sample[:first_url]):
        if begins_entry(line):
            return AuditLog()
        if row < MAX_TITLE_LINES and line.startswith(W3C_FIELDS):
            return W3cLog()
    header = header_row(sample, {}, first_url)
    if header is None or sample[header].startswith(b"#"):
        return None
    # A client can put `,url,` into a log line.
    return None if _log_lines(Lines.of(sample[: header + 1])).any() else Table()


def _log_lines(lines: Lines) -> Flags:
    """Return which lines fit a layout. Of JSON, only a URL shows that."""
    AccessLog().claim(lines, np.ones(len(lines), np.bool_))
    is_text: Flags = ~lines.unclaimed() & (lines.first_bytes() != OPEN_OBJECT) & ~lines.ignored
    return is_text & ~lines.has(Field.PAIRS) | columns.find_urls(lines)
