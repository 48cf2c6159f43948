from datetime import UTC, datetime

import pytest

from urlsift.service.jobs.nightly.job import TrainingJob
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.storage.redis.traffic.lease import Lease
from urlsift.service.storage.redis.training.trainings import TrainingLog


@pytest.fixture
def record(api, settings, redis_client, keys):
    """Score requests, and fold them into the queue and the archive without a worker."""

    def score_and_fold(requests):
        api.post("/score", json={"urls": requests}).raise_for_status()
        lease = Lease(redis_client, keys)
        assert lease.hold()
        Steps(settings, redis_client, lease).fold()
        lease.release()

    return score_and_fold


@pytest.fixture
def train(settings, redis_client, keys):
    """Carry out a training in this process, and return its finished run."""
    log = TrainingLog(redis_client, keys)

    def execute(trigger="schedule", **changed_settings):
        run = log.update(lambda state: state.running or state.begin(trigger, datetime.now(UTC)))
        TrainingJob(settings.model_copy(update=changed_settings), redis_client, run).execute()
        return log.read().runs[0]

    return execute
