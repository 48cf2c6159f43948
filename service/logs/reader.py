"""Requests from files, whatever their format."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from urlsift.service.errors import UserError
from urlsift.service.logs import blocks
from urlsift.service.logs.blocks import Block
from urlsift.service.logs.formats import Format
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.recognition import EXPECTED, named_format, recognise
from urlsift.service.logs.tally import Tally, quote_line
from urlsift.service.records import REQUEST_SCHEMA


@dataclass(frozen=True)
class ReadOptions:
    """What the user may say about an input."""

    log_format: str | None = None  # A name, or an nginx log_format. By default it is recognised.
    trusted_proxies: Sequence[str] | None = None


def read_requests(
    paths: Sequence[Path], options: ReadOptions, tally: Tally
) -> Iterator[pa.RecordBatch]:
    """Yield the requests in the files, in order, as batches that are never empty."""
    blocks.total_bytes(paths)  # A missing file is reported before any work is done.
    proxies = TrustedProxies(options.trusted_proxies or ())
    before = tally.requests
    for path in paths:
        for log_format, block in read_records(path, options.log_format, tally):
            if batch := log_format.read(block.text, proxies, tally):
                tally.requests += len(batch)
                yield batch
    if tally.requests == before:
        raise nothing_read(paths, tally)


def read_attacks(paths: Sequence[Path], options: ReadOptions, tally: Tally) -> pa.Table:
    """Return the known attacks in the files."""
    return pa.Table.from_batches(read_requests(paths, options, tally), REQUEST_SCHEMA)


def read_records(
    path: Path, log_format: str | None, tally: Tally
) -> Iterator[tuple[Format, Block]]:
    """Yield a file in blocks of whole records, each with the format that reads it."""
    named = named_format(log_format) if log_format else None
    is_empty = True
    with blocks.open_log(path) as file:
        chunks = blocks.uncompressed(_counted(blocks.read_chunks(file), tally))
        try:
            for records in whole_records(blocks.whole_lines(chunks), named):
                is_empty = False
                yield records
        except UserError as error:
            raise UserError(f"{display_name(path)}: {error}") from error
    if is_empty:
        tally.empty_files.append(display_name(path))


def whole_records(
    lines: Iterable[Block], log_format: Format | None
) -> Iterator[tuple[Format, Block]]:
    """Hold lines back until their format is known and their last record is complete."""
    held, end = b"", 0
    for text, end in lines:
        held += text
        if held.isspace() or held == b"\xef\xbb\xbf":
            held = b""
            continue
        log_format = log_format or recognise(held)
        if log_format is None:
            if len(held) >= blocks.BLOCK_BYTES:
                raise _unknown_format(held)
        elif size := log_format.whole_records(held):
            yield log_format, Block(held[:size], end - (len(held) - size))
            held = held[size:]
    if held:
        if log_format is None:
            raise _unknown_format(held)
        yield log_format, Block(held, end)


def nothing_read(paths: Sequence[Path], tally: Tally) -> UserError:
    """Return the error for inputs without a single request."""
    name = display_name(paths[0]) if len(paths) == 1 else "every file"
    if len(tally.empty_files) == len(paths):
        return UserError(f"{name} is empty")
    name = name if len(paths) == 1 else "the files"
    return UserError(" ".join([f"found no request in {name}.", *tally.notes()]))


def display_name(path: Path) -> str:
    """Return what to call an input in a message."""
    return "standard input" if path == blocks.STANDARD_INPUT else str(path)


def _unknown_format(text: bytes) -> UserError:
    first_line = text.lstrip().partition(b"\n")[0]
    return UserError(
        f"unknown format. Expected {EXPECTED}, in UTF-8; --log-format names any other."
        f" It begins: {quote_line(first_line)}"
    )


def _counted(chunks: Iterable[bytes], tally: Tally) -> Iterator[bytes]:
    for chunk in chunks:
        tally.bytes_done += len(chunk)
        yield chunk
