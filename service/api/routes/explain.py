"""A URL's score in plain words, and the names that the page shows."""

import asyncio

from fastapi import APIRouter, Depends
from pydantic import BaseModel, Field

from urlsift.featurizer.secrets.masking import MASK
from urlsift.service.api.auth import require_analyst
from urlsift.service.api.bodies import UrlOrRequest, UrlsRoute
from urlsift.service.api.context import AppContext
from urlsift.service.api.routes.score import ScoreResult
from urlsift.service.findings.behaviour.notices import NEW_ROUTINE
from urlsift.service.findings.behaviour.patterns import PATTERNS
from urlsift.service.findings.explanation import KINDS, Explanation, explain
from urlsift.service.findings.outcomes import NOTABLE_OUTCOMES, OUTCOMES
from urlsift.service.jobs.scorer.trial import try_request

router = APIRouter(
    prefix="/explain",
    tags=["scoring"],
    dependencies=[Depends(require_analyst)],
    route_class=UrlsRoute,
)


class ExplainRequest(BaseModel):
    url: UrlOrRequest


class ExplainedScore(ScoreResult):
    model: str
    suspicious: bool = Field(description="Whether it would be a suspicious finding in the queue.")
    verdict: str | None = Field(description="The verdict that would cover it there.")
    ignored_by: str | None = Field(description="The rule that would hide it there.")
    masked: bool = Field(description="Whether the URL held a secret.")
    explanation: Explanation


class Terms(BaseModel):
    kinds: dict[str, str] = Field(description="The full name of each built-in kind of attack.")
    behaviours: list[str] = Field(description="The kinds that only a finding has, never a request.")
    outcomes: list[str] = Field(description="Worst first.")
    notable: list[str] = Field(description="The outcomes that are worth a look.")


@router.post("")
async def explain_url(body: ExplainRequest, context: AppContext) -> ExplainedScore:
    """Score one URL without recording it, and say what the queue would say of it."""
    model, zone = context.model, context.settings.timezone
    scored, finding = await asyncio.to_thread(
        try_request, body.url, model, context.fingerprint_key, context.reviews, zone
    )
    as_queued = {name: finding[name] for name in ("suspicious", "verdict", "ignored_by")}
    shown = {"masked": MASK in scored["url"], "explanation": explain(finding)}
    return ExplainedScore.model_validate(scored | as_queued | shown)


@router.get("/terms")
async def terms() -> Terms:
    """List the values of a finding's `kind` and `outcome`."""
    return Terms(
        kinds={kind: about.name for kind, about in KINDS.items()},
        behaviours=[*(pattern.kind for pattern in PATTERNS), NEW_ROUTINE],
        outcomes=list(OUTCOMES),
        notable=list(NOTABLE_OUTCOMES),
    )
