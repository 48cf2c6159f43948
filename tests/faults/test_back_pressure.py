"""When room runs out, senders are told to wait, the cause is shown, and nothing is lost."""

import psutil
import pytest

from tests.support.load import Load
from tests.support.waiting import wait_until
from urlsift.service.storage.redis.server.connection import connect

pytestmark = pytest.mark.slow

SMALL_STREAM_BYTES = 50_000
needs_limits = pytest.mark.skipif(not psutil.LINUX, reason="limits another process's file size")


def lag(service):
    return service.client.get("/scores/daily").raise_for_status().json()["lag"]


def assert_still_scores_without_recording(service):
    assert service.client.post("/score", json={"url": "/", "record": False}).status_code == 200
    assert service.client.get("/check", headers={"X-Original-URI": "/"}).status_code == 204


def limit_files(process, size):
    """Make the kernel refuse this process's writes past `size`, as it does on a full disk."""
    process.rlimit(psutil.RLIMIT_FSIZE, (size, psutil.RLIM_INFINITY))


def test_a_stopped_worker_holds_senders_back(start_service):
    service = start_service(STREAM_MAX_BYTES=SMALL_STREAM_BYTES)
    worker = service.child("worker")
    with Load(service) as load:
        worker.suspend()
        try:
            wait_until(lambda: not lag(service)["worker_alive"])
            load.refusals.clear()
            assert "waiting for the worker" in wait_until(lambda: load.refusals)[0]
            assert lag(service)["requests"] > 0
            assert_still_scores_without_recording(service)
        finally:
            worker.resume()
        load.wait_for_more()
    load.assert_recorded_exactly_once()


@needs_limits
def test_a_full_disk_under_the_archive_holds_senders_back(start_service):
    service = start_service(STREAM_MAX_BYTES=SMALL_STREAM_BYTES)
    worker = service.child("worker")
    with Load(service) as load:
        wait_until(lambda: service.client.get("/scores/days").json()["items"])
        limit_files(worker, 1000)
        assert "File too large" in wait_until(lambda: lag(service)["error"])
        load.refusals.clear()
        wait_until(lambda: load.refusals)
        assert "File too large" in service.run_cli("status").stdout
        limit_files(worker, psutil.RLIM_INFINITY)
        load.wait_for_more()
    load.assert_recorded_exactly_once()
    assert lag(service)["error"] is None


@needs_limits
def test_a_full_disk_under_redis_loses_nothing(service):
    server, supervisor = service.child("redis"), psutil.Process(service.process.pid)
    with Load(service) as load:
        log = max(service.settings.data_dir.rglob("*.incr.aof"), key=lambda f: f.stat().st_mtime)
        supervisor.suspend()  # or Redis may be back before any sender has missed it
        try:
            limit_files(server, log.stat().st_size + 20_001)
            wait_until(lambda: load.refusals)
        finally:
            supervisor.resume()
        load.wait_for_more()  # Redis ends rather than answer, and its successor has no limit
    load.assert_recorded_exactly_once()


def test_a_full_redis_refuses_senders_and_is_still_drained(service):
    worker = service.child("worker")
    with Load(service) as load, connect(service.settings) as client:
        worker.suspend()
        try:
            load.wait_for_more()
            client.config_set("maxmemory", 1)
        finally:
            worker.resume()
        assert "maxmemory" in wait_until(lambda: load.refusals)[0]
        wait_until(lambda: lag(service)["requests"] == 0)
        assert service.client.get("/review/top-k").status_code == 200
        assert_still_scores_without_recording(service)
        client.config_set("maxmemory", 0)
        load.wait_for_more()
    load.assert_recorded_exactly_once()
