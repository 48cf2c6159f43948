"""What the leading worker does next, and what it does when a step fails."""

import logging
import time
from contextlib import suppress
from datetime import date

import redis

from urlsift.models import ModelError
from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.traffic.lease import FencedError, Lease
from urlsift.service.storage.redis.traffic.progress import read_progress_blocking, take_wake
from urlsift.service.storage.redis.training.models import ModelRegistry

logger = logging.getLogger(__name__)

# A fold costs a file and a copy of the day's queue, so a trickle is left to gather for this long,
# unless a reader is waiting.
GATHER_SECONDS = 5.0
IDLE_SECONDS = 0.25  # how soon an idle worker notices a new model, or that it should stop
EXPIRE_SECONDS = 3600.0
DRAIN_SECONDS = 3.0  # at shutdown; what is left stays in the stream for the next worker
MAX_ERROR_CHARACTERS = 300


class Rounds:
    def __init__(self, settings: Settings, client: redis.Redis, lease: Lease) -> None:
        self._client = client
        self._keys = Keys(settings.key_prefix)
        self._steps = Steps(settings, client, lease)
        self._registry = ModelRegistry(client, self._keys)
        self._wanted = 0  # requests that somebody is waiting to see folded
        self._gathering_since = time.monotonic()
        self._expire_at = 0.0
        self._version: str | None = None
        self._outdated: list[date] = []
        self._problem: str | None = None

    def run_one(self) -> bool:
        """Do what is due, or wait a moment. Return False if it failed, and should be retried."""
        try:
            self._do_what_is_due()
        except FencedError:
            return False
        except Exception as error:  # the stream keeps everything, so waiting is always safe
            self._report(error)
            return False
        if self._problem:
            logger.info("The worker has recovered")
            self._problem = None
        return True

    def drain(self) -> None:
        deadline = time.monotonic() + DRAIN_SECONDS
        try:
            while self._steps.fold() and time.monotonic() < deadline:
                pass
        except (FencedError, redis.RedisError, OSError, UserError) as error:
            logger.warning("Leaving the rest of the stream to the next worker: %r", error)

    def _do_what_is_due(self) -> None:
        if time.monotonic() >= self._expire_at:  # first, since it may be what makes room
            self._steps.expire()
            self._expire_at = time.monotonic() + EXPIRE_SECONDS
        folded = self._fold_if_due()
        version = self._registry.active_version()
        if version != self._version:
            self._steps.announce()
        if folded or version != self._version:
            self._version, self._outdated = version, self._steps.outdated_days(version)
        if self._outdated:  # one day in a round, so that folding goes on in between
            self._rescore(self._outdated[-1], version)
        if take_wake(self._client, self._keys, 0 if folded or self._outdated else IDLE_SECONDS):
            self._wanted = read_progress_blocking(self._client, self._keys).recorded

    def _fold_if_due(self) -> bool:
        progress = read_progress_blocking(self._client, self._keys)
        if progress.lag_requests == 0:
            self._gathering_since = time.monotonic()  # not the lag, whose clock may step back
        has_gathered = time.monotonic() - self._gathering_since >= GATHER_SECONDS
        is_wanted = progress.folded < self._wanted or progress.last_error
        folded = 0
        if has_gathered or is_wanted or progress.lag_seconds >= GATHER_SECONDS:
            self._gathering_since = time.monotonic()
            folded = self._steps.fold()
        folded += self._steps.fold_backlog()
        if progress.last_error:
            self._steps.report(None)
        return folded > 0

    def _rescore(self, day: date, version: str) -> None:
        try:
            self._steps.rescore(day, version)
        except (ModelError, UserError) as error:
            logger.error("Cannot rescore the queue with model %s: %s", version, error)
            self._outdated.clear()
        else:
            self._outdated.remove(day)

    def _report(self, error: Exception) -> None:
        is_expected = isinstance(error, redis.RedisError | OSError | UserError)
        problem = (str(error) if is_expected else repr(error))[:MAX_ERROR_CHARACTERS]
        if self._problem is None:
            logger.error(
                "The worker is stuck, and keeps trying: %s", problem, exc_info=not is_expected
            )
        self._problem = problem
        if not isinstance(error, redis.ConnectionError | redis.TimeoutError):
            with suppress(FencedError, redis.RedisError):
                self._steps.report(problem)
