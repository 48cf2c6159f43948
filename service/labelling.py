"""Turning reported attacks into labels that hold no secret."""

from typing import TYPE_CHECKING

import pyarrow as pa

from urlsift.featurizer.secrets import mask_secrets
from urlsift.service.store.labels import LABEL_SCHEMA

if TYPE_CHECKING:
    from urlsift.models import Detector, Scores


def usable_labels(detector: "Detector", reported: pa.RecordBatch) -> pa.RecordBatch:
    """Mask a batch of requests, and drop those whose attack went with the secret.

    Training would blame one of their innocent fields instead. A request scores as its worst
    field, so that field was masked if masking lowers the score.
    """
    columns = [
        mask_secrets(reported["url"]),
        reported["user_agent"],
        mask_secrets(reported["referer"]),
    ]
    masked = pa.RecordBatch.from_arrays(columns, schema=LABEL_SCHEMA)
    before, after = _score(detector, reported), _score(detector, masked)
    return masked.filter(after.malicious | (after.score >= before.score))


def _score(detector: "Detector", requests: pa.RecordBatch) -> "Scores":
    return detector.score(
        requests["url"], user_agents=requests["user_agent"], referers=requests["referer"]
    )
