"""Making a backup while requests keep arriving."""

import hashlib
from datetime import UTC, datetime

import redis

from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.parts import Part
from urlsift.service.storage.backup.folder import (
    ARCHIVE_PREFIX,
    FORMAT_VERSION,
    BackupFolder,
    Manifest,
    StoredFile,
)
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.snapshot import RedisSnapshot
from urlsift.service.storage.redis.traffic.days import DayStore

MAX_ROUNDS = 10


def create_backup(settings: Settings, client: redis.Redis, to: BackupFolder) -> Manifest:
    """Write a backup, or refresh one by copying only the files that are new.

    The archive is cut exactly where the snapshot's stream begins, so that a restored worker
    archives each request once. If compaction gets in the way, another round is cheap.
    """
    keys, archive = Keys(settings.key_prefix), Archive.open(settings)
    # On the wrong machine the archive looks empty, and a refresh would delete the copy of it.
    has_traffic = DayStore(client, keys).has_arrivals(within_days=settings.archive_days)
    if has_traffic and not archive.days(newest=1):
        raise UserError(
            f"Redis has traffic, but the archive at {archive.storage.root} is empty; "
            "back up where the worker runs, with its settings"
        )
    with to.claimed():
        earlier = to.manifest()
        copied = {file.path: file for file in earlier.archive if to.holds(file)} if earlier else {}
        for _ in range(MAX_ROUNDS):
            now, snapshot = datetime.now(UTC), RedisSnapshot.take(client, keys)
            installation = _installation(snapshot, keys)
            if earlier and earlier.installation != installation:
                raise UserError(f"{to.path} is a backup of another installation; name a new folder")
            parts = _parts_before(snapshot, archive)
            if parts is None or not _copy_missing(parts, archive, to, copied):
                continue
            manifest = Manifest(
                format=FORMAT_VERSION,
                created_at=now,
                installation=installation,
                redis=to.write(f"redis/{now:%Y%m%dT%H%M%S%f}.arrow", snapshot.to_bytes()),
                archive=[copied[ARCHIVE_PREFIX + part.path] for part in parts],
            )
            to.commit(manifest)
            return manifest
    raise UserError("the archive changed faster than it could be copied; run the backup again")


def _installation(snapshot: RedisSnapshot, keys: Keys) -> str:
    """Name the installation by its key, so that a wiped one cannot overwrite its own backup."""
    fingerprint_key = snapshot.field("meta", "fingerprint_key")
    if fingerprint_key is None:
        raise UserError(f"Redis holds no urlsift data under the prefix {keys.prefix!r}")
    return hashlib.sha256(fingerprint_key).hexdigest()[:16]


def _parts_before(snapshot: RedisSnapshot, archive: Archive) -> list[Part] | None:
    """Return what had been archived at the snapshot, or None if it is merged with later parts."""
    parts = [part for day in archive.days() for part in archive.parts(day)]
    cut = snapshot.first_unfolded()
    if cut is None:
        return parts
    if any(part.first < cut <= part.last for part in parts):
        return None
    return [part for part in parts if part.last < cut]


def _copy_missing(
    parts: list[Part], archive: Archive, to: BackupFolder, copied: dict[str, StoredFile]
) -> bool:
    """Add to `copied` what can still be read, and tell whether that was everything."""
    is_complete = True
    for part in reversed(parts):  # the newest are the next to be merged
        path = ARCHIVE_PREFIX + part.path
        if path not in copied:
            try:
                with archive.storage.open(part.path) as file:
                    content = file.read()
            except OSError:
                if part in archive.files(part.day):
                    raise
                is_complete = False
            else:
                copied[path] = to.write(path, content)
    return is_complete
