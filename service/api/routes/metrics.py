"""`GET /metrics`, for Prometheus. What the worker and the trainer do is read from Redis."""

import asyncio
from collections.abc import Iterator

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from prometheus_client import Metric, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector
from redis import RedisError

from urlsift.service.api.auth import require_ingest
from urlsift.service.api.context import AppContext, Context
from urlsift.service.storage.redis.traffic.progress import Progress, read_progress_blocking
from urlsift.service.storage.redis.training.models import History
from urlsift.service.storage.redis.training.trainings import RESULTS, TrainingLog, TrainingState

router = APIRouter(tags=["health"], dependencies=[Depends(require_ingest)])


class _PrometheusResponse(PlainTextResponse):
    media_type = "text/plain; version=0.0.4"


@router.get("/metrics", response_class=_PrometheusResponse)
async def metrics(context: AppContext) -> _PrometheusResponse:
    """Metrics in Prometheus's text format. They hold no URL, so a token of any role will do."""
    return _PrometheusResponse(await asyncio.to_thread(generate_latest, _AllMetrics(context)))


class _AllMetrics(Collector):
    def __init__(self, context: Context) -> None:
        self._context = context

    def collect(self) -> Iterator[Metric]:
        context = self._context
        yield from context.instruments.collector().collect()
        yield _labelled_gauge("model_info", "The model in use.", "version", context.model.version)
        yield _gauge(
            "model_load_failed",
            "1 if the active model cannot be loaded, so that another is in use.",
            context.active.problem is not None,
        )
        try:
            shared = [
                *_stream(read_progress_blocking(context.blocking_redis, context.keys), context),
                *_model_age(context.registry.history()),
                *_trainings(TrainingLog(context.blocking_redis, context.keys).read()),
            ]
        except RedisError:
            shared = []
        yield _gauge("redis_up", "1 if Redis answers.", bool(shared))
        yield from shared


def _stream(progress: Progress, context: Context) -> Iterator[Metric]:
    yield CounterMetricFamily(
        "urlsift_recorded_requests", "Requests recorded, by all scorers.", progress.recorded
    )
    yield CounterMetricFamily(
        "urlsift_archived_requests", "Requests counted, queued and archived.", progress.folded
    )
    yield _gauge(
        "archive_lag_requests", "Requests that wait for the worker.", progress.lag_requests
    )
    yield _gauge("archive_lag_seconds", "The age of the oldest of them.", progress.lag_seconds)
    yield _gauge(
        "stream_fill_ratio",
        "How full the stream is. At 1, traffic is refused.",
        progress.lag_bytes / context.settings.stream_max_bytes,
    )
    yield _gauge("worker_up", "1 if a worker holds the lease.", progress.worker_alive)
    yield _gauge(
        "worker_failing", "1 if the worker's last round failed.", progress.last_error is not None
    )


def _model_age(history: History) -> Iterator[Metric]:
    yield _gauge("model_held", "1 while a rollback holds.", history.held)
    if card := history.card(history.active):
        yield _gauge(
            "model_created_timestamp_seconds",
            "When the active model was trained. Absent for the starter model.",
            card.created_at.timestamp(),
        )


def _trainings(state: TrainingState) -> Iterator[Metric]:
    totals = CounterMetricFamily("urlsift_trainings", "Finished trainings.", labels=["outcome"])
    for outcome in RESULTS:
        totals.add_metric([outcome], state.totals.get(outcome, 0))
    yield totals
    yield _gauge("training_running", "1 during a training.", state.running is not None)
    for last in state.runs[:1]:
        yield _labelled_gauge(
            "last_training_info", "How the last training ended.", "outcome", str(last.outcome)
        )


def _gauge(name: str, description: str, value: float) -> Metric:
    return GaugeMetricFamily(f"urlsift_{name}", description, value)


def _labelled_gauge(name: str, description: str, label: str, value: str) -> Metric:
    gauge = GaugeMetricFamily(f"urlsift_{name}", description, labels=[label])
    gauge.add_metric([value], 1)
    return gauge
