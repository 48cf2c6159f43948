"""A real Dask cluster on loopback.

Every address is spelled out, because Dask otherwise finds its own by a route to a public one.
"""

import io
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
from distributed import Client

from tests.support.programs import free_port
from tests.support.shop import shop_requests
from tests.support.sites import harmless_days
from tests.support.waiting import wait_until
from urlsift.service.jobs.nightly import cluster, shares
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.redis.training.models import ModelRegistry

pytestmark = pytest.mark.slow

ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
START_SECONDS = 300


@contextmanager
def dask(*args, cwd):
    with subprocess.Popen([sys.executable, "-m", "dask", *args, *ON_LOOPBACK], cwd=cwd) as process:
        try:
            yield process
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


@pytest.fixture
def start_nodes(scheduler, tmp_path):
    with ExitStack() as stack:

        def start(count):
            options = ["--no-nanny", "--nthreads", "1", "--local-directory", str(tmp_path)]
            command = ["worker", scheduler.scheduler.address, *options]
            nodes = [stack.enter_context(dask(*command, cwd=tmp_path)) for _ in range(count)]
            scheduler.wait_for_workers(count, timeout=START_SECONDS)
            return nodes

        yield start


def test_a_node_killed_at_work_changes_nothing_in_the_model(
    scheduler, start_nodes, record, train, api, redis_client, keys, monkeypatch
):
    monkeypatch.setattr(shares, "SHARE_REQUESTS", 700)
    record(harmless_days(3))
    address, nodes = scheduler.scheduler.address, start_nodes(2)

    def kill_a_busy_node():
        pids = scheduler.run(os.getpid)
        [busy, *_] = wait_until(lambda: [n for n, tasks in scheduler.processing().items() if tasks])
        next(node for node in nodes if node.pid == pids[busy]).kill()

    with ThreadPoolExecutor() as pool:
        killing = pool.submit(kill_a_busy_node)
        assert train("manual", dask_scheduler=address).describe() == "published v1."
        killing.result()
    assert len(scheduler.nthreads()) == 1
    assert train("manual").describe() == "published v2."

    # Nodes that see no archive, as when it is on the worker's own disk.
    scheduler.run(lambda: setattr(Archive, "parts", lambda self, day: []))
    assert train("manual", dask_scheduler=address).describe() == "published v3."

    warnings = [card["warnings"] for card in api.get("/models").json()["items"]]
    assert "could not read 8 shares" in warnings[0][0]
    assert warnings[1:] == [[], []]
    registry = ModelRegistry(redis_client, keys)
    spread, local, unread = (arrays_of(registry.file(version)) for version in ("v1", "v2", "v3"))
    assert spread == local == unread


def arrays_of(file):
    """All of a model but its header, which holds the seconds that the fit took."""
    with np.load(io.BytesIO(file)) as arrays:
        return {name: arrays[name].tobytes() for name in arrays if name != "header"}


def test_a_cluster_without_workers_fails_the_training_clearly(
    scheduler, record, train, monkeypatch
):
    connect = cluster._connect

    def connect_and_lose_patience(address):
        client = connect(address)
        monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 1)
        return client

    monkeypatch.setattr(cluster, "_connect", connect_and_lose_patience)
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
