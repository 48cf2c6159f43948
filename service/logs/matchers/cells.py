"""Lines split into the cells that a header names."""

from collections.abc import Mapping

import numpy as np

from urlsift.featurizer.kernels.alphabet import QUOTE, SPACE
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.service.logs.text.blocks import MAX_LINE_BYTES
from urlsift.service.logs.text.lines import (
    NEWLINE,
    RETURN,
    TAB,
    Escaping,
    Field,
    Fit,
    Flags,
    Lines,
    Spans,
)

_URL_FIELDS = (Field.URL, Field.REQUEST, Field.QUERY, Field.PATH, Field.MESSAGE)


class Columns:
    """Which cell holds which field."""

    def __init__(
        self, width: int, cell_of: Mapping[Field, int], separator: str, escaping: Escaping
    ) -> None:
        self.cell_of = cell_of
        self._width = width
        self._separator = ord(separator)
        self._escaping = escaping

    @property
    def has_url(self) -> bool:
        """Whether the header names a URL."""
        return any(field in self.cell_of for field in (Field.URL, Field.REQUEST, Field.PATH))

    def claim(self, lines: Lines, first: int, last: int) -> None:
        """Fill in the fields of the lines from `first` up to `last`."""
        url_cell = next((self.cell_of[field] for field in _URL_FIELDS if field in self.cell_of), 0)
        layout = (self._separator, self._width, url_cell, int(self._escaping == Escaping.QUOTES))
        cells = np.array(list(self.cell_of.items()), np.int64).reshape(-1, 2)
        _split_cells(
            lines.data, lines.bounds, first, last, layout, cells, lines.fields, lines.ignored
        )
        lines.fit[first:last] = Fit.WHOLE
        lines.escaping[first:last] = self._escaping


@kernel
def _split_cells(
    data: Bytes,
    bounds: Spans,
    first: int,
    last: int,
    layout: tuple[int, int, int, int],
    cells: Integers,
    fields: Integers,
    ignored: Flags,
) -> None:
    """Split lines into cells. Separators beyond the header's are taken to be part of the URL."""
    separator, width, url_cell, has_quotes = layout
    starts = np.empty(min(len(data), MAX_LINE_BYTES) + 3, np.int64)
    row = first
    while row < last:
        record, at, count, is_empty = row, bounds[0, row], 0, True
        while at <= bounds[1, row] and count < len(starts) - 1:
            starts[count] = at
            count += 1
            if has_quotes:
                at = _after_spaces(data, at, bounds[1, row])
                # A tab-separated file is often written with no quoting at all.
                reach = bounds[1, row if separator == TAB else last - 1]
                at = _after_quotes(data, at, reach, separator)
            while at > bounds[1, row]:
                row += 1
                ignored[row] = True
            while at < bounds[1, row] and data[np.uint64(at)] != separator:
                at += 1
            is_empty &= at == starts[count - 1]
            at += 1
        starts[count] = at
        ignored[record] |= is_empty
        surplus = count - width if count > width and data[starts[url_cell]] != QUOTE else 0
        for field, cell in cells:
            if cell < count:
                start = starts[cell + (surplus if cell > url_cell else 0)]
                end = starts[cell + (surplus if cell >= url_cell else 0) + 1] - 1
                fields[field, 0, record] = _after_spaces(data, start, end)
                fields[field, 1, record] = end
        row += 1


@inline
def _after_spaces(data: Bytes, at: int, end: int) -> int:
    while at < end and data[at] == SPACE:
        at += 1
    return at


@inline
def _after_quotes(data: Bytes, start: int, end: int, separator: int) -> int:
    """Return the end of the quoted cell at `start`, or `start` if it is not properly quoted."""
    if start == end or data[start] != QUOTE:
        return start
    at = start + 1
    while at < end:
        if data[at] != QUOTE:
            at += 1
        elif at + 1 < end and data[at + 1] == QUOTE:
            at += 2
        elif at + 1 == end or data[at + 1] == separator or data[at + 1] in (RETURN, NEWLINE):
            return at + 1
        else:
            break
    return start
