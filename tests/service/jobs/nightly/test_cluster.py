"""A real Dask cluster on loopback.

Every address is spelled out, because Dask otherwise finds its own by a route to a public one.
"""

import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from distributed import Client
from joblib import parallel_config
from joblib.parallel import ThreadingBackend

from tests.support.programs import free_port
from tests.support.shop import shop_requests
from urlsift.models import Detector
from urlsift.models.training import summarize_traffic
from urlsift.service.core.records import request_batch
from urlsift.service.jobs.nightly import cluster
from urlsift.service.storage.redis.models import ModelRegistry

pytestmark = pytest.mark.slow

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
START_SECONDS = 300


@contextmanager
def dask(*args, cwd):
    with subprocess.Popen([sys.executable, "-m", "dask", *args, *ON_LOOPBACK], cwd=cwd) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture
def scheduler(tmp_path):
    port = free_port()
    with (
        dask("scheduler", "--port", str(port), cwd=tmp_path),
        Client(f"tcp://127.0.0.1:{port}", timeout=START_SECONDS, set_as_default=False) as client,
    ):
        yield client


def test_a_cluster_trains_the_same_model_as_one_machine(
    scheduler, record, train, redis_client, keys, tmp_path
):
    for seed in range(7):  # enough for more than one task
        record(shop_requests(10_000, seed=seed))
    address = scheduler.scheduler.address
    options = ["--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path)]
    with ExitStack() as workers:
        for _ in range(2):
            workers.enter_context(dask("worker", address, *options, cwd=tmp_path))
        scheduler.wait_for_workers(2, timeout=START_SECONDS)

        assert train("manual", dask_scheduler=address).describe() == "published v1."
        assert sum(scheduler.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 1
    assert train("manual").describe() == "published v2."

    registry = ModelRegistry(redis_client, keys)
    urls = [request["url"] for request in shop_requests(200, seed=99)] + ["/item?id=7'--", "/x?y=z"]
    spread, local = (Detector.from_bytes(registry.file(v)).score(urls) for v in ("v1", "v2"))
    np.testing.assert_array_equal(spread.score, local.score)
    np.testing.assert_array_equal(spread.novelty, local.novelty)


def test_tasks_take_the_very_weights_that_are_sent_to_a_cluster_ahead_of_them():
    arguments = []

    class Recording(ThreadingBackend):
        def submit(self, tasks, callback=None):
            arguments.extend(argument for _, given, _ in tasks.items for argument in given)
            return super().submit(tasks, callback)

        def effective_n_jobs(self, n_jobs):
            return 2  # with one, joblib would not use the backend

    sent_ahead = Detector.starter().attack_model
    with parallel_config(backend=Recording()):
        summarize_traffic([request_batch({"url": ["/a"]})])
    assert any(argument is sent_ahead for argument in arguments)


def test_a_cluster_without_workers_fails_the_training_clearly(
    scheduler, record, train, monkeypatch
):
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 5)
    record(shop_requests(200))

    run = train(dask_scheduler=scheduler.scheduler.address)

    assert run.describe().endswith("has no workers.")


def test_an_absent_scheduler_fails_the_training_clearly(record, train, monkeypatch):
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 1)
    record(shop_requests(200))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"

        run = train(dask_scheduler=address)

    assert run.describe() == f"failed: no Dask scheduler answers at {address}."
