"""Verdicts on findings: giving them singly or in bulk, undoing them, and listing them."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from urlsift.service.api.auth import Analyst, require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.errors import problems
from urlsift.service.api.routes.days import Offset, wait_for_worker
from urlsift.service.findings.verdicts import Label
from urlsift.service.storage.redis.verdicts import Judgement

MAX_BULK = 1000
MAX_NOTE_CHARACTERS = 2000

router = APIRouter(dependencies=[Depends(require_analyst)])


class NewVerdict(BaseModel):
    model_config = ConfigDict(extra="forbid")

    verdict: Label
    note: str | None = Field(None, max_length=MAX_NOTE_CHARACTERS)


class FindingIds(BaseModel):
    model_config = ConfigDict(extra="forbid")

    ids: list[Annotated[str, Field(max_length=64)]] = Field(max_length=MAX_BULK)


class NewVerdicts(NewVerdict, FindingIds):
    pass


class Given(BaseModel):
    items: list[Judgement]
    missing: list[str] = Field(description="Ids that no finding has.")


class Undone(BaseModel):
    undone: list[str]
    missing: list[str] = Field(description="Ids that had no verdict.")


class VerdictList(BaseModel):
    total: int
    items: list[Judgement]


@router.get("/verdicts")
async def list_verdicts(
    context: AppContext,
    verdict: Label | None = None,
    k: Annotated[int, Query(ge=1, le=MAX_BULK)] = 100,
    offset: Offset = 0,
) -> VerdictList:
    """Every verdict, newest first, with the requests that it has matched since."""
    await wait_for_worker(context)
    store = context.reviews.verdicts
    items = await asyncio.to_thread(store.newest_first, verdict, offset=offset, limit=k)
    return VerdictList(total=await asyncio.to_thread(store.count, verdict), items=items)


@router.post("/verdicts")
async def give_verdicts(context: AppContext, caller: Analyst, body: NewVerdicts) -> Given:
    """Give several findings the same verdict."""
    items = await asyncio.to_thread(
        context.reviews.give, body.ids, body.verdict, body.note, caller.name
    )
    return Given(items=items, missing=_absent(body.ids, [item.id for item in items]))


@router.post("/verdicts/undo")
async def undo_verdicts(context: AppContext, body: FindingIds) -> Undone:
    """Take back the verdicts on several findings."""
    undone = await asyncio.to_thread(context.reviews.undo, body.ids)
    return Undone(undone=undone, missing=_absent(body.ids, undone))


@router.post("/{finding_id}/verdict", responses=problems(404))
async def give_verdict(
    context: AppContext, caller: Analyst, finding_id: str, body: NewVerdict
) -> Judgement:
    """Judge what this finding holds now. The verdict acts at once, and teaches the next model."""
    items = await asyncio.to_thread(
        context.reviews.give, [finding_id], body.verdict, body.note, caller.name
    )
    if not items:
        raise HTTPException(404, "no finding has this id")
    return items[0]


@router.delete("/{finding_id}/verdict", status_code=204, responses=problems(404))
async def undo_verdict(context: AppContext, finding_id: str) -> None:
    """Take back a verdict, also after its day has expired."""
    if not await asyncio.to_thread(context.reviews.undo, [finding_id]):
        raise HTTPException(404, "no finding with this id has a verdict")


def _absent(ids: list[str], present: list[str]) -> list[str]:
    return sorted(set(ids) - set(present))
