"""Watching logs as they grow and are rotated."""

import glob
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import FileIO
from pathlib import Path
from typing import Self, TypeAlias

from urlsift.service.core.errors import UserError
from urlsift.service.jobs.sender.log_file import LogFile
from urlsift.service.jobs.sender.sending import Sender
from urlsift.service.logs.text import blocks

POLL_SECONDS = 0.5
REPORT_SECONDS = 600  # How often a follower tells of lines that it skipped.
# How long a file is kept open after it has left its name: its writer may not have let go yet.
LINGER_SECONDS = 300
# What rotation adds to a name: `.1`, `-20260304`, `.2.gz`, or a date before the extension.
_ROTATED = r"[._-]\d[\w.-]*"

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
        return since or self._sender.ledger.start_following(pattern)

    def _open_files(self) -> set[_FileId]:
        listed: dict[_FileId, bool] = {}
        for path, is_named, since in self._candidates():
            try:
                status = path.stat()
                file_id = status.st_dev, status.st_ino
                if not path.is_file() or (not is_named and status.st_mtime < since):
                    continue
                if file_id not in self._watched:
                    file_id = self._watch(path)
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

    def _watch(self, path: Path) -> _FileId:
        file = LogFile(path, FileIO(path))
        status = file.status()
        if (
            self._watched.setdefault((status.st_dev, status.st_ino), _Watched(file)).file
            is not file
        ):
            file.close()
        return status.st_dev, status.st_ino

    def _candidates(self) -> Iterator[tuple[Path, bool, float]]:
        for pattern, since in self._since.items():
            paths = _matches(pattern)
            yield from ((path, True, since) for path in paths)
            yield from ((path, False, since) for path in _rotated_copies([pattern, *paths]))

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
        watched.sent_state = state

    def _warn_once(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            self._warn(warning)


def _matches(pattern: Path) -> list[Path]:
    if pattern.exists():
        return [pattern]
    return [Path(name) for name in glob.glob(str(pattern))]  # noqa: PTH207 (it may be absolute)


def _rotated_copies(logs: Sequence[Path]) -> Iterator[Path]:
    for folder in {log.parent for log in logs}:
        names = "|".join(
            rf"{re.escape(log.name)}({_ROTATED}|\.gz|\.old)|"
            rf"{re.escape(log.stem)}[._-]\d{{4}}[\w.-]*{re.escape(log.suffix)}(\.gz)?"
            for log in logs
            if log.parent == folder
        )
        with suppress(OSError):
            yield from (path for path in folder.iterdir() if re.fullmatch(names, path.name))
