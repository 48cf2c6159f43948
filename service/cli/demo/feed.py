"""The process that feeds `urlsift serve --demo`: some past days, and then live traffic."""

import asyncio
from datetime import datetime

from urlsift.service.api.context import Context
from urlsift.service.cli.demo.traffic import HISTORY_DAYS, demo_batches, past_batches
from urlsift.service.core.failures import reported_in_one_line
from urlsift.service.core.logsetup import configure_logging
from urlsift.service.core.settings import load_settings
from urlsift.service.storage.redis.traffic.progress import catch_up
from urlsift.service.storage.redis.training.trainings import TrainingLog, TrainingState


async def feed(context: Context) -> None:
    async with context.running():
        await _fill_missing_days(context)
        live = demo_batches(context.settings.timezone)
        while batch := await asyncio.to_thread(next, live, None):
            await context.scorer.score_and_record(batch)


async def _fill_missing_days(context: Context) -> None:
    """Record the days since the demo last ran, and have a model trained on them."""
    await catch_up(context.redis, context.keys)
    now = datetime.now(context.settings.timezone)
    missing = [(now.date() - day).days - 1 for day in context.reviews.days.days()]
    days_before_today = min([HISTORY_DAYS, *missing])
    if days_before_today >= 0:
        for batch in past_batches(now, days_before_today, seed=now.toordinal()):
            await context.scorer.score_and_record(batch)
        TrainingLog(context.blocking_redis, context.keys).update(TrainingState.request)


def main() -> None:
    with reported_in_one_line():
        settings = load_settings()
        configure_logging(settings)
        asyncio.run(feed(Context(settings)))


if __name__ == "__main__":
    main()
