"""Files, pipes and gzip streams as blocks of whole lines."""

import codecs
import itertools
import os
import select
import stat
import sys
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import NamedTuple

from urlsift.service.core.errors import UserError
from urlsift.service.core.text import printable

STANDARD_INPUT = Path("-")
BLOCK_BYTES = 2 * 1024 * 1024
FILE_BLOCK_BYTES = 2 * BLOCK_BYTES  # Nobody waits for a file's block, and each has a fixed cost.
MAX_LINE_BYTES = 1024 * 1024
TAIL_BYTES = 1024  # A block ends as the file does there, even if its last line is too long.
PIPE_PATIENCE_SECONDS = 0.1  # How long a block waits for more from a slow pipe.
GZIP_MAGIC = b"\x1f\x8b"
UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_GZIP_WINDOW = 16 + zlib.MAX_WBITS
_INFLATE_STEP_BYTES = 64 * 1024


class ContentError(UserError):
    """The input is damaged, or in no known format."""


class Block(NamedTuple):
    """Whole lines, and how far into the uncompressed stream they reach."""

    text: bytes
    end: int


def total_bytes(paths: Sequence[Path]) -> int | None:
    """Return the size of the files together, or None if one is a pipe."""
    sizes = [_size(path) for path in paths]
    return None if None in sizes else sum(size or 0 for size in sizes)


def _size(path: Path) -> int | None:
    if path == STANDARD_INPUT:
        return None
    try:
        status = path.stat()
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    if stat.S_ISDIR(status.st_mode):
        raise UserError(f"{path} is a folder: name the log files in it, as in {path / '*'}")
    return status.st_size if stat.S_ISREG(status.st_mode) else None


def open_log(path: Path) -> FileIO:
    """Open a file, or standard input for `-`, without buffering."""
    if path == STANDARD_INPUT:
        return FileIO(sys.stdin.fileno(), closefd=False)
    try:
        return FileIO(path)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error


def display_name(path: Path) -> str:
    """Return what to call an input in a message."""
    return "standard input" if path == STANDARD_INPUT else printable(str(path))


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Put the file's name in front of what is wrong with its content."""
    try:
        yield
    except ContentError as error:
        error.args = (f"{display_name(path)}: {error}",)
        raise


def read_chunks(file: FileIO) -> Iterator[bytes]:
    """Yield the file in pieces: large ones if it is fast, and what there is if it is slow."""
    is_pipe = not stat.S_ISREG(os.fstat(file.fileno()).st_mode)
    while chunk := file.read(BLOCK_BYTES if is_pipe else FILE_BLOCK_BYTES):
        yield _top_up(chunk, file) if is_pipe else chunk


def _top_up(chunk: bytes, pipe: FileIO) -> bytes:
    pieces, size = [chunk], len(chunk)
    deadline = time.monotonic() + PIPE_PATIENCE_SECONDS
    while size < BLOCK_BYTES and (patience := deadline - time.monotonic()) > 0:
        if not select.select([pipe], [], [], patience)[0]:
            break
        if not (piece := pipe.read(BLOCK_BYTES - size)):
            break
        pieces.append(piece)
        size += len(piece)
    return b"".join(pieces)


def peek(chunks: Iterable[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """Return the first chunk, joined to the next if it is a lone byte, and all the chunks."""
    rest = filter(None, chunks)
    first = next(rest, b"")
    if len(first) == 1:
        first += next(rest, b"")
    return first, itertools.chain([first], rest)


def uncompressed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks, inflated if they are gzip, and as UTF-8 if they are marked as UTF-16."""
    first, whole = peek(chunks)
    try:
        first, whole = peek(_inflate(whole) if first.startswith(GZIP_MAGIC) else whole)
        if first.startswith(UTF16_MARKS):
            decoder = codecs.getincrementaldecoder("utf-16")(errors="replace")
            whole = (decoder.decode(chunk).encode() for chunk in whole)
        yield from whole
    except zlib.error as error:
        raise ContentError("the gzip data is damaged") from error


def _inflate(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Inflate every member. Unlike `gzip`, this holds the GIL rarely and never waits for input."""
    member = zlib.decompressobj(_GZIP_WINDOW)
    for chunk in chunks:
        block = bytearray()
        # zlib copies the input that it leaves unread, so it is given little at a time.
        for start in range(0, len(chunk), _INFLATE_STEP_BYTES):
            unread = chunk[start : start + _INFLATE_STEP_BYTES]
            while unread := unread.lstrip(b"\0") if member.eof else unread:
                if member.eof:
                    member = zlib.decompressobj(_GZIP_WINDOW)
                block += member.decompress(unread, BLOCK_BYTES - len(block))
                unread = member.unused_data if member.eof else member.unconsumed_tail
                if len(block) == BLOCK_BYTES:
                    yield bytes(block)
                    block.clear()
        yield bytes(block)
    if not member.eof:
        yield member.flush()
        raise ContentError("the gzip data is cut short")


def has_only_carriage_returns(start: bytes) -> bool:
    """Whether an input that begins so ends its lines as Excel's Macintosh CSV does."""
    return b"\n" not in start and b"\r" in start[:-1]


def with_line_feeds(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks, with line feeds if their lines end in carriage returns alone."""
    first, whole = peek(chunks)
    if has_only_carriage_returns(first):
        whole = (chunk.replace(b"\r", b"\n") for chunk in whole)
    yield from whole


def whole_lines(chunks: Iterable[bytes], *, finished: bool = True) -> Iterator[Block]:
    """Regroup chunks so that no line is split. Unless `finished`, an open last line is left."""
    position, open_line = 0, b""
    for chunk in chunks:
        cut = chunk.rfind(b"\n") + 1
        if cut:
            yield Block(open_line + memoryview(chunk)[:cut], position + cut)
            open_line = b""
        open_line += chunk[cut:]
        if len(open_line) > MAX_LINE_BYTES + TAIL_BYTES:
            open_line = open_line[:MAX_LINE_BYTES] + open_line[-TAIL_BYTES:]
        position += len(chunk)
    if open_line and finished:
        yield Block(open_line, position)
