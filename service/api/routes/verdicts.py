"""Verdicts on findings: giving them singly or in bulk, undoing them, and listing them."""

import asyncio
from collections.abc import Iterator
from datetime import UTC, date, datetime
from itertools import groupby
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, ConfigDict, Field

from urlsift.service.api.auth import Analyst, require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.errors import problems
from urlsift.service.api.routes.days import Offset, wait_for_worker
from urlsift.service.findings.finding import Finding, day_of
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.verdicts import Label
from urlsift.service.storage.redis.reviews import Reviews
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
    items = await asyncio.to_thread(_give, context.reviews, body.ids, body, caller.name)
    return Given(items=items, missing=_absent(body.ids, [item.id for item in items]))


@router.post("/verdicts/undo")
async def undo_verdicts(context: AppContext, body: FindingIds) -> Undone:
    """Take back the verdicts on several findings."""
    undone = await asyncio.to_thread(_undo, context.reviews, body.ids)
    return Undone(undone=undone, missing=_absent(body.ids, undone))


@router.post("/{finding_id}/verdict", responses=problems(404))
async def give_verdict(
    context: AppContext, caller: Analyst, finding_id: str, body: NewVerdict
) -> Judgement:
    """Judge what this finding holds now. The verdict acts at once, and teaches the next model."""
    items = await asyncio.to_thread(_give, context.reviews, [finding_id], body, caller.name)
    if not items:
        raise HTTPException(404, "no finding has this id")
    return items[0]


@router.delete("/{finding_id}/verdict", status_code=204, responses=problems(404))
async def undo_verdict(context: AppContext, finding_id: str) -> None:
    """Take back a verdict, also after its day has expired."""
    if not await asyncio.to_thread(_undo, context.reviews, [finding_id]):
        raise HTTPException(404, "no finding with this id has a verdict")


def _give(reviews: Reviews, ids: list[str], given: NewVerdict, by: str) -> list[Judgement]:
    now = datetime.now(UTC)
    verdicts = []
    for day, review, finding in _findings(reviews, ids):
        judgement = Judgement(
            id=finding["id"],
            day=day,
            verdict=given.verdict,
            note=given.note or None,
            by=by,
            at=now,
            url=finding["url"],
            kind=finding["kind"],
            outcome=finding["outcome"],
        )
        verdicts.append((judgement, review.bindings(finding["id"], given.verdict)))
    if verdicts:
        reviews.verdicts.give(verdicts)
    return [judgement for judgement, _ in verdicts]


def _undo(reviews: Reviews, ids: list[str]) -> list[str]:
    fingerprints: dict[str, list[str]] = {name: [] for name in ids}
    for _, review, finding in _findings(reviews, ids):
        if label := finding["verdict"]:
            bindings = review.bindings(finding["id"], label)
            fingerprints[finding["id"]] = [binding.fingerprint for binding in bindings]
    return reviews.verdicts.undo(fingerprints)


def _findings(reviews: Reviews, ids: list[str]) -> Iterator[tuple[date, Review, Finding]]:
    """Yield the findings that exist, ranking each of their days only once."""
    for day, names in groupby(sorted(set(ids)), day_of):
        if day is not None:
            review = reviews.of_day(day)
            yield from ((day, review, found) for name in names if (found := review.find(name)))


def _absent(ids: list[str], present: list[str]) -> list[str]:
    return sorted(set(ids) - set(present))
