import gc
import sys
import weakref
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from tests.support.models import publish_model
from tests.support.waiting import wait_until
from tests.support.worker import (
    DAY,
    NOON,
    archived_urls,
    flagged,
    harmless,
    record,
    running_worker,
    scored_batch,
)
from urlsift.models import Detector
from urlsift.service.findings.review.query import Query
from urlsift.service.jobs.worker import steps as steps_module
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.storage.redis.review.reviews import CACHED_DAYS, Reviews
from urlsift.service.storage.redis.traffic import days as day_store
from urlsift.service.storage.redis.traffic.lease import FencedError, Lease
from urlsift.service.storage.redis.traffic.progress import (
    SHORT_BACKLOG_PIECES,
    catch_up_blocking,
    read_progress_blocking,
)

NEXT_NOON = NOON + timedelta(1)
NEXT_DAY = NEXT_NOON.date()


@pytest.fixture
def new_steps(settings, redis_client, keys):
    return lambda: Steps(settings, redis_client, Lease(redis_client, keys))


@pytest.fixture
def reviews(redis_client, keys):
    return Reviews(redis_client, keys)


def findings(reviews, day=DAY):
    return reviews.of_day(day).select(Query()).items


def requests_by_day(reviews):
    return {day: reviews.days.counts(day).requests for day in reviews.days.days()}


def test_a_fold_fills_queue_counts_and_archive(settings, new_steps, reviews):
    record(settings, harmless("/"), flagged("/?id=1'--"))
    record(settings, flagged("/?id=1'--", score=1.0))
    assert new_steps().fold() == 3
    assert new_steps().fold() == 0

    counts = reviews.days.counts(DAY)
    assert (counts.requests, counts.malicious, counts.findings) == (3, 2, 1)
    assert (counts.kinds, counts.histogram) == ({"sqli": 2}, [1, *[0] * 17, 1, 1])
    assert [(f["url"], f["count"]) for f in findings(reviews)] == [("/?id=1'--", 2), ("/", 1)]
    assert archived_urls(settings) == ["/", "/?id=1'--", "/?id=1'--"]


@pytest.mark.parametrize("settings_overrides", [{"timezone": ZoneInfo("Asia/Tokyo")}])
def test_a_request_belongs_to_the_day_of_its_own_time_in_the_zone(settings, new_steps, reviews):
    record(settings, harmless("/late", time=NOON + timedelta(hours=3)), harmless("/early"))
    new_steps().fold()
    assert requests_by_day(reviews) == {DAY: 1, NEXT_DAY: 1}
    assert archived_urls(settings) == ["/early", "/late"]


def test_a_worker_that_dies_before_its_commit_counts_nothing_twice(
    settings, new_steps, reviews, monkeypatch
):
    record(settings, harmless("/a"), harmless("/b", time=NEXT_NOON))
    with monkeypatch.context() as patch:
        patch.setattr(steps_module, "drop_entries", lambda *_, **__: sys.exit())
        with pytest.raises(SystemExit):
            new_steps().fold()
    assert (archived_urls(settings), requests_by_day(reviews)) == (["/a", "/b"], {})

    record(settings, harmless("/c"))
    assert [new_steps().fold() for _ in range(3)] == [2, 1, 0]
    assert archived_urls(settings) == ["/a", "/c", "/b"]
    assert requests_by_day(reviews) == {DAY: 2, NEXT_DAY: 1}


def test_a_long_back_fill_shows_its_newest_days_first_and_survives_restarts(
    settings, redis_client, keys, new_steps, reviews, monkeypatch
):
    monkeypatch.setattr(steps_module, "DAYS_PER_COMMIT", 2)
    times = [NOON + timedelta(hours=hours) for hours in range(-12, 108, 12)]
    record(settings, *(harmless(f"/{n}", time=time) for n, time in enumerate(times)))
    days = sorted({time.date() for time in times})
    assert new_steps().fold() == 4
    assert requests_by_day(reviews) == dict.fromkeys(days[3:], 2)
    assert read_progress_blocking(redis_client, keys).lag_requests == 6
    assert archived_urls(settings) == [f"/{n}" for n in range(6, 10)]

    record(settings, harmless("/later", time=times[-1]))
    assert new_steps().fold() == 1  # it does not wait for the older days
    assert read_progress_blocking(redis_client, keys).lag_bytes > 0
    assert [new_steps().fold_backlog() for _ in range(3)] == [4, 2, 0]
    assert list(requests_by_day(reviews).values()) == [2, 2, 2, 2, 3]
    assert archived_urls(settings) == [*(f"/{n}" for n in range(10)), "/later"]
    progress = read_progress_blocking(redis_client, keys)
    assert (progress.lag_requests, progress.lag_bytes) == (0, 0)


