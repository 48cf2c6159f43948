"""The audit logs of ModSecurity and Coraza, in their native form and as JSON lines."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote_to_bytes

import numpy as np

from urlsift.service.logs.fields import columns
from urlsift.service.logs.formats.base import FieldFormat, Reading
from urlsift.service.logs.matchers.catalog import AUDIT_KEYS
from urlsift.service.logs.matchers.keys import KeyMatcher, Syntax
from urlsift.service.logs.text.lines import OPEN_OBJECT, Escaping, Field, Lines

MAX_ENTRY_BYTES = 16 * 2**20  # An entry may hold the bodies of a request and its response.

# `--1a2b3c4d-A--` in ModSecurity 2 and Coraza, `---aB3dE6gH---A--` in ModSecurity 3.
_BOUNDARY = re.compile(rb"^(?:\xef\xbb\xbf)?---?(\w+)(?:-|---)([A-Z])--\r?$\n?", re.MULTILINE)
_JSON_ENTRY = re.compile(rb'^(?:\xef\xbb\xbf)?\{\s*"transaction"\s*:\s*\{', re.MULTILINE)
_SUMMARY = rb"\[(?P<TIME>[^\]\n]{1,64})\] \S+ (?P<CLIENT>\S+) \d+ \S+ \d+"
# The patterns for each section. A group is named for the field that it holds.
_PATTERNS = [
    (section, re.compile(pattern, re.MULTILINE | re.IGNORECASE))
    for section, pattern in [
        (b"A", b"^" + _SUMMARY),
        # Some versions of Coraza repeat the summary at the start of every section.
        (b"B", rb"(?:%s)?(?P<REQUEST>[^\r\n]+)" % _SUMMARY),
        (b"B", rb"^Host: *(?P<HOST>[^\r\n]*)"),
        (b"B", rb"^User-Agent: *(?P<USER_AGENT>[^\r\n]*)"),
        (b"B", rb"^Referer: *(?P<REFERER>[^\r\n]*)"),
        (b"F", rb"^HTTP/\S+ (?P<STATUS>\d+)"),
    ]
]
_RULE = re.compile(rb'\[id \\?"\d|"ruleId"|"id": ?"?\d|\bid:\'?\d')
_MATCHED_VARIABLE = re.compile(
    rb"(?:found within |against variable `| at )"
    rb"((?:ARGS|REQUEST_|RESPONSE_|REQBODY_|QUERY_|FILES|MULTIPART_|REMOTE_|XML)[A-Z_]*)"
    rb"(?::([\w\[\]-]+))?"
)
_RULE_NUMBER = re.compile(rb"""(?:\[id \\?"|"ruleId": ?"?|"id": ?"?|\bid:'?)(\d{1,9})""")
_DATA = re.compile(rb'(?:\[data \\?"|"data": ?")(?:Matched Data: )?([^"\\]+)')
# The thousands of the Core Rule Set's ids, and of the engine's own. These judge a body, a method,
# the protocol, a client's reputation or a response, all but a few on the URL's form or extension.
_ELSEWHERE_FAMILIES = {200, 910, 911, 912, 920, 922, *range(950, 957)}
_ON_URL = {920220, 920221, 920230, 920260, 920440, 920500, 920610}
_SUMMING_FAMILIES = {900, 901, 949, 959, 980}  # These only set up, or add up the others' scores.
_PLAIN_URL = re.compile(rb"(?:/[\w-]*)+")  # No query, extension or escape that a rule could match.
_URL_VARIABLES = (b"REQUEST_URI", b"REQUEST_LINE", b"REQUEST_FILENAME", b"REQUEST_BASENAME")
_QUERY_VARIABLES = (b"ARGS_GET", b"QUERY_STRING")
_SCORED_HEADERS = (b"user-agent", b"referer")


@dataclass
class _Entry:
    """One transaction of a native log."""

    id: bytes
    first_line: slice
    sections: dict[bytes, slice] = field(default_factory=dict)


class AuditLog(FieldFormat):
    """A transaction is a request. It is an alert only if a rule matched what urlsift scores."""

    def __init__(self) -> None:
        super().__init__("audit")

    def whole_records(self, text: bytes) -> int:
        entries = _entries(text)
        if not entries or b"Z" in entries[-1].sections:
            return len(text)
        start: int = entries[-1].first_line.start
        return start if len(text) - start <= MAX_ENTRY_BYTES else len(text)

    def match(self, text: bytes, reading: Reading) -> Lines:
        lines, messages = _match_native(text) if _BOUNDARY.search(text) else _match_json(text)
        if reading.flagged_only:
            has_url = columns.find_urls(lines)
            urls = columns.text_column(lines, Field.URL).to_pylist()
            for row in np.flatnonzero(has_url):
                lines.ignored[row] = not _flags_url(messages[row], urls[row])
            reading.tally.unflagged += int(lines.ignored.sum())
        return lines


def begins_entry(line: bytes) -> bool:
    """Whether `line` can only come from an audit log."""
    return bool(_BOUNDARY.match(line) or _JSON_ENTRY.match(line))


def _match_json(text: bytes) -> tuple[Lines, list[bytes]]:
    lines = Lines.split(text)
    rows = np.flatnonzero(lines.first_bytes() == OPEN_OBJECT)
    KeyMatcher(Syntax.JSON, AUDIT_KEYS, {}).claim(lines, lines.bounds, rows)
    lines.escaping[rows] = Escaping.JSON
    around_messages = (lines.text(row).rpartition(b'"messages"') for row in range(len(lines)))
    return lines, [after if found else b"" for _, found, after in around_messages]


def _match_native(text: bytes) -> tuple[Lines, list[bytes]]:
    entries = _entries(text)
    # To be quoted as a skipped line, an entry is its first boundary: the rest may hold cookies.
    bounds = [(entry.first_line.start, entry.first_line.stop - 1) for entry in entries]
    lines = Lines.at(np.frombuffer(bytearray(text), np.uint8), np.array(bounds, np.int64).T.copy())
    for row, entry in enumerate(entries):
        for letter, pattern in _PATTERNS:
            section = entry.sections.get(letter, slice(0, 0))
            if found := pattern.search(text, section.start, section.stop):
                for name in filter(found.group, pattern.groupindex):
                    lines.fields[Field[name], :, row] = found.span(name)
    return lines, [_messages(text, entry) for entry in entries]


def _entries(text: bytes) -> list[_Entry]:
    boundaries = list(_BOUNDARY.finditer(text))
    ends = [*(boundary.start() for boundary in boundaries), len(text)][1:]
    last_use = {boundary[1]: boundary.start() for boundary in boundaries}
    entries: list[_Entry] = []
    for boundary, end in zip(boundaries, ends, strict=True):
        identifier, letter = boundary.groups()
        is_open = bool(entries) and b"Z" not in entries[-1].sections
        if is_open and identifier != entries[-1].id and last_use[entries[-1].id] > boundary.start():
            continue  # The entry goes on later, so this is text in a body that a client sent.
        if not is_open or identifier != entries[-1].id or letter in entries[-1].sections:
            entries.append(_Entry(identifier, slice(*boundary.span())))
        entries[-1].sections[letter] = slice(boundary.end(), end)
    return entries


def _messages(text: bytes, entry: _Entry) -> bytes:
    trailer, rules = (text[entry.sections.get(letter, slice(0))] for letter in (b"H", b"K"))
    # Coraza may list its alerts only as rules in K, where ModSecurity lists set-up rules too.
    return trailer if b"ModSecurity" in trailer or _RULE.search(trailer) else rules


def _flags_url(messages: bytes, url: bytes) -> bool:
    """Whether a rule matched, and not only in a body, a cookie or a header that is not scored."""
    if not _RULE.search(messages):
        return False
    query = unquote_to_bytes(url.partition(b"?")[2])
    matches = _MATCHED_VARIABLE.findall(messages)
    if not matches:
        return _may_be_in_url(messages, url)
    return any(
        variable.startswith(_URL_VARIABLES + _QUERY_VARIABLES)
        or (variable in (b"ARGS", b"ARGS_NAMES") and bool(query) and _is_key(name, query))
        or (variable == b"REQUEST_HEADERS" and name.lower() in _SCORED_HEADERS)
        for variable, name in matches
    )


def _may_be_in_url(messages: bytes, url: bytes) -> bool:
    """Judge messages that name no variable, as Coraza's, by the rule and by what it has quoted."""
    rules = {int(number) for number in _RULE_NUMBER.findall(messages)}
    causes = {rule for rule in rules if rule // 1000 not in _SUMMING_FAMILIES}
    if causes and all(r // 1000 in _ELSEWHERE_FAMILIES and r not in _ON_URL for r in causes):
        return False
    decoded = unquote_to_bytes(url).lower()
    is_quoted = any(len(data) > 1 and data.lower() in decoded for data in _DATA.findall(messages))
    return is_quoted or not _PLAIN_URL.fullmatch(url)


def _is_key(name: bytes, query: bytes) -> bool:
    return b"&" + name in b"&" + query
