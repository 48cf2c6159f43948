"""When the archive is compacted and pruned: busy days every minute, and all days every hour."""

import logging
import threading
import time
from itertools import count

import redis

from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.upkeep import tidy_day
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.days import DayStore
from urlsift.service.storage.redis.traffic.progress import read_progress_blocking
from urlsift.service.storage.redis.traffic.retention import Retention

logger = logging.getLogger(__name__)

ROUND_SECONDS = 60
FULL_EVERY_ROUNDS = 60
BUSY_SECONDS = 900  # since traffic last arrived for a day


def run_upkeep(settings: Settings, client: redis.Redis, stop: threading.Event) -> None:
    archive, keys = Archive.open(settings), Keys(settings.key_prefix)
    retention = Retention(client, keys, "archive")
    for number in count():
        progress = read_progress_blocking(client, keys)
        keep_from = retention.keep_from(progress.now, settings.archive_days)
        if number % FULL_EVERY_ROUNDS == 0:
            days = archive.days()
        else:
            days = DayStore(client, keys).days(arrived_from=time.time() - BUSY_SECONDS)
        for day in days:
            if stop.is_set():
                return
            try:
                tidy_day(
                    archive,
                    day,
                    complete_until=progress.now - progress.lag_seconds - 1,
                    keep_from=keep_from,
                )
            except (OSError, UserError) as error:  # one day's trouble must not hold up the others
                logger.error("Cannot compact the archive of %s: %s", day, error)
        if stop.wait(ROUND_SECONDS):
            return
