"""Reading the feed of a running service, with the place kept in a file."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path

from urlsift.service.core.errors import UserError
from urlsift.service.jobs.client import ServiceClient, ServiceUnavailableError
from urlsift.service.reports.exports.findings import findings_jsonl

POLL_SECONDS = 5.0


def read_feed(
    service: ServiceClient,
    cursor_file: Path | None,
    *,
    ecs: bool,
    follow: bool,
    warn: Callable[[str], None],
) -> Iterator[bytes]:
    """Yield pages of lines. The place moves on only once the caller has come back for more."""
    cursor, is_away = _read_cursor(cursor_file), False
    _save_cursor(cursor_file, cursor)  # so that a bad path is told before anything is printed
    while True:
        try:
            page = service.get("/feed", cursor=cursor, format="ecs" if ecs else "json")
        except ServiceUnavailableError as error:
            if not follow:
                raise
            if not is_away:
                warn(f"Waiting: {error}")
            is_away = True
            time.sleep(POLL_SECONDS)
            continue
        is_away = False
        if page["items"]:
            yield findings_jsonl(page["items"])
            _save_cursor(cursor_file, page["cursor"])
        cursor = page["cursor"]
        if page["more"]:
            continue
        if not follow:
            if lag := page["lag"]["requests"]:
                warn(f"{lag:,} recorded requests are not in the findings yet.")
            return
        time.sleep(POLL_SECONDS)


def _read_cursor(path: Path | None) -> str:
    if path is None or not path.exists():
        return "0"
    cursor = path.read_text("utf-8-sig", errors="replace").strip() or "0"
    if not (cursor.isascii() and cursor.isdecimal()):
        raise UserError(f"{path} holds no cursor; name a new file to read the feed from its start")
    return cursor


def _save_cursor(path: Path | None, cursor: str) -> None:
    if path:
        unfinished = path.with_name(f"{path.name}.tmp")
        unfinished.write_text(f"{cursor}\n")
        unfinished.replace(path)
