"""`GET /feed`: each new or changed finding once, for a SIEM."""

from typing import Annotated, Any, Literal

import orjson
from fastapi import APIRouter, Depends, Query, Response
from starlette.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.routes.days import Lag, wait_for_worker
from urlsift.service.reports.exports.events import EVENTS
from urlsift.service.reports.links import finding_link, page_address
from urlsift.service.storage.redis.review.feed import Feed

MAX_ITEMS = 10_000

router = APIRouter(tags=["review"], dependencies=[Depends(require_analyst)])


class FeedPage(TypedDict):
    items: list[dict[str, Any]]
    cursor: str
    more: bool
    lag: Lag


@router.get("/feed", response_model=FeedPage)
async def read_feed(
    context: AppContext,
    cursor: Annotated[
        str, Query(pattern=r"^[0-9]{0,16}$", description="Of the last answer that you stored.")
    ] = "",
    limit: Annotated[int, Query(ge=1, le=MAX_ITEMS)] = 1000,
    form: Annotated[Literal["json", "ecs"], Query(alias="format")] = "json",
) -> Response:
    """The suspicious findings that have changed since `cursor`. While `more`, ask again at once."""
    lag = await wait_for_worker(context)

    def render() -> bytes:
        feed = Feed(context.blocking_redis, context.keys, context.reviews)
        changes, page = feed.read(int(cursor or 0), limit), page_address(context.settings)
        items = [
            EVENTS[form](finding, finding_link(page, finding), withdrawn)
            for finding, withdrawn in changes.states
        ]
        answer = {"items": items, "cursor": str(changes.cursor), "more": changes.more}
        return orjson.dumps(answer | {"lag": lag})

    return Response(await run_in_threadpool(render), media_type="application/json")
