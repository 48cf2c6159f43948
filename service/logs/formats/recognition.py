"""Which format an input is in: the one that was named, or the one its first lines show."""

import codecs
import re
from collections.abc import Callable

from urlsift.service.core.errors import UserError
from urlsift.service.logs.fields import columns
from urlsift.service.logs.formats.access_logs import ANY_LAYOUT, custom_layout, known_layouts
from urlsift.service.logs.formats.audit_logs import AuditLog, begins_entry
from urlsift.service.logs.formats.base import Format, UrlList
from urlsift.service.logs.formats.tables import (
    MAX_TITLE_LINES,
    W3C_FIELDS,
    Table,
    W3cLog,
    header_columns,
)
from urlsift.service.logs.tally import quote_line
from urlsift.service.logs.text.blocks import ContentError
from urlsift.service.logs.text.lines import OPEN_OBJECT, Flags, Lines

SAMPLE_LINES = 1000
_OWN_CLASS: dict[str, Callable[[], Format]] = {
    "urls": UrlList,
    "w3c": W3cLog,
    "csv": Table,
    "audit": AuditLog,
}
_LAYOUTS = ("combined", "vhost", "json", "alb", "haproxy")
_ALIASES = {"common": "combined", "iis": "w3c", "cloudfront": "w3c", "tsv": "csv"}
# A line that can only be a URL begins as one. Without that, it must have no space in it, and
# not be the `sep=;` that Excel puts above a header.
_URL = re.compile(
    rb"\s*(/|\?|[a-zA-Z][a-zA-Z0-9+.-]*://)"
    rb"|(?!sep=.$)[\w.~%:@-]+[/?=]\S*$|[\w-]+(\.[\w-]+)+(:\d+)?$"
)


def named_format(name: str) -> Format:
    """Return the format that `--log-format` names, or spells out in nginx's syntax."""
    if "$" in name:
        return custom_layout(name)
    key = _ALIASES.get(name.lower(), name.lower())
    if key in _OWN_CLASS:
        return _OWN_CLASS[key]()
    if key in (*_LAYOUTS, ANY_LAYOUT):
        return known_layouts(key)
    raise UserError(
        f"unknown log format {name!r}: use {', '.join([*_LAYOUTS, *_OWN_CLASS])},"
        " or the text of an nginx log_format in single quotes"
    )


def recognise(text: bytes) -> Format | None:
    """Return the format of an input that begins with `text`, or None if that does not show it."""
    if text.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None  # Read as bytes, it could pass for a list of URLs.
    lines = Lines.split(text)
    sample = [lines.text(row) for row in range(len(lines))[:SAMPLE_LINES]]
    is_url = [bool(_URL.match(line)) for line in sample]
    # A URL may hold anything, so nothing after the first one can be a header.
    if headed := _format_with_header(sample[: [*is_url, True].index(True)]):
        return headed
    urls = sum(is_url)
    if 2 * urls > len(sample):
        return UrlList()
    is_logged = _log_lines(lines)
    if is_logged.any() and (not urls or is_logged[: len(sample)].sum() > urls):
        return known_layouts()
    return UrlList() if urls and (is_url[0] or 4 * urls >= len(sample)) else None


def unknown_format(text: bytes) -> ContentError:
    """Return the error for an input that begins with `text`."""
    first_line = quote_line(text.lstrip().partition(b"\n")[0])
    return ContentError(
        "unknown format. Expected a list of URLs, an access log (nginx, Apache, JSON lines, AWS,"
        " IIS, HAProxy), CSV or TSV with a url column, or a ModSecurity audit log, in UTF-8."
        f" Name any other with --log-format. It begins: {first_line}"
    )


def _format_with_header(lines: list[bytes]) -> Format | None:
    for row, line in enumerate(lines):
        if begins_entry(line):
            return AuditLog()
        if row >= MAX_TITLE_LINES:
            continue
        if line.startswith(W3C_FIELDS):
            return W3cLog()
        # A client can put `,url,` into a log line.
        could_be_header = not line.startswith((b"{", b"#")) and header_columns(line)
        if could_be_header and not _log_lines(Lines.split(b"\n".join(lines[: row + 1]))).any():
            return Table()
    return None


def _log_lines(lines: Lines) -> Flags:
    """Return which lines fit a layout. Of JSON, only a URL shows that."""
    known_layouts().claim(lines)
    is_text: Flags = lines.claimed & (lines.first_bytes() != OPEN_OBJECT)
    return is_text | columns.find_urls(lines)
