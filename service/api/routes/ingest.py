"""`POST /ingest` and `POST /v1/logs`: log lines, as shippers and `urlsift send` post them."""

import asyncio
import hashlib
from typing import Annotated

from fastapi import APIRouter, Depends, Header, HTTPException, Query, Request
from pydantic import BaseModel, Field

from urlsift.service.api.auth import Ingest, require_analyst
from urlsift.service.api.context import AppContext, Context
from urlsift.service.api.errors import problems
from urlsift.service.core.records import FIELD_LIMITS
from urlsift.service.jobs.scorer.intake import Intake
from urlsift.service.jobs.scorer.scorer import ScoredBatch
from urlsift.service.logs.bodies import BodyTooLargeError, weigh
from urlsift.service.logs.formats.access_logs import MAX_DEFINITION_CHARACTERS
from urlsift.service.logs.proxies import TrustedProxies
from urlsift.service.logs.text.blocks import ContentError
from urlsift.service.storage.redis.traffic.sources import Source, Sources

ENCODINGS = ("", "identity", "gzip", "x-gzip")
_BODY = {
    "description": "Log lines as text, NDJSON, a JSON array or one object, gzipped or not.",
    "content": {
        "text/plain": {"schema": {"type": "string"}, "example": "/search?q=oak\n/about\n"},
        "application/json": {"schema": {}, "example": [{"message": "/search?q=oak"}]},
    },
}
_OTLP_BODY = {
    "description": "An export of logs in OTLP's JSON encoding, gzipped or not.",
    "content": {"application/json": {"schema": {}, "example": {"resourceLogs": []}}},
}

router = APIRouter(tags=["scoring"])


class Ingested(BaseModel):
    accepted: int = Field(description="Requests that are now scored and recorded.")
    malicious: int
    skipped: int = Field(description="Lines with no URL.")
    example: str | None = Field(description="The first skipped line, with secrets masked.")
    notes: list[str] = Field(
        description="How the lines were read, and what was missing or unclear."
    )
    duplicate: bool = Field(description="The batch had already been recorded under this key.")
    model: str
    store: str = Field(description="Names the service's data, so a sender can tell if it is new.")


class Rejected(BaseModel):
    rejected_log_records: int = Field(serialization_alias="rejectedLogRecords")
    error_message: str = Field(serialization_alias="errorMessage")


class Exported(BaseModel):
    partial_success: Rejected | None = Field(None, serialization_alias="partialSuccess")


class SourceList(BaseModel):
    items: list[Source]


def _name(description: str) -> object:
    return Query(
        max_length=FIELD_LIMITS["host"], pattern=r"^[^\x00-\x1f]*$", description=description
    )


async def _intake(
    context: AppContext,
    token: Ingest,
    log_format: Annotated[
        str | None,
        Query(
            max_length=MAX_DEFINITION_CHARACTERS,
            description="A format's name or an nginx log_format. By default it is worked out.",
        ),
    ] = None,
    site: Annotated[str | None, _name("The host of the requests that name none.")] = None,
    source: Annotated[str | None, _name("The log's name, if the token sends several.")] = None,
    record: Annotated[
        bool,
        Query(
            description="False only tries the lines.", openapi_examples={"try": {"value": False}}
        ),
    ] = True,
) -> Intake:
    sources = Sources(context.blocking_redis, context.keys)
    proxies = TrustedProxies(context.settings.trusted_proxies)
    return Intake(sources, proxies, token.name, source or None, site or None, log_format, record)


BatchIntake = Annotated[Intake, Depends(_intake)]


@router.post("/ingest", responses=problems(415), openapi_extra={"requestBody": _BODY})
async def ingest(
    request: Request,
    context: AppContext,
    intake: BatchIntake,
    idempotency_key: Annotated[
        str | None, Header(description="A batch repeated under the same key is recorded once.")
    ] = None,
) -> Ingested:
    """Score and record a batch, whole or not at all. Lines with no URL are only counted."""
    scored = await _take(request, context, intake, idempotency_key or None)
    return Ingested(
        accepted=len(scored.batch),
        malicious=scored.batch["malicious"].true_count,
        skipped=intake.tally.skipped,
        example=intake.tally.example,
        notes=intake.tally.notes(),
        duplicate=scored.duplicate,
        model=scored.model,
        store=hashlib.sha256(b"store" + context.fingerprint_key).hexdigest()[:16],
    )


@router.post(
    "/v1/logs",
    responses=problems(415),
    response_model_exclude_none=True,
    openapi_extra={"requestBody": _OTLP_BODY},
)
async def export_logs(request: Request, context: AppContext, intake: BatchIntake) -> Exported:
    """Take logs from an OpenTelemetry collector, as `/ingest` does, and answer as OTLP asks."""
    if "protobuf" in request.headers.get("content-type", ""):
        raise HTTPException(415, "Content-Type: set the exporter's `encoding` to `json`")
    await _take(request, context, intake, None)
    if not (skipped := intake.tally.skipped):
        return Exported()
    reason = f"no URL in records such as: {intake.tally.example}"
    return Exported(partial_success=Rejected(rejected_log_records=skipped, error_message=reason))


@router.get("/sources", dependencies=[Depends(require_analyst)])
def sources(context: AppContext) -> SourceList:
    """List who has sent log lines, and how many of them were read and skipped."""
    return SourceList(items=Sources(context.blocking_redis, context.keys).all())


async def _take(request: Request, context: Context, intake: Intake, key: str | None) -> ScoredBatch:
    if request.headers.get("content-encoding", "").lower() not in ENCODINGS:
        raise HTTPException(415, "Content-Encoding: use gzip, or no compression")
    body = await request.body()
    try:
        async with context.workload.turn(await asyncio.to_thread(weigh, body)):
            return await intake.take(body, context.scorer, key)
    except BodyTooLargeError as error:
        raise HTTPException(413, f"body: {error}") from error
    except ContentError as error:
        raise HTTPException(422, f"body: {error}") from error
    finally:
        context.instruments.count_skipped_lines(intake.tally.skipped)
