import asyncio

from urlsift.service.core.roles import Role
from urlsift.service.storage.redis.server.connection import connect_async
from urlsift.service.storage.redis.tokens import Tokens, digest_of


def test_a_late_answer_does_not_bring_a_revoked_token_back(settings, keys, monkeypatch):
    async def revoke_during_a_refresh():
        async with connect_async(settings) as client:
            tokens = Tokens(client, keys, None)
            secret = await tokens.create("colleague", Role.ANALYST)
            read, was_read, may_arrive = client.hvals, asyncio.Event(), asyncio.Event()

            async def held_up(key):
                monkeypatch.setattr(client, "hvals", read)
                answer = await read(key)
                was_read.set()
                await may_arrive.wait()
                return answer

            monkeypatch.setattr(client, "hvals", held_up)
            late = asyncio.create_task(tokens.refresh())
            await was_read.wait()
            await tokens.revoke("colleague")
            may_arrive.set()
            await late
            return tokens.find(digest_of(secret))

    assert asyncio.run(revoke_during_a_refresh()) is None
