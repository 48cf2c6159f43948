"""`/review`: a day's findings, best first, and one finding in detail."""

import asyncio
from datetime import UTC, date, datetime
from typing import Annotated, Any, Literal, NotRequired

import orjson
from fastapi import APIRouter, Depends, HTTPException, Response
from fastapi import Query as Parameters
from pydantic import AwareDatetime, BaseModel, Field
from typing_extensions import TypedDict

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext, Context
from urlsift.service.api.errors import problems
from urlsift.service.api.routes import verdicts
from urlsift.service.api.routes.days import Day, FilterText, Lag, Offset, today, wait_for_worker
from urlsift.service.api.routes.followup import ScoredRequest
from urlsift.service.api.routes.verdicts import ExplainedFinding, explained
from urlsift.service.findings.explanation import Explanation
from urlsift.service.findings.finding import Finding, FindingType, day_of
from urlsift.service.findings.outcomes import OUTCOMES
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.rules.suggesting import conditions_like
from urlsift.service.findings.verdicts import Verdict

MAX_FINDINGS = 100_000  # in one answer
MAX_FILTER_VALUES = 50

router = APIRouter(prefix="/review", tags=["review"], dependencies=[Depends(require_analyst)])
router.include_router(verdicts.router)  # first, or `/verdicts` would be taken for a finding's id

_Outcome = Annotated[str, Field(json_schema_extra={"enum": list(OUTCOMES)})]


class FindingsQuery(BaseModel):
    """A filter that is repeated lets any of its values pass."""

    day: Day | None = Field(None, description="Today by default.")
    k: int = Field(1000, ge=1, le=MAX_FINDINGS)
    offset: Offset = 0
    by: Literal["priority", "score", "novelty"] = "priority"
    group: bool = Field(True, description="False lists distinct URLs instead of findings.")
    kind: list[FilterText] = Field([], max_length=MAX_FILTER_VALUES)
    outcome: list[_Outcome] = Field([], max_length=MAX_FILTER_VALUES)
    type: list[FindingType] = Field([], max_length=MAX_FILTER_VALUES)
    host: FilterText | None = None
    client: FilterText | None = Field(None, description="An address or a subnet.")
    text: FilterText | None = Field(
        None, description="Part of the URL, decoded or not, or of the evidence."
    )
    new: bool | None = Field(None, description="Whether no earlier day had it.")
    suspicious: bool | None = None
    rule_flagged: bool | None = Field(None, description="False lists what your rules missed.")
    verdict: Literal["none", "attack", "benign", "any"] | None = Field(
        None, description="By default, all but what an earlier day's verdict covers."
    )
    as_of: AwareDatetime | None = Field(
        None, description="From the first page: `verdict=none` then keeps what was judged since."
    )
    ignored: bool = Field(False, description="True lists what the ignore rules hide.")

    def query(self) -> Query:
        shared = set(FindingsQuery.model_fields) - {"day", "k"}
        return Query(limit=self.k, **self.model_dump(include=shared))


class TopQuery(FindingsQuery):
    explain: bool = Field(False, description="Add each finding's reason in plain words.")


class ListedFinding(Finding):
    explanation: NotRequired[Explanation]


class FindingList(TypedDict):
    day: date
    total: int
    offset: int
    items: list[ListedFinding]
    as_of: datetime
    lag: Lag


class HeldRequest(ScoredRequest):
    """The most urgent of `count` requests that are alike."""

    outcome: str
    count: int
    first_seen: str | None
    last_seen: str | None


class FindingDetail(ExplainedFinding):
    requests: list[HeldRequest]
    history: list[Verdict]
    rule: Annotated[dict[str, str], Field(description="Conditions that would ignore its like.")]


async def load_review(context: Context, day: date) -> tuple[Review, Lag]:
    lag = await wait_for_worker(context)
    return await asyncio.to_thread(context.reviews.of_day, day), lag


@router.get("/top-k", response_model=FindingList)
async def top_k(context: AppContext, wanted: Annotated[TopQuery, Parameters()]) -> Response:
    """A day's findings, best first. What was recorded before this call is in the answer."""
    query, day = wanted.query(), wanted.day or today(context)
    as_of = query.as_of or datetime.now(UTC)
    review, lag = await load_review(context, day)

    def render() -> bytes:
        page = review.select(query)
        items = list(map(explained, page.items)) if wanted.explain else page.items
        answer = {"day": day, "total": page.total, "offset": query.offset, "items": items}
        return orjson.dumps(answer | {"as_of": as_of, "lag": lag}, option=orjson.OPT_UTC_Z)

    return Response(await asyncio.to_thread(render), media_type="application/json")


@router.get("/{finding_id}", response_model=FindingDetail, responses=problems(404))
async def finding_detail(context: AppContext, finding_id: str) -> dict[str, Any]:
    """One finding, with up to 100 of its requests. `/requests` has all of a client's."""
    if day := day_of(finding_id):
        review, _ = await load_review(context, day)
        if finding := await asyncio.to_thread(review.find, finding_id):
            requests = await asyncio.to_thread(review.requests, finding_id)
            history = await asyncio.to_thread(context.reviews.verdicts.history, finding_id)
            rule = conditions_like(finding, review.proxies)
            return {**explained(finding), "requests": requests, "history": history, "rule": rule}
    raise HTTPException(404, "no finding has this id")
