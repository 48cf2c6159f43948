"""Watching logs as they grow and are rotated."""

import glob
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import Self, TypeAlias

from urlsift.service.core.errors import UserError
from urlsift.service.jobs.sender import rotation
from urlsift.service.jobs.sender.log_file import LogFile
from urlsift.service.jobs.sender.sending import Sender
from urlsift.service.logs.formats.recognition import UnknownFormatError
from urlsift.service.logs.text import blocks

POLL_SECONDS = 0.5
REPORT_SECONDS = 600  # How often a follower tells of lines that it skipped.
# How long a file is kept open after it has left its name: its writer may not have let go yet.
LINGER_SECONDS = 300

_FileId: TypeAlias = tuple[int, int]  # Device and inode.


def follow(patterns: Sequence[Path], sender: Sender, note: Callable[[str], None]) -> None:
    """Send the files' new lines until interrupted, or standard input until it ends."""
    if blocks.STANDARD_INPUT in patterns:
        sender.send_whole(blocks.STANDARD_INPUT)
        return
    reported: list[str] = []
    report_at = time.monotonic()
    with Follower(patterns, sender, note) as follower:
        note(f"Following {', '.join(map(str, patterns))}. Stop with Ctrl+C.")
        while True:
            follower.poll()
            if time.monotonic() >= report_at and sender.tally.notes() != reported:
                reported, report_at = sender.tally.notes(), time.monotonic() + REPORT_SECONDS
                note("\n".join(reported))
            time.sleep(POLL_SECONDS)


@dataclass
class _Watched:
    file: LogFile
    is_named: bool = True  # It has a name that is followed, so it may go on growing.
    sent_state: tuple[int, int, bool] | None = None  # Its size and time, when last sent.
    reported_at: float = -math.inf  # When the service was last told that it cannot be read.
    changed_at: float = field(default_factory=time.monotonic)


