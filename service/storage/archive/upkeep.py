"""Compaction and retention: a trickle of traffic leaves about one file a day, and old days go."""

import logging
from datetime import date
from itertools import groupby

from urlsift.service.storage.archive.archive import Archive
from urlsift.service.storage.archive.parts import Part, folder_of, without_leftovers

logger = logging.getLogger(__name__)

MAX_MERGED_BYTES = 64 * 2**20
# Parts that began to arrive in the same period are merged once it is over. Each period is a whole
# number of the next, so of any two merges, even by rival workers, one contains the other or they
# do not touch.
PERIODS_SECONDS = (30 * 86_400, 86_400, 3_600, 600, 60)


def tidy_day(archive: Archive, day: date, *, complete_until: float, keep_from: float) -> None:
    """Delete a day if nothing has arrived for it since `keep_from`, or else merge its small parts.

    All that arrived before `complete_until` must be in the archive. Both are Unix times.
    """
    files = archive.files(day)
    parts = without_leftovers(files)
    _delete(archive, list(set(files) - set(parts)))
    if parts and parts[-1].last.seconds < keep_from:
        logger.info("Deleting %s from the archive, as URLSIFT_ARCHIVE_DAYS says", day)
        _delete(archive, parts)
    else:
        for group in plan_merges(parts, complete_until):
            rows = (table for part in group for table in archive.read_part(part))
            archive.write(Part(day, group[0].first, group[-1].last), rows)
            _delete(archive, group)
    archive.storage.sweep(folder_of(day))


def plan_merges(
    parts: list[Part], complete_until: float, periods: tuple[int, ...] = PERIODS_SECONDS
) -> list[list[Part]]:
    """Group parts by the longest period that is over and that makes a file of modest size."""
    if len(parts) < 2 or not periods:
        return []
    merges = []
    for number, members in groupby(parts, lambda part: part.first.seconds // periods[0]):
        group = list(members)
        is_over = (number + 1) * periods[0] <= complete_until
        if len(group) > 1 and is_over and sum(part.size for part in group) <= MAX_MERGED_BYTES:
            merges.append(group)
        else:
            merges += plan_merges(group, complete_until, periods[1:])
    return merges


def _delete(archive: Archive, parts: list[Part]) -> None:
    for part in parts:
        archive.storage.delete(part.path)
