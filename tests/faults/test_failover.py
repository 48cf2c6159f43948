"""A primary that becomes a replica, behind Sentinel and behind an address that moves."""

import asyncio
import threading
from contextlib import ExitStack, contextmanager, suppress

import pytest
import redis

from tests.support.daytime import by_day
from tests.support.logs import ATTACK, recorded_requests
from tests.support.programs import free_port
from tests.support.service import running_api
from tests.support.waiting import wait_until
from tests.support.worker import archived_urls, running_worker
from urlsift.service.core.processes import GuardedProcess
from urlsift.service.core.settings import Settings
from urlsift.service.storage.redis.server.embedded import find_program

LOOPBACK = "127.0.0.1"


def answers(client):
    with suppress(redis.ConnectionError):
        return client.ping()


@pytest.fixture
def start_redis(tmp_path):
    def start(config="", *arguments):
        port = free_port()
        file = tmp_path / f"{port}.conf"
        file.write_text(f"bind {LOOPBACK}\nport {port}\ndir {tmp_path}\nlogfile {port}\n{config}\n")
        server = GuardedProcess([find_program(), str(file), *arguments])
        stack.callback(server.wait)
        stack.callback(server.ask_to_stop)
        client = stack.enter_context(redis.Redis(LOOPBACK, port, protocol=2))
        client.port = port
        wait_until(lambda: answers(client))
        return client

    with ExitStack() as stack:
        yield start


@pytest.fixture
def servers(start_redis):
    primary = start_redis('save ""\nrepl-diskless-sync-delay 0')
    replica = start_redis(f'save ""\nreplicaof {LOOPBACK} {primary.port}')
    wait_until(lambda: replica.info("replication")["master_link_status"] == "up")
    return primary, replica


@contextmanager
def moving_address(target):
    """Yield a port that leads to `target["port"]`. As with DNS, open connections stay put."""

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(2**16):
                writer.write(data)
        writer.close()

    async def forward(reader, writer):
        upstream, downstream = await asyncio.open_connection(LOOPBACK, target["port"])
        await asyncio.gather(copy(reader, downstream), copy(upstream, writer))

    async def serve():
        async with await asyncio.start_server(forward, LOOPBACK, port):
            listening.set()
            await asyncio.to_thread(stop.wait)

    port, listening, stop = free_port(), threading.Event(), threading.Event()
    thread = threading.Thread(target=lambda: asyncio.run(serve()))
    thread.start()
    listening.wait()
    try:
        yield port
    finally:
        stop.set()
        thread.join()


def with_redis(settings, **where):
    return Settings(**dict(settings) | where)


def test_senders_follow_an_address_that_moves_to_the_new_primary(settings, servers, keys):
    old, new = servers
    target = {"port": old.port}
    with (
        moving_address(target) as port,
        running_api(with_redis(settings, redis_url=f"redis://{LOOPBACK}:{port}")) as api,
    ):
        api.post("/score", json={"url": "/before"}).raise_for_status()
        wait_until(lambda: new.exists(keys("stream")))
        new.replicaof("NO", "ONE")
        old.replicaof(LOOPBACK, new.port)
        target["port"] = new.port
        api.post("/score", json={"url": "/after"}).raise_for_status()
        wait_until(lambda: api.post("/attacks", json={"urls": [ATTACK]}).is_success)
    assert [request["url"] for request in recorded_requests(new, keys)] == [b"/before", b"/after"]


@pytest.mark.slow
@by_day
def test_the_api_and_the_worker_follow_sentinel(settings, servers, start_redis, keys):
    old, new = servers
    sentinel = start_redis(f"sentinel monitor Main {LOOPBACK} {old.port} 1", "--sentinel")
    sentinels = f"redis://{LOOPBACK}:{free_port()},redis://{LOOPBACK}:{sentinel.port}"
    settings = with_redis(settings, redis_url="redis://Main/0", redis_sentinels=sentinels)

    def fails_over():
        with suppress(redis.ResponseError):  # until it has met the replica
            return sentinel.execute_command("SENTINEL", "FAILOVER", "Main")

    with running_api(settings) as api, running_worker(settings):
        api.post("/score", json={"url": "/before"}).raise_for_status()
        wait_until(lambda: api.get("/scores/daily").json()["requests"] == 1)
        wait_until(lambda: new.hget(keys("stream", "state"), "folded"))  # or a failover loses it
        wait_until(fails_over)
        wait_until(lambda: sentinel.sentinel_master("Main", True)["port"] == new.port)
        old.replicaof(LOOPBACK, new.port)
        api.post("/score", json={"url": "/after"}).raise_for_status()
        wait_until(lambda: archived_urls(settings) == ["/before", "/after"])
    assert int(new.hget(keys("stream", "state"), "recorded")) == 2