class Follower:
    """Sends what is new in the files that the patterns match, and in their rotated copies."""

    def __init__(
        self, patterns: Sequence[Path], sender: Sender, warn: Callable[[str], None]
    ) -> None:
        self._sender = sender
        self._warn = warn
        self._warnings: set[str] = set()
        self._watched: dict[_FileId, _Watched] = {}
        self._old_folders: dict[Path, list[Path]] = {}  # By the first log of each folder.
        self._identities: dict[Path, object] = {}  # Of its logs, when those were looked for.
        self._since = {pattern: self._begin(pattern) for pattern in map(Path.absolute, patterns)}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for watched in self._watched.values():
            watched.file.close()

    def poll(self) -> None:
        """Send everything that has been written since the last call, oldest file first."""
        listed = self._open_files()
        by_age = sorted(self._watched.items(), key=lambda item: item[1].file.status().st_mtime_ns)
        for file_id, watched in by_age:
            is_idle = time.monotonic() - watched.changed_at > LINGER_SECONDS
            self._send_if_changed(watched, is_done=is_idle and not watched.is_named)
            if file_id not in listed and time.monotonic() - watched.changed_at > LINGER_SECONDS:
                self._watched.pop(file_id).file.close()

    def _begin(self, pattern: Path) -> float:
        """A log that was followed before may be missing just now, in the middle of a rotation."""
        since = self._sender.ledger.followed_since(pattern)
        paths = _matches(pattern)
        if since is None and not paths:
            raise UserError(f"cannot read {pattern}: No such file or directory")
        if blocks.total_bytes(paths) is None:
            raise UserError(f"{pattern} is a pipe or a device: send it without --follow")
        for path in paths:
            blocks.open_log(path).close()
        for path in paths if since else ():
            self._warn_if_lost(path)
        return since or self._sender.ledger.start_following(pattern)

    def _warn_if_lost(self, log: Path) -> None:
        folders = [log.parent, *rotation.old_folders(log.parent, [log], self._was_sent)]
        copies = [copy for folder in folders for copy in rotation.copies_in(folder, [log])]
        if log.stat().st_size and not any(map(self._was_sent, [log, *copies])):
            self._warn(
                f"{log} is new since the last run, and no rotated copy of it was found."
                " If there is one, send it too: only its unsent lines will go."
            )

    def _was_sent(self, path: Path) -> bool:
        with suppress(OSError, blocks.ContentError):
            if path.is_file():
                with closing(LogFile(path, FileIO(path))) as file:
                    return self._sender.has_begun(file)
        return False

    def _open_files(self) -> set[_FileId]:
        listed: dict[_FileId, bool] = {}
        for path, home, since in self._candidates():
            is_named = home is None
            try:
                status = path.stat()
                file_id = status.st_dev, status.st_ino
                if not path.is_file() or (not is_named and status.st_mtime < since):
                    continue
                if file_id not in self._watched:
                    file_id = self._watch(path, home)
                listed[file_id] = listed.get(file_id, False) or is_named
            except FileNotFoundError:
                continue  # It was rotated just now.
            except OSError as error:
                self._warn_once(f"cannot read {path}: {error.strerror}")
        for file_id, watched in self._watched.items():
            if watched.is_named and not listed.get(file_id):
                watched.changed_at = time.monotonic()
            watched.is_named = listed.get(file_id, False)
        return set(listed)

    def _watch(self, path: Path, home: Path | None) -> _FileId:
        file = LogFile(path, FileIO(path), home)
        status = file.status()
        if (
            self._watched.setdefault((status.st_dev, status.st_ino), _Watched(file)).file
            is not file
        ):
            file.close()
        return status.st_dev, status.st_ino

    def _candidates(self) -> Iterator[tuple[Path, Path | None, float]]:
        """Yield each file, its log's folder if it is a copy, and since when it is followed."""
        for pattern, since in self._since.items():
            paths = _matches(pattern)
            yield from ((path, None, since) for path in paths)
            for home in {log.parent for log in [pattern, *paths]}:
                logs = [log for log in [pattern, *paths] if log.parent == home]
                for folder in [home, *self._old_folders_of(home, logs)]:
                    yield from ((copy, home, since) for copy in rotation.copies_in(folder, logs))

    def _old_folders_of(self, home: Path, logs: list[Path]) -> list[Path]:
        """Searching is slow, so it is done again only after a rotation."""
        key = logs[0]
        identities = list(map(_identity, logs))
        if identities != self._identities.get(key):
            self._identities[key] = identities
            self._old_folders[key] = rotation.old_folders(home, logs, self._was_sent)
        return self._old_folders[key]

    def _send_if_changed(self, watched: _Watched, *, is_done: bool) -> None:
        file, status = watched.file, watched.file.status()
        finished = is_done or file.is_gzip()
        state = status.st_size, status.st_mtime_ns, finished
        if state == watched.sent_state:
            return
        if watched.sent_state is None or state[:2] != watched.sent_state[:2]:
            watched.changed_at = time.monotonic()
        try:
            with blocks.naming_errors(file.path):
                self._sender.send_rest(file, finished=finished)
        except blocks.ContentError as error:
            self._warn_once(str(error))  # More lines, or the end of a gzip, may put it right.
            is_due = time.monotonic() > watched.reported_at + REPORT_SECONDS
            if isinstance(error, UnknownFormatError) and is_due:
                watched.reported_at = time.monotonic()
                self._sender.destination.report_unknown(error.start, file.name)
        watched.sent_state = state

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            self._warn(warning)


def _matches(pattern: Path) -> list[Path]:
    if pattern.exists():
        return [pattern]
    return [Path(name) for name in glob.glob(str(pattern))]  # noqa: PTH207 (it may be absolute)


def _identity(log: Path) -> tuple[int, bytes] | None:
    """Return what changes when a log is renamed or truncated."""
    with suppress(OSError):
        if log.is_file():
            with log.open("rb") as file:
                return log.stat().st_ino, file.read(256)
    return None
