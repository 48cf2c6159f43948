"""Giving the sightings of a queue the scores of a new model."""

from collections.abc import Callable
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Mask
from urlsift.featurizer.secrets import MASK
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.findings.sightings import Pool, Sightings, Suspicion

_OF_ALL_REQUESTS = ("count", "total_bytes", "first_seen", "last_seen", "client_floor", "pool")


def is_whole(sightings: Sightings) -> Mask:
    """Tell the sightings whose stored request still holds all that was scored."""
    masked = pc.match_substring(pc.struct_field(sightings.table["evidence"], "text"), MASK)
    partial = sightings["shortened"] | (sightings["role"] == Suspicion.BEHAVIOUR)
    return np.asarray(~np.asarray(masked.fill_null(False)) & ~partial)


def rescored(
    sightings: Sightings,
    score: Callable[[pa.RecordBatch], pa.RecordBatch],
    zone: ZoneInfo | str,
    keep: Mask,
) -> tuple[Sightings, NDArray[np.int8]]:
    """Return the sightings with new scores, and the role that each had before.

    A pool follows the request that stands for it. A request that is not whole keeps its score,
    as do those to `keep`, and known exploits, which no model decides.
    """
    whole = is_whole(sightings) & ~keep & np.asarray(sightings.table["exploit"].is_null())
    old, kept = sightings.where(whole), sightings.where(~whole)
    if len(old) == 0:
        return sightings, sightings["role"]
    new = Sightings.of(score(old.table.select(REQUEST_SCHEMA.names)), zone)
    sums = new["fingerprint"] * old["count"].astype(np.uint64)
    new = new.replace(
        **{name: old[name] for name in _OF_ALL_REQUESTS},
        key=np.where(old["pool"] == Pool.NOTHING, new["key"], old["key"]),
        fingerprint_sum=np.where(
            old.fingerprints() == old["fingerprint"], sums, old["fingerprint_sum"]
        ),
    )
    return Sightings.concat([new, kept]), np.concatenate([old["role"], kept["role"]])
