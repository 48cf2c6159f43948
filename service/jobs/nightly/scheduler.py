"""Starts each training when it is due, and sees it through.

Only the worker that holds the lease runs this, so a run that it finds open is one whose worker
died. Should two workers overlap at a handover, both work on the same run, which publishes once.
"""

import logging
import signal
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime

import redis

from urlsift.service.core.settings import Settings
from urlsift.service.jobs.nightly.backfill import BackfillWatch
from urlsift.service.jobs.nightly.child import training_process
from urlsift.service.jobs.nightly.schedule import next_training, plausible_cover
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import connect
from urlsift.service.storage.redis.training.models import Trigger
from urlsift.service.storage.redis.training.trainings import Run, TrainingLog, TrainingState

POLL_SECONDS = 1.0
MAX_ATTEMPTS = 3  # a training that keeps dying, say for lack of memory, waits for the next night
MAX_TRAINING_HOURS = 20  # so that one that hangs does not block all later ones

logger = logging.getLogger(__name__)


def run_scheduler(settings: Settings, stop: threading.Event) -> None:
    """Train whenever it is due, until `stop` is set."""
    with connect(settings) as client:
        scheduler = Scheduler(settings, client)
        while not stop.is_set():
            try:
                if run := scheduler.claim():
                    scheduler.supervise(run, stop)
            except redis.RedisError as error:  # which the worker reports already
                logger.debug("The scheduler cannot use Redis: %s", error)
            stop.wait(POLL_SECONDS)


class Scheduler:
    def __init__(
        self,
        settings: Settings,
        client: redis.Redis,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._settings = settings
        self._clock = clock
        self._trainings = TrainingLog(client, Keys(settings.key_prefix))
        self._backfill = BackfillWatch(settings, client)

    def claim(self) -> Run | None:
        """Return the training that is due or was interrupted, with one more attempt counted."""
        now = self._clock()
        self._backfill.observe(self._trainings.read(), now)
        return self._trainings.update(lambda state: self._claim(state, now))

    def supervise(self, run: Run, stop: threading.Event) -> None:
        """Make one attempt. The child records the outcome; if it dies, the run stays open."""
        logger.info("Training %s begins (%s, attempt %d)", run.id, run.trigger, run.attempts)
        deadline = time.monotonic() + MAX_TRAINING_HOURS * 3600
        with training_process(self._settings, run) as child:
            while (status := child.exit_status()) is None and time.monotonic() < deadline:
                if stop.wait(POLL_SECONDS):
                    self._trainings.update(_forgive_attempt)
                    return
        if status is None:
            reason = f"it was stopped after {MAX_TRAINING_HOURS} hours"
            self._trainings.update(lambda state: _give_up(state, run, reason, self._clock()))
        elif status == -signal.SIGKILL:
            logger.warning("Training %s was killed, perhaps for lack of memory", run.id)
        elif status:
            logger.warning("Training %s ended with status %d", run.id, status)

    def _claim(self, state: TrainingState, now: datetime) -> Run | None:
        state.covered_until = plausible_cover(state.covered_until, now)
        if (run := state.running) and run.attempts >= MAX_ATTEMPTS:
            reason = f"it was interrupted {run.attempts} times; the worker's log has the cause"
            _give_up(state, run, reason, now)
        elif run is None and (trigger := self._trigger(state, now)):
            state.begin(trigger, now)
        if state.running:
            state.running.attempts += 1
        return state.running

    def _trigger(self, state: TrainingState, now: datetime) -> Trigger | None:
        if state.requested:
            return "manual"
        if next_training(self._settings, state.covered_until or now) <= now:
            return "schedule"
        return "backfill" if self._backfill.calls_for_training(state, now) else None


def _give_up(state: TrainingState, run: Run, reason: str, now: datetime) -> None:
    logger.warning("Training %s failed: %s", run.id, reason)
    state.finish(run.id, "failed", now, reason=reason)


def _forgive_attempt(state: TrainingState) -> None:
    """A clean shutdown says nothing against the training."""
    if state.running:
        state.running.attempts -= 1
