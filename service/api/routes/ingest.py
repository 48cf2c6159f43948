"""`POST /ingest`: log lines, as shippers and `urlsift send` post them."""

import asyncio
import hashlib
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request
from pydantic import BaseModel, Field

from urlsift.service.api.auth import require_ingest
from urlsift.service.api.context import AppContext
from urlsift.service.api.errors import problems
from urlsift.service.logs import Tally
from urlsift.service.logs.bodies import BodyTooLargeError, read_body
from urlsift.service.logs.formats import Reading
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.text.blocks import ContentError

MAX_FORMAT_CHARACTERS = 4096
ENCODINGS = ("", "identity", "gzip", "x-gzip")
_BODY = {
    "description": "Log lines as text, NDJSON, a JSON array or one object, gzipped or not.",
    "content": {
        "text/plain": {"schema": {"type": "string"}, "example": "/search?q=<script>\n/about\n"},
        "application/json": {"schema": {}, "example": [{"message": "/search?q=<script>"}]},
    },
}

router = APIRouter(tags=["scoring"], dependencies=[Depends(require_ingest)])


class Ingested(BaseModel):
    accepted: int = Field(description="Requests that are now scored and recorded.")
    malicious: int
    skipped: int = Field(description="Lines with no URL.")
    example: str | None = Field(description="The first skipped line, with secrets masked.")
    duplicate: bool = Field(description="The batch had already been recorded under this key.")
    model: str
    store: str = Field(description="Names the service's data, so a sender can tell if it is new.")


@router.post("/ingest", responses=problems(415), openapi_extra={"requestBody": _BODY})
async def ingest(
    request: Request,
    context: AppContext,
    log_format: Annotated[
        str | None,
        Query(
            max_length=MAX_FORMAT_CHARACTERS,
            description="A format's name or an nginx log_format. By default it is recognised.",
        ),
    ] = None,
    idempotency_key: Annotated[
        str | None, Header(description="A batch repeated under the same key is recorded once.")
    ] = None,
) -> Ingested:
    """Score and record a batch, whole or not at all. Lines with no URL are only counted."""
    if request.headers.get("content-encoding", "").lower() not in ENCODINGS:
        raise HTTPException(415, "Content-Encoding: use gzip, or no compression")
    tally = Tally()
    reading = Reading(tally, TrustedProxies(context.settings.trusted_proxies))
    try:
        batch = await asyncio.to_thread(read_body, await request.body(), log_format, reading)
    except BodyTooLargeError as error:
        raise HTTPException(413, f"body: {error}") from error
    except ContentError as error:
        raise HTTPException(422, f"body: {error}") from error
    scored = await context.scorer.score_and_record(batch, batch_id=idempotency_key or None)
    context.instruments.count_skipped_lines(tally.skipped)
    return Ingested(
        accepted=len(batch),
        malicious=scored.batch["malicious"].true_count,
        skipped=tally.skipped,
        example=tally.example,
        duplicate=scored.duplicate,
        model=scored.model,
        store=hashlib.sha256(b"store" + context.fingerprint_key).hexdigest()[:16],
    )
