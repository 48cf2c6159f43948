"""A backup on disk. Its manifest is written last, so an interrupted refresh leaves the old one.

manifest.json          the format version, and the size and SHA-256 of every file
redis/<time>.arrow     a snapshot of Redis
archive/day=*/*        the archive's files, unchanged
"""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Annotated

import pyarrow as pa
from pydantic import BaseModel, Field, ValidationError

from urlsift.service.core.errors import UserError
from urlsift.service.storage.archive.storage import LocalStorage

FORMAT_VERSION = 1
MANIFEST = "manifest.json"
LOCK = "backup.lock"
ARCHIVE_PREFIX = "archive/"
# Also keeps a manifest from naming a place outside the backup or the archive.
PATH_PATTERN = r"^(redis/\w+\.arrow|archive/day=[\d-]+/[\d_-]+\.parquet)$"


class StoredFile(BaseModel):
    path: Annotated[str, Field(pattern=PATH_PATTERN)]
    size: int
    sha256: str


class _Versioned(BaseModel):
    format: int


class Manifest(_Versioned):
    created_at: datetime
    installation: str
    redis: StoredFile
    archive: list[StoredFile]

    @property
    def files(self) -> list[StoredFile]:
        return [self.redis, *self.archive]


class BackupFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._storage = LocalStorage(path.absolute())

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Make the folder if need be, and keep a second backup out of it."""
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        names = {entry.name for entry in self.path.iterdir()} - {"lost+found"}
        if names and LOCK not in names:
            raise UserError(f"{self.path} holds other files; name a new folder or an old backup")
        with (self.path / LOCK).open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"another backup is writing to {self.path}") from None
            yield

    def manifest(self) -> Manifest | None:
        try:
            text = (self.path / MANIFEST).read_bytes()
            if (version := _Versioned.model_validate_json(text).format) > FORMAT_VERSION:
                raise UserError(
                    f"{self.path} has backup format {version}, and this urlsift reads up to "
                    f"{FORMAT_VERSION}; upgrade urlsift"
                )
            return Manifest.model_validate_json(text)
        except FileNotFoundError:
            return None
        except ValidationError:
            raise UserError(f"{self.path / MANIFEST} is damaged") from None

    def write(self, path: str, content: bytes) -> StoredFile:
        self._storage.write(path, pa.py_buffer(content))
        return StoredFile(path=path, size=len(content), sha256=hashlib.sha256(content).hexdigest())

    def read(self, file: StoredFile) -> bytes:
        try:
            content = (self.path / file.path).read_bytes()
        except FileNotFoundError:
            raise UserError(f"the backup lacks {self.path / file.path}") from None
        if hashlib.sha256(content).hexdigest() != file.sha256:
            raise UserError(f"{self.path / file.path} is damaged")
        return content

    def holds(self, file: StoredFile) -> bool:
        path = self.path / file.path
        return path.exists() and path.stat().st_size == file.size

    def commit(self, manifest: Manifest) -> None:
        """Switch to the new manifest, then delete the files that only the old one needed."""
        self._storage.write(MANIFEST, pa.py_buffer(manifest.model_dump_json(indent=1).encode()))
        needed = {self.path / file.path for file in manifest.files}
        for path in {*self.path.glob("redis/*"), *self.path.glob("archive/day=*/*")} - needed:
            path.unlink()
            with suppress(OSError):  # unless it is empty
                path.parent.rmdir()
