"""How far each log has been sent. It holds hashes of lines, never the lines."""

import fcntl
import hashlib
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path

from urlsift.service.core.errors import UserError

FORMAT_VERSION = 1
DIGEST_BYTES = 8
_FILE_CLOCK_LAG_SECONDS = 0.01  # files get their times from a coarser clock
_SCHEMA = f"""
    CREATE TABLE IF NOT EXISTS logs (
        head, inode, id PRIMARY KEY, sent, sending, tail_size, tail_hash, format, header
    );
    CREATE INDEX IF NOT EXISTS by_first_line ON logs (substr(head, 1, {DIGEST_BYTES}));
    CREATE TABLE IF NOT EXISTS followed (pattern PRIMARY KEY, since);
    PRAGMA user_version = {FORMAT_VERSION};
"""


def digest(text: bytes) -> bytes:
    return hashlib.blake2b(text, digest_size=DIGEST_BYTES).digest()


@dataclass
class Position:
    """A log, and the place in its uncompressed bytes up to which the service has it."""

    head: bytes  # The hashes of its first lines.
    inode: str | None  # Of the plain file that it was last read from.
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sent: int = 0
    sending: int = 0  # Where the batch ends that the service may or may not have.
    tail_size: int = 0  # Of the bytes just before `sent`.
    tail_hash: bytes = field(default_factory=lambda: digest(b""))
    format: str | None = None
    header: bytes = b""


class Ledger:
    """One SQLite file. Every change is on disk when its method returns."""

    def __init__(self, database: sqlite3.Connection, lock_file: Path) -> None:
        self._database = database
        self._lock_file = lock_file

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other senders waiting, so that two which are given one log do not both send it."""
        with self._lock_file.open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def beginning_with(self, head: bytes) -> list[Position]:
        """Return the logs whose first lines agree with `head`, as far as both go."""
        query = f"SELECT * FROM logs WHERE substr(head, 1, {DIGEST_BYTES}) = ?"
        found = [Position(*row) for row in self._database.execute(query, [head[:DIGEST_BYTES]])]
        return [log for log in found if log.head.startswith(head) or head.startswith(log.head)]

    def save(self, position: Position) -> None:
        row = astuple(position)
        self._database.execute(f"REPLACE INTO logs VALUES ({','.join('?' * len(row))})", row)

    def forget(self, position: Position) -> None:
        self._database.execute("DELETE FROM logs WHERE id = ?", [position.id])

    def followed_since(self, pattern: Path) -> float | None:
        """Return when `pattern` was first followed, in seconds since 1970."""
        query = "SELECT since FROM followed WHERE pattern = ?"
        row = self._database.execute(query, [bytes(pattern)]).fetchone()
        return float(row[0]) if row else None

    def start_following(self, pattern: Path) -> float:
        now = time.time() - _FILE_CLOCK_LAG_SECONDS
        self._database.execute("REPLACE INTO followed VALUES (?, ?)", [bytes(pattern), now])
        return now


@contextmanager
def open_ledger(path: Path) -> Iterator[Ledger]:
    """Open the ledger, or begin it."""
    path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.parent.mkdir(exist_ok=True)
    try:
        with closing(sqlite3.connect(path, isolation_level=None, timeout=60)) as database:
            [version] = database.execute("PRAGMA user_version").fetchone()
            if version > FORMAT_VERSION:
                raise UserError(f"{path} was written by a newer urlsift; upgrade this one")
            if version < FORMAT_VERSION:
                database.executescript(_SCHEMA)
            yield Ledger(database, path.with_suffix(".lock"))
    except sqlite3.Error as error:
        raise UserError(f"cannot use {path}, which records what has been sent: {error}") from error