def test_a_reader_waits_for_live_traffic_and_a_short_backlog_but_not_for_a_long_one(
    settings, redis_client, keys, new_steps, monkeypatch
):
    def reader_waits():
        progress = read_progress_blocking(redis_client, keys)
        return replace(progress, worker_alive=True).is_worth_waiting(progress.recorded)

    monkeypatch.setattr(steps_module, "DAYS_PER_COMMIT", 1)
    days = range(SHORT_BACKLOG_PIECES + 2)
    record(settings, *(harmless("/", time=NOON - timedelta(day)) for day in days))
    new_steps().fold()
    assert not reader_waits()
    record(settings, harmless("/live"))
    assert reader_waits()
    new_steps().fold()
    assert not reader_waits()
    new_steps().fold_backlog()
    assert reader_waits()


def test_a_piece_of_the_backlog_that_is_cut_short_is_folded_once_by_the_next_worker(
    settings, redis_client, keys, new_steps, reviews, monkeypatch
):
    monkeypatch.setattr(steps_module, "DAYS_PER_COMMIT", 1)
    record(settings, harmless("/a"), harmless("/b", time=NEXT_NOON))
    new_steps().fold()
    with monkeypatch.context() as patch:
        patch.setattr(steps_module, "note_folded", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            new_steps().fold_backlog()
    assert read_progress_blocking(redis_client, keys).lag_requests == 1
    with running_worker(settings):
        wait_until(lambda: read_progress_blocking(redis_client, keys).lag_requests == 0)
    assert (archived_urls(settings), requests_by_day(reviews)) == (
        ["/a", "/b"],
        {DAY: 1, NEXT_DAY: 1},
    )


def test_a_stalled_worker_that_wakes_up_changes_nothing(settings, new_steps, reviews, monkeypatch):
    record(settings, harmless("/a"))
    stalled = new_steps()
    write = stalled._archive.write

    def write_much_later(*arguments):
        record(settings, harmless("/b"))
        while new_steps().fold():
            pass
        write(*arguments)

    monkeypatch.setattr(stalled._archive, "write", write_much_later)
    with pytest.raises(FencedError):
        stalled.fold()
    assert (archived_urls(settings), requests_by_day(reviews)) == (["/a", "/b"], {DAY: 2})


def test_an_archive_that_is_ahead_of_a_restored_redis_gets_nothing_twice(
    settings, redis_client, keys, new_steps, reviews, monkeypatch
):
    for url in ("/a", "/b", "/c"):
        record(settings, harmless(url))
    backup = {key: redis_client.dump(key) for key in redis_client.scan_iter(keys("*"))}
    with monkeypatch.context() as patch:
        patch.setattr(steps_module, "FOLD_BYTES", 1)
        assert [new_steps().fold(), new_steps().fold()] == [1, 1]

    redis_client.delete(*redis_client.scan_iter(keys("*")))
    for key, value in backup.items():
        redis_client.restore(key, 0, value)
    assert new_steps().fold() == 3
    assert (archived_urls(settings), requests_by_day(reviews)) == (["/a", "/b", "/c"], {DAY: 3})


def test_a_finding_is_new_only_on_its_first_day_whenever_that_arrives(settings, new_steps, reviews):
    record(settings, flagged("/?id=1'--", time=NEXT_NOON))
    new_steps().fold()
    assert findings(reviews, NEXT_DAY)[0]["new"]
    record(settings, flagged("/?id=1'--"))
    new_steps().fold()
    assert [findings(reviews, day)[0]["new"] for day in (DAY, NEXT_DAY)] == [True, False]


def test_thousands_of_fingerprints_fit_in_one_commit_and_only_so_many_stay(
    settings, redis_client, keys, new_steps, monkeypatch
):
    monkeypatch.setattr(day_store, "MAX_SEEN", 4500)
    record(settings, *(flagged(f"/{n}", client=f"client-{n}") for n in range(5000)))
    new_steps().fold()
    assert redis_client.zcard(keys("seen")) == 4500


def test_a_reader_keeps_only_the_current_ranking_of_a_few_days(settings, new_steps, reviews):
    rankings = []
    for days_later in [0, 0, *range(CACHED_DAYS + 1), CACHED_DAYS]:
        time = NOON + timedelta(days_later)
        record(settings, harmless("/", time=time))
        new_steps().fold()
        rankings.append(weakref.ref(reviews.of_day(time.date())))
    assert reviews.of_day(time.date()) is rankings[-1]()
    gc.collect()
    kept = [ranking() is not None for ranking in rankings]
    assert kept == [False] * 3 + [True] * (CACHED_DAYS - 1) + [False, True]


def test_days_expire_by_arrival_not_by_their_date(settings, redis_client, keys, new_steps, reviews):
    record(settings, flagged("/a"), flagged("/b", time=NEXT_NOON))
    new_steps().fold()
    redis_client.zadd(keys("days"), {str(NEXT_DAY): 0})
    new_steps().expire()
    assert requests_by_day(reviews) == {DAY: 1}
    assert findings(reviews, NEXT_DAY) == []


def test_a_new_model_rescores_the_queue_but_not_the_counts(settings, redis_client, keys, reviews):
    missed, accused = "/item?id=1%20union%20select%20name%20from%20users--", "/about"
    record(settings, harmless(missed), flagged(accused), flagged("/contact"))
    with running_worker(settings):
        catch_up_blocking(redis_client, keys)
        version = publish_model(redis_client, keys, Detector.starter())
        wait_until(lambda: reviews.days.models([DAY]) == [version])
        assert [f["url"] for f in findings(reviews) if f["suspicious"]] == [missed]

        record(settings, flagged("/from-a-scorer-that-has-not-reloaded"))
        catch_up_blocking(redis_client, keys)
        wait_until(lambda: {f["model"] for f in findings(reviews)} == {version})
    assert reviews.days.counts(DAY).malicious == 3


def test_a_damaged_model_does_not_stop_the_folding(settings, redis_client, keys, reviews):
    publish_model(redis_client, keys, b"not a model")
    with running_worker(settings):
        for url in ("/a", "/b"):
            record(settings, harmless(url))
            assert catch_up_blocking(redis_client, keys).lag_requests == 0


def test_a_worker_that_cannot_archive_says_why_and_recovers(settings, redis_client, keys):
    settings.data_dir.mkdir()
    obstacle = settings.data_dir / "archive"
    obstacle.touch()
    record(settings, harmless("/a"))
    with running_worker(settings):
        progress = catch_up_blocking(redis_client, keys)
        assert (progress.lag_requests, progress.worker_alive) == (1, True)
        assert "archive" in progress.last_error
        obstacle.unlink()
        wait_until(lambda: read_progress_blocking(redis_client, keys).last_error is None)
        assert archived_urls(settings) == ["/a"]


def test_a_spare_worker_takes_over_when_the_first_one_stops(settings, redis_client, keys):
    def holder():
        return redis_client.get(keys("worker", "lease"))

    with ExitStack() as first:
        first.enter_context(running_worker(settings))
        leader = wait_until(holder)
        with running_worker(settings):
            record(settings, harmless("/a"))
            first.close()
            assert archived_urls(settings) == ["/a"]
            wait_until(lambda: holder() not in (None, leader))
            record(settings, harmless("/b"))
    assert archived_urls(settings) == ["/a", "/b"]
    assert holder() is None


def test_a_backlog_of_format_1_reaches_its_queues_and_is_not_archived_again(
    settings, redis_client, keys, new_steps, reviews
):
    requests, sink = scored_batch(harmless("/old")), pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, requests.schema) as writer:
        writer.write_batch(requests)
    redis_client.rpush(keys("stream", "backlog"), bytes(sink.getvalue()))
    assert new_steps().fold_backlog() == 1
    assert (archived_urls(settings), requests_by_day(reviews)) == ([], {DAY: 1})
