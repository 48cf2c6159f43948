"""The field of each key of JSON records or `key=value` pairs, learned as the keys appear."""

import re
from collections.abc import Mapping
from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from urlsift.featurizer.kernels.texts import Integers, as_buffers, from_buffers
from urlsift.service.logs.fields.values import unescape
from urlsift.service.logs.inference.choice import URL_FIELDS, Choice
from urlsift.service.logs.inference.choosing import choose
from urlsift.service.logs.inference.column import Column
from urlsift.service.logs.inference.layouts import SAMPLE_LINES
from urlsift.service.logs.inference.names import KNOWN_ENDING, spelled
from urlsift.service.logs.matchers.catalog import NAMES, VARIABLES
from urlsift.service.logs.matchers.keys import KeyMatcher, Syntax
from urlsift.service.logs.text.lines import Escaping, Field, Flags, Lines, Spans, spread

MAX_KEYS = 1000
_MAX_VALUE_BYTES = 2048
_ROUNDS = 3  # Each takes its sample from the records that still have a key that is new.
_FREE_STUDIES, _BLOCKS_A_STUDY = 12, 8  # Clients can make up keys without end, as header names.
_NOT_JUDGED = (Field.LOGGER, Field.SOURCE, Field.LABEL, Field.FAMILY)
_NAMEABLE = re.compile(r"[\w.@:()-]+", re.ASCII)


class KeyLearner:
    """`given` are the keys that the user has named, with None for those to pass over."""

    def __init__(self, syntax: Syntax, given: Mapping[str, Field | None]) -> None:
        self.choice = Choice()
        self._syntax = syntax
        self._given = given
        self._columns: dict[str, Column] = {}
        self._seen: dict[str, Field | None] = {}
        self._rows = 0
        self._credit = float(_FREE_STUDIES)

    def claim(self, lines: Lines, spans: Spans, chosen: Flags) -> None:
        """Fill in the fields of the chosen lines from the keys in their `spans`."""
        if not len(rows := np.flatnonzero(chosen)):
            return
        self._credit += 1 / _BLOCKS_A_STUDY
        if self._rows < SAMPLE_LINES:
            self._study(lines, spans, rows)
        before = lines.fields[: Field.STAMP].copy() if self._syntax is Syntax.PAIRS else 0
        for round_number in range(_ROUNDS + 1):
            is_new = self._matcher.claim(lines, spans, rows)
            if not is_new.any() or self._credit < 1 or round_number == _ROUNDS:
                break
            self._credit -= 1
            self._study(lines, spans, np.flatnonzero(is_new))
            np.copyto(lines.fields[: Field.STAMP], before, where=chosen)
        if self._syntax is Syntax.JSON:
            is_cloudfront = any(spelled(key).startswith("x_edge_") for key in self._columns)
            lines.escaping[rows] = Escaping.JSON_PERCENT if is_cloudfront else Escaping.JSON
        if self.choice.lacks_slash:
            _add_slashes(lines, chosen & lines.has(Field.METHOD))
        if self.choice.first(Field.STATUS, Field.METHOD) and self.choice.has_origin():
            lines.adds_origin[rows] = True

    def assignments(self) -> str:
        """Return what was learned beyond the catalog, as `--log-format` takes it."""
        learned = {
            column.name: field
            for field, columns in self.choice.columns.items()
            for column in columns
            if NAMES.get(spelled(column.name)) is not field and _NAMEABLE.fullmatch(column.name)
            if not (self.choice.lacks_slash and field is Field.PATH)  # A name cannot say that.
        }
        return assignments({**learned, **self._given})

    def has_parsed_query(self) -> bool:
        """Whether the records have a query only as an object, from which no URL can be rebuilt."""
        urls = [column for field in URL_FIELDS for column in self.choice.columns.get(field, [])]
        if not urls or any("?" in value for url in urls for value in url.values.values()):
            return False
        is_parsed = any(re.search(r"(?i)(?:^|\.)query\w*\.", key) for key in self._columns)
        return is_parsed and Field.QUERY not in self.choice.columns

    @cached_property
    def _matcher(self) -> KeyMatcher:
        return KeyMatcher(self._syntax, self._seen, NAMES)

    def _study(self, lines: Lines, spans: Spans, rows: Integers) -> None:
        rows = spread(rows, SAMPLE_LINES)
        numbers = {row: self._rows + index for index, row in enumerate(rows.tolist())}
        self._rows += len(rows)
        for row, key, value in self._matcher.values(lines, spans, rows):
            if key in self._columns or len(self._columns) < MAX_KEYS:
                values = self._columns.setdefault(key, Column(key)).values
                if len(values) < 2 * SAMPLE_LINES:
                    text = value[:_MAX_VALUE_BYTES].decode("latin-1").replace("\\/", "/")
                    values.setdefault(numbers[row], text)
        given = {spelled(key): field for key, field in self._given.items()}
        self.choice = choose([c for key, c in self._columns.items() if spelled(key) not in given])
        self.choice.doubts = {
            f: c for f, c in self.choice.doubts.items() if f not in given.values()
        }
        seen = self._seen = dict(self._given)
        for field, columns in self.choice.columns.items():
            is_given = field in given.values()
            seen |= {
                c.name: field for c in columns if not is_given or c.strength(field) >= KNOWN_ENDING
            }
        for key, column in self._columns.items():
            others = (field for field in _NOT_JUDGED if column.strength(field) >= KNOWN_ENDING)
            seen.setdefault(key, next(others, None))
        del self._matcher


def _add_slashes(lines: Lines, rows: Flags) -> None:
    before = lines.fields[Field.PATH].copy()
    paths = from_buffers(*unescape(lines.data, before, np.zeros_like(lines.escaping)))
    slashed = pc.binary_join_element_wise(b"/", paths, b"")
    lines.put(Field.PATH, *as_buffers(pc.if_else(pc.starts_with(paths, "/"), paths, slashed)))
    np.copyto(lines.fields[Field.PATH], before, where=~rows)


def assignments(fields: Mapping[str, Field | None]) -> str:
    """Return `who=$remote_addr s=$status`, as `--log-format` takes it."""
    named = {key: "other" if f is None else VARIABLES.get(f) for key, f in fields.items()}
    return " ".join(f"{key}=${variable}" for key, variable in named.items() if variable)
