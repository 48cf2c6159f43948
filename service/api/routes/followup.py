"""`/requests`: follow-up in the archive, which holds the harmless-looking requests too."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from itertools import chain
from typing import Annotated, Literal

import orjson
import pyarrow as pa
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext, Context
from urlsift.service.api.routes.days import Day, FilterText, Lag, Offset, wait_for_worker
from urlsift.service.core.errors import UserError
from urlsift.service.findings.finding import Evidence
from urlsift.service.findings.scoring import SCORED_SCHEMA
from urlsift.service.reports.exports.requests import csv_header, encode_csv, encode_jsonl
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.search import SHOWN_COLUMNS, Search, summarize

MAX_REQUESTS = 10_000  # in one page; an export has no limit
MAX_DAYS = 100_000
MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}

router = APIRouter(prefix="/requests", tags=["review"], dependencies=[Depends(require_analyst)])


class RequestFilters(BaseModel):
    client: FilterText | None = Field(None, description="An address or a subnet.")
    path: FilterText | None = Field(None, description="Compared decoded, and in any case.")
    host: FilterText | None = None
    text: FilterText | None = Field(None, description="Part of the URL as sent, in any case.")
    malicious: bool | None = None
    day: Day | None = Field(None, description="The day to search. By default, all of them.")
    days: int | None = Field(
        None, ge=1, le=MAX_DAYS, description="Search this many days with data, up to `day`."
    )

    def search(self) -> Search:
        return Search(self.client, self.path, self.host, self.text, self.malicious)

    def days_in(self, archive: Archive) -> list[date]:
        if self.day and self.days in (None, 1):
            return [self.day]
        return archive.days(newest=self.days, until=self.day or date.max)


class PageQuery(RequestFilters):
    k: int = Field(1000, ge=1, le=MAX_REQUESTS)
    offset: Offset = 0


class ExportQuery(RequestFilters):
    format: Literal["jsonl", "csv"] = "jsonl"


class ScoredRequest(TypedDict):
    url: str
    method: str | None
    host: str | None
    client: str | None
    time: str | None
    status: int | None
    bytes: int | None
    user_agent: str | None
    referer: str | None
    score: float
    novelty: float
    malicious: bool
    kind: str | None
    evidence: Evidence | None
    unusual: str | None
    model: str | None


class ClientCount(TypedDict):
    client: str
    requests: int


class RequestList(TypedDict):
    days: list[date]
    total: int
    clients: list[ClientCount]
    items: list[ScoredRequest]
    lag: Lag


@router.get("", response_model=RequestList)
async def list_requests(context: AppContext, wanted: Annotated[PageQuery, Query()]) -> Response:
    """The matching requests by day and in order of arrival, and the clients that sent the most."""
    lag = await wait_for_worker(context)

    def render() -> bytes:
        condition = wanted.search().condition()
        with _reading_archive(context):
            days = wanted.days_in(context.archive)
            requests = context.archive.read(days, SHOWN_COLUMNS, condition)
            found = summarize(requests, offset=wanted.offset, limit=wanted.k)
        lines = b"".join(map(encode_jsonl, found.page)).splitlines()
        answer = {"days": days, "total": found.total, "clients": found.clients.to_pylist()}
        return orjson.dumps(answer | {"items": list(map(orjson.Fragment, lines)), "lag": lag})

    # Not asyncio's few threads, which a handful of long searches would take from the queue.
    return Response(await run_in_threadpool(render), media_type="application/json")


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def export_requests(context: AppContext, wanted: Annotated[ExportQuery, Query()]) -> Response:
    """Stream every matching request. With only `day`, that is every score of the day."""
    lag = await wait_for_worker(context)

    def start() -> Iterator[bytes | memoryview]:
        condition = wanted.search().condition()
        with _reading_archive(context):
            batches = context.archive.read(
                wanted.days_in(context.archive), SHOWN_COLUMNS, condition
            )
            chunks = _encoded(batches, wanted.format)
            return chain([next(chunks, b"")], chunks)  # so that most failures still get a status

    headers = {
        "Content-Disposition": f'attachment; filename="urlsift-requests.{wanted.format}"',
        "X-Urlsift-Lag-Requests": str(lag["requests"]),
    }
    chunks = await run_in_threadpool(start)
    return StreamingResponse(chunks, headers=headers, media_type=MEDIA_TYPES[wanted.format])


def _encoded(batches: Iterator[pa.RecordBatch], form: str) -> Iterator[bytes | memoryview]:
    if form == "jsonl":
        yield from map(encode_jsonl, batches)
    else:
        header = csv_header(pa.schema(map(SCORED_SCHEMA.field, SHOWN_COLUMNS)))
        rows = map(encode_csv, batches)
        yield header + next(rows, b"")
        yield from rows


@contextmanager
def _reading_archive(context: Context) -> Iterator[None]:
    has_traffic = context.reviews.days.has_arrivals(within_days=context.settings.archive_days)
    try:
        # An API on another machine than the worker must not answer that nothing matches.
        if has_traffic and not context.archive.days(newest=1):
            raise UserError("it is empty here; give API and worker the same URLSIFT_ARCHIVE_URL")
        yield
    except (OSError, UserError) as error:
        raise HTTPException(503, f"the archive is unavailable: {error}") from error
