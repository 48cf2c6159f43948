"""Noticing that old logs have been sent to a new install, which then need not wait for night."""

from datetime import date, datetime, timedelta
from itertools import accumulate

import redis

from urlsift.service.core.settings import Settings
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.days import DayStore
from urlsift.service.storage.redis.training.trainings import TrainingState

MIN_BACKFILL_REQUESTS = 1000
QUIET_PERIOD = timedelta(seconds=20)  # several of the worker's rounds


class BackfillWatch:
    """A back-fill is over when nothing more arrives for earlier days.

    This is asked every second, so it never reads all of a back-fill's thousands of days.
    """

    def __init__(self, settings: Settings, client: redis.Redis) -> None:
        self._settings = settings
        self._days = DayStore(client, Keys(settings.key_prefix))
        self._last_arrival: float | None = None
        self._changed_at: datetime | None = None

    def observe(self, state: TrainingState, now: datetime) -> None:
        if _has_trained(state):
            return
        last_arrival = self._days.last_arrival(before=self._today(now))
        if last_arrival != self._last_arrival:
            self._last_arrival, self._changed_at = last_arrival, now

    def calls_for_training(self, state: TrainingState, now: datetime) -> bool:
        if _has_trained(state) or self._changed_at is None:
            return False
        if state.runs and state.runs[0].trigger == "backfill":  # and that came to nothing
            return False
        return now - self._changed_at >= QUIET_PERIOD and self._has_enough(self._today(now))

    def _has_enough(self, today: date) -> bool:
        requests = (self._days.counts(day).requests for day in self._days.days() if day < today)
        return any(total >= MIN_BACKFILL_REQUESTS for total in accumulate(requests))

    def _today(self, now: datetime) -> date:
        return now.astimezone(self._settings.timezone).date()


def _has_trained(state: TrainingState) -> bool:
    return any(outcome in state.totals for outcome in ("published", "held", "refused"))
