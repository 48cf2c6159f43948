"""`/scores`: how much traffic each day had, how it scored, and what its review found."""

import asyncio
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query
from pydantic import BaseModel, Field

from urlsift.service.api.auth import require_analyst
from urlsift.service.api.context import AppContext
from urlsift.service.api.routes.days import Day, Lag, today, wait_for_worker
from urlsift.service.storage.redis.review.reviews import Reviews
from urlsift.service.storage.redis.traffic.sources import Source, Sources

MAX_DAYS = 1000

router = APIRouter(prefix="/scores", tags=["review"], dependencies=[Depends(require_analyst)])


class Reviewed(BaseModel):
    findings: int = Field(description="The suspicious findings in the day's queue.")
    attack: int
    benign: int
    reviewed: int = Field(description="The verdicts on suspicious findings.")
    precision: float | None = Field(description="The share of attacks among those.")


class Hidden(BaseModel):
    known: int = Field(description="Findings that an earlier day's verdict covers.")
    ignored: int = Field(description="Suspicious requests that an ignore rule hides.")


class DayFigures(BaseModel):
    day: date
    requests: int
    malicious: int
    histogram: list[int] = Field(description="Requests by score, from 0 to 1 in equal steps.")
    kinds: dict[str, int] = Field(description="Malicious requests by attack family.")
    review: Reviewed


class Daily(DayFigures):
    hidden: Hidden
    proxies: list[str] = Field(description="Client addresses that look like a proxy's.")
    lag: Lag


class DayRange(BaseModel):
    today: date
    timezone: str
    days: list[date] = Field(description="Every day that holds data, oldest first.")
    items: list[DayFigures]
    unread_sources: list[Source] = Field(description="Those whose lines are all being skipped.")
    lag: Lag


@router.get("/daily")
async def daily(context: AppContext, day: Day | None = None) -> Daily:
    """One day's figures, today's by default."""
    day = day or today(context)
    lag = await wait_for_worker(context)

    def read() -> Daily:
        [figures], review = _figures(context.reviews, [day]), context.reviews.of_day(day)
        totals = review.totals()
        # The worker's count is as old as the day's last request, and verdicts and rules change it.
        figures.review.findings = totals["suspicious"]
        hidden = Hidden.model_validate(totals)
        return Daily(**dict(figures), hidden=hidden, proxies=review.proxies, lag=lag)

    return await asyncio.to_thread(read)


@router.get("/days")
async def day_range(
    context: AppContext,
    start: Day | None = None,
    end: Day | None = None,
    limit: Annotated[int, Query(ge=1, le=MAX_DAYS)] = 30,
) -> DayRange:
    """The figures of the newest `limit` days that hold data in this range, oldest first."""
    lag = await wait_for_worker(context)
    days = await asyncio.to_thread(context.reviews.days.days)
    chosen = [day for day in days if (start or day) <= day <= (end or day)][-limit:]
    items = await asyncio.to_thread(_figures, context.reviews, chosen)
    unread = await asyncio.to_thread(Sources(context.blocking_redis, context.keys).unread)
    return DayRange(
        today=today(context),
        timezone=context.settings.timezone.key,
        days=days,
        items=items,
        unread_sources=unread,
        lag=lag,
    )


def _figures(reviews: Reviews, days: list[date]) -> list[DayFigures]:
    stored = zip(days, reviews.days.counts_of(days), reviews.verdicts.figures_of(days), strict=True)
    return [
        DayFigures(day=day, review=Reviewed(findings=counts.findings, **verdicts), **dict(counts))
        for day, counts, verdicts in stored
    ]
