"""Requests from the body that a log shipper posts."""

from collections.abc import Iterator

import pyarrow as pa

from urlsift.service.core.errors import UserError
from urlsift.service.logs.formats.access_logs import AccessLog
from urlsift.service.logs.formats.base import Format, Reading, UrlList
from urlsift.service.logs.formats.recognition import named_format
from urlsift.service.logs.reader import records_in
from urlsift.service.logs.text import blocks
from urlsift.service.logs.text.json_documents import one_record_a_line

MAX_INFLATED_BYTES = 64 * 2**20
MAX_LINES = 500_000
LINE_WEIGHT_BYTES = 100  # What a request costs beyond its text.


class BodyTooLargeError(UserError):
    """The body holds more than one batch may."""


def read_body(body: bytes, log_format: str | None, reading: Reading) -> pa.RecordBatch:
    """Return the requests in a body, which may be gzipped. Call `weigh` on it first."""
    named = named_format(log_format) if log_format else None
    try:
        batches = _read(body, named, reading)
    except blocks.ContentError:
        # A shipper's batch may hold nothing but a server's other messages. It is not malformed.
        if named or not next(_chunks(body)).lstrip().startswith((b"{", b"[")):
            raise
        batches = _read(body, AccessLog(), reading)
    return pa.concat_batches(batches or [UrlList().read(b"", reading)])


def _read(body: bytes, log_format: Format | None, reading: Reading) -> list[pa.RecordBatch]:
    records = records_in(_chunks(body), log_format)
    return [found.read(block.text, reading) for found, block in records]


def weigh(body: bytes) -> int:
    """Return the work that a body is, in bytes. It is not kept, so a bomb costs one block."""
    size = lines = 0

    def measured() -> Iterator[bytes]:
        nonlocal size
        for chunk in _chunks(body):
            size += len(chunk)
            if size > MAX_INFLATED_BYTES:
                raise BodyTooLargeError(f"inflates to more than {MAX_INFLATED_BYTES // 2**20} MiB")
            yield chunk

    for chunk in one_record_a_line(blocks.with_line_feeds(measured())):
        lines += chunk.count(b"\n")
        if lines > MAX_LINES:
            raise BodyTooLargeError(f"has more than {MAX_LINES:,} lines")
    return size + lines * LINE_WEIGHT_BYTES


def _chunks(body: bytes) -> Iterator[bytes]:
    starts = range(0, len(body), blocks.BLOCK_BYTES)
    return blocks.uncompressed(body[start : start + blocks.BLOCK_BYTES] for start in starts)
