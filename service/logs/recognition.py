"""Which format an input is in: the one that was named, or the one its first lines show."""

import re

from urlsift.service.errors import UserError
from urlsift.service.logs import columns
from urlsift.service.logs.catalog import LAYOUTS, NAMES, SHAPES
from urlsift.service.logs.formats import (
    W3C_FIELDS,
    AccessLog,
    Format,
    Table,
    UrlList,
    W3cLog,
    known_layouts,
    table_header,
)
from urlsift.service.logs.json_lines import JsonKeys
from urlsift.service.logs.lines import Escaping, Lines
from urlsift.service.logs.templates import Template

EXPECTED = (
    "a list of URLs, an access log (nginx, Apache, JSON lines, AWS, IIS, HAProxy),"
    " a CSV or TSV file with a url column, or a ModSecurity audit log"
)
SAMPLE_LINES = 1000
MAX_TITLE_LINES = 20
# A line that can only be a URL begins as one. Without that, it must have no space in it.
_URL = re.compile(
    rb"\s*(/|\?|[a-zA-Z][a-zA-Z0-9+.-]*://)|[\w.~%:@-]+[/?=]\S*$|[\w-]+(\.[\w-]+)+(:\d+)?$"
)
_DIRECTIVE = re.compile(
    r"\s*(?:log_format\s+\w+\s+)?(?:escape=(\w+)\s+)?(['\"].*['\"])\s*;?\s*", re.S
)
_STRING = re.compile(r"""\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")""", re.S)


def recognise(text: bytes) -> Format | None:
    """Return the format of an input that begins with `text`, or None if that does not show it."""
    lines = Lines.split(text)
    sample = [lines.text(row) for row in range(min(len(lines), SAMPLE_LINES))]
    is_url = [bool(_URL.match(line)) for line in sample]
    # A URL may hold anything, so nothing after the first one can be a header.
    for line in sample[: min([*is_url, True].index(True), MAX_TITLE_LINES)]:
        if line.startswith(W3C_FIELDS):
            return W3cLog()
        if not line.startswith((b"{", b"#")) and table_header(line) and not _is_log_line(line):
            return Table()
    urls = sum(is_url)
    if 2 * urls > len(sample):
        return UrlList()
    known_layouts().match(lines)
    understood = columns.find_urls(lines) | (
        lines.claimed & (lines.data[lines.bounds[0]] != ord("{"))
    )
    if understood[: len(sample)].sum() > urls or (understood.any() and not urls):
        return known_layouts()
    return UrlList() if urls and (is_url[0] or 4 * urls >= len(sample)) else None


def _is_log_line(line: bytes) -> bool:
    lines = Lines.split(line)
    known_layouts().match(lines)
    return bool(lines.claimed.all())


def named_format(name: str) -> Format:
    """Return the format that `--log-format` names, or spells out in nginx's syntax."""
    if "$" in name:
        return _custom_format(name)
    with_state = {"urls": UrlList, "csv": Table, "tsv": Table, "w3c": W3cLog}
    key = {"common": "combined", "iis": "w3c", "cloudfront": "w3c"}.get(name.lower(), name.lower())
    if key in with_state:
        return with_state[key]()
    if key in {"access", "json", *(layout.format for layout in LAYOUTS)}:
        return known_layouts(key)
    raise UserError(
        f"unknown log format {name!r}: use urls, combined, vhost, json, alb, haproxy, w3c, csv or"
        " audit, or the text of an nginx log_format in single quotes"
    )


def _custom_format(definition: str) -> Format:
    """Accept the bare template, or the directive as it stands in nginx.conf."""
    text, escaping = definition, Escaping.BACKSLASH
    directive = _DIRECTIVE.fullmatch(definition)
    if directive and not definition.startswith('"'):
        text = "".join(single or double for single, double in _STRING.findall(directive[2]))
        escaping = Escaping.NONE if directive[1] == "none" else escaping
    text = re.sub(r"\\([\"'t])", lambda match: match[1].replace("t", "\t"), text)
    template = Template(text, NAMES, SHAPES, escaping=escaping)
    return AccessLog(definition, [template, JsonKeys(NAMES)])
