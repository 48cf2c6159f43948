from datetime import timedelta

import pyarrow as pa
import pytest

from tests.support.waiting import wait_until
from tests.support.worker import (
    DAY,
    archived_urls,
    flagged,
    harmless,
    record,
    running_worker,
    scored_batch,
)
from urlsift.service.core.errors import UserError
from urlsift.service.storage.archive import Archive, parquet
from urlsift.service.storage.archive.parts import Part
from urlsift.service.storage.archive.search import Search
from urlsift.service.storage.archive.upkeep import tidy_day
from urlsift.service.storage.redis.traffic.stream import EntryId

HOUR = 3600
FAR_FUTURE = 10**12


@pytest.fixture
def archive(settings):
    return Archive.open(settings)


def append(archive, second, *requests, day=DAY, until=None):
    part = Part(day, EntryId(second * 1000, 0), EntryId((until or second) * 1000, 0))
    archive.write(part, [pa.table(scored_batch(*requests))])
    return part


def trickle(archive, seconds):
    for second in seconds:
        append(archive, second, harmless(f"/{second}"))
    return [f"/{second}" for second in seconds]


def test_requests_come_back_as_they_were_written(archive):
    requests = [harmless("/") | {"url": b"/\xff\x00", "status": 404}, flagged("/?id=1'--")]
    append(archive, 1, *requests)
    assert [batch.equals(scored_batch(*requests)) for batch in archive.read([DAY])] == [True]
    assert archive.count(DAY) == 2


def test_days_are_those_that_hold_requests(archive):
    assert archive.days() == []
    days = [DAY + timedelta(n) for n in (0, 3, 400)]
    for day in reversed(days):
        append(archive, 1, harmless("/"), day=day)
    archive.storage.write("day=2030-01-01/notes.txt", pa.py_buffer(b"not a part"))
    assert archive.days() == days
    assert archive.days(newest=2) == days[1:]
    assert archive.days(newest=1, until=DAY + timedelta(10)) == days[1:2]


def test_a_trickle_is_merged_as_its_periods_end(archive, settings):
    urls = trickle(archive, [0, 20, 70, 700, 710, HOUR + 5, HOUR + 10])
    tidy_day(archive, DAY, complete_until=65, keep_from=0)
    assert len(archive.files(DAY)) == 6
    tidy_day(archive, DAY, complete_until=HOUR + 15, keep_from=0)
    assert len(archive.files(DAY)) == 3
    tidy_day(archive, DAY, complete_until=24 * HOUR, keep_from=0)
    assert len(archive.files(DAY)) == 1
    assert archived_urls(settings) == urls


def test_a_merge_that_died_before_deleting_shows_nothing_twice(archive, settings):
    urls = trickle(archive, [1, 2, 3])
    append(archive, 1, harmless("/1"), harmless("/2"), until=2)
    assert archived_urls(settings) == urls
    tidy_day(archive, DAY, complete_until=0, keep_from=0)
    assert len(archive.files(DAY)) == 2
    assert archived_urls(settings) == urls


@pytest.mark.parametrize(("search", "count"), [(Search(), 12), (Search(text="1"), 4)])
def test_a_reader_keeps_its_place_through_a_merge(archive, monkeypatch, search, count):
    urls = trickle(archive, range(1, 13))
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "GROUP_ROWS", 1)
        reader = archive.read([DAY], ["url"], search.conditions())
        batches = [next(reader), next(reader)]
    tidy_day(archive, DAY, complete_until=FAR_FUTURE, keep_from=0)
    read = [url.decode() for url in pa.concat_batches([*batches, *reader])["url"].to_pylist()]
    assert read == [url for url in urls if (search.text or "") in url]
    assert len(read) == count


def test_a_day_goes_once_nothing_has_arrived_for_it_in_a_while(archive):
    trickle(archive, [10, 1000])
    tidy_day(archive, DAY, complete_until=0, keep_from=999)
    assert archive.count(DAY) == 2
    tidy_day(archive, DAY, complete_until=0, keep_from=1001)
    assert archive.days() == []


def test_a_file_that_lacks_a_newer_column_is_read_searched_and_merged(archive, monkeypatch):
    older = pa.table(scored_batch(flagged("/old"))).drop_columns("kind")
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "SCORED_SCHEMA", older.schema)
        archive.write(Part(DAY, EntryId(0, 0), EntryId(0, 0)), [older])
    append(archive, 1, flagged("/new"))
    assert sum(map(len, archive.read([DAY], ["url"], Search(kind=["sqli"]).conditions()))) == 1
    tidy_day(archive, DAY, complete_until=FAR_FUTURE, keep_from=0)
    (merged,) = archive.read([DAY])
    assert merged["kind"].to_pylist() == [None, "sqli"]


def test_a_file_of_a_newer_format_is_refused(archive, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(parquet, "FORMAT_VERSION", 99)
        trickle(archive, [1])
    with pytest.raises(UserError, match=r"has format 99.*upgrade"):
        list(archive.read([DAY]))


@pytest.mark.parametrize("content", [b"", b"PAR1 cut short"])
def test_a_damaged_file_is_named_and_no_merge_deletes_its_neighbours(archive, content):
    trickle(archive, [1, 2])
    damaged = archive.parts(DAY)[1]
    archive.storage.write(damaged.path, pa.py_buffer(content))
    with pytest.raises(UserError, match=f"cannot read .*{damaged.path}"):
        tidy_day(archive, DAY, complete_until=FAR_FUTURE, keep_from=0)
    assert len(archive.parts(DAY)) == 2


def test_a_worker_archives_what_is_recorded_and_prunes_what_is_old(archive, settings):
    append(archive, 1, harmless("/arrived-in-1970"), day=DAY - timedelta(1))
    record(settings, harmless("/back-filled"))
    with running_worker(settings):
        wait_until(lambda: DAY - timedelta(1) not in archive.days())
    assert archived_urls(settings) == ["/back-filled"]
