"""What the routes that read a day share: which day is meant, and how current the answer is."""

from datetime import date, datetime
from typing import Annotated

from pydantic import BeforeValidator, Field
from typing_extensions import TypedDict

from urlsift.service.api.context import Context
from urlsift.service.storage.redis.traffic.progress import catch_up


def _written_as_day(text: object) -> object:
    # pydantic would read "20300131" as seconds since 1970.
    if isinstance(text, str) and text.count("-") != 2:
        raise ValueError("must be a day like 2030-01-31")
    return text


Day = Annotated[date, BeforeValidator(_written_as_day)]
FilterText = Annotated[str, Field(max_length=2000)]
Offset = Annotated[int, Field(ge=0, le=10**9, description="How many items to pass over.")]


class Lag(TypedDict):
    """What is recorded but missing from this answer, because the worker has yet to fold it."""

    requests: int
    seconds: float
    worker_alive: bool
    error: str | None


def today(context: Context) -> date:
    return datetime.now(context.settings.timezone).date()


async def wait_for_worker(context: Context) -> Lag:
    """Give the worker a moment to fold all that is recorded so far, and return what is left."""
    progress = await catch_up(context.redis, context.keys)
    return {
        "requests": progress.lag_requests,
        "seconds": progress.lag_seconds,
        "worker_alive": progress.worker_alive,
        "error": progress.last_error,
    }
