"""`GET /blocklist`: the clients that attacked lately, for a firewall to poll."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response
from starlette.concurrency import run_in_threadpool

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.routes.days import wait_for_worker
from urlsift.service.findings.blocklist import BLOCK_HOURS, block_list, days_within
from urlsift.service.reports.exports.blocklist import BlockFormat, encode_blocks

MAX_HOURS = 30 * 24

router = APIRouter(tags=["review"], dependencies=[Depends(require_analyst)])


@router.get(
    "/blocklist",
    response_class=Response,
    responses={200: {"content": {"text/plain": {}, "application/json": {}}}},
)
async def read_block_list(
    context: AppContext,
    form: Annotated[BlockFormat, Query(alias="format")] = "plain",
    hours: Annotated[
        int, Query(ge=1, le=MAX_HOURS, description="How long after its last attack a client stays.")
    ] = BLOCK_HOURS,
) -> Response:
    """The clients that attacked, without proxies, ignored addresses and followers of links."""
    lag, settings = await wait_for_worker(context), context.settings

    def render() -> bytes:
        reviews = map(context.reviews.of_day, days_within(hours, settings.timezone))
        blocks = block_list(reviews, proxies=settings.trusted_proxies, hours=hours, live=True)
        return encode_blocks(blocks, form)

    return Response(
        await run_in_threadpool(render),
        headers={"X-Urlsift-Lag-Requests": str(lag["requests"])},
        media_type="application/json" if form == "crowdsec" else "text/plain",
    )
