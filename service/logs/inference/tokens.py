"""A line of an unknown layout, split into values and the literal text between them."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.names import HINTED, strengths
from urlsift.service.logs.text.lines import Field

MAX_TOKENS = 100
_DELIMITERS = "\t|;,"  # Besides the space.
_CLOSERS = {'"': '"', "'": "'", "[": "]", "(": ")", "{": "}", "<": ">"}
# A closer counts only where no more of the value follows it.
_ENCLOSED = {
    opener: re.compile(rf"(?:[^\\]|\\.)*?(?={re.escape(closer)}(?:[\s|,;:\[\])}}]|$))", re.DOTALL)
    for opener, closer in _CLOSERS.items()
}
_QUOTED_REQUEST = re.compile(r'[A-Z]+ /.*? HTTP/[\d.]+(?=")')  # Some logs leave its quotes raw.
_SPLIT_REQUEST = re.compile(rf"(?!CONNECT){looks.ANY_METHOD} (?![/*]|{looks.SCHEME})\S* ?\S*/")
_KEY = re.compile(r"[A-Za-z_@][\w.@-]*=")
_NEXT_KEY = re.compile(rf"[\s|;,]{_KEY.pattern}")
_AFTER_PATH = re.compile(
    r"""(?:^|[\s|;,="\[])/[^\s|;,?"\]]{0,999}["\]]?[\s|;,]+\[?(-(?![^\s|;,\]])|[\w%.\[\]-]{1,99}=)"""
)
_PARTED_METHOD = re.compile(rf"([{_DELIMITERS}] ?){looks.ANY_METHOD}(?:\1|\s)/")
_LINES_THAT_VOTE = 15
_NEVER_IN_QUERY = (Field.STATUS, Field.BYTES, Field.CLIENT, Field.TIME, Field.HOST)
_LABELLED = re.compile(r"([A-Za-z_@][\w.@-]*)(?:=|: *)[\"'\[]?$")


class Token(NamedTuple):
    kind: str  # The name of its group in the pattern, or "quoted".
    text: str
    before: str  # The literal text since the last token.

    @property
    def label(self) -> str:
        """The `status` of `status=200` or `status: 200`."""
        found = _LABELLED.search(self.before)
        return found[1] if found else ""


@dataclass(frozen=True)
class Tokens:
    """A line's values. If it ends in `key=value` pairs, which may come and go, they are apart."""

    values: list[Token]
    end: str  # The literal text after the values.
    pairs: list[Token]

    @property
    def outline(self) -> tuple[str, ...]:
        """What lines of one layout have in common."""
        literals = [*(token.before for token in self.values), self.end, "=" * bool(self.pairs)]
        return tuple(re.sub(" +", " ", literal) for literal in literals)


class Style(NamedTuple):
    """What no single line shows for certain."""

    delimiter: str = " "  # With a space after it, if the log has one there.
    has_query_apart: bool = False  # The `id=7` of `/item id=7` is no label and value.


def style_of(lines: Sequence[str]) -> Style:
    after_path = {found[1][-1] for found in map(_AFTER_PATH.search, lines) if found}
    return Style(_delimiter_of(lines[:_LINES_THAT_VOTE]), after_path == {"-", "="})


def _delimiter_of(lines: Sequence[str]) -> str:
    """A URL may hold any delimiter, so look just before it."""
    votes = Counter[str]()
    for line in lines:
        values = _scan(line, Style())[0]
        starts = [at for at, token in enumerate(values) if _begins_request(token)]
        if parted := _PARTED_METHOD.search(line):
            gap = parted[1]
        elif starts and starts[0]:
            gap = values[starts[0]].before
        elif starts:
            typed = rf"{looks.ONE_ADDRESS}|{looks.ANY_DATE}|{looks.ANY_METHOD}|/|\d{{3}}\b"
            found = re.search(rf"""([{_DELIMITERS}]) ?["\[]?(?:{typed})""", line)
            gap = found[1] if found and line.count(found[1]) > 1 else ""
        else:
            continue
        found = re.search(r"\t|[|;,] ?", gap)
        votes[found[0] if found else " "] += 1
    return max(votes, key=votes.__getitem__, default=" ")


