"""The routes that a load balancer or an orchestrator polls. They need no token."""

import asyncio
from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel
from redis import RedisError

from urlsift.service.api.context import AppContext
from urlsift.service.api.errors import problems
from urlsift.service.storage.redis.traffic.progress import read_progress

READY_TIMEOUT_SECONDS = 3

router = APIRouter(tags=["health"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"


@router.get("/healthz")
async def alive() -> Health:
    """This process has a model and answers, whatever the state of Redis."""
    return Health()


@router.get("/readyz", responses=problems(503))
async def ready(context: AppContext) -> Health:
    """Traffic sent now would be recorded: Redis answers, and the stream has room."""
    try:
        async with asyncio.timeout(READY_TIMEOUT_SECONDS):
            progress = await read_progress(context.redis, context.keys)
            await context.redis.set(context.keys("ready"), 1, ex=1)  # a full one refuses writes
    except (RedisError, TimeoutError):
        # Without the error's text, which would tell a stranger the server's address.
        raise HTTPException(503, "Redis is away or takes no writes") from None
    if progress.lag_bytes >= context.settings.stream_max_bytes:
        raise HTTPException(503, "too many requests are waiting for the worker")
    return Health()
