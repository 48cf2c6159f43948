"""A block of lines, and where each field lies in each of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import SPACE
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.featurizer.kernels.wide import find_either
from urlsift.service.logs.text.blocks import MAX_LINE_BYTES

Flags: TypeAlias = NDArray[np.bool_]
# `[0]` has the starts and `[1]` the ends, one per line. An empty span is a missing value.
Spans: TypeAlias = Integers

TAB, NEWLINE, RETURN, APOSTROPHE, COMMA, DASH, NINE = b"\t\n\r',-9"
OPEN_BRACKET, CLOSE_BRACKET, UNDERSCORE, OPEN_OBJECT, CLOSE_OBJECT = b"[]_{}"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
_MARK = tuple(BYTE_ORDER_MARK)


class Field(IntEnum):
    """What a log can say about a request."""

    URL = 0  # Path and query together.
    REQUEST = auto()  # The request line: method, URL and protocol.
    PATH = auto()
    QUERY = auto()
    METHOD = auto()
    HOST = auto()
    CLIENT = auto()
    FORWARDED_FOR = auto()
    DATE = auto()  # Only where the time of day is logged apart.
    TIME = auto()
    STATUS = auto()
    BYTES = auto()
    USER_AGENT = auto()
    REFERER = auto()
    MESSAGE = auto()  # Another log line, wrapped by Docker or a shipper.
    PAIRS = auto()  # The part of the line that is `key=value` pairs.
    LOGGER = auto()  # The part of the server that wrote the record.
    SOURCE = auto()  # The file from which a shipper took the line.
    LABEL = auto()
    FAMILY = auto()
    STAMP = auto()  # When a wrapper got the line. It stands in for a missing time.


class Fit(IntEnum):
    """How well a line fits the layout that has read it."""

    NONE = 0
    BROKEN = auto()  # After its URL it departs from the layout, so later fields are missing.
    CUT = auto()  # It stops in the middle of a value.
    SHORT = auto()  # It stops after a value.
    LOOSE = auto()  # It has more than the layout: further fields, or quotes.
    WHOLE = auto()


class Escaping(IntEnum):
    """How a log writes the bytes that would break its own syntax."""

    NONE = 0
    BACKSLASH = auto()  # nginx and Apache: \x22 or \". Many servers copy their layout but not this.
    JSON = auto()  # \u0022 too.
    HASH = auto()  # HAProxy: #22.
    PERCENT = auto()  # CloudFront: %22.
    JSON_PERCENT = auto()  # CloudFront's, inside JSON's.
    QUOTES = auto()  # CSV: "" inside a quoted cell.


@dataclass
class Lines:
    """The lines of a block. Matchers claim the ones they understand and fill in `fields`."""

    data: Bytes
    bounds: Spans
    fields: Integers  # The spans of each `Field`.
    fit: NDArray[np.uint8]
    ignored: Flags  # Headers and continuations, which are neither requests nor skipped.
    repeats: Flags  # Error entries for a request that has an access entry too.
    escaping: NDArray[np.uint8]
    adds_origin: Flags  # The log puts scheme and host in front of the URL that was sent.
    too_long: int = 0  # How many lines were longer than the limit.

    @classmethod
    def at(cls, data: Bytes, bounds: Spans) -> Self:
        """Return unclaimed lines at the given places."""
        count = bounds.shape[1]
        return cls(
            data,
            bounds,
            fields=np.zeros((len(Field), 2, count), np.int64),
            fit=np.zeros(count, np.uint8),
            ignored=np.zeros(count, np.bool_),
            repeats=np.zeros(count, np.bool_),
            escaping=np.zeros(count, np.uint8),
            adds_origin=np.zeros(count, np.bool_),
        )

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> Self:
        """Return a line for each text."""
        offsets = np.cumsum([0, *map(len, texts)])
        data = np.frombuffer(bytearray(b"".join(texts)), np.uint8)
        return cls.at(data, np.stack([offsets[:-1], offsets[1:]]))

    @classmethod
    def split(cls, text: bytes) -> Self:
        """Return the lines of `text` that are not blank, without line ends or byte order marks."""
        data = np.frombuffer(bytearray(text), np.uint8)
        bounds, cut = _line_bounds(data)
        lines = cls.at(data, bounds)
        lines.too_long = cut
        return lines

    def __len__(self) -> int:
        return len(self.fit)

    def text(self, row: int) -> bytes:
        """Return one line."""
        return self.data[self.bounds[0, row] : self.bounds[1, row]].tobytes()

    def append(self, data: Bytes) -> int:
        """Add text for spans to point to, and return where it begins."""
        self.data = np.concatenate([self.data, data])
        return len(self.data) - len(data)

    def put(self, field: Field, offsets: Integers, data: Bytes) -> None:
        """Give a field texts that lie outside the lines, one for each."""
        self.fields[field] = np.stack([offsets[:-1], offsets[1:]]) + self.append(data)

    def unclaimed(self) -> Flags:
        """Return which lines no matcher has read."""
        unclaimed: Flags = self.fit == Fit.NONE.value
        return unclaimed

    def release(self, rows: Flags) -> None:
        """Forget what was found in some lines, so that they can be matched again."""
        np.copyto(self.fields[: Field.STAMP], 0, where=rows)
        self.fit[rows], self.adds_origin[rows] = Fit.NONE, False

    def drop_trailing_blanks(self) -> None:
        """Leave out the spaces and tabs at the ends of the lines."""
        ends = self.bounds[1]
        for row in np.flatnonzero(np.isin(self.data[ends - 1], (SPACE, TAB))).tolist():
            ends[row] = self.bounds[0, row] + len(self.text(row).rstrip(b" \t"))

    def first_bytes(self) -> Bytes:
        """Return the first byte of each line."""
        first: Bytes = self.data.take(self.bounds[0], mode="clip")
        return first

    def has(self, field: Field) -> Flags:
        """Return which lines have a value for `field`."""
        present: Flags = self.fields[field, 1] > self.fields[field, 0]
        return present


def spread(rows: Integers, most: int) -> Integers:
    """Return at most so many of the rows, from all over them."""
    return rows if len(rows) <= most else rows[np.linspace(0, len(rows) - 1, most).astype(np.int64)]


@inline
def find(data: Bytes, at: int, end: int, byte: int) -> int:
    """Return where `byte` next stands, or `end`."""
    return find_either(data, at, end, byte, byte)


@kernel
def _line_bounds(data: Bytes) -> tuple[Spans, int]:
    bounds = np.empty((2, 1024), np.int64)
    count = cut = following = 0
    while following < len(data):
        start, end = following, find(data, following, len(data), NEWLINE)
        following = end + 1
        if count == bounds.shape[1]:
            bounds = np.concatenate((bounds, bounds), axis=1)
        if end - start >= 3 and (data[start], data[start + 1], data[start + 2]) == _MARK:
            start += 3
        # After copytruncate, a writer that does not append leaves a run of NULs.
        while start < end and data[start] == 0:
            start += 1
        if end > start and data[end - 1] == RETURN:
            end -= 1
        visible = start
        while visible < end and data[visible] in (SPACE, TAB, RETURN):
            visible += 1
        if visible < end:
            cut += end - start > MAX_LINE_BYTES
            bounds[0, count], bounds[1, count] = start, min(end, start + MAX_LINE_BYTES)
            count += 1
    return bounds[:, :count].copy(), cut
