"""Templates for the lines of a text log, learned from a sample that grows as they fail to fit."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.choice import URL_FIELDS, Choice
from urlsift.service.logs.inference.choosing import choose
from urlsift.service.logs.inference.column import BLANKS, FEW_ROWS, Column
from urlsift.service.logs.inference.tokens import MAX_TOKENS, Style, Tokens, style_of, tokens_of
from urlsift.service.logs.matchers.catalog import VARIABLES
from urlsift.service.logs.matchers.templates import LineMatcher
from urlsift.service.logs.text.lines import Field, Fit, Lines

SAMPLE_LINES = 120
MAX_LAYOUTS = 8
_MAX_KEPT_LINES = 5 * SAMPLE_LINES
_MAX_BYTES_AT_ONCE = 128 * 1024
_AFTER_NAME = re.compile(r""" |['"]?: ['"]?""")
_UNIT = re.compile(r"bytes?|B|[mµun]?s|m?secs?|seconds|millis")
_MAY_BE_REQUEST = re.compile(
    rf"\b{looks.ANY_METHOD}\b|\b[1-5]\d\d\b|\d\.\d+\.\d+\.\d|::|(?i:ur[il]|path)="
)
_CLIENT = rf"[\w.-]+|{looks.ONE_ADDRESS}(?:, {looks.ONE_ADDRESS})*"
_COMBINED = re.compile(
    rf"(?:(?:{looks.ANY_HOST}|[a-z_-]+(?::\d+)?) )?(?:{_CLIENT})"
    rf" - (?!{looks.ONE_ADDRESS}|{looks.USUAL_HOST.pattern} )\S+ \[[^\]]+\]"
    r' ".*?" \d{3} (?:\d+|-)'
    r'(?: "(?P<referer>(?:[^"\\]|\\.)*)" "(?P<agent>(?:[^"\\]|\\.)*)"'
    rf'(?: "(?:-?|(?:[^"]*, ?)?{looks.ONE_ADDRESS})")?)?'
)


@dataclass(frozen=True)
class LearnedLayout:
    template: str
    matcher: LineMatcher
    fields: frozenset[Field] = frozenset()
    doubts: tuple[tuple[Field, str], ...] = ()  # Each with a value that was taken for it.


class LayoutLearner:
    def __init__(self) -> None:
        self.layouts: list[LearnedLayout] = []
        self._sample: list[str] = []
        self._style = Style()
        self._scanned: dict[str, Tokens] = {}
        self._fruitless: set[tuple[str, ...]] = set()

    def study(self, lines: Sequence[bytes], usual_fields: set[Field]) -> bool:
        """Add lines to the sample, and return whether that has changed the layouts.

        `usual_fields` are those of the requests that the input has shown so far.
        """
        fresh = _possible_requests(lines)
        if not fresh or len(self._sample) > _MAX_KEPT_LINES:
            return False
        if (style := style_of(self._sample + fresh)) != self._style:
            self._style, self._scanned = style, {}
        scanned = {
            line: self._scanned.get(line) or tokens_of(line, style) for line in self._sample + fresh
        }
        fresh = [line for line in fresh if scanned[line].outline not in self._fruitless]
        if not fresh:
            return False
        layouts = _layouts([(line, scanned[line]) for line in self._sample + fresh], usual_fields)
        is_changed = _outcome(layouts) != _outcome(self.layouts)
        if is_changed or len(self._sample) < SAMPLE_LINES:
            self._sample += fresh
            self._scanned, self.layouts = scanned, layouts
        elif len(self._fruitless) < _MAX_KEPT_LINES:
            self._fruitless |= {scanned[line].outline for line in fresh}
        return is_changed


def _possible_requests(lines: Sequence[bytes]) -> list[str]:
    found, room = [], _MAX_BYTES_AT_ONCE
    for line in (line.decode("latin-1") for line in lines):
        if len(line) <= room and "/" in line and _MAY_BE_REQUEST.search(line):
            found.append(line)
            room -= len(line)
    return found


