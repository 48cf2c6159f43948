"""A worker process. Any number may run: one holds the lease and works, and the rest stand by."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import redis

from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.jobs.nightly.scheduler import run_scheduler
from urlsift.service.jobs.webhook import Webhook
from urlsift.service.jobs.worker.rounds import Rounds
from urlsift.service.jobs.worker.upkeep import run_upkeep
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import connect, prepare_store
from urlsift.service.storage.redis.traffic.lease import Lease

logger = logging.getLogger(__name__)

RENEW_SECONDS = 1.0
STANDBY_SECONDS = 0.5  # between tries for the lease
RESTART_SECONDS = 5.0  # before a job that failed is started again


def run_worker(settings: Settings, stop: threading.Event) -> None:
    """Work or stand by until `stop` is set. Redis being away only pauses this."""
    keys = Keys(settings.key_prefix)
    with connect(settings) as client:
        lease = Lease(client, keys)
        rounds = Rounds(settings, client, lease)
        said = None
        while not stop.is_set():
            try:
                prepare_store(client, keys)
                reason = None if lease.hold() else "another worker holds the lease"
            except redis.RedisError as error:
                reason = f"Redis is unavailable: {error}"
            if reason is None:
                logger.info("This worker holds the lease")
                _lead(settings, client, lease, rounds, stop)
            elif reason != said:
                logger.warning("Standing by: %s", reason)
            said = reason
            stop.wait(STANDBY_SECONDS)


def _lead(
    settings: Settings, client: redis.Redis, lease: Lease, rounds: Rounds, stop: threading.Event
) -> None:
    """Fold, with the slower jobs on threads beside it, until stopped or replaced."""
    ended = threading.Event()
    jobs: dict[str, Callable[[threading.Event], None]] = {
        "lease": partial(_renew, lease),
        "archive upkeep": partial(run_upkeep, settings, client),
        "scheduler": partial(run_scheduler, settings),
        "webhook": Webhook(settings, client, Keys(settings.key_prefix)).run,
    }
    threads = [
        threading.Thread(target=_keep_running, args=(name, job, ended), name=name)
        for name, job in jobs.items()
    ]
    for thread in threads:
        thread.start()
    try:
        while not (stop.is_set() or ended.is_set()):
            if not rounds.run_one():
                stop.wait(RENEW_SECONDS)
        if stop.is_set():
            rounds.drain()
    finally:
        ended.set()
        for thread in threads:
            thread.join()
        with suppress(redis.RedisError):
            lease.release()


def _renew(lease: Lease, ended: threading.Event) -> None:
    while not ended.wait(RENEW_SECONDS):
        with suppress(redis.RedisError):  # while Redis is away, nobody else can take over either
            if not lease.hold():
                ended.set()


def _keep_running(
    name: str, job: Callable[[threading.Event], None], ended: threading.Event
) -> None:
    while not ended.is_set():
        try:
            job(ended)
        except Exception as error:
            expected = isinstance(error, redis.RedisError | OSError | UserError)
            logger.error(
                "The %s failed, and will start again: %s", name, error, exc_info=not expected
            )
            ended.wait(RESTART_SECONDS)
        else:
            return
