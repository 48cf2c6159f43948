"""Findings about the model: a place where it has begun to accept what looks like an attack."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from urlsift.service.findings.behaviour.watch import subject_ids
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.scoring import SCORED_SCHEMA
from urlsift.service.findings.sightings import Sightings

NEW_ROUTINE = "new-routine"


class Notice(NamedTuple):
    id: str  # of the routine
    host: str | None
    url: str  # masked
    reason: str
    time: datetime


def notice_sightings(notices: Sequence[Notice], zone: ZoneInfo | str) -> Sightings:
    unscored = {"score": 0.0, "novelty": 0.0, "malicious": False}
    rows = [{"url": one.url, "host": one.host, "time": one.time} | unscored for one in notices]
    seen = Sightings.of(pa.RecordBatch.from_pylist(rows, SCORED_SCHEMA), zone)
    return seen.replace(
        outcome=np.full(len(seen), Outcome.UNKNOWN, np.int8), shared=np.ones(len(seen), np.bool_)
    ).as_behaviour(
        NEW_ROUTINE,
        subject_ids(NEW_ROUTINE, [(one.id,) for one in notices]),
        pa.array([one.reason for one in notices], pa.string()),
    )