def _outcome(layouts: list[LearnedLayout]) -> list[str]:
    return [layout.template for layout in layouts]


def _layouts(sample: list[tuple[str, Tokens]], usual_fields: set[Field]) -> list[LearnedLayout]:
    """Take the lines' outlines, commonest first, until a layout fits each of them."""
    groups = defaultdict(list)
    for row, (_, tokens) in enumerate(sample):
        if len(tokens.values) < MAX_TOKENS:
            groups[tokens.outline].append(row)
    lines = Lines.of([line.encode("latin-1") for line, _ in sample])
    layouts: list[LearnedLayout] = []

    def promise(rows: list[int]) -> tuple[int, int, int]:
        """An application may write more messages than requests, but they say less of one."""
        tokens = sample[rows[0]][1]
        texts = [token.text for token in (*tokens.values, *tokens.pairs)]
        signs = sum(any(map(look.match, texts)) for look in (looks.METHOD, looks.ADDRESSES))
        signs += any(map(looks.USUAL_STATUS.fullmatch, texts))
        return min(signs, 2) if 20 * len(rows) >= len(sample) else 0, len(rows), -len(tokens.values)

    for rows in sorted(groups.values(), key=promise, reverse=True)[: 3 * MAX_LAYOUTS]:
        if len(layouts) == MAX_LAYOUTS or not lines.unclaimed()[rows].any():
            continue
        layout = _layout([sample[row][1] for row in rows])
        # An application's own messages may mention a request that is logged in full as well.
        needed = usual_fields & {Field.CLIENT, Field.STATUS, Field.METHOD}
        if layout and needed <= layout.fields and layout.matcher.claim(lines, Fit.WHOLE).any():
            layouts.append(layout)
            usual_fields = usual_fields | layout.fields
    return layouts


def _layout(group: list[Tokens]) -> LearnedLayout | None:
    """Return the layout of lines with one outline, if they are requests."""
    columns = _columns(group)
    pairs: dict[str, Column] = {}
    for row, tokens in enumerate(group):
        for token in tokens.pairs:
            if token.text not in BLANKS:
                pairs.setdefault(token.label, Column(token.label)).values[row] = token.text
    choice = choose([*columns, *pairs.values()])
    fields = set(choice.columns) | ({Field.METHOD} if Field.REQUEST in choice.columns else set())
    fields |= {Field.CLIENT} if Field.FORWARDED_FOR in fields else set()
    if not _is_request(choice, fields, columns):
        return None
    template = _template(group, columns, choice)
    doubts = tuple((field, next(iter(c.values.values()))) for field, c in choice.doubts.items())
    return LearnedLayout(template, LineMatcher(template), frozenset(fields), doubts)


def _columns(group: list[Tokens]) -> list[Column]:
    """A column's name is its label, or else the words around it, as in `port 80` or `5 ms`."""
    by_place = list(zip(*(tokens.values for tokens in group), strict=True))
    words = [
        same[0].text
        if same[0].kind in ("word", "quoted") and len({t.text for t in same}) == 1
        else ""
        for same in by_place
    ]
    columns = []
    for place, same in enumerate(by_place):
        before = words[place - 1] if place and _AFTER_NAME.fullmatch(same[0].before) else ""
        after = words[place + 1] if place + 1 < len(words) else ""
        is_unit = _UNIT.fullmatch(after) and by_place[place + 1][0].before == " "
        is_name = before.isalpha() and not _UNIT.fullmatch(before) and not before.isupper()
        name = same[0].label or (_unit_name(after) if is_unit else before if is_name else "")
        if place + 1 < len(words) and by_place[place + 1][0].before.startswith("B"):
            name = name or "bytes"
        values = {row: token.text for row, token in enumerate(same) if token.text not in BLANKS}
        columns.append(Column(name, values, place, same[0].kind == "quoted"))
    return columns


def _unit_name(unit: str) -> str:
    return "bytes" if unit[0] in "bB" else "seconds"


