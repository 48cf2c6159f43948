"""Putting a backup back, on this machine or another."""

import pyarrow as pa
import redis

from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.backup.folder import ARCHIVE_PREFIX, BackupFolder, Manifest
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import FORMAT_VERSION
from urlsift.service.storage.redis.server.snapshot import RedisSnapshot
from urlsift.service.storage.redis.traffic.progress import read_progress_blocking


def verify_backup(folder: BackupFolder) -> Manifest:
    """Read every file of the backup, and raise if one is missing or damaged."""
    manifest = folder.manifest()
    if manifest is None:
        raise UserError(f"{folder.path} is not a urlsift backup: it has no manifest.json")
    for file in manifest.files:
        folder.read(file)
    return manifest


def restore_backup(
    settings: Settings, client: redis.Redis, folder: BackupFolder, *, replace: bool
) -> Manifest:
    """Make Redis and the archive what they were. Nothing is touched unless the backup is whole."""
    keys, archive = Keys(settings.key_prefix), Archive.open(settings)
    manifest = verify_backup(folder)
    snapshot = RedisSnapshot.from_bytes(folder.read(manifest.redis))
    if int(snapshot.field("meta", "format") or 0) > FORMAT_VERSION:
        raise UserError(f"{folder.path} holds the data of a newer urlsift; upgrade urlsift")
    if read_progress_blocking(client, keys).worker_alive:
        raise UserError("a worker is using this Redis; stop the workers and scorers first")
    present = {part.path for day in archive.days() for part in archive.files(day)}
    if not replace and (present or any(client.scan_iter(keys("*"), count=1000))):
        raise UserError("this installation already holds data; add --replace to discard it")

    for file in manifest.archive:
        path = file.path.removeprefix(ARCHIVE_PREFIX)
        archive.storage.write(path, pa.py_buffer(folder.read(file)))
        present.discard(path)
    for path in present:
        archive.storage.delete(path)
    snapshot.replace(client, keys)
    return manifest
