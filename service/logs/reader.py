"""Requests from files, whatever their format."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pyarrow as pa

from urlsift.service.core.errors import UserError
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.logs.formats import Format, Reading
from urlsift.service.logs.formats.access_logs import AccessLog
from urlsift.service.logs.formats.base import UrlList
from urlsift.service.logs.formats.parquet import BATCH_ROWS, Columnar, is_parquet, parquet_batches
from urlsift.service.logs.formats.recognition import (
    UnknownFormatError,
    named_fields,
    named_format,
    recognise,
)
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.sites import log_name, with_host
from urlsift.service.logs.tally import Tally
from urlsift.service.logs.text import blocks
from urlsift.service.logs.text.blocks import Block
from urlsift.service.logs.text.json_documents import one_record_a_line
from urlsift.service.logs.text.lines import BYTE_ORDER_MARK

URLS_THAT_PROVE_A_LIST = 50
_BLANK = re.compile(rb"(%s)?\s*" % BYTE_ORDER_MARK)

# Blocks of whole records, each with the format that reads it.
Records: TypeAlias = Iterator[tuple[Format, Block]]


@dataclass(frozen=True)
class ReadOptions:
    """What the user may say about an input."""

    log_format: str | None = None  # A name, or an nginx log_format. By default it is recognised.
    trusted_proxies: Sequence[str] | None = None
    site: str | None = None  # The host of the requests that name none.
    keep_apart: bool = False  # Without one, different logs are taken for different sites.


def check_files(paths: Sequence[Path]) -> None:
    """Report at once a file that cannot be read, or files that are all empty. Pipes are left."""
    blocks.total_bytes(paths)
    files = [path for path in paths if path != blocks.STANDARD_INPUT and path.is_file()]
    empty = [blocks.display_name(path) for path in files if _is_empty(path)]
    if len(empty) == len(paths):
        raise nothing_read(paths, Tally(empty_files=empty))


def read_requests(
    paths: Sequence[Path], options: ReadOptions, tally: Tally
) -> Iterator[pa.RecordBatch]:
    """Yield the requests in the files, in order, as batches that are never empty."""
    reading = Reading(tally, TrustedProxies(options.trusted_proxies or ()))
    names = {path: log_name(path.absolute()) for path in paths}
    keeps_apart = options.keep_apart and not options.site and len(set(names.values())) > 1
    for path, batch in read_batches(paths, options.log_format, reading):
        name = names[path] if keeps_apart and batch["host"].null_count == len(batch) else None
        if name and name not in tally.sites:
            tally.sites.append(name)
        yield with_host(batch, options.site or name)


def table_requests(table: pa.Table, options: ReadOptions, tally: Tally) -> Iterator[pa.RecordBatch]:
    """Yield the requests in a table that is in memory, as if it were a Parquet file."""
    reading = Reading(tally, TrustedProxies(options.trusted_proxies or ()))
    log_format = Columnar(named_fields(options.log_format or ""))
    for rows in table.to_batches(BATCH_ROWS):
        if len(batch := log_format.requests_of(rows, reading)):
            yield with_host(batch, options.site)


def read_attacks(paths: Sequence[Path], options: ReadOptions, tally: Tally) -> pa.Table:
    """Return every request in the files, but of an audit log only those that a rule flagged."""
    batches = read_batches(paths, options.log_format, Reading(tally, flagged_only=True))
    return pa.Table.from_batches((batch for _, batch in batches), REQUEST_SCHEMA)


def read_batches(
    paths: Sequence[Path], log_format: str | None, reading: Reading
) -> Iterator[tuple[Path, pa.RecordBatch]]:
    """Yield what `reading` asks for. It is an error if the files hold no request at all."""
    blocks.total_bytes(paths)  # A missing file is reported before any work is done.
    before = reading.tally.requests
    columnar = Columnar(named_fields(log_format or ""))
    for path in paths:
        if is_parquet(path):
            with blocks.naming_errors(path):
                batches = (
                    columnar.requests_of(rows, reading)
                    for rows in parquet_batches(path, reading.tally)
                )
                yield from ((path, batch) for batch in batches if len(batch))
            continue
        with open_records(path, log_format, reading.tally) as records:
            batches = (found.read(block.text, reading) for found, block in records)
            yield from ((path, batch) for batch in batches if len(batch))
    if reading.tally.requests == before:
        raise nothing_read(paths, reading.tally)


@contextmanager
def open_records(path: Path, log_format: str | None, tally: Tally) -> Iterator[Records]:
    """Open a file as records. Errors in reading them name the file."""
    named = named_format(log_format) if log_format else None
    with blocks.open_log(path) as file, blocks.naming_errors(path):
        chunks = blocks.uncompressed(tally.count_bytes(blocks.read_chunks(file)))
        yield _noting_if_empty(records_in(chunks, named), path, tally)


def records_in(chunks: Iterable[bytes], log_format: Format | None) -> Records:
    """Yield the records of a whole input."""
    chunks = blocks.with_line_feeds(chunks)
    could_be_json = log_format is None or log_format.name not in ("urls", "csv")
    lines = blocks.whole_lines(one_record_a_line(chunks) if could_be_json else chunks)
    return whole_records(lines, log_format)


def whole_records(
    lines: Iterable[Block], log_format: Format | None, *, finished: bool = True
) -> Records:
    """Hold lines back until their format is known and their last record is complete."""
    held, end = b"", 0
    unproven_urls = 0 if log_format else URLS_THAT_PROVE_A_LIST
    for text, end in lines:
        held += text
        if _BLANK.fullmatch(held):
            held = b""
            continue
        if log_format is None:
            log_format = recognise(held)
        elif isinstance(log_format, UrlList) and unproven_urls > 0:
            # A server's first messages, alone in a slow pipe, can pass for a list of URLs.
            later = recognise(held)
            log_format = later if isinstance(later, AccessLog) else log_format
        unproven_urls -= (
            text.count(b"\n") if isinstance(log_format, UrlList) and unproven_urls > 0 else 0
        )
        if log_format is None and len(held) >= blocks.BLOCK_BYTES:
            break
        if log_format and (size := log_format.whole_records(held)):
            yield log_format, Block(held[:size], end - (len(held) - size))
            held = held[size:]
    if held and log_format is None:
        raise UnknownFormatError(held)
    if held and log_format and finished:
        yield log_format, Block(held, end)


def nothing_read(paths: Sequence[Path], tally: Tally) -> UserError:
    """Return the error for inputs without a single request."""
    name = blocks.display_name(paths[0]) if len(paths) == 1 else "each of the files"
    if len(tally.empty_files) == len(paths):
        return UserError(f"{name} is empty")
    return UserError(" ".join([f"{name} holds no request.", *tally.problems()]))


def _is_empty(path: Path) -> bool:
    with blocks.open_log(path) as file, blocks.naming_errors(path):
        return all(map(_BLANK.fullmatch, blocks.uncompressed(blocks.read_chunks(file))))


def _noting_if_empty(records: Records, path: Path, tally: Tally) -> Records:
    if first := next(records, None):
        yield first
        yield from records
    else:
        tally.empty_files.append(blocks.display_name(path))
