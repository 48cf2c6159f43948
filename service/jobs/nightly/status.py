"""Where training stands, as figures and in plain words."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import redis
from pydantic import BaseModel, Field

from urlsift.service.core.settings import Settings
from urlsift.service.jobs.nightly.schedule import MIN_REQUESTS, next_training, plausible_cover
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.verdicts import VerdictStore
from urlsift.service.storage.redis.traffic.days import DayStore
from urlsift.service.storage.redis.traffic.progress import Progress, read_progress_blocking
from urlsift.service.storage.redis.traffic.sources import Source, Sources
from urlsift.service.storage.redis.training.labels import LabelStore
from urlsift.service.storage.redis.training.models import History, ModelRegistry, TrainingData
from urlsift.service.storage.redis.training.trainings import Run, TrainingLog

NOTABLE_LAG_SECONDS = 60


class TrainingStatus(BaseModel):
    schedule: str
    timezone: str
    next_at: datetime
    worker_alive: bool
    requested: bool
    running: Run | None
    last: Run | None
    runs: list[Run] = Field(description="The finished ones, newest first.")
    gathered: TrainingData
    summary: list[str] = Field(description="All of this and the active model, in sentences.")


def read_status(settings: Settings, client: redis.Redis) -> tuple[History, TrainingStatus]:
    """Read only Redis, because a scorer on another machine may not reach the archive."""
    keys, now = Keys(settings.key_prefix), datetime.now(UTC)
    state = TrainingLog(client, keys).read()
    # Second, so that it has the version of every run that is shown as finished.
    history = ModelRegistry(client, keys).history()
    days, verdicts = DayStore(client, keys), VerdictStore(client, keys)
    progress = read_progress_blocking(client, keys)
    status = TrainingStatus(
        schedule=settings.retrain_cron,
        timezone=settings.timezone.key,
        next_at=next_training(settings, plausible_cover(state.covered_until, now)),
        worker_alive=progress.worker_alive,
        requested=state.requested is not None,
        running=state.running,
        last=state.runs[0] if state.runs else None,
        runs=state.runs,
        gathered=TrainingData.of(
            {day: days.counts(day).requests for day in days.days()[-settings.training_days :]},
            known_attacks=LabelStore(client, keys).count(),
            attack_verdicts=verdicts.count("attack"),
            benign_verdicts=verdicts.count("benign"),
        ),
        summary=[],
    )
    sentences = [
        _active(history, settings.timezone),
        _hold(history),
        f"Gathered for training: {status.gathered.describe()}.",
        _worker(progress),
        *map(_unread, Sources(client, keys).unread()),
        _last(status.last, settings.timezone),
        _next(status, settings.timezone, now),
    ]
    return history, status.model_copy(update={"summary": list(filter(None, sentences))})


def _active(history: History, zone: ZoneInfo) -> str:
    card = history.card(history.active)
    if card is None:
        return "The starter model is active: it knows common attacks, but nothing of this site."
    trained = f"trained at {_local(card.created_at, zone)} on {card.data.requests:,} requests"
    return f"Model {card.version} is active, {trained}."


def _hold(history: History) -> str | None:
    if history.held:
        return "It is held: no new version replaces it until you run `urlsift models release`."
    return None


def _worker(progress: Progress) -> str | None:
    waiting = f"Requests waiting to be queued and archived: {progress.lag_requests:,}."
    if not progress.worker_alive:
        return f"No worker is running, so nothing trains; start `urlsift worker`. {waiting}"
    if progress.last_error:
        return f"The worker is failing: {progress.last_error.rstrip('.')}. {waiting}"
    if progress.lag_seconds > NOTABLE_LAG_SECONDS:
        return f"The worker is {progress.lag_seconds:,.0f} seconds behind. {waiting}"
    return None


def _unread(source: Source) -> str:
    example = f", such as: {source.example}" if source.example else ""
    return (
        f"Every line from {source.name} is being skipped ({source.skipped:,} so far){example}. "
        "Name its format with --log-format or ?log_format=."
    )


def _last(run: Run | None, zone: ZoneInfo) -> str:
    if run is None:
        return "No training has finished yet."
    return f"The last training, at {_local(run.started_at, zone)}, {run.describe()}"


def _next(status: TrainingStatus, zone: ZoneInfo, now: datetime) -> str:
    if status.running:
        return f"A training has been running since {_local(status.running.started_at, zone)}."
    if status.requested or status.next_at <= now:
        return "A training is due, and starts as soon as a worker takes it up."
    condition = f", if there are {MIN_REQUESTS} requests by then"
    return (
        f"The next training is at {_local(status.next_at, zone)}"
        f"{condition if status.gathered.requests < MIN_REQUESTS else ''}; "
        "`urlsift retrain` starts one now."
    )


def _local(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"
