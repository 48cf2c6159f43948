"""`/rules`: listing, trying out, making and removing ignore rules."""

import asyncio
from datetime import UTC, date, datetime
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from urlsift.service.api.auth import Analyst, require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.errors import problems
from urlsift.service.api.routes.days import Day, wait_for_worker
from urlsift.service.api.routes.verdicts import ExplainedFinding, explained
from urlsift.service.findings.rules import Conditions, NewRule, Rule
from urlsift.service.jobs.reviewing.preview import preview

router = APIRouter(prefix="/rules", tags=["review"], dependencies=[Depends(require_analyst)])


class RuleList(BaseModel):
    items: list[Rule]


class Trial(Conditions):
    day: Day | None = Field(None, description="By default, the newest 7 days that hold data.")


class MatchedFinding(ExplainedFinding):
    hidden: Annotated[int, Field(description="How many of its requests the rule would hide.")]


class RulePreview(BaseModel):
    days: list[date]
    findings: int = Field(description="Suspicious ones that would lose some or all requests.")
    requests: int
    outcomes: dict[str, int] = Field(description="Those findings by outcome.")
    items: list[MatchedFinding] = Field(description="Up to 20, worst outcome first.")


@router.get("")
async def list_rules(context: AppContext) -> RuleList:
    """Every rule, newest first, with the requests that it has matched since it was made."""
    await wait_for_worker(context)
    return RuleList(items=await asyncio.to_thread(context.reviews.rules.newest_first))


@router.post("", status_code=201, responses=problems(409))
def add_rule(context: AppContext, caller: Analyst, body: NewRule) -> Rule:
    """Hide what matches from every queue, and let it through `/check`. It teaches nothing."""
    rule = Rule(**dict(body), by=caller.name, at=datetime.now(UTC))
    if not context.reviews.rules.add(rule):
        raise HTTPException(409, f"rule {rule.id} has these conditions already")
    return rule


@router.post("/preview")
async def preview_rule(context: AppContext, body: Trial) -> RulePreview:
    """What a rule with these conditions would hide. Nothing is stored."""
    await wait_for_worker(context)
    tried = await asyncio.to_thread(preview, context.reviews, body, body.day)
    items = [{**explained(finding), "hidden": hidden} for finding, hidden in tried.worst]
    return RulePreview.model_validate(vars(tried) | {"items": items})


@router.delete("/{rule_id}", status_code=204, responses=problems(404))
def remove_rule(context: AppContext, rule_id: str) -> None:
    """Remove a rule. What it hid is listed again."""
    if not context.reviews.rules.remove(rule_id):
        raise HTTPException(404, "no rule has this id")
