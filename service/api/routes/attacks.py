"""Known attacks, from a rule system or a person."""

import asyncio
from datetime import datetime
from typing import Annotated, Literal, Self

from fastapi import APIRouter, Depends, HTTPException, Query
from pydantic import BaseModel, Field

from urlsift.service.api.auth import Analyst, require_admin, require_analyst
from urlsift.service.api.bodies import MAX_URLS, UrlOrRequest, UrlsRoute
from urlsift.service.api.context import AppContext, Context
from urlsift.service.api.errors import problems
from urlsift.service.core.records import request_batch
from urlsift.service.core.text import url_text
from urlsift.service.findings.review.reported import LABEL_SCHEMA
from urlsift.service.jobs.labelling import usable_labels
from urlsift.service.storage.redis.training.labels import (
    MAX_LABELS,
    LabelStore,
    StoredLabel,
)

MAX_PAGE = 1000

router = APIRouter(prefix="/attacks", tags=["known attacks"], route_class=UrlsRoute)


class ReportedAttacks(BaseModel, extra="forbid"):
    urls: list[UrlOrRequest] = Field(max_length=MAX_URLS, fail_fast=True)


class AddedAttacks(BaseModel):
    added: int
    known: int = Field(description="URLs that had been reported before.")
    dropped: int = Field(description="URLs whose attack lies inside a secret, which is not kept.")
    total: int = Field(description="All that are stored now.")


class KnownAttack(BaseModel):
    id: str
    url: str
    host: str | None
    user_agent: str | None
    referer: str | None
    by: str = Field(description="The name of the token that last reported it.")
    at: datetime

    @classmethod
    def of(cls, label: StoredLabel) -> Self:
        texts = {n: url_text(v) if isinstance(v, bytes) else v for n, v in label}
        return cls.model_validate(texts)


class KnownAttackList(BaseModel):
    total: int
    items: list[KnownAttack] = Field(description="Newest first.")


class RemovedAttacks(BaseModel):
    removed: int


@router.post("", responses=problems(400))
async def add_attacks(body: ReportedAttacks, context: AppContext, caller: Analyst) -> AddedAttacks:
    """Store attacks for the next training, with their secrets masked."""

    def add() -> AddedAttacks:
        columns = {name: [row.get(name) for row in body.urls] for name in LABEL_SCHEMA.names}
        usable = usable_labels(context.model.detector, request_batch(columns))
        store = _store(context)
        added = store.add(usable, by=caller.name)
        return AddedAttacks(
            added=added,
            known=len(usable) - added,
            dropped=len(body.urls) - len(usable),
            total=store.count(),
        )

    return await asyncio.to_thread(add)


@router.get("", dependencies=[Depends(require_analyst)])
async def list_attacks(
    context: AppContext,
    k: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 100,
    offset: Annotated[int, Query(ge=0, le=MAX_LABELS)] = 0,
    text: Annotated[str, Query(description="Only URLs that contain this, in any case.")] = "",
) -> KnownAttackList:
    def select() -> KnownAttackList:
        store = _store(context)
        if text:
            wanted = text.lower()
            found = [a for a in store.newest_first() if wanted in url_text(a.url).lower()]
            total, page = len(found), found[offset : offset + k]
        else:
            total, page = store.count(), list(store.newest_first(offset, k))
        return KnownAttackList(total=total, items=[KnownAttack.of(label) for label in page])

    return await asyncio.to_thread(select)


@router.delete(
    "/{attack_id}",
    status_code=204,
    dependencies=[Depends(require_analyst)],
    responses=problems(404),
)
async def remove_attack(attack_id: str, context: AppContext) -> None:
    """Forget one. The model unlearns it at the next training."""
    if not await asyncio.to_thread(_store(context).remove, [attack_id]):
        raise HTTPException(404, f"no known attack has the id {attack_id!r}")


@router.delete("", dependencies=[Depends(require_admin)])
async def remove_all_attacks(
    context: AppContext, _: Annotated[Literal["true"], Query(alias="all")]
) -> RemovedAttacks:
    """Forget them all. `all=true` guards against an empty id in the route above."""
    return RemovedAttacks(removed=await asyncio.to_thread(_store(context).clear))


def _store(context: Context) -> LabelStore:
    return LabelStore(context.blocking_redis, context.keys)
