"""`/requests`: hunting in the archive, which holds the harmless-looking requests too."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime
from itertools import chain
from typing import Annotated, Any, Literal, NotRequired

import orjson
import pyarrow as pa
from fastapi import APIRouter, Depends, HTTPException, Query, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from typing_extensions import TypedDict

from urlsift.models import ModelError
from urlsift.models.exploits import Catalogue
from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext, Context
from urlsift.service.api.routes.days import Day, FilterText, Lag, Offset, wait_for_worker
from urlsift.service.core.errors import UserError
from urlsift.service.findings.explanation import Explanation, explain_request
from urlsift.service.findings.finding import Evidence, KnownExploit
from urlsift.service.reports.exports.requests import csv_header, encode_csv, encode_jsonl
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.archive.search import SHOWN_SCHEMA, Search, hunt

MAX_REQUESTS = 10_000  # in one page; an export has no limit
MAX_DAYS = 100_000
MAX_FILTER_VALUES = 50
MEDIA_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}

router = APIRouter(prefix="/requests", tags=["review"], dependencies=[Depends(require_analyst)])


_Values = Annotated[list[FilterText], Field(max_length=MAX_FILTER_VALUES)]
_Score = Annotated[float, Field(ge=0, le=1)]
_Size = Annotated[int, Field(ge=0, le=2**53)]


class RequestFilters(BaseModel):
    """A filter that is repeated lets any of its values pass."""

    client: FilterText | None = Field(None, description="An address or a subnet.")
    path: FilterText | None = Field(None, description="Compared decoded, and in any case.")
    host: FilterText | None = None
    text: FilterText | None = Field(
        None, description="Part of the URL, as sent or decoded, or of the evidence."
    )
    user_agent: FilterText | None = Field(None, description="Part of it, in any case.")
    malicious: bool | None = None
    status: _Values = Field([], description="Such as 404 or 5xx.")
    method: _Values = []
    kind: _Values = []
    exploit: FilterText | None = Field(None, description="A known exploit's id, matched afresh.")
    min_score: _Score | None = None
    max_score: _Score | None = None
    min_bytes: _Size | None = None
    max_bytes: _Size | None = None
    since: datetime | None = Field(None, description="In URLSIFT_TIMEZONE, unless it names one.")
    until: datetime | None = Field(None, description="The first moment that is left out.")
    day: Day | None = Field(None, description="The day to search. By default, all of them.")
    days: int | None = Field(
        None, ge=1, le=MAX_DAYS, description="Search this many days with data, up to `day`."
    )

    def search(self, context: Context) -> Search:
        filters = self.model_dump(include=set(RequestFilters.model_fields) - {"day", "days"})
        for name in ("since", "until"):
            if moment := filters[name]:
                filters[name] = moment.replace(tzinfo=moment.tzinfo or context.settings.timezone)
        filters["exploit"] = _exploit(context, self.exploit) if self.exploit else None
        return Search(**filters)

    def days_in(self, archive: Archive, search: Search) -> list[date]:
        if self.day and self.days in (None, 1):
            return [self.day]
        days = archive.days(newest=self.days, until=self.day or date.max)
        return list(filter(search.may_match_on, days))


class PageQuery(RequestFilters):
    k: int = Field(1000, ge=1, le=MAX_REQUESTS)
    offset: Offset = 0
    order: Literal["oldest", "newest"] = Field("oldest", description="Which come first.")
    explain: bool = Field(False, description="Add each request's decoded URL and reason.")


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
    exploit: KnownExploit | None


class ListedRequest(ScoredRequest):
    explanation: NotRequired[Explanation]


class ClientCount(TypedDict):
    client: str
    requests: int


class RequestList(TypedDict):
    days: list[date]
    total: int
    client_total: int
    clients: list[ClientCount]
    items: list[ListedRequest]
    lag: Lag


@router.get("", response_model=RequestList)
async def list_requests(context: AppContext, wanted: Annotated[PageQuery, Query()]) -> Response:
    """The matching requests in order of time, and the clients that sent the most."""
    lag = await wait_for_worker(context)

    def render() -> bytes:
        search = wanted.search(context)
        with reading_archive(context):
            days = wanted.days_in(context.archive, search)
            found = hunt(
                context.archive,
                days,
                search,
                offset=wanted.offset,
                limit=wanted.k,
                newest_first=wanted.order == "newest",
            )
        lines = b"".join(map(encode_jsonl, found.page)).splitlines()
        answer = {
            "days": days,
            "total": found.total,
            "client_total": found.client_total,
            "clients": found.clients.to_pylist(),
            "items": [
                _explained(line) if wanted.explain else orjson.Fragment(line) for line in lines
            ],
            "lag": lag,
        }
        return orjson.dumps(answer)

    # Not asyncio's few threads, which a handful of long searches would take from the queue.
    return Response(await run_in_threadpool(render), media_type="application/json")


@router.get(
    "/export",
    response_class=StreamingResponse,
    responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
)
async def export_requests(context: AppContext, wanted: Annotated[ExportQuery, Query()]) -> Response:
    """Stream every match, by day and as it arrived. With only `day`, that is all its scores."""
    lag = await wait_for_worker(context)

    def start() -> Iterator[bytes | memoryview]:
        search = wanted.search(context)
        with reading_archive(context):
            days = wanted.days_in(context.archive, search)
            batches = context.archive.read(days, SHOWN_SCHEMA.names, search.conditions())
            chunks = _encoded(batches, wanted.format)
            return chain([next(chunks, b"")], chunks)  # so that most failures still get a status

    headers = {
        "Content-Disposition": f'attachment; filename="urlsift-requests.{wanted.format}"',
        "X-Urlsift-Lag-Requests": str(lag["requests"]),
    }
    chunks = await run_in_threadpool(start)
    return StreamingResponse(chunks, headers=headers, media_type=MEDIA_TYPES[wanted.format])


def _exploit(context: Context, name: str) -> Catalogue:
    context.exploits.refresh()  # an entry may have been saved a moment ago
    try:
        return context.exploits.catalogue.only(name)
    except ModelError as error:
        raise UserError(f"exploit: {context.exploits.problem or error}") from error


def _explained(line: bytes) -> dict[str, Any]:
    request = orjson.loads(line)
    facts = (request[name] for name in ("url", "kind", "evidence", "unusual", "exploit"))
    return {**request, "explanation": explain_request(*facts)}


def _encoded(batches: Iterator[pa.RecordBatch], form: str) -> Iterator[bytes | memoryview]:
    if form == "jsonl":
        yield from map(encode_jsonl, batches)
    else:
        header = csv_header(SHOWN_SCHEMA)
        rows = map(encode_csv, batches)
        yield header + next(rows, b"")
        yield from rows


@contextmanager
def reading_archive(context: Context) -> Iterator[None]:
    has_traffic = context.reviews.days.has_arrivals(within_days=context.settings.archive_days)
    try:
        # An API on another machine than the worker must not answer that nothing matches.
        if has_traffic and not context.archive.days(newest=1):
            raise UserError("it is empty here; give API and worker the same URLSIFT_ARCHIVE_URL")
        yield
    except (OSError, UserError) as error:
        raise HTTPException(503, f"the archive is unavailable: {error}") from error
