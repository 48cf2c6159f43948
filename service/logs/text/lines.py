"""A block of lines, and where each field lies in each of them."""

from dataclasses import dataclass
from enum import IntEnum, auto
from typing import Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from urlsift.featurizer.kernels.alphabet import SPACE
from urlsift.featurizer.kernels.jit import kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.service.logs.text.blocks import MAX_LINE_BYTES

Flags: TypeAlias = NDArray[np.bool_]
# `[0]` has the starts and `[1]` the ends, one per line. An empty span is a missing value.
Spans: TypeAlias = Integers

TAB, NEWLINE, RETURN, COMMA, DASH, NINE = b"\t\n\r,-9"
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
    LABEL = auto()
    FAMILY = auto()


class Escaping(IntEnum):
    """How a log writes the bytes that would break its own syntax."""

    NONE = 0
    BACKSLASH = auto()  # nginx, Apache and JSON: \x22, \" or \u0022.
    HASH = auto()  # HAProxy: #22.
    PERCENT = auto()  # CloudFront: %22.
    QUOTES = auto()  # CSV: "" inside a quoted cell.


@dataclass
class Lines:
    """The lines of a block. Matchers claim the ones they understand and fill in `fields`."""

    data: Bytes
    bounds: Spans
    fields: Integers  # The spans of each `Field`.
    claimed: Flags
    ignored: Flags  # Headers and continuations, which are neither requests nor skipped.
    escaping: NDArray[np.uint8]
    adds_origin: Flags  # The log puts scheme and host in front of the URL that was sent.
    cut: int = 0  # How many lines were longer than the limit.

    @classmethod
    def at(cls, data: Bytes, bounds: Spans) -> Self:
        """Return unclaimed lines at the given places."""
        count = bounds.shape[1]
        return cls(
            data,
            bounds,
            fields=np.zeros((len(Field), 2, count), np.int64),
            claimed=np.zeros(count, np.bool_),
            ignored=np.zeros(count, np.bool_),
            escaping=np.zeros(count, np.uint8),
            adds_origin=np.zeros(count, np.bool_),
        )

    @classmethod
    def split(cls, text: bytes) -> Self:
        """Return the lines of `text` that are not blank, without line ends or byte order marks."""
        data = np.frombuffer(bytearray(text), np.uint8)
        bounds, cut = _line_bounds(data, np.append(np.flatnonzero(data == NEWLINE), len(data)))
        lines = cls.at(data, bounds)
        lines.cut = cut
        return lines

    def __len__(self) -> int:
        return len(self.claimed)

    def text(self, row: int) -> bytes:
        """Return one line."""
        return self.data[self.bounds[0, row] : self.bounds[1, row]].tobytes()

    def first_bytes(self) -> Bytes:
        """Return the first byte of each line."""
        first: Bytes = self.data.take(self.bounds[0], mode="clip")
        return first

    def has(self, field: Field) -> Flags:
        """Return which lines have a value for `field`."""
        present: Flags = self.fields[field, 1] > self.fields[field, 0]
        return present


@kernel
def _line_bounds(data: Bytes, line_ends: Integers) -> tuple[Spans, int]:
    bounds = np.empty((2, len(line_ends)), np.int64)
    count = cut = following = 0
    for end in line_ends:
        start, following = following, end + 1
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
