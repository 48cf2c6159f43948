"""Mending the end of the embedded Redis's log, which a power cut can leave half written.

Redis syncs each write before it answers, so nobody was told that such a tail had been stored.
It starts from a log that ends early, but not from one that ends in zeros or other debris.
"""

import logging
import os
import re
import shutil
import time
from pathlib import Path

logger = logging.getLogger(__name__)

_LINE_END = b"\r\n"
_COMMAND = re.compile(rb"\*(\d{1,9})\r\n(?=\$\d)")
_WORD = re.compile(rb"\$(\d{1,12})\r\n")


def repair_tail(redis_folder: Path) -> None:
    """Cut the newest log after its last whole command, and keep a copy of what it was."""
    logs = (redis_folder / "appendonlydir").glob("*.incr.aof")
    log = max(logs, key=lambda path: int(path.name.split(".")[-3]), default=None)
    if log is None or _ends_cleanly(log):
        return
    content = log.read_bytes()
    end = _end_of_commands(content)
    later = (found.start() for found in _COMMAND.finditer(content, end))
    if any(_end_of_command(content, start) for start in later):
        return  # damage in the middle: cutting there would lose answered writes in silence
    copy = redis_folder / f"torn-{time.strftime('%Y%m%dT%H%M%S')}-{log.name}"
    shutil.copyfile(log, copy)
    os.truncate(log, end)
    logger.warning(
        "Cut %d unfinished bytes off the end of Redis's log. It was kept as %s",
        len(content) - end,
        copy,
    )


def _ends_cleanly(log: Path) -> bool:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - len(_LINE_END), 0))
        return file.read() in (b"", _LINE_END)


def _end_of_commands(content: bytes) -> int:
    at = 0
    while end := _end_of_command(content, at):
        at = end
    return at


def _end_of_command(content: bytes, start: int) -> int | None:
    if not (command := _COMMAND.match(content, start)):
        return None
    at = command.end()
    for _ in range(int(command[1])):
        word = _WORD.match(content, at)
        if not word or not content.startswith(_LINE_END, word.end() + int(word[1])):
            return None
        at = word.end() + int(word[1]) + len(_LINE_END)
    return at
