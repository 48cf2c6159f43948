"""The process in which a training runs, apart from scoring and folding: both of its ends."""

import json
import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import redis
from pydantic import SecretStr

from urlsift.service.core.logsetup import configure_logging
from urlsift.service.core.processes import GuardedProcess
from urlsift.service.core.settings import Settings
from urlsift.service.storage.redis.server.connection import connect
from urlsift.service.storage.redis.training.trainings import Run

MODULE = "urlsift.service.jobs.nightly.child"
ORDERS_VARIABLE = "_URLSIFT_TRAINING"  # not an argument, since settings hold passwords
NICENESS = 10  # added to the worker's
FIRST_TO_KILL = "1000"  # Linux's oom_score_adj

logger = logging.getLogger(MODULE)


@contextmanager
def training_process(settings: Settings, run: Run) -> Iterator[GuardedProcess]:
    """Start `run` in a child that ends with this block, or with this process however it dies."""
    revealed = {name: v.get_secret_value() for name, v in settings if isinstance(v, SecretStr)}
    orders = {
        "settings": settings.model_dump(mode="json") | revealed,
        "run": run.model_dump(mode="json"),
    }
    child = GuardedProcess(
        [sys.executable, "-P", "-m", MODULE],
        env={**os.environ, ORDERS_VARIABLE: json.dumps(orders)},
    )
    try:
        yield child
    finally:
        child.ask_to_stop()
        child.wait()


def _main() -> None:
    _give_way()
    # Only now: these libraries start threads, and a thread keeps the priority it began with.
    from urlsift.service.jobs.nightly.job import TrainingJob

    orders = json.loads(os.environ[ORDERS_VARIABLE])
    settings = Settings(_env_file=None, **orders["settings"])
    configure_logging(settings)
    try:
        with connect(settings) as client:
            TrainingJob(settings, client, Run.model_validate(orders["run"])).execute()
    except redis.RedisError as error:
        logger.warning("The training lost Redis: %s", error)
        sys.exit(1)


def _give_way() -> None:
    """When processors or memory run short, the training is what should suffer."""
    os.nice(NICENESS)
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text(FIRST_TO_KILL)


if __name__ == "__main__":
    _main()
