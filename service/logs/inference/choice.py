"""The columns of a sample, as they are handed out to fields one by one."""

import re
from collections.abc import Sequence

from urlsift.service.logs.inference import looks
from urlsift.service.logs.inference.column import FEW_ROWS, Column
from urlsift.service.logs.inference.names import HINTED, KNOWN, UNNAMED, strengths
from urlsift.service.logs.text.lines import Field

URL_FIELDS = (Field.URL, Field.PATH, Field.REQUEST)
_ANYTHING = re.compile(".*", re.DOTALL)
_CLIENTS_OWN = {Field.USER_AGENT, Field.REFERER, Field.QUERY}  # They may look like any field.


class Choice:
    def __init__(self, columns: Sequence[Column] = ()) -> None:
        self.columns: dict[Field, list[Column]] = {}  # Best first.
        self.doubts: dict[Field, Column] = {}
        self.lacks_slash = False  # The log leaves out the slash with which a path begins.
        self.free = list(columns)
        self.rows = len({row for column in columns for row in column.values})
        self._at = {column.place: column for column in columns if column.place is not None}

    def first(self, *fields: Field) -> Column | None:
        """Return the best column of the first of these fields that has one."""
        return next((self.columns[field][0] for field in fields if field in self.columns), None)

    def has_origin(self) -> bool:
        """Whether the log puts a host before the URL, as few clients do."""
        column = self.first(*URL_FIELDS)
        if column is None or not column.mostly(looks.WITH_ORIGIN):
            return False
        could_be_sent = any("http://" in value[:30] for value in column.values.values())
        return not could_be_sent or len(column.values) >= FEW_ROWS

    def named(self, field: Field, look: re.Pattern[str] = _ANYTHING) -> list[Column]:
        """Return the free columns whose names point to the field and whose values bear it out."""
        found = [c for c in self.free if c.strength(field) >= HINTED and c.mostly(look)]
        # What never changes, or lies deep, more likely describes the server.
        return sorted(found, key=lambda c: (-c.strength(field), c.variety() == 1, c.depth))

    def unnamed(self, field: Field, look: re.Pattern[str] = _ANYTHING) -> list[Column]:
        """Return the free columns that look so, and whose names say nothing against the field."""
        return [
            column
            for column in self.free
            if column.strength(field) == UNNAMED
            and all(column.strength(other) < HINTED for other in _CLIENTS_OWN - {field})
            and column.mostly(look)
        ]

    def known_keys(self, field: Field) -> list[Column]:
        """Return the free keys or headings that the catalog has, whatever their values."""
        return [c for c in self.named(field) if c.place is None and c.strength(field) >= KNOWN]

    def beside_url(self, field: Field, look: re.Pattern[str]) -> list[Column]:
        """Return the known keys in the object that holds the URL. They describe that request."""
        url = self.first(*URL_FIELDS)
        if url is None or not url.parent:
            return []
        strength = {
            column: strengths(column.name.removeprefix(f"{url.parent}."))[field]
            for column in self.free
            if column.parent == url.parent and column.mostly(look)
        }
        return sorted((c for c in strength if strength[c] >= KNOWN), key=lambda c: -strength[c])

    def beside(self, column: Column, step: int) -> Column | None:
        """Return the column that stands so many places after another in a line of text."""
        return None if column.place is None else self._at.get(column.place + step)

    def take(self, field: Field, columns: list[Column], *, is_doubtful: bool = False) -> bool:
        """Give the columns to the field, and return whether there were any."""
        if columns:
            self.columns.setdefault(field, []).extend(dict.fromkeys(columns))
            self.free = [column for column in self.free if column not in columns]
            if is_doubtful:
                self.doubts[field] = columns[0]
        return bool(columns)
