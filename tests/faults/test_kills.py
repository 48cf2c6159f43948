"""`kill -9` of each process under load: all that was answered 200 is there exactly once."""

import time

import psutil
import pytest

from tests.support.load import Load
from tests.support.waiting import wait_until
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import connect
from urlsift.service.storage.redis.training.models import ModelRegistry
from urlsift.service.storage.redis.training.trainings import TrainingLog

pytestmark = pytest.mark.slow

ATTACK = "/item?id=1%20union%20select%20name%20from%20users--"
TRAINING_SECONDS = 500  # the first training compiles its kernels


@pytest.fixture
def store(service):
    with connect(service.settings) as client:
        yield client, Keys(service.settings.key_prefix)


def give_verdict(service):
    def listed():
        return service.client.get("/review/top-k", params={"kind": "sqli"}).json()["items"]

    service.client.post("/score", json={"url": ATTACK}).raise_for_status()
    path = f"/review/{wait_until(listed)[0]['id']}/verdict"
    service.client.post(path, json={"verdict": "attack"}).raise_for_status()
    [verdict] = verdicts(service)
    return verdict


def verdicts(service):
    return service.client.get("/review/verdicts").json()["items"]


def kill(process):
    """Kill a process, and wait until nothing that it had started is left."""
    family = [process, *process.children(recursive=True)]
    process.kill()
    wait_until(lambda: not any(map(is_alive, family)))


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def spin_until(condition):
    """Catch a moment that lasts only milliseconds. The test's timeout bounds this."""
    while not condition():
        time.sleep(0.002)


@pytest.mark.parametrize("role", ["api", "redis"])
def test_a_killed_scorer_or_redis_loses_nothing(service, role):
    with Load(service) as load:
        verdict = give_verdict(service)
        for _ in range(3):
            kill(service.child(role))
            load.wait_for_more()
    load.assert_recorded_exactly_once()
    assert verdicts(service) == [verdict]


def test_a_worker_killed_while_archiving_loses_nothing(service, store):
    client, keys = store
    archive = service.settings.data_dir / "archive"

    def claimed():
        return client.hget(keys("stream", "state"), "claimed")

    def has_written_but_not_committed():
        """Freeze the worker if so, to be sure of the moment at which it dies."""
        if not (last := claimed()):
            return False
        pattern = f"*/*_{last.decode().partition('-')[0]}-*.parquet"
        if any(archive.glob(pattern)):
            worker.suspend()
            if claimed() == last:
                return True
            worker.resume()
        return False

    with Load(service) as load:
        for _ in range(2):
            worker = service.child("worker")
            spin_until(has_written_but_not_committed)
            interrupted = claimed()
            kill(worker)
            wait_until(lambda interrupted=interrupted: claimed() != interrupted)
    load.assert_recorded_exactly_once()


@pytest.mark.parametrize("moment", ["training", "publishing"])
def test_a_worker_killed_in_the_nightly_job_publishes_once(service, store, moment):
    trainings, registry = TrainingLog(*store), ModelRegistry(*store)
    worker = service.child("worker")
    with Load(service) as load:
        verdict = give_verdict(service)
        run = service.client.post("/models/train").json()["run"]
        if moment == "training":
            wait_until(worker.children)
        else:
            spin_until(lambda: registry.history().cards or trainings.read().runs)
        kill(worker)
        load.wait_for_more()
    (finished,) = wait_until(lambda: trainings.read().runs, TRAINING_SECONDS)
    assert (finished.id, finished.outcome) == (run, "published")
    assert [card.version for card in registry.history().cards] == ["v1"]
    probe = {"url": "/", "record": False}
    wait_until(lambda: service.client.post("/score", json=probe).json()["model"] == "v1")
    load.assert_recorded_exactly_once()
    assert (verdicts(service), load.refusals, load.in_doubt) == ([verdict], [], [])


def test_a_killed_serve_leaves_no_orphan_and_restarts_with_everything(service):
    with Load(service) as load:
        verdict = give_verdict(service)
        kill(psutil.Process(service.process.pid))
        service.process.wait()
        service.start()
        load.wait_for_more()
    load.assert_recorded_exactly_once()
    assert verdicts(service) == [verdict]