def tokens_of(line: str, style: Style) -> Tokens:
    values, end = _scan(line, style)
    first = _first_pair(values) if style.delimiter == " " else None
    if first is None:
        return Tokens(values, end, [])
    before = values[first].before
    pairs = [token for token in values[first:] if token.label]
    return Tokens(values[:first], before[: before.rindex(values[first].label)], pairs)


def _begins_request(token: Token) -> bool:
    is_quoted_request = looks.REQUEST.fullmatch(token.text) or token.text.startswith("/")
    return token.kind in ("method", "url") or (token.kind == "quoted" and bool(is_quoted_request))


def _first_pair(values: list[Token]) -> int | None:
    """Return where two or more pairs begin that only spaces part, and only words interrupt."""
    first, count = None, 0
    for at, token in reversed(list(enumerate(values))):
        if re.search(rf"(?:^|\s){_KEY.pattern}[\"'\[]?$", token.before):
            first, count = at, count + 1
            if re.search("[|;,]", token.before):
                break
        elif token.kind not in ("word", "number", "protocol") and not _goes_on(values, at):
            break
    return first if count > 1 else None


def _goes_on(values: list[Token], at: int) -> bool:
    """Whether a token is the rest of a pair's value, as the URL in `request=GET /a` is."""
    is_after_method = at > 0 and values[at - 1].kind == "method" and values[at].kind == "url"
    return is_after_method and bool(values[at - 1].label) and values[at].before == " "


def _scan(line: str, style: Style) -> tuple[list[Token], str]:
    scanner = _Scanner(line, style)
    scanner.scan(0, len(line), style.delimiter)
    return scanner.values, scanner.literal


class _Scanner:
    def __init__(self, line: str, style: Style) -> None:
        self.values: list[Token] = []
        self.literal = ""
        self._line = line
        self._delimiter, self._has_query_apart = style.delimiter[0], style.has_query_apart
        self._steps = 10 * MAX_TOKENS
        self._openers_left = MAX_TOKENS // 3  # Each may cost a search of the whole line.

    def scan(self, at: int, end: int, delimiter: str) -> None:
        """Scan a line, or with no delimiter what lies between a pair of brackets."""
        while at < end and len(self.values) < MAX_TOKENS and (steps := self._steps):
            self._steps = steps - 1
            found = _pattern(delimiter).match(self._line, at, end)
            assert found is not None  # Its last group takes any character.
            kind, text = str(found.lastgroup), found[0]
            if kind == "opener" and (inside := self._inside(text, at + 1, end)):
                self._enclosed(text, inside)
                at = inside.end() + 1
                continue
            if kind == "label" and self._is_query(text, at, end):
                kind, text = (
                    "query",
                    re.split(rf"[\s{delimiter}]", self._line[at:end], maxsplit=1)[0],
                )
            if kind == "literal" and self._lacks_value(text):
                self._add("word", "")
            if kind in ("literal", "label", "ending", "opener"):
                self.literal += text
            else:
                self._add(kind, text)
            at += len(text)
        if at == len(self._line) and self._lacks_value(self._delimiter):
            self._add("word", "")

    def _inside(self, opener: str, at: int, end: int) -> re.Match[str] | None:
        self._openers_left -= 1
        found = _ENCLOSED[opener].match(self._line, at, end) if self._openers_left >= 0 else None
        if found and opener == '"' and "?" in found[0] and " HTTP/" not in found[0]:
            return _QUOTED_REQUEST.match(self._line, at, end) or found
        return found

    def _enclosed(self, opener: str, inside: re.Match[str]) -> None:
        self.literal += opener
        if not inside[0] or (opener in "\"'" and not _SPLIT_REQUEST.match(inside[0])):
            self._add("quoted", inside[0])
        else:
            self.scan(*inside.span(), "")
        self.literal += _CLOSERS[opener]

    def _lacks_value(self, following: str) -> bool:
        """Whether a cell or a pair is empty."""
        if self.literal.endswith("="):
            return following in (" ", self._delimiter)
        is_empty_cell = self.literal.rstrip(" ").endswith(following) or not (
            self.values or self.literal
        )
        return following == self._delimiter != " " and is_empty_cell

    def _is_query(self, label: str, at: int, end: int) -> bool:
        """Whether `id=7` is the query of an earlier path, rather than the first of some pairs."""
        paths = [token for token in self.values if token.text.startswith("/")]
        if not label.endswith("=") or not paths or "?" in paths[0].text:
            return False
        if (own := _LABELLED.search(self.literal)) and strengths(own[1])[Field.QUERY] >= HINTED:
            return True
        if strengths(label[:-1])[Field.QUERY] >= HINTED:
            return False
        is_next = self.values[-1] is paths[0]
        if self._has_query_apart:
            return is_next
        if paths[0].label:
            return False
        if re.match(r"[^\s|;,]*[&%]", self._line[at:end]):
            return is_next or not any(token.label for token in self.values)
        is_named = any(strengths(label[:-1])[field] >= HINTED for field in _NEVER_IN_QUERY)
        return is_next and not is_named and not _NEXT_KEY.search(self._line, at, end)

    def _add(self, kind: str, text: str) -> None:
        self.values.append(Token(kind, text, self.literal))
        self.literal = ""


