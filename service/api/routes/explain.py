"""A URL's score in plain words, and the names that the page shows."""

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.bodies import UrlBytes, UrlsRoute
from urlsift.service.api.context import AppContext
from urlsift.service.api.routes.score import ScoreResult
from urlsift.service.core.records import request_batch
from urlsift.service.core.text import url_text
from urlsift.service.findings.explanation import KINDS, Explanation, explain_request
from urlsift.service.findings.outcomes import OUTCOMES

router = APIRouter(
    prefix="/explain",
    tags=["scoring"],
    dependencies=[Depends(require_analyst)],
    route_class=UrlsRoute,
)


class ExplainRequest(BaseModel):
    url: UrlBytes


class ExplainedScore(ScoreResult):
    model: str
    explanation: Explanation


class Terms(BaseModel):
    kinds: dict[str, str] = Field(description="The full name of each built-in kind of attack.")
    outcomes: list[str] = Field(description="Worst first.")


@router.post("")
async def explain_url(body: ExplainRequest, context: AppContext) -> ExplainedScore:
    """Score one URL without recording it, and say why, with its secrets masked."""
    batch = request_batch({"url": [body.url]})
    scored = await context.scorer.score_and_record(batch, record=False)
    (row,) = scored.batch.to_pylist()
    explanation = explain_request(
        url_text(row["url"]), row["kind"], row["evidence"], row["unusual"]
    )
    return ExplainedScore.model_validate(row | {"model": scored.model, "explanation": explanation})


@router.get("/terms")
async def terms() -> Terms:
    """List the values of a finding's `kind` and `outcome`."""
    return Terms(kinds={kind: about.name for kind, about in KINDS.items()}, outcomes=list(OUTCOMES))
