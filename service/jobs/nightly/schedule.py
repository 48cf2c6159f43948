"""When the next training is due."""

from datetime import UTC, datetime, timedelta

from cronsim import CronSim

from urlsift.service.core.settings import Settings

MIN_REQUESTS = 100  # for a scheduled training; fewer say nothing about a site

# A clock set back by less than this repeats no training. Beyond it, the earlier reading was the
# wrong one, and waiting for it to come round again would stop all training.
LONGEST_CLOCK_CORRECTION = timedelta(days=1)


def next_training(settings: Settings, covered_until: datetime) -> datetime:
    """Return the first scheduled time after `covered_until`. In the past, it is due now.

    As with cron, a time that daylight saving skips falls due when the clocks jump, and one that
    it repeats falls due once.
    """
    times = CronSim(settings.retrain_cron, covered_until.astimezone(settings.timezone))
    # Within one zone Python compares wall clocks, which repeat in autumn; UTC does not.
    return next(
        moment for moment in (time.astimezone(UTC) for time in times) if moment > covered_until
    )


def plausible_cover(covered_until: datetime | None, now: datetime) -> datetime:
    """Return `covered_until`, or `now` on a first start or after a clock that ran far ahead."""
    if covered_until is None or covered_until > now + LONGEST_CLOCK_CORRECTION:
        return now
    return covered_until
