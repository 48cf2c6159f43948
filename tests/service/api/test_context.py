import asyncio
from contextlib import suppress

from urlsift.service.api.context import Context


def test_shutdown_ends_even_if_a_redis_call_swallows_its_cancellation(settings):
    async def stop_during_a_refresh():
        context, refreshing, refreshes = Context(settings), asyncio.Event(), []

        async def deaf_once():
            refreshes.append(True)
            if len(refreshes) > 1:
                raise asyncio.CancelledError  # so that a failing test still ends
            refreshing.set()
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()

        context.refresh = deaf_once
        async with context.running():
            await refreshing.wait()
        return len(refreshes)

    assert asyncio.run(stop_during_a_refresh()) == 1
