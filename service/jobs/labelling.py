"""Turning reported attacks into labels that hold no secret."""

from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.secrets import mask_secrets
from urlsift.service.findings.review.reported import LABEL_SCHEMA

if TYPE_CHECKING:
    from urlsift.models import Detector

# As sent or percent-encoded. Tokens and session ids have none of these.
_PUNCTUATION = r"""(?i)["$'();<>`{|}]|%(2[24789]|3[bce]|60|7[bcd])"""


def usable_labels(detector: "Detector", reported: pa.RecordBatch) -> pa.RecordBatch:
    """Mask a batch of requests, and drop those whose attack went with the secret.

    Training would blame one of their innocent fields instead. Unless an attack is still to be
    seen, the secret is taken to be guilty if it was the worst field, so that masking lowers the
    score, or if it held the punctuation that trips rules, as passwords often do.
    """
    secretive = {name: mask_secrets(reported[name]) for name in ("url", "user_agent", "referer")}
    masked = pa.record_batch(secretive | {"host": reported["host"]}, LABEL_SCHEMA)
    before, after = detector.score(reported), detector.score(masked)
    is_intact = (after.score >= before.score) & (_punctuation(masked) >= _punctuation(reported))
    return masked.filter(after.malicious | is_intact)


def _punctuation(requests: pa.RecordBatch) -> NDArray[np.int32]:
    return np.asarray(pc.count_substring_regex(requests["url"], _PUNCTUATION))
