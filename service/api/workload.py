"""The bound on the memory that bodies take in one API process, however many arrive at once."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException

MAX_RECEIVED_BYTES = 96 * 2**20  # of bodies as they were sent, arriving or waiting
MAX_WORKING_BYTES = 48 * 2**20  # of bodies being parsed and scored, which takes several times that
KEPT_FOR_SMALL_BYTES = 8 * 2**20  # so that live traffic never waits for a back-fill
WAIT_SECONDS = 10


class Workload:
    """Lives on the event loop."""

    def __init__(self) -> None:
        self._received = self._working = 0
        self._changed = asyncio.Condition()

    def receive(self, size: int) -> None:
        """Count bytes that have arrived. Call `release` for them even if this raises."""
        self._received += size
        if self._received > MAX_RECEIVED_BYTES and size > 0:
            raise _busy()

    def release(self, size: int) -> None:
        self._received -= size

    @asynccontextmanager
    async def turn(self, size: int) -> AsyncIterator[None]:
        """Wait until there is room to work on a body that inflates to `size` bytes."""
        size = min(size, MAX_WORKING_BYTES - KEPT_FOR_SMALL_BYTES)
        room = MAX_WORKING_BYTES - (KEPT_FOR_SMALL_BYTES if size > KEPT_FOR_SMALL_BYTES / 8 else 0)
        try:
            async with asyncio.timeout(WAIT_SECONDS), self._changed:
                await self._changed.wait_for(lambda: self._working + size <= room)
        except TimeoutError:
            raise _busy() from None
        self._working += size
        try:
            yield
        finally:
            self._working -= size
            async with self._changed:
                self._changed.notify_all()


def _busy() -> HTTPException:
    return HTTPException(503, "too many large bodies are in flight; send this one again")
