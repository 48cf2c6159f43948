"""A part is one file of a day: `day=2030-01-31/<first stream id>_<last stream id>.parquet`.

It holds that day's rows from those entries of the stream, in order. The names are the archive's
only index: a part whose range lies inside another's is a leftover, and readers pass over it. So
writing a range twice, or dying halfway through a merge, never shows a request twice.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Self

from urlsift.service.storage.redis.traffic.stream import EntryId

_FOLDER = re.compile(r"day=(\d{4}-\d\d-\d\d)")
_NAME = re.compile(r"(\d+-\d+)_(\d+-\d+)\.parquet")


@dataclass(frozen=True)
class Part:
    day: date
    first: EntryId
    last: EntryId
    size: int = 0  # in bytes, once written

    @classmethod
    def parse(cls, day: date, name: str, size: int) -> Self | None:
        match = _NAME.fullmatch(name)
        return cls(day, EntryId.parse(match[1]), EntryId.parse(match[2]), size) if match else None

    @property
    def path(self) -> str:
        # Padded, so that other tools too list the parts in order.
        first, last = (f"{end.milliseconds}-{end.sequence:04}" for end in (self.first, self.last))
        return f"{folder_of(self.day)}/{first}_{last}.parquet"


def folder_of(day: date) -> str:
    return f"day={day}"


def day_of(folder: str) -> date | None:
    match = _FOLDER.fullmatch(folder)
    return date.fromisoformat(match[1]) if match else None


def without_leftovers(parts: Iterable[Part]) -> list[Part]:
    """Return the parts that no other part replaces, oldest first."""
    widest_first = sorted(parts, key=lambda part: part.last, reverse=True)
    kept: list[Part] = []
    for part in sorted(widest_first, key=lambda part: part.first):
        if not kept or part.last > kept[-1].last:
            kept.append(part)
    return kept
