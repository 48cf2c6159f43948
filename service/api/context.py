"""What the routes of one API process share: connections, tokens, and the active model."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request
from redis import RedisError

from urlsift.models.exploits import CatalogueFile
from urlsift.service.api.instruments import Instruments
from urlsift.service.api.workload import Workload
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.settings import Settings
from urlsift.service.jobs.scorer.active_model import ActiveModel, Model
from urlsift.service.jobs.scorer.scorer import Scorer
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.reviews import Reviews
from urlsift.service.storage.redis.server.connection import connect, connect_async, prepare_store
from urlsift.service.storage.redis.tokens import Tokens
from urlsift.service.storage.redis.traffic.stream import StreamWriter
from urlsift.service.storage.redis.training.models import ModelRegistry

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0  # how soon a new model or a revoked token takes effect


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.keys = Keys(settings.key_prefix)
        self.redis = connect_async(settings)
        self.blocking_redis = connect(settings)  # for store code that runs in a thread
        self.fingerprint_key = prepare_store(self.blocking_redis, self.keys)
        self.workload = Workload()
        self.instruments = Instruments()
        admin_token = DataFolder(settings.data_dir).admin_token(settings.token)
        self.tokens = Tokens(self.redis, self.keys, admin_token)
        self.registry = ModelRegistry(self.blocking_redis, self.keys)
        self.reviews = Reviews(self.blocking_redis, self.keys)
        self.exemptions = self.reviews.exemptions()
        self._reloading = asyncio.Lock()
        self._is_closing = False

        self.exploits = CatalogueFile(settings.exploits_file)
        self.active = ActiveModel(self.registry, self.exploits)
        stream = StreamWriter(self.redis, self.keys, max_bytes=settings.stream_max_bytes)
        self.scorer = Scorer(
            self.active, self.fingerprint_key, stream, self.instruments.count_scored
        )

    @property
    def model(self) -> Model:
        return self.active.model

    @cached_property
    def archive(self) -> Archive:
        """Opened on first use, because scoring never touches it."""
        return Archive.open(self.settings)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        await self.tokens.refresh()
        refresher = asyncio.create_task(self._keep_refreshing())
        try:
            yield
        finally:
            self._is_closing = True  # on Python 3.11, a Redis call can swallow a cancellation
            refresher.cancel()
            with suppress(asyncio.CancelledError):
                await refresher
            async with self._reloading:
                self.scorer.close()
                self.blocking_redis.close()
            await self.redis.aclose()

    async def refresh(self) -> None:
        """Pick up changed tokens, rules and the active model. Scoring goes on meanwhile."""
        await self.tokens.refresh()
        await asyncio.shield(self._reload())  # a thread cannot be cancelled, so keep its lock

    async def _reload(self) -> None:
        async with self._reloading:
            self.exemptions = await asyncio.to_thread(self.reviews.exemptions)
            await asyncio.to_thread(self.active.refresh)

    async def _keep_refreshing(self) -> None:
        failing = False
        while not self._is_closing:
            await asyncio.sleep(REFRESH_SECONDS)
            try:
                await self.refresh()
            except Exception as error:  # whatever it is, revocations must go on being seen
                if not failing:
                    unexpected = not isinstance(error, RedisError)
                    logger.warning("Cannot read from Redis: %s", error, exc_info=unexpected)
                failing = True
            else:
                if failing:
                    logger.info("Redis answers again")
                failing = False


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _provide_context(request: Request) -> Context:
    return context_of(request)  # FastAPI would send a plain function to a thread


AppContext = Annotated[Context, Depends(_provide_context)]
