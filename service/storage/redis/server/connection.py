"""Clients for the configured Redis, or for the data folder's embedded one.

Replies are bytes. A command is sent again once, on a new connection, if its own broke or leads to a
primary that a failover has demoted. So writes must be idempotent.
"""

import secrets
from typing import Any, cast
from urllib.parse import quote, urlsplit

import redis
import redis.asyncio
import redis.asyncio.retry
import redis.retry
from redis.backoff import NoBackoff

from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import Settings
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.failover import follow_failovers, follow_failovers_async

FORMAT_VERSION = 2  # of everything under the key prefix
TIMEOUT_SECONDS = 10  # for a reply, so a blocking read must block for less
CONNECT_TIMEOUT_SECONDS = 2
MAX_CONNECTIONS = 32  # per client; further commands wait their turn
DURABLE_CONFIGURATION = {
    "appendonly": "yes",
    "appendfsync": "always",  # with "everysec", killing the server loses acknowledged writes
    "maxmemory-policy": "noeviction",
}


def connect(settings: Settings) -> redis.Redis:
    """Return a blocking, thread-safe client, which connects on first use."""
    retry = redis.retry.Retry(NoBackoff(), 1, (redis.ConnectionError,))
    pool = redis.BlockingConnectionPool.from_url(_url(settings), retry=retry, **_options(settings))
    follow_failovers(pool, *_sentinels(settings))
    return redis.Redis.from_pool(pool)


def connect_async(settings: Settings) -> redis.asyncio.Redis:
    """Return a client for the event loop, which connects on first use."""
    retry = redis.asyncio.retry.Retry(NoBackoff(), 1, (redis.ConnectionError,))
    pool = redis.asyncio.BlockingConnectionPool.from_url(
        _url(settings), retry=retry, **_options(settings)
    )
    follow_failovers_async(pool, *_sentinels(settings))
    return redis.asyncio.Redis.from_pool(pool)


def prepare_store(client: redis.Redis, keys: Keys) -> bytes:
    """Stamp new data, upgrade older data, refuse newer data, and return the fingerprint key.

    Every process calls this before it touches anything else under the prefix.
    """
    fields = ["format", "fingerprint_key"]
    # Read first: a full Redis refuses writes, and must still be able to drain.
    found = client.hmget(keys("meta"), fields)
    if None in found:
        client.hsetnx(keys("meta"), "format", str(FORMAT_VERSION))
        client.hsetnx(keys("meta"), "fingerprint_key", secrets.token_bytes(32))
        found = client.hmget(keys("meta"), fields)
    version, fingerprint_key = cast("list[bytes]", found)
    if int(version) > FORMAT_VERSION:
        raise UserError(
            f"the data in Redis has format {int(version)}, and this urlsift reads up to "
            f"{FORMAT_VERSION}; upgrade urlsift"
        )
    if int(version) == 1:
        from urlsift.service.storage.redis.server.upgrade import upgrade_verdicts

        upgrade_verdicts(client, keys)
        client.hset(keys("meta"), "format", FORMAT_VERSION)
    return fingerprint_key


def durability_risks(client: redis.Redis) -> list[str]:
    """Return the lines of configuration that the server lacks, as far as it will tell."""
    try:
        actual = client.config_get(*DURABLE_CONFIGURATION)
    except redis.ResponseError:  # hosted servers hide their configuration
        return []
    return [
        f"{name} {value}"
        for name, value in DURABLE_CONFIGURATION.items()
        if actual.get(name, value) != value
    ]


def _url(settings: Settings) -> str:
    if settings.redis_url:
        return settings.redis_url.get_secret_value()
    return "unix://" + quote(str(DataFolder(settings.data_dir).redis_socket()))


def _sentinels(settings: Settings) -> tuple[list[str], str]:
    """Return their addresses, and their name for the primary. `hostname` would lower its case."""
    name = urlsplit(_url(settings)).netloc.rpartition("@")[2].partition(":")[0]
    return [url.get_secret_value() for url in settings.redis_sentinels], name


def _options(settings: Settings) -> dict[str, Any]:
    password = settings.redis_url and settings.redis_password
    return {
        "password": password.get_secret_value() if password else None,
        "protocol": 2,
        "max_connections": MAX_CONNECTIONS,
        "timeout": TIMEOUT_SECONDS,
        "socket_timeout": TIMEOUT_SECONDS,
        "socket_connect_timeout": CONNECT_TIMEOUT_SECONDS,
    }
