"""`/review/export`: the queue as a file, for a spreadsheet, a SIEM or a block list."""

import asyncio
from typing import Annotated, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Response

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.routes.days import today
from urlsift.service.api.routes.review import FindingsQuery, load_review
from urlsift.service.reports.exports.findings import client_addresses, findings_csv, findings_jsonl

router = APIRouter(prefix="/review", tags=["review"], dependencies=[Depends(require_analyst)])


class _FileType(NamedTuple):
    name: str
    media_type: str


FILE_TYPES = {
    "jsonl": _FileType("findings.jsonl", "application/x-ndjson"),
    "csv": _FileType("findings.csv", "text/csv"),
    "addresses": _FileType("addresses.txt", "text/plain"),
}


class FindingsExport(FindingsQuery):
    format: Literal["jsonl", "csv", "addresses"] = "jsonl"


@router.get(
    "/export",
    response_class=Response,
    responses={200: {"content": {file.media_type: {} for file in FILE_TYPES.values()}}},
)
async def export_findings(
    context: AppContext, wanted: Annotated[FindingsExport, Query()]
) -> Response:
    """The findings that `/review/top-k` would list.

    `addresses` lists the clients behind the suspicious ones, without proxies or benign findings.
    """
    query, day = wanted.query(), wanted.day or today(context)
    review, lag = await load_review(context, day)

    def render() -> bytes:
        if wanted.format == "addresses":
            return client_addresses(review.clients(query))
        encode = findings_csv if wanted.format == "csv" else findings_jsonl
        return encode(review.select(query).items)

    file = FILE_TYPES[wanted.format]
    headers = {
        "Content-Disposition": f'attachment; filename="urlsift-{day}-{file.name}"',
        "X-Urlsift-Lag-Requests": str(lag["requests"]),
    }
    return Response(await asyncio.to_thread(render), headers=headers, media_type=file.media_type)
