"""`GET /check`: whether to let one request through, for nginx's `auth_request`."""

import asyncio
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Request, Response
from redis import RedisError
from starlette.background import BackgroundTask

from urlsift.service.api.auth import require_known_token
from urlsift.service.api.context import Context, context_of
from urlsift.service.findings.scoring import score_requests
from urlsift.service.jobs.scorer.scorer import Row
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.storage.redis.traffic.stream import StreamFullError

ALLOW, BLOCK = 204, 403
# Past this many at once, flagged requests are blocked without a look for an exemption. Otherwise a
# flood of attacks would wait for its turn until nginx gave up, and let it through.
MAX_LOOKUPS = 32

_looking = asyncio.Semaphore(MAX_LOOKUPS)

router = APIRouter(tags=["scoring"], dependencies=[Depends(require_known_token)])


@router.get(
    "/check",
    status_code=ALLOW,
    response_description="Let the request through. `X-Urlsift-Score` has its score.",
)
async def check(
    request: Request,
    x_original_uri: Annotated[str, Header(description="The path and query that were asked for.")],
) -> Response:
    """Answer 403 for an attack if blocking is on, and otherwise 204. Never waits for Redis.

    What an ignore rule or a benign verdict covers is let through.
    """
    context = context_of(request)
    row = _original_request(request, x_original_uri, context)
    [result] = (await context.scorer.score_rows([row], record=False)).results
    headers = {"X-Urlsift-Score": repr(result["score"])}
    if result["kind"]:
        headers["X-Urlsift-Kind"] = result["kind"]
    is_blocked = result["malicious"] and context.settings.check_block
    if is_blocked and (exemption := await _exemption(context, row)):
        is_blocked, headers["X-Urlsift-Exempt"] = False, exemption
    response = Response(status_code=BLOCK if is_blocked else ALLOW, headers=headers)
    if context.settings.check_record:
        row = {**row, "status": BLOCK if is_blocked else None}
        response.background = BackgroundTask(_record, context, row)
    return response


async def _exemption(context: Context, row: Row) -> str | None:
    if not context.exemptions or _looking.locked():
        return None
    score = partial(score_requests, context.model.detector, fingerprint_key=context.fingerprint_key)
    async with _looking:
        return await asyncio.to_thread(context.exemptions.reason, row, score)


def _original_request(request: Request, target: str, context: Context) -> Row:
    headers = request.headers
    proxies = TrustedProxies(context.settings.trusted_proxies)
    forwarded_for = ",".join(headers.getlist("x-forwarded-for"))
    return {
        "url": _as_sent(target),
        "method": headers.get("x-original-method"),
        "host": headers.get("x-forwarded-host"),
        "client": proxies.client(request.client.host, forwarded_for) if request.client else None,
        "user_agent": _as_sent(headers.get("user-agent", "")) or None,
        "referer": _as_sent(headers.get("referer", "")) or None,
    }


def _as_sent(header: str) -> bytes:
    return header.encode("latin-1")


async def _record(context: Context, row: Row) -> None:
    try:
        await context.scorer.score_rows([row], record=True)
    except (RedisError, StreamFullError):
        # The visitor has been answered, so there is nobody to try again.
        context.instruments.count_unrecorded_checks(1)
