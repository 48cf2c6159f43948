"""Noticing that old logs have been sent to a new install, which then need not wait for night."""

from datetime import datetime, timedelta

import redis

from urlsift.service.settings import Settings
from urlsift.service.store.days import DayStore
from urlsift.service.store.keys import Keys
from urlsift.service.store.trainings import TrainingState

MIN_BACKFILL_REQUESTS = 1000
QUIET_PERIOD = timedelta(seconds=20)  # several of the worker's rounds


class BackfillWatch:
    """A back-fill is over when the count of requests on earlier days has stopped rising."""

    def __init__(self, settings: Settings, client: redis.Redis) -> None:
        self._settings = settings
        self._days = DayStore(client, Keys(settings.key_prefix))
        self._requests = 0
        self._changed_at: datetime | None = None

    def observe(self, state: TrainingState, now: datetime) -> None:
        if _has_trained(state):
            return
        today = now.astimezone(self._settings.timezone).date()
        requests = sum(self._days.counts(day).requests for day in self._days.days() if day < today)
        if requests != self._requests:
            self._requests, self._changed_at = requests, now

    def calls_for_training(self, state: TrainingState, now: datetime) -> bool:
        if _has_trained(state) or self._changed_at is None:
            return False
        if state.runs and state.runs[0].trigger == "backfill":  # and that came to nothing
            return False
        return self._requests >= MIN_BACKFILL_REQUESTS and now - self._changed_at >= QUIET_PERIOD


def _has_trained(state: TrainingState) -> bool:
    return any(outcome in state.totals for outcome in ("published", "held", "refused"))
