"""An open log, plain or gzipped, that may be changing while it is read."""

import os
from collections.abc import Iterable, Iterator
from io import FileIO
from pathlib import Path

from urlsift.service.jobs.sender.ledger import digest
from urlsift.service.logs.sites import log_name
from urlsift.service.logs.text.blocks import (
    BLOCK_BYTES,
    GZIP_MAGIC,
    TAIL_BYTES,
    UTF16_MARKS,
    uncompressed,
)

HEAD_BYTES = 64 * 1024
HEAD_LINES = 32


class LogFile:
    def __init__(self, path: Path, file: FileIO, home: Path | None = None) -> None:
        self.path = path
        self.name = log_name(
            (home or path.parent).absolute() / path.name
        )  # As before its rotation.
        self.bytes_read = 0  # How far into the file, as it is stored, the last read went.
        self._file = file

    def close(self) -> None:
        self._file.close()

    def status(self) -> os.stat_result:
        return os.fstat(self._file.fileno())

    def is_gzip(self) -> bool:
        return os.pread(self._file.fileno(), len(GZIP_MAGIC), 0) == GZIP_MAGIC

    def _is_plain(self) -> bool:
        """Whether its bytes are read as they are stored, so that one can seek among them."""
        return not os.pread(self._file.fileno(), 2, 0).startswith((GZIP_MAGIC, *UTF16_MARKS))

    def inode(self) -> str | None:
        """Name the plain file, whatever its path. A gzipped one is only ever a copy."""
        status = self.status()
        return None if self.is_gzip() else f"{status.st_dev}:{status.st_ino}"

    def start(self) -> bytes:
        return self.read(0, HEAD_BYTES)

    def read(self, offset: int, size: int) -> bytes:
        """Return the uncompressed bytes at `offset`, or fewer if the log ends."""
        if self._is_plain():
            return os.pread(self._file.fileno(), size, offset)
        found = b""
        for chunk in _skip(uncompressed(self._raw_chunks(0, HEAD_BYTES)), offset):
            found += chunk
            if len(found) >= size:
                break
        return found[:size]

    def chunks(self, offset: int) -> Iterator[bytes]:
        """Yield the uncompressed bytes from `offset` on."""
        if not self._is_plain():
            return _skip(uncompressed(self._raw_chunks(0, BLOCK_BYTES)), offset)
        return self._raw_chunks(offset, BLOCK_BYTES)

    def _raw_chunks(self, offset: int, size: int) -> Iterator[bytes]:
        """Read with an overlap, to stop if the file has been truncated and refilled meanwhile."""
        overlap = b""
        while True:
            chunk = os.pread(self._file.fileno(), len(overlap) + size, offset - len(overlap))
            if len(chunk) <= len(overlap) or not chunk.startswith(overlap):
                return
            offset = self.bytes_read = offset + len(chunk) - len(overlap)
            yield chunk[len(overlap) :]
            overlap = chunk[-TAIL_BYTES:]


def head_of(start: bytes, *, finished: bool) -> bytes:
    """Return the hashes of the first whole lines, or nothing if there is no line yet."""
    *lines, rest = start.split(b"\n", HEAD_LINES)
    if not lines and rest and (finished or len(start) == HEAD_BYTES):
        lines = [rest]
    return b"".join(map(digest, lines))


def _skip(chunks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        if count < len(chunk):
            yield chunk[count:]
        count = max(0, count - len(chunk))
