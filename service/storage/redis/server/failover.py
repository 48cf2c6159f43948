"""Connections that follow a failover, which leaves the old primary answering as a replica.

Each drops itself when a write is refused. The next one resolves the address anew, or asks the
Sentinels, for whom the address's host is the primary's name.
"""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import redis
import redis.asyncio

ASKING_SECONDS = 2
_DEMOTED = "the server has become a replica"


def follow_failovers(pool: redis.ConnectionPool, sentinels: Sequence[str], name: str) -> None:
    class Following(pool.connection_class):  # type: ignore[misc, name-defined]
        def _connect(self) -> Any:
            if sentinels:
                self.host, self.port = _primary(sentinels, name)
            return super()._connect()

        def read_response(self, *arguments: Any, **options: Any) -> Any:
            try:
                return super().read_response(*arguments, **options)
            except redis.ReadOnlyError as error:
                self.disconnect()
                raise redis.ConnectionError(_DEMOTED) from error

    pool.connection_class = Following


def follow_failovers_async(
    pool: redis.asyncio.ConnectionPool, sentinels: Sequence[str], name: str
) -> None:
    class Following(pool.connection_class):  # type: ignore[misc, name-defined]
        async def _connect(self) -> None:
            if sentinels:
                self.host, self.port = await asyncio.to_thread(_primary, sentinels, name)
            await super()._connect()

        async def read_response(self, *arguments: Any, **options: Any) -> Any:
            try:
                return await super().read_response(*arguments, **options)
            except redis.ReadOnlyError as error:
                await self.disconnect()
                raise redis.ConnectionError(_DEMOTED) from error

    pool.connection_class = Following


def _primary(sentinels: Sequence[str], name: str) -> tuple[str, int]:
    with ExitStack() as clients:
        asker = redis.Sentinel([])
        asker.sentinels = [
            clients.enter_context(redis.from_url(url, protocol=2, socket_timeout=ASKING_SECONDS))
            for url in sentinels
        ]
        host, port = asker.discover_master(name)
    return host, port
