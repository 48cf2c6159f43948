"""What the routes of one API process share: connections, tokens, and the active model."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request
from redis import RedisError

from urlsift.models import ModelError
from urlsift.service.api.instruments import Instruments
from urlsift.service.api.scorer import Model, Scorer
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.errors import UserError
from urlsift.service.core.records import request_batch
from urlsift.service.core.settings import Settings
from urlsift.service.findings.scoring import score_requests
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.redis.connection import connect, connect_async, prepare_store
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.models import STARTER, ModelRegistry
from urlsift.service.storage.redis.reviews import Reviews
from urlsift.service.storage.redis.stream import StreamWriter
from urlsift.service.storage.redis.tokens import Tokens

logger = logging.getLogger(__name__)

REFRESH_SECONDS = 1.0  # how soon a new model or a revoked token takes effect
WARM_UP_URL = b"/search?q=%3Cscript%3Ealert(1)%3C/script%3E&password=x"


class Context:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.keys = Keys(settings.key_prefix)
        self.redis = connect_async(settings)
        self.blocking_redis = connect(settings)  # for store code that runs in a thread
        self.fingerprint_key = prepare_store(self.blocking_redis, self.keys)
        self.instruments = Instruments()
        admin_token = DataFolder(settings.data_dir).admin_token(settings.token)
        self.tokens = Tokens(self.redis, self.keys, admin_token)
        self.registry = ModelRegistry(self.blocking_redis, self.keys)
        self.reviews = Reviews(self.blocking_redis, self.keys)
        self.model_problem: str | None = None  # why the active version is not the one in use
        self._unusable_version: str | None = None
        self._reloading = asyncio.Lock()
        self._is_closing = False

        # With the active model damaged, the API must still start, so that it can be rolled back.
        model = self._load_active(in_use=None) or self._load(STARTER)
        stream = StreamWriter(self.redis, self.keys, max_bytes=settings.stream_max_bytes)
        self.scorer = Scorer(model, self.fingerprint_key, stream, self.instruments)

    @property
    def model(self) -> Model:
        return self.scorer.model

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
        """Pick up changed tokens and the active model. Scoring goes on meanwhile."""
        await self.tokens.refresh()
        await asyncio.shield(self._reload())  # a thread cannot be cancelled, so keep its lock

    async def _reload(self) -> None:
        async with self._reloading:
            if model := await asyncio.to_thread(self._load_active, self.model.version):
                self.scorer.model = model
                logger.info("Scoring with model %s", model.version)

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

    def _load_active(self, in_use: str | None) -> Model | None:
        """Return the active model, unless it is in use already or cannot be loaded."""
        version = self.registry.active_version()
        if version == self._unusable_version:
            return None
        self.model_problem = self._unusable_version = None
        try:
            return None if version == in_use else self._load(version)
        except (ModelError, UserError) as error:
            self._unusable_version = version
            self.model_problem = f"model {version} cannot be loaded: {error}"
            logger.error("%s", self.model_problem)
            return None

    def _load(self, version: str) -> Model:
        detector = self.registry.detector(version)
        # The first pass loads the compiled kernels, which no request should wait for.
        score_requests(detector, request_batch({"url": [WARM_UP_URL]}), self.fingerprint_key)
        return Model(version, detector)


def context_of(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


async def _provide_context(request: Request) -> Context:
    return context_of(request)  # FastAPI would send a plain function to a thread


AppContext = Annotated[Context, Depends(_provide_context)]
