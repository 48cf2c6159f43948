"""Where the archive's files live. Paths are relative to its root."""

import os
import secrets
import time
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.fs

from urlsift.service.core.errors import UserError

ABANDONED_SECONDS = 600  # an unfinished file this old has lost its writer


class Storage:
    """Object storage, where a file appears only once it is whole."""

    def __init__(self, filesystem: pyarrow.fs.FileSystem, root: str) -> None:
        self._filesystem = filesystem
        self.root = root.rstrip("/")

    def sizes(self, folder: str = "") -> dict[str, int]:
        """Return the size in bytes of everything in a folder, by name."""
        selector = pyarrow.fs.FileSelector(f"{self.root}/{folder}", allow_not_found=True)
        return {i.base_name: i.size or 0 for i in self._filesystem.get_file_info(selector)}

    def open(self, path: str) -> pa.NativeFile:
        return self._filesystem.open_input_file(f"{self.root}/{path}")

    def write(self, path: str, content: pa.Buffer) -> None:
        """Store a file durably, all or nothing."""
        with self._filesystem.open_output_stream(f"{self.root}/{path}") as file:
            file.write(content)

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._filesystem.delete_file(f"{self.root}/{path}")

    def sweep(self, folder: str) -> None:
        """Remove what killed writers left behind. Object storage shows no such thing."""


class LocalStorage(Storage):
    """A folder on a disk, where a file is written under a hidden name and then renamed."""

    def __init__(self, root: Path) -> None:
        super().__init__(pyarrow.fs.LocalFileSystem(), str(root))

    def write(self, path: str, content: pa.Buffer) -> None:
        target = Path(self.root, path)
        if not target.parent.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            _sync(target.parent.parent)
        unfinished = target.with_name(f".{secrets.token_hex(8)}.tmp")
        try:
            unfinished.write_bytes(content)
            _sync(unfinished)
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)
        _sync(target.parent)

    def sweep(self, folder: str) -> None:
        for unfinished in Path(self.root, folder).glob(".*.tmp"):
            with suppress(FileNotFoundError):
                if unfinished.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    unfinished.unlink()
        with suppress(OSError):  # unless it is empty
            Path(self.root, folder).rmdir()


def open_storage(address: str) -> Storage:
    """Open a folder, or an address that pyarrow knows, such as `s3://bucket/urlsift`."""
    if "://" not in address:
        return LocalStorage(Path(address).expanduser().absolute())
    try:
        filesystem, root = pyarrow.fs.FileSystem.from_uri(address)
    except pa.ArrowException:  # whose message quotes the address, and any password in it
        raise UserError(
            "URLSIFT_ARCHIVE_URL: must be a folder, or an address like "
            "s3://bucket/urlsift?region=eu-west-1&endpoint_override=host:9000"
        ) from None
    if isinstance(filesystem, pyarrow.fs.LocalFileSystem):
        return LocalStorage(Path(root))
    return Storage(filesystem, root)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
