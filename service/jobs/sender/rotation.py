"""Where a log's rotated copies are: beside it, or in a folder such as logrotate's `olddir`."""

import os
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

LOGROTATE_SETTINGS = (Path("/etc/logrotate.conf"), Path("/etc/logrotate.d"))
MAX_FOLDERS = 500  # That are searched, nearest first.
# What rotation adds to a name: `.1`, `-20260304`, `.2.gz`, or a date before the extension.
_ROTATED = r"[._-]\d[\w.-]*"
_OLD_FOLDER = re.compile(r"""^\s*olddir\s+["']?([^"'\n]+?)["']?\s*$""", re.MULTILINE)


def copies_in(folder: Path, logs: Sequence[Path]) -> list[Path]:
    """Return the files in `folder` that are named as rotated copies of the logs."""
    names = re.compile(
        "|".join(
            rf"{re.escape(log.name)}({_ROTATED}|\.gz|\.old)|"
            rf"{re.escape(log.stem)}[._-]\d{{4}}[\w.-]*{re.escape(log.suffix)}(\.gz)?"
            for log in logs
        )
    )
    with suppress(OSError):
        return [folder / name for name in os.listdir(folder) if names.fullmatch(name)]  # noqa: PTH208
    return []


def old_folders(home: Path, logs: Sequence[Path], was_sent: Callable[[Path], bool]) -> list[Path]:
    """Return the other folders to which the logs in `home` are rotated.

    Another site's copies have the same names. They lie beside that site's own log, and a folder
    outside `home` counts only if a part of a copy in it has been sent.
    """
    found = []
    for folder in dict.fromkeys([*_declared(home), *islice(_nearby(home), MAX_FOLDERS)]):
        copies = copies_in(folder, logs)
        is_taken = copies and any((folder / log.name).exists() for log in logs)
        if copies and not is_taken and (folder.parent == home or any(map(was_sent, copies))):
            found.append(folder)
    return found


def _declared(home: Path) -> Iterator[Path]:
    for place in LOGROTATE_SETTINGS:
        with suppress(OSError):
            for file in place.iterdir() if place.is_dir() else [place]:
                with suppress(OSError):
                    yield from map(
                        home.joinpath, _OLD_FOLDER.findall(file.read_text(errors="replace"))
                    )


def _nearby(home: Path) -> Iterator[Path]:
    """Yield the folders under `home` and under its parent, two deep."""
    for root in [home, home.parent] if home.parent.name else [home]:
        waiting = deque([(root, 0)])
        while waiting:
            folder, depth = waiting.popleft()
            yield folder
            with suppress(OSError), os.scandir(folder) as entries:
                inner = (entry for entry in entries if entry.is_dir(follow_symlinks=False))
                waiting += [(Path(entry), depth + 1) for entry in inner] if depth < 2 else []
