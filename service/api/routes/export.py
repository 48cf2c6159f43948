"""`/review/export`: the queue as a file, for a spreadsheet, a SIEM or a block list."""

import asyncio
from dataclasses import replace
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Depends, Response
from fastapi import Query as Parameters
from pydantic import Field

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.routes.days import today
from urlsift.service.api.routes.review import FindingsQuery, load_review
from urlsift.service.findings.blocklist import block_list
from urlsift.service.findings.review.query import Query
from urlsift.service.reports.exports.blocklist import BlockFormat, encode_blocks
from urlsift.service.reports.exports.events import ecs_event
from urlsift.service.reports.exports.findings import findings_csv, findings_jsonl
from urlsift.service.reports.links import finding_link, page_address

router = APIRouter(prefix="/review", tags=["review"], dependencies=[Depends(require_analyst)])


class _FileType(NamedTuple):
    name: str
    media_type: str


FILE_TYPES = {
    "jsonl": _FileType("findings.jsonl", "application/x-ndjson"),
    "ecs": _FileType("findings.ecs.jsonl", "application/x-ndjson"),
    "csv": _FileType("findings.csv", "text/csv"),
    "addresses": _FileType("addresses.txt", "text/plain"),
    "plain": _FileType("blocklist.txt", "text/plain"),
    "nginx": _FileType("deny.conf", "text/plain"),
    "crowdsec": _FileType("decisions.json", "application/json"),
}


class FindingsExport(FindingsQuery):
    format: Literal["jsonl", "ecs", "csv", BlockFormat] = "jsonl"
    harmless: bool = Field(False, description="Add the harmless requests that fill the queue.")

    def query(self) -> Query:
        query = super().query()
        asks_for_harmless = self.harmless or "request" in self.type or self.verdict == "attack"
        if self.suspicious is None and not asks_for_harmless:
            return replace(query, suspicious=True)
        return query


@router.get(
    "/export",
    response_class=Response,
    responses={200: {"content": {file.media_type: {} for file in FILE_TYPES.values()}}},
)
async def export_findings(
    context: AppContext, wanted: Annotated[FindingsExport, Parameters()]
) -> Response:
    """The suspicious findings that `/review/top-k` would list, or a block list of their clients."""
    query, day, settings = wanted.query(), wanted.day or today(context), context.settings
    review, lag = await load_review(context, day)

    def render() -> bytes:
        match wanted.format:
            case "jsonl":
                return findings_jsonl(review.select(query).items)
            case "csv":
                return findings_csv(review.select(query).items)
            case "ecs":
                page, findings = page_address(settings), review.select(query).items
                return findings_jsonl(ecs_event(one, finding_link(page, one)) for one in findings)
            case form:
                blocks = block_list([review], query, proxies=settings.trusted_proxies)
                return encode_blocks(blocks, form)

    file = FILE_TYPES[wanted.format]
    headers = {
        "Content-Disposition": f'attachment; filename="urlsift-{day}-{file.name}"',
        "X-Urlsift-Lag-Requests": str(lag["requests"]),
    }
    return Response(await asyncio.to_thread(render), headers=headers, media_type=file.media_type)
