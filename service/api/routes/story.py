"""`/clients/{client}/story`: what one attacker did, over several days."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query
from starlette.concurrency import run_in_threadpool

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.errors import problems
from urlsift.service.api.routes.days import Day, Lag, wait_for_worker
from urlsift.service.api.routes.followup import reading_archive
from urlsift.service.core.records import FIELD_LIMITS
from urlsift.service.findings.review.story import STORY_COLUMNS, Story, tell_stories
from urlsift.service.storage.archive.search import Search

MAX_DAYS = 90

router = APIRouter(tags=["review"], dependencies=[Depends(require_analyst)])


class ToldStory(Story):
    days: list[date]
    lag: Lag


@router.get("/clients/{client:path}/story", responses=problems(404))
async def story(
    context: AppContext,
    client: Annotated[
        str,
        Path(
            min_length=1, max_length=FIELD_LIMITS["client"], description="An address or a subnet."
        ),
    ],
    day: Annotated[Day | None, Query(description="The last day. By default, the newest.")] = None,
    days: Annotated[int, Query(ge=1, le=MAX_DAYS, description="How many days with data.")] = 7,
) -> ToldStory:
    """A client's findings in time order, and all the requests and bytes that it took."""
    lag, search = await wait_for_worker(context), Search(client=client)

    def tell() -> ToldStory:
        told = [one for one in context.reviews.days.days() if one <= (day or date.max)][-days:]
        with reading_archive(context):
            requests = context.archive.read(told, STORY_COLUMNS, search.conditions())
            [found] = tell_stories([client], map(context.reviews.of_day, told), requests)
        return {**found, "days": told, "lag": lag}

    return await run_in_threadpool(tell)
