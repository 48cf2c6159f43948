"""A clock that jumps. Ids and notes that lie in the past or the future stand in for the jump."""

import time

import pyarrow as pa
import pytest

from tests.support.waiting import wait_until
from tests.support.worker import DAY, archived_urls, harmless, record, running_worker, scored_batch
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.parts import Part
from urlsift.service.storage.redis.traffic.days import DAY_SECONDS, DayStore
from urlsift.service.storage.redis.traffic.lease import Lease
from urlsift.service.storage.redis.traffic.progress import read_progress_blocking
from urlsift.service.storage.redis.traffic.retention import Retention
from urlsift.service.storage.redis.traffic.stream import EntryId

HOUR_MS = 3_600_000


def archive_at(settings, day, arrived, url):
    entry = EntryId(int(arrived * 1000), 0)
    rows = pa.Table.from_batches([scored_batch(harmless(url))])
    Archive.open(settings).write(Part(day, entry, entry), [rows])


def test_a_leap_ahead_deletes_only_what_was_due_before_it(settings, redis_client, keys, caplog):
    before = time.time() - 100 * DAY_SECONDS
    archive_at(settings, DAY.replace(day=1), before - 80 * DAY_SECONDS, "/kept")
    archive_at(settings, DAY, before - 91 * DAY_SECONDS, "/due")
    redis_client.zadd(keys("days"), {"2024-05-01": before, str(DAY): before - 91 * DAY_SECONDS})
    with running_worker(settings):
        wait_until(lambda: "/due" not in archived_urls(settings))
        wait_until(lambda: DAY not in DayStore(redis_client, keys).days())
    assert archived_urls(settings) == ["/kept"]
    assert DayStore(redis_client, keys).days() == [DAY.replace(day=1)]
    assert "The clock jumped, or no worker ran, for 100 days" in caplog.text


@pytest.mark.parametrize(
    ("looks", "oldest_kept"),
    [
        (range(101), 10),
        ([0, 100], -89),
        ([0, *range(100, 191)], 100),
        ([0, 100, 1, 2], -88),  # the clock is put right again
        ([0, 50, 100], -88),
    ],
)
def test_only_days_on_which_the_worker_ran_count_as_age(redis_client, keys, looks, oldest_kept):
    retention = Retention(redis_client, keys, "archive")
    kept_from = [retention.keep_from(day * DAY_SECONDS, 90) for day in looks]
    assert kept_from[-1] == oldest_kept * DAY_SECONDS


def test_after_a_step_back_the_lag_is_true_and_the_worker_folds(settings, redis_client, keys):
    ahead = int(time.time() * 1000) + HOUR_MS
    redis_client.xadd(keys("stream"), {"": ""}, f"{ahead}-0", maxlen=0, approximate=False)
    redis_client.set(keys("worker", "lease"), "a dead worker's", px=HOUR_MS)
    record(settings, harmless("/a"))
    wait_until(lambda: 0.1 < read_progress_blocking(redis_client, keys).lag_seconds < 600)
    record(settings, harmless("/b"))
    first, second = (entry_id.split(b"-")[0] for entry_id, _ in redis_client.xrange(keys("stream")))
    assert int(second) > int(first) >= ahead  # or the archive's files would never be merged
    assert not Lease(redis_client, keys).hold()
    with running_worker(settings):
        wait_until(lambda: archived_urls(settings) == ["/a", "/b"])
