"""The training process under real workers, which are killed while it runs."""

import subprocess
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import psutil
import pytest

from tests.support.daytime import by_day
from tests.support.programs import URLSIFT, environment
from tests.support.shop import shop_requests
from tests.support.training import finished_run, training_processes, training_status
from tests.support.waiting import wait_until
from urlsift.service.storage.redis.training.trainings import TrainingLog

pytestmark = pytest.mark.slow


@pytest.fixture
def start_worker(settings, redis_url, tmp_path):
    env = environment(
        DATA_DIR=settings.data_dir,
        REDIS_URL=redis_url,
        KEY_PREFIX=settings.key_prefix,
        TIMEZONE=settings.timezone,
    )
    with ExitStack() as workers:

        def start():
            command = [*URLSIFT, "worker"]
            worker = workers.enter_context(subprocess.Popen(command, env=env, cwd=tmp_path))
            workers.callback(worker.kill)

        yield start


def paused_trainer(*, other_than=None):
    """Wait for a training to have lowered its priority, and keep it from finishing."""
    this = psutil.Process()

    def find():
        found = training_processes(this)
        return [p for p in found if p != other_than and p.nice() >= min(this.nice() + 10, 19)]

    [trainer] = wait_until(find)
    trainer.suspend()
    return trainer


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@by_day
def test_a_missed_night_publishes_one_version_whatever_is_killed(
    api, record, start_worker, redis_client, keys
):
    record(shop_requests(500))
    last_week = datetime.now(UTC) - timedelta(days=7)
    TrainingLog(redis_client, keys).update(lambda s: setattr(s, "covered_until", last_week))
    for _ in range(3):
        start_worker()

    first = paused_trainer()
    api.post("/score", json={"urls": shop_requests(100)}).raise_for_status()
    wait_until(lambda: api.get("/scores/days").json()["lag"]["requests"] == 0)  # folding goes on
    first.kill()

    second = paused_trainer(other_than=first)
    second.parent().kill()
    wait_until(lambda: is_gone(second))

    run = finished_run(api)
    assert (run["trigger"], run["attempts"], run["version"]) == ("schedule", 3, "v1")
    assert run["outcome"] == "published"
    status = training_status(api)
    assert (status["runs"], status["running"]) == ([run], None)
    assert datetime.fromisoformat(status["next_at"]) > datetime.fromisoformat(run["started_at"])


def test_a_clean_shutdown_ends_the_training_and_leaves_it_due(api, record, start_worker):
    record(shop_requests(500))
    api.post("/models/train")
    start_worker()
    trainer = paused_trainer()
    worker = trainer.parent()

    worker.terminate()
    wait_until(lambda: is_gone(worker))

    assert is_gone(trainer)
    assert training_status(api)["running"]["attempts"] == 0
