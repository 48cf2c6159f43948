"""`urlsift backup` and `urlsift restore`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urlsift.service.core.errors import UserError

if TYPE_CHECKING:
    import redis

    from urlsift.service.core.settings import Settings
    from urlsift.service.storage.backup.folder import Manifest

commands = typer.Typer()


@commands.command()
def backup(
    folder: Annotated[Path, typer.Argument(help="A new folder, or an earlier backup to refresh.")],
) -> None:
    """Copy models, verdicts, labels, queues and the archive. The service may keep running."""
    from urlsift.service.core.datafolder import DataFolder
    from urlsift.service.core.settings import load_settings
    from urlsift.service.storage.backup.create import create_backup
    from urlsift.service.storage.backup.folder import BackupFolder

    settings = load_settings()
    if not settings.redis_url and not DataFolder(settings.data_dir).redis_folder.exists():
        raise UserError(f"{settings.data_dir} holds no urlsift data; check URLSIFT_DATA_DIR")
    with _redis(settings, may_be_serving=True) as client:
        manifest = create_backup(settings, client, BackupFolder(folder))
    print(f"Backed up {_contents(manifest)} to {folder}.")


@commands.command()
def restore(
    folder: Annotated[Path, typer.Argument(help="A folder that `urlsift backup` wrote.")],
    replace: Annotated[
        bool, typer.Option("--replace", help="Discard what this installation holds now.")
    ] = False,
    check: Annotated[
        bool, typer.Option("--check", help="Only check that the backup is whole.")
    ] = False,
) -> None:
    """Put a backup back. Stop the service first."""
    from urlsift.service.core.settings import load_settings
    from urlsift.service.storage.backup.folder import BackupFolder
    from urlsift.service.storage.backup.restore import restore_backup, verify_backup

    if check:
        print(f"The backup of {_contents(verify_backup(BackupFolder(folder)))} is whole.")
        return
    settings = load_settings()
    with _redis(settings, may_be_serving=False) as client:
        manifest = restore_backup(settings, client, BackupFolder(folder), replace=replace)
    print(f"Restored {_contents(manifest)}.")


@contextmanager
def _redis(settings: "Settings", *, may_be_serving: bool) -> Iterator["redis.Redis"]:
    """Connect, first starting the data folder's own server if nothing else has."""
    import redis

    from urlsift.service.core.datafolder import DataFolder
    from urlsift.service.storage.redis.server.connection import connect
    from urlsift.service.storage.redis.server.embedded import embedded_redis

    with ExitStack() as stack:
        if not settings.redis_url:
            folder = DataFolder(settings.data_dir)
            try:
                stack.enter_context(folder.claimed())
            except UserError:
                if not may_be_serving:
                    raise
            else:
                stack.enter_context(embedded_redis(folder))
        try:
            yield stack.enter_context(connect(settings))
        except redis.RedisError as error:
            raise UserError(f"Redis: {error}") from None


def _contents(manifest: "Manifest") -> str:
    megabytes = sum(file.size for file in manifest.files) / 1e6
    return (
        f"Redis and {len(manifest.archive):,} archive file(s) "
        f"as of {manifest.created_at:%Y-%m-%d %H:%M:%S} UTC ({megabytes:,.1f} MB)"
    )
