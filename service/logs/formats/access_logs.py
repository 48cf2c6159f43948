"""Logs whose lines each show their own layout, so that one input may mix several."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow.compute as pc

from urlsift.featurizer.kernels.alphabet import SPACE
from urlsift.service.logs.fields import columns
from urlsift.service.logs.formats.base import FieldFormat, Reading, doubt
from urlsift.service.logs.inference.keys import KeyLearner
from urlsift.service.logs.inference.layouts import (
    SAMPLE_LINES,
    LayoutLearner,
    LearnedLayout,
    is_plainly_combined,
)
from urlsift.service.logs.matchers import wrappers
from urlsift.service.logs.matchers.catalog import ERROR_LOG, EXTENSIBLE, LAYOUTS, Layout
from urlsift.service.logs.matchers.keys import Syntax
from urlsift.service.logs.matchers.templates import LineMatcher
from urlsift.service.logs.tally import quote_line
from urlsift.service.logs.text.json_documents import list_key, one_record_a_line
from urlsift.service.logs.text.lines import (
    APOSTROPHE,
    OPEN_OBJECT,
    Field,
    Fit,
    Flags,
    Lines,
    spread,
)

ANY_LAYOUT = "access"
MAX_WRAPPERS = 3  # A shipper's record, around Docker's, around the server's own JSON.
MAX_DEFINITION_CHARACTERS = 4096

_MISFITS_STUDIED = 40
_CADDY_REPEATS = r"^http\.(log\.error|handlers)"
_ADDED = [  # What a record may add to the line that it wraps.
    Field.METHOD,
    Field.CLIENT,
    Field.FORWARDED_FOR,
    Field.STATUS,
    Field.BYTES,
    Field.USER_AGENT,
    Field.REFERER,
    Field.HOST,
]


class AccessLog(FieldFormat):
    """Each line is read by the first matcher that claims it. For the rest, one is worked out.

    `own` is the user's template, which sees a line before its prefix is taken off. `given` are
    layouts that another reader has worked out, and `keys` the fields of named keys.
    """

    def __init__(
        self,
        name: str = ANY_LAYOUT,
        *,
        own: LineMatcher | None = None,
        given: Sequence[str] = (),
        keys: Mapping[str, Field | None] | None = None,
    ) -> None:
        super().__init__(name)
        self._own = own
        self._is_open = own is None and name.partition(" ")[0] in (ANY_LAYOUT, "json")
        self._known = [layout for layout in LAYOUTS if self._is_open or layout.format == name]
        self._given = [LearnedLayout(template, LineMatcher(template)) for template in given]
        self._text = LayoutLearner()
        self._json = [KeyLearner(Syntax.JSON, keys or {}) for _ in range(MAX_WRAPPERS + 1)]
        self._pairs = KeyLearner(Syntax.PAIRS, keys or {})
        self._lines_read = Counter[str]()  # By each layout's name or template.
        self._lines_sampled = SAMPLE_LINES if given else 0

    def whole_records(self, text: bytes) -> int:
        return wrappers.without_open_parts(text)

    def match(self, text: bytes, reading: Reading) -> Lines:
        lines = Lines.split(b"".join(one_record_a_line([text])) if list_key(text) else text)
        self.claim(lines, np.ones(len(lines), np.bool_))
        reading.tally.repeats += int(lines.repeats.sum())
        lines.ignored |= lines.repeats
        return lines

    def claim(self, lines: Lines, may_teach: Flags, depth: int = 0) -> None:
        """Fill in the fields of the lines that are understood."""
        if self._own:
            self._count(self.name, self._own.claim(lines, Fit.WHOLE))
        wrappers.strip_prefixes(lines)
        if self._own and self.name.lstrip("'").startswith("{"):
            self._count(self.name, self._own.claim(lines))  # Its keys may be unknown ones.
        is_json = (lines.first_bytes() == OPEN_OBJECT) & lines.unclaimed()
        is_json &= lines.data.take(lines.bounds[0] + 1, mode="clip") != APOSTROPHE  # Python's.
        self._json[depth].claim(lines, lines.bounds, is_json)
        self._count("json", is_json & (lines.has(Field.METHOD) | ~lines.has(Field.MESSAGE)))
        if lines.has(Field.LOGGER).any():
            repeats = pc.match_substring_regex(
                columns.text_column(lines, Field.LOGGER), _CADDY_REPEATS
            )
            lines.repeats |= np.asarray(repeats.fill_null(False))
        if lines.unclaimed().any():
            self._claim_text(lines, may_teach)
        self._pairs.claim(lines, lines.fields[Field.PAIRS].copy(), lines.has(Field.PAIRS))
        if depth < MAX_WRAPPERS:
            self.unwrap(lines, depth)

    def unwrap(self, outer: Lines, depth: int = 0) -> None:
        """Read wrapped lines. They outrank the wrapper's fields, which may describe the shipper."""
        if not (has_message := outer.has(Field.MESSAGE)).any():
            return
        fields = outer.fields
        is_parsed = outer.has(Field.METHOD) | outer.has(Field.CLIENT) & outer.has(Field.STATUS)
        # Logstash calls the log file's own name `path`.
        is_file = has_message & ~is_parsed & outer.has(Field.PATH)
        np.copyto(fields[Field.SOURCE], fields[Field.PATH], where=is_file)
        np.copyto(fields[Field.PATH], 0, where=is_file)
        has_url = outer.has(Field.URL) | outer.has(Field.PATH) | outer.has(Field.REQUEST)
        inner = wrappers.messages(outer)
        wrappers.claim_bare_urls(inner, ~has_url)
        self.claim(inner, ~has_url, depth + 1)
        found = columns.find_urls(inner)
        shift = outer.append(inner.data)
        for field in (Field.DATE, Field.TIME):
            np.copyto(fields[Field.STAMP], fields[field], where=outer.has(field))
        # A shipper names its own host and address. An application's record adds to its message.
        is_trusted = is_parsed | ~(outer.has(Field.HOST) | outer.has(Field.SOURCE))
        for field in Field:
            is_replaced = inner.has(field)
            if field not in (Field.SOURCE, Field.STAMP):
                is_replaced |= outer.has(field) & (~is_trusted if field in _ADDED else True)
            if (is_replaced := is_replaced & found).any():
                np.add(inner.fields[field], shift, out=fields[field], where=is_replaced)
        np.copyto(outer.escaping, inner.escaping, where=found)
        np.copyto(outer.fit, inner.fit, where=found)
        outer.ignored |= inner.ignored
        outer.repeats |= inner.repeats

    def description(self) -> str:
        names = [name for name, _ in self._lines_read.most_common()]
        return ", ".join(self._quoted(name) for name in names) or "json"

    def definition(self) -> str:
        """Return the name, followed by what has been worked out so far."""
        if not self._is_open:
            return self.name
        parts = [ANY_LAYOUT, *(layout.template for layout in self._learned())]
        keys = " ".join(filter(None, (keys.assignments() for keys in [*self._json, self._pairs])))
        parts += [f"json {keys}"] if keys else []
        while len("\n".join(parts)) > MAX_DEFINITION_CHARACTERS:
            parts.pop()
        return "\n".join(parts)

    def doubts(self) -> list[str]:
        found = [
            doubt(field, quote_line(value.encode("latin-1")), self._quoted(layout.template))
            for layout in self._text.layouts[:1]
            for field, value in layout.doubts
            if self._lines_read[layout.template]
        ]
        for keys in self._json:
            log_format = shlex.quote(f"json {keys.assignments()}")
            found += [doubt(field, c.name, log_format) for field, c in keys.choice.doubts.items()]
            if keys.has_parsed_query():
                found.append("The query is logged as an object, and is not read: log the raw URL.")
        return found

    def _quoted(self, name: str) -> str:
        """Return a layout as it is given to `--log-format`."""
        if "$" not in name:
            return name
        if name.endswith("$pairs"):
            name = f"{name} {self._pairs.assignments()}".strip()
        name = re.sub(r"\$blank(?= |$)", "$word", name).replace("$blank", "$text")
        return shlex.quote(name.replace("\t", "\\t"))

    def _learned(self) -> list[LearnedLayout]:
        return [*self._given, *self._text.layouts]

    def _claim_text(self, lines: Lines, may_teach: Flags) -> None:
        is_text = lines.unclaimed()
        read_by = self._match_text(lines)
        for is_sample in (True, False, False) if self._is_open else ():
            pick = self._sample if is_sample else self._misfits
            lessons = pick(lines, is_text & may_teach, read_by)
            if self._text.study(lessons, self._usual_fields(read_by)):
                lines.release(is_text)
                read_by = self._match_text(lines)
            elif not is_sample:
                break
        for name, rows in read_by.items():
            self._count(name, rows)
        if "haproxy" in read_by:  # It cuts a long URL inside its quotes, and the protocol with it.
            ends = lines.fields[Field.REQUEST, 1]
            is_cut = lines.data.take(ends - len(" HTTP/1.1"), mode="clip") != SPACE
            lines.fit[read_by["haproxy"] & is_cut] = Fit.CUT
        # nginx's error log names requests that its access log has too.
        if ERROR_LOG in read_by and len(self._lines_read) > 1:
            lines.repeats |= read_by[ERROR_LOG]

    def _match_text(self, lines: Lines) -> dict[str, Flags]:
        """Return the lines that each layout has read. One that fits a line whole goes first."""
        learned = self._learned()
        attempts = [(layout.template, layout.matcher, Fit.WHOLE) for layout in learned]
        attempts += [(layout.format, _matcher(layout), layout.least) for layout in self._known]
        attempts += [(self.name, self._own, Fit.BROKEN)] if self._own else []
        for least in (Fit.SHORT, Fit.BROKEN):
            attempts += [(layout.template, layout.matcher, least) for layout in learned]
        read_by: dict[str, Flags] = {}
        for name, matcher, least in attempts:
            if (rows := matcher.claim(lines, least)).any():
                read_by[name] = read_by.get(name, False) | rows
        return read_by

    def _sample(self, lines: Lines, may_teach: Flags, read_by: dict[str, Flags]) -> list[bytes]:
        """Return lines to study, until enough have been, but none that a layout is sure of."""
        if self._lines_sampled >= SAMPLE_LINES:
            return []
        self._lines_sampled += int(may_teach.sum())
        is_known, is_extensible = _known_rows(lines, read_by)
        if not is_plainly_combined(_texts(lines, is_extensible, _MISFITS_STUDIED)):
            is_known &= ~is_extensible
        return _texts(lines, may_teach & ~is_known, SAMPLE_LINES)

    def _misfits(self, lines: Lines, may_teach: Flags, read_by: dict[str, Flags]) -> list[bytes]:
        is_known, is_extensible = _known_rows(lines, read_by)
        is_misfit = np.where(
            is_known,
            is_extensible & (lines.fit == Fit.BROKEN),
            (lines.fit != Fit.WHOLE) & (lines.fit != Fit.CUT),
        )
        return _texts(lines, may_teach & is_misfit, _MISFITS_STUDIED)

    def _usual_fields(self, read_by: dict[str, Flags]) -> set[Field]:
        """Return what the input's requests have, if a known layout reads them."""
        has_known = any(
            "$" not in name for name in {*read_by, *self._lines_read} - {ERROR_LOG, "json"}
        )
        return {Field.METHOD, Field.STATUS} if has_known else set()

    def _count(self, name: str, rows: Flags) -> None:
        if count := int(np.count_nonzero(rows)):
            self._lines_read[name] += count


def _known_rows(lines: Lines, read_by: dict[str, Flags]) -> tuple[Flags, Flags]:
    """Return the lines that a layout of the catalog has read, and those that may hold more."""
    is_known, is_extensible = np.zeros((2, len(lines)), np.bool_)
    for name, rows in read_by.items():
        is_known |= rows & ("$" not in name)
        is_extensible |= rows & (name in EXTENSIBLE)
    return is_known, is_extensible


def _texts(lines: Lines, rows: Flags, most: int) -> list[bytes]:
    return [lines.text(row) for row in spread(np.flatnonzero(rows), most)]


@cache
def _matcher(layout: Layout) -> LineMatcher:
    return LineMatcher(layout.template, layout.escaping)
