"""`POST /score`, the hot path."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Self

import orjson
from fastapi import APIRouter, Depends, Header, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import BaseModel, ConfigDict, Field, StrictBool, ValidationError, model_validator

from urlsift.service.api.auth import require_ingest
from urlsift.service.api.bodies import UrlOrRequest, UrlsOrRequests, parse_json
from urlsift.service.api.context import AppContext, context_of
from urlsift.service.findings.finding import KnownExploit
from urlsift.service.jobs.scorer.scorer import SMALL_BYTES


class ScoreRequest(BaseModel):
    """Give either `url` or `urls`."""

    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "oneOf": [{"required": ["url"]}, {"required": ["urls"]}],
            "examples": [{"url": "/search?q=<script>alert(1)</script>", "record": False}],
        },
    )

    url: UrlOrRequest = Field(default_factory=dict)
    urls: UrlsOrRequests = Field(default_factory=list)
    record: StrictBool = Field(True, description="Count, queue and archive these requests.")

    @model_validator(mode="after")
    def _one_or_many(self) -> Self:
        if ("url" in self.model_fields_set) == ("urls" in self.model_fields_set):
            raise ValueError('give either "url" or "urls"')
        return self


class ScoreEvidence(BaseModel):
    part: str = Field(description="path, key, value, fragment, user_agent or referer.")
    name: str | None = Field(description="The parameter's name.")
    text: str = Field(description="The decoded text that drove the score, with secrets masked.")


class ScoreResult(BaseModel):
    score: float = Field(ge=0, le=1, description="How much it looks like an attack.")
    novelty: float = Field(ge=0, le=1, description="How unusual it is for this site.")
    malicious: bool
    kind: str | None = Field(description="The attack's family.")
    evidence: ScoreEvidence | None
    exploit: KnownExploit | None = Field(description="The known exploit that it matches.")


class ScoreResponse(BaseModel):
    model: str = Field(description="The version that gave these scores.")
    results: list[ScoreResult] = Field(description="One for each URL, in order.")


class SingleScoreResponse(ScoreResponse, ScoreResult):
    """The answer to `url`, whose one result also stands at the top level."""


class _DirectRoute(APIRoute):
    """Calls `score` itself, and leaves its signature to document the route.

    FastAPI's dependency solver costs more than scoring a URL does, and its JSON parser refuses
    bytes that attacks contain.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        return _handle


async def _handle(request: Request) -> Response:
    await require_ingest(request)
    content = await request.body()
    if len(content) <= SMALL_BYTES:
        return await _parse_and_score(content, request)
    async with context_of(request).workload.turn(len(content)):
        return await _parse_and_score(content, request)


async def _parse_and_score(content: bytes, request: Request) -> Response:
    try:
        body = ScoreRequest.model_validate(parse_json(content))
    except ValidationError as error:
        faults = error.errors(include_url=False, include_input=False)
        raise RequestValidationError([f | {"loc": ("body", *f["loc"])} for f in faults]) from None
    return await score(body, context_of(request), request.headers.get("idempotency-key"))


router = APIRouter(tags=["scoring"], route_class=_DirectRoute)


@router.post(
    "/score",
    response_model=SingleScoreResponse | ScoreResponse,
    dependencies=[Depends(require_ingest)],
)
async def score(
    body: ScoreRequest,
    context: AppContext,
    idempotency_key: Annotated[
        str | None, Header(description="A request repeated under the same key is recorded once.")
    ] = None,
) -> Response:
    """Score URLs. Unless `record` is false, an answer of 200 means that they are recorded."""
    rows = [body.url] if body.url else body.urls
    scored = await context.scorer.score_rows(
        rows, record=body.record, batch_id=idempotency_key or None
    )
    answer: dict[str, Any] = {"model": scored.model, "results": scored.results}
    if body.url:
        answer |= scored.results[0]
    return Response(orjson.dumps(answer), media_type="application/json")
