"""When trainings begin, under a clock that the test moves. None of them is carried out."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.shop import shop_requests
from urlsift.service.jobs.nightly.backfill import MIN_BACKFILL_REQUESTS, QUIET_PERIOD
from urlsift.service.jobs.nightly.scheduler import MAX_ATTEMPTS, Scheduler
from urlsift.service.storage.redis.training.trainings import KEPT_RUNS, TrainingLog, TrainingState


class Nights:
    def __init__(self, settings, client, keys):
        self.log = TrainingLog(client, keys)
        self._make = lambda: Scheduler(settings, client, lambda: self.now)
        self.restart()

    def restart(self):
        self.scheduler = self._make()

    def claim(self, now):
        self.now = now
        return self.scheduler.claim()

    def train_if_due(self, now, outcome="published"):
        if run := self.claim(now):
            self.log.update(lambda state: state.finish(run.id, outcome, now))
        return run

    def starts_between(self, start, end):
        step = timedelta(minutes=15)
        moments = (start + n * step for n in range((end - start) // step))
        return [moment for moment in moments if self.train_if_due(moment)]


@pytest.fixture
def nights(settings, redis_client, keys):
    return Nights(settings, redis_client, keys)


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def test_a_new_install_trains_each_night_from_the_next_one_on(nights):
    starts = nights.starts_between(utc("2030-01-01 12:00"), utc("2030-01-04 00:00"))

    assert starts == [utc("2030-01-02 02:00"), utc("2030-01-03 02:00")]


def test_another_worker_does_not_repeat_the_night(nights):
    nights.claim(utc("2030-01-01 12:00"))
    assert nights.train_if_due(utc("2030-01-02 02:00:05"))
    nights.restart()

    assert not nights.claim(utc("2030-01-02 01:59:58"))  # its clock is a little slow
    assert not nights.claim(utc("2030-01-02 02:00:06"))


def test_a_week_of_downtime_is_made_up_by_one_training(nights):
    nights.claim(utc("2030-01-01 12:00"))
    nights.restart()

    starts = nights.starts_between(utc("2030-01-08 09:00"), utc("2030-01-09 03:00"))

    assert starts == [utc("2030-01-08 09:00"), utc("2030-01-09 02:00")]


@pytest.mark.parametrize(
    "settings_overrides", [{"timezone": "Europe/Berlin", "retrain_cron": "30 2 * * *"}]
)
@pytest.mark.parametrize(
    ("start", "expected"),
    [
        ("2030-03-30 12:00", ["2030-03-31 01:00", "2030-04-01 00:30"]),  # 02:30 is skipped
        ("2030-10-26 12:00", ["2030-10-27 00:30", "2030-10-28 01:30"]),  # 02:30 comes twice
    ],
)
def test_a_night_with_a_clock_change_has_one_training(nights, start, expected):
    starts = nights.starts_between(utc(start), utc(start) + timedelta(days=2))

    assert starts == [utc(moment) for moment in expected]


@pytest.mark.parametrize(
    "settings_overrides", [{"timezone": "Europe/Berlin", "retrain_cron": "30 2 * * *"}]
)
def test_a_start_within_the_repeated_hour_waits_for_the_next_night(nights):
    starts = nights.starts_between(utc("2030-10-27 01:15"), utc("2030-10-28 12:00"))

    assert starts == [utc("2030-10-28 01:30")]


def test_a_clock_that_ran_years_ahead_does_not_stop_training(nights):
    nights.claim(utc("2040-01-01 12:00"))

    starts = nights.starts_between(utc("2030-01-01 12:00"), utc("2030-01-02 12:00"))

    assert starts == [utc("2030-01-02 02:00")]


def test_requests_that_wait_together_share_one_training(nights):
    first, second = (nights.log.update(TrainingState.request) for _ in range(2))
    run = nights.train_if_due(utc("2030-01-01 12:00"))

    assert (run.id, run.trigger) == (first, "manual") == (second, "manual")
    assert not nights.claim(utc("2030-01-01 12:01"))


def test_a_request_during_a_training_gets_a_training_of_its_own(nights):
    nights.log.update(TrainingState.request)
    running = nights.claim(utc("2030-01-01 12:00"))
    later = nights.log.update(TrainingState.request)

    assert nights.train_if_due(utc("2030-01-01 12:01")).id == running.id
    assert nights.train_if_due(utc("2030-01-01 12:02")).id == later != running.id


def test_a_training_that_keeps_dying_fails_and_the_next_night_goes_ahead(nights):
    nights.claim(utc("2030-01-01 12:00"))
    attempts = [nights.claim(utc("2030-01-02 02:00")) for _ in range(MAX_ATTEMPTS)]
    assert len({run.id for run in attempts}) == 1

    assert not nights.claim(utc("2030-01-02 02:05"))
    [run] = nights.log.read().runs
    assert run.describe().startswith("failed: it was interrupted 3 times")
    assert nights.claim(utc("2030-01-03 02:00")).attempts == 1


@pytest.mark.parametrize("settings_overrides", [{"retrain_cron": "*/15 * * * *"}])
def test_the_log_of_runs_is_bounded_but_its_totals_go_on(nights):
    nights.starts_between(utc("2030-01-01 00:00"), utc("2030-01-01 12:15"))

    state = nights.log.read()
    assert (len(state.runs), state.totals) == (KEPT_RUNS, {"published": 48})


@pytest.mark.parametrize("settings_overrides", [{"retrain_cron": "0 0 29 2 *"}])
class TestBackfill:
    @pytest.mark.parametrize("outcome", ["published", "failed"])
    def test_it_starts_one_training_once_it_has_stopped_growing(self, nights, record, outcome):
        now = datetime.now(UTC)
        record(shop_requests(MIN_BACKFILL_REQUESTS, time="2020-05-01T12:00:00Z"))
        assert not nights.claim(now)
        record(shop_requests(10, time="2020-05-02T12:00:00Z"))
        assert not nights.claim(now + QUIET_PERIOD)

        assert nights.train_if_due(now + 2 * QUIET_PERIOD, outcome).trigger == "backfill"
        assert not nights.claim(now + 4 * QUIET_PERIOD)

    def test_the_traffic_of_today_is_none(self, nights, record):
        earlier = datetime.now(UTC) - 2 * QUIET_PERIOD
        record(shop_requests(MIN_BACKFILL_REQUESTS))

        assert not nights.claim(earlier)
        assert not nights.claim(earlier + QUIET_PERIOD)