def _is_request(choice: Choice, fields: set[Field], columns: list[Column]) -> bool:
    """Error messages name files too, so a path with no method needs a line of little else."""
    if (url := choice.first(*URL_FIELDS)) is None:
        return Field.MESSAGE in fields
    unused = [
        c for c in columns if c.values and not any(c in same for same in choice.columns.values())
    ]
    prose = sum(value.isalpha() for c in unused for value in list(c.values.values())[:1])
    if Field.METHOD in fields:
        return prose <= 4 or bool(fields & {Field.STATUS, Field.CLIENT})
    is_labelled = url.place is None or bool(url.name and fields >= {Field.STATUS, Field.CLIENT})
    return is_labelled or (prose <= 2 and bool(fields & {Field.STATUS, Field.CLIENT}))


def _template(group: list[Tokens], columns: list[Column], choice: Choice) -> str:
    chosen = {same[0]: field for field, same in choice.columns.items()}
    literals = [
        *(
            [token.before for token in same]
            for same in zip(*(t.values for t in group), strict=True)
        ),
        [tokens.end for tokens in group],
    ]
    texts = [_literal(same) for same in literals]
    variables = [
        _variable(column, chosen.get(column), after, choice)
        for column, after in zip(columns, texts[1:], strict=True)
    ]
    if group[0].pairs:
        variables, texts = [*variables, "pairs"], [*texts, ""]
    elif "status" in variables:
        # Words after a status are its reason, and there may be several: `404 Not Found`.
        kept = variables.index("status") + 1
        words = [token.text for token in group[0].values[kept:]]
        if words and set(variables[kept:]) == {"word"} and "".join(words).isalpha():
            variables, texts = [*variables[:kept], "rest"], [*texts[: kept + 1], ""]
    pieces = [
        f"${{{name}}}{text}" if re.match(r"\w", text) else f"${name}{text}"
        for name, text in zip(variables, texts[1:], strict=True)
    ]
    return texts[0] + "".join(pieces)


def _literal(seen: list[str]) -> str:
    """Return the text between two variables, with `$pad` where lines have several spaces."""
    pieces = zip(*(re.split("( +)", text) for text in seen), strict=True)
    return "".join(
        " ${pad}" if any(p.startswith("  ") for p in same) else same[0] for same in pieces
    )


def _variable(column: Column, field: Field | None, after: str, choice: Choice) -> str:
    if field in (Field.URL, Field.REQUEST) and choice.has_origin():
        return "absolute_url" if field is Field.URL else "absolute_request"
    if field is Field.TIME and column.share(looks.LOCAL_TIME) == 1:
        return "time_local"
    if field is Field.TIME and column.mostly(looks.CLOCK):
        return "time"
    if field is not None:
        return VARIABLES[field]
    if not column.values:
        return "blank"  # A line that has a value here will not fit, and so is studied.
    if column.share(looks.TIME) == 1 and not column.share(looks.COUNT):
        return "other_time"
    has_spaces = any(re.search("[^,] ", value) for value in column.values.values())
    return "word" if after[:1] in ("", " ") and not has_spaces else "text"


def is_plainly_combined(lines: Sequence[bytes]) -> bool:
    """Whether most lines that fit the combined format hold just what it says they do."""
    found = [_COMBINED.fullmatch(line.decode("latin-1")) for line in lines if len(line) < 4096]
    odd = 0
    for line in found:
        referer, agent = (line["referer"] or "", line["agent"] or "") if line else ("", "")
        is_swapped = looks.LINK.match(agent) or (
            agent in BLANKS and looks.USER_AGENT.match(referer)
        )
        is_host = len(lines) >= FEW_ROWS and looks.HOST.fullmatch(referer)
        is_agent = looks.USER_AGENT.match(referer) and not looks.USER_AGENT.match(agent)
        odd += bool(not line or is_swapped or is_host or (is_agent and agent))
    return 2 * odd <= len(found)
