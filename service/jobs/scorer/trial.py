"""Trying one request: it takes the way of recorded traffic, into a queue of its own."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from urlsift.service.core.records import request_batch
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.queue.day_queue import DayQueue
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.scoring import score_requests
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.jobs.scorer.active_model import Model
from urlsift.service.storage.redis.review.reviews import Reviews


def try_request(
    request: Mapping[str, Any], model: Model, key: bytes, reviews: Reviews, zone: ZoneInfo
) -> tuple[dict[str, Any], Finding]:
    """Return the scored request, and the finding that it would be if it came alone and now."""
    now = datetime.now(zone)
    batch = request_batch({name: [value] for name, value in {**request, "time": now}.items()})
    scored = score_requests(model.detector, batch, key, model=model.version)
    queue = DayQueue(1, zone, Baseline())
    queue.fold(scored)
    review = reviews.of_snapshot(now.date(), queue.snapshot())
    listed, ignored = (review.select(Query(verdict="any", ignored=one)) for one in (False, True))
    return scored.to_pylist()[0], (listed.items or ignored.items)[0]
