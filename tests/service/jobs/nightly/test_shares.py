import math
from datetime import date

import pytest

from urlsift.service.jobs.nightly import shares
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.upkeep import tidy_day

DAYS = [date(2020, 5, 1), date(2020, 5, 2)]


@pytest.fixture
def archive(record, settings):
    """Two days of 90 numbered requests, in three files each."""
    for day in DAYS:
        for start in (0, 30, 60):
            numbers = range(start, start + 30)
            record([{"url": f"/{day.day}/{n}", "time": f"{day}T12:00:00Z"} for n in numbers])
    return Archive.open(settings)


def urls_of(batches):
    return [url.decode() for batch in batches for url in batch["url"].to_pylist()]


def test_the_shares_hold_each_counted_request_once_newest_day_first(archive, monkeypatch):
    counted = {DAYS[0]: 90, DAYS[1]: 75}  # the rest arrived after the training began
    expected = [f"/2/{n}" for n in range(75)] + [f"/1/{n}" for n in range(90)]

    for size in (7, 30, 100, 1000):
        monkeypatch.setattr(shares, "SHARE_REQUESTS", size)
        for share in (cut := shares.cut_into_shares(counted)):
            assert urls_of(share.read(archive)) == expected[share.first : share.first + size]
        assert sum(map(len, cut)) == len(expected)


def test_a_merge_in_the_middle_of_a_share_loses_and_repeats_nothing(archive):
    [share] = shares.cut_into_shares({DAYS[0]: 90})
    batches = share.read(archive)
    before = urls_of([next(batches)])

    tidy_day(archive, DAYS[0], complete_until=math.inf, keep_from=0)

    assert len(archive.parts(DAYS[0])) == 1
    assert before + urls_of(batches) == [f"/1/{n}" for n in range(90)]