@cache
def _pattern(delimiter: str) -> re.Pattern[str]:
    """Return the kinds of token, in the order in which they are tried."""
    stop = "\t" + delimiter.strip()
    address, word_end = looks.ONE_ADDRESS, r"""(?![^\s|,;"'\])}>])"""
    if delimiter == " ":
        # A URL has spaces only if a query runs on into words, up to the protocol.
        url = r"(?:[^\s?]*\?\S* (?!https? )[a-z'(][^\s.=]*(?: \S+){0,30}?(?= HTTP/\d)|\S*)"
        # With nothing to end it, a user agent is products, comments and capitalised words.
        other = rf"{address}|{looks.ANY_HOST}{word_end}|{_KEY.pattern}|HTTP/|TLS|{looks.ANY_TIME}"
        word = rf"(?!{other})(?:[A-Z][\w.-]*[a-z]|[\w.-]+/v?\d)[^\s|,]*"
        comment = r"\((?:[^()]|\([^()]{0,99}\)){0,300}+\)"
        agent = rf"{looks.PRODUCT}[^\s|,]*(?: (?:{comment}|like\b|{word}))*"
    else:
        # A URL goes on past a delimiter if what follows could be no other field.
        goes_on = rf"[{stop}](?=[^\s{stop}/:=\"]*[%&])" if delimiter.strip() else "(?!)"
        goes_on = rf"[{stop}](?=\S)" if delimiter[1:] else goes_on
        url = rf"(?:[^\s{stop}]|{goes_on}| (?! |HTTP/\d|\d{{3}}\b|[{stop}]|$))*"
        agent = rf"{looks.PRODUCT}(?:\([^()]{{0,300}}\)|[^{stop}])*(?<! )"
    kinds = {
        "time": looks.ANY_TIME,
        "date": rf"{looks.ANY_DATE}\b",
        "address": address if "," in delimiter else rf"{address}(?:, ?{address})*",
        "clock": rf"{looks.ANY_CLOCK}(?![\w:])",
        "method": rf"{looks.ANY_METHOD}(?![\w=-])",
        "protocol": r"(?<=HTTP/)[\d.]+",
        "result": r"[A-Z_]{4,}(?=/\d{3}\b)",  # Squid's `TCP_MISS/200`.
        "url": rf"(?<![A-Z]{{4}})/{url}",
        "link": rf"{looks.SCHEME}{url}",
        "query": rf"\?[^\s{stop}]*",
        "label": rf"HTTP/(?=\d)|{_KEY.pattern}|(?![A-Z]+:|localhost|arn:)[A-Za-z_][\w-]*:(?=.)",
        "ending": r"(?<= )(?:finished|completed)(?= )",  # So that a line on the start differs.
        "host": rf"{looks.ANY_HOST}(?=/|{word_end})",
        "agent": agent,
        "number": rf"\d+(?=B?{word_end})",
        "opener": r"""["'\[({<]""",
        "literal": r"""[\s|,;:=\])}>]|(?<=\d)B\b|/""",
        "word": rf"""(?:[^\s|,;:"\[\]()<>]|:(?!{address}|[\s/"]|$))+|.""",
    }
    return re.compile("|".join(f"(?P<{kind}>{text})" for kind, text in kinds.items()), re.DOTALL)
