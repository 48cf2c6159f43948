"""Sightings: the rows of which a queue is made.

A sighting stands for one or more requests that are alike. It holds their number and time span,
and the details of the best-scoring one. Rows with the same `key` merge, in any order, into the
same row, which is why several scorers give the same queue as one.
"""

from collections.abc import Iterable
from enum import IntEnum
from functools import cache
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.scoring import SCORED_SCHEMA, as_scored
from urlsift.service.findings.site.baseline import NO_SIZE, response_bytes, size_classes
from urlsift.service.findings.site.paths import has_masked_file, is_script_or_backup, sensitive_ids
from urlsift.service.findings.site.traffic import Traffic

PROBE = "probe"
ALL_CLIENTS = np.uint64(2**64 - 1)
NEVER_FIRST, NEVER_LAST = 2**63 - 1, -(2**63)  # the time span of requests without a time
NOT_FOUND = (403, 404, 410)


class Suspicion(IntEnum):
    ORDINARY = 0
    MISSING = 1  # a script or backup that is not there: suspicious only as part of a sweep
    SUSPICIOUS = 2  # flagged by the model, or a sensitive file
    BEHAVIOUR = 3  # harmless by itself, but part of a pattern


class Pool(IntEnum):
    """What the requests of a sighting may differ in. Each level includes those before it."""

    NOTHING = 0
    URLS = 1
    PAYLOADS = 2
    CLIENTS = 3


class Sightings:
    """A table of sightings, whose numeric columns read as NumPy arrays.

    It has the columns of a scored request, and:

    key                    rows with the same key merge
    tiebreak               decides between requests with the same score
    count, total_bytes     the number of requests, and the size of all their responses
    first_seen, last_seen  in milliseconds
    fingerprint_sum        over all the requests, to tell whether they share a fingerprint
    client_floor           the smallest client id in a pool of clients
    pool, role, outcome    see `Pool`, `Suspicion` and `Outcome`
    day                    see `day_numbers`
    url_id, client_id      of the request that is shown
    place_id               the parameter that it attacks, with the kind of attack
    path_key, size         its path and response size, as the baseline files them
    file_type              the type of sensitive file that it asks for, or 0
    shared                 its client is unknown or a proxy
    shortened              its texts were cut to save memory
    published              it got a file that the site offers to its users
    reason                 of a behaviour, in words
    """

    def __init__(self, table: pa.RecordBatch) -> None:
        self.table = table

    @classmethod
    def of(cls, scored: pa.RecordBatch, zone: ZoneInfo | str) -> Self:
        """Return one sighting for each request."""
        rows, traffic = len(scored), Traffic(scored, zone)
        columns, statuses = _identities(traffic), traffic.statuses
        sizes = np.where(statuses // 100 == 2, size_classes(scored), NO_SIZE)
        days, times = traffic.days, scored["time"].cast(pa.int64())
        alike = [columns[name] for name in ("url_id", "client_id", "fingerprint")]
        key = combine(*alike, days, statuses, sizes)
        method, referer, model = (text_ids(scored[n]) for n in ("method", "referer", "model"))
        details = [method, traffic.agents.map(text_ids), referer, model]
        numbers = [np.asarray(column.fill_null(-1)) for column in (times, scored["bytes"])]
        columns |= {
            "key": key,
            "tiebreak": combine(key, *details, *numbers),
            "count": np.ones(rows, np.int64),
            "total_bytes": response_bytes(scored),
            "first_seen": times.fill_null(NEVER_FIRST),
            "last_seen": times.fill_null(NEVER_LAST),
            "fingerprint_sum": columns["fingerprint"],
            "client_floor": np.full(rows, ALL_CLIENTS),
            "pool": np.zeros(rows, np.int8),
            "outcome": np.zeros(rows, np.int8),
            "day": days,
            "path_key": traffic.path_keys,
            "size": sizes,
            "shared": np.zeros(rows, np.bool_),
            "shortened": np.zeros(rows, np.bool_),
            "published": np.zeros(rows, np.bool_),
            "reason": pa.nulls(rows, pa.string()),
        }
        return cls(scored.select(SCORED_SCHEMA.names)).replace(**columns)

    @classmethod
    @cache
    def empty(cls) -> Self:
        return cls.of(pa.RecordBatch.from_pylist([], SCORED_SCHEMA), "UTC")

    @classmethod
    def from_stored(cls, table: pa.RecordBatch) -> Self:
        if "total_bytes" in table.schema.names:
            return cls(table)
        # Format 1 knew only the size of the request that is shown, and had no outcome number 1.
        old = cls(as_scored(table, cls.empty().table.schema))
        return old.replace(
            total_bytes=response_bytes(table) * old["count"],
            outcome=old["outcome"] + (old["outcome"] > 0),
            published=np.zeros(len(old), np.bool_),
        )

    @classmethod
    def concat(cls, parts: Iterable[Self]) -> Self:
        return cls(pa.concat_batches([part.table for part in parts]))

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return np.asarray(self.table[name])

    def replace(self, **columns: NDArray[Any] | pa.Array) -> Self:
        held = dict(zip(self.table.schema.names, self.table.columns, strict=True))
        return type(self)(pa.record_batch(held | columns))

    def where(self, mask: Mask) -> Self:
        return self if mask.all() else type(self)(self.table.filter(mask))

    def as_behaviour(self, kind: str, subjects: Ids, reasons: pa.Array) -> Self:
        """Make these the sightings of a behaviour. Each subject becomes a finding."""
        fingerprints = combine(subjects, self["client_id"])
        return self.replace(
            key=combine(fingerprints, self["tiebreak"]),
            role=np.full(len(self), Suspicion.BEHAVIOUR, np.int8),
            kind=pa.repeat(kind, len(self)),
            evidence=pa.nulls(len(self), self.table["evidence"].type),
            reason=reasons,
            payload_id=subjects,
            fingerprint=fingerprints,
            fingerprint_sum=fingerprints * self["count"].astype(np.uint64),
        )

    def fingerprints(self) -> Ids:
        """Return what a verdict on each sighting binds to.

        A pool of different payloads gets a fingerprint that changes with every request it gains,
        so no verdict covers a payload that came after it.
        """
        single = self["fingerprint"] * self["count"].astype(np.uint64) == self["fingerprint_sum"]
        return np.where(single, self["fingerprint"], self["fingerprint_sum"])

    def merged(self) -> Self:
        """Return one row for each key, in order of key."""
        turned_away = np.isin(self.table["status"].fill_null(0).to_numpy() // 100, (3, 4))
        same = Groups(self["key"])
        best = same.best(-self["score"], turned_away, self["tiebreak"])
        return type(self)(self.table.take(best)).replace(
            count=same.sum(self["count"]),
            total_bytes=same.sum(self["total_bytes"]),
            fingerprint_sum=same.sum(self["fingerprint_sum"]),
            first_seen=same.min(self["first_seen"]),
            last_seen=same.max(self["last_seen"]),
            client_floor=same.min(self["client_floor"]),
            novelty=same.max(self["novelty"]),
        )

    def pooled(self, rows: Mask, keys: Ids, pool: Pool) -> Self:
        """Merge these rows into one pool for each of `keys`. No request is lost from the count."""
        if not rows.any():
            return self
        floors = self["client_floor"]
        return self.replace(
            key=np.where(rows, combine(keys, np.full(len(self), pool)), self["key"]),
            pool=np.where(rows, np.int8(pool), self["pool"]),
            client_floor=np.where(rows & (pool == Pool.CLIENTS), self["client_id"], floors),
        ).merged()


def url_ids(traffic: Traffic) -> Ids:
    return combine(traffic.host_ids, traffic.urls.map(text_ids))


def request_fingerprints(scored: pa.RecordBatch) -> Ids:
    """Return what a verdict on each request would bind to, whether it is flagged or not."""
    return np.asarray(_identities(Traffic(scored, "UTC"))["fingerprint"])


def suspicion_levels(traffic: Traffic) -> NDArray[np.int8]:
    """Return each request's `Suspicion`."""
    missing = np.isin(traffic.statuses, NOT_FOUND)
    missing[missing] = is_script_or_backup(traffic.paths.at(missing))
    return np.where(traffic.is_suspicious, Suspicion.SUSPICIOUS, missing).astype(np.int8)


def _identities(traffic: Traffic) -> dict[str, Any]:
    """Return the columns that say who asked for what."""
    scored, role, sensitive = traffic.scored, suspicion_levels(traffic), traffic.is_sensitive
    part, name, _ = scored["evidence"].flatten()
    in_parameter = np.asarray(pc.is_in(part, pa.array(["key", "value", "fragment"])))
    in_path = np.asarray(pc.equal(part, "path").fill_null(True))
    flagged, hosts = np.asarray(scored["malicious"]), traffic.host_ids
    kinds = pc.if_else(flagged | (role == Suspicion.ORDINARY), scored["kind"], PROBE)

    # A probe is known by its path, so its verdict holds whether or not a model flags it.
    by_path = (sensitive & in_path) | (role == Suspicion.MISSING)
    path_ids = traffic.paths.map(lambda paths: text_ids(paths, fold_digits=True))
    files, file_types = path_ids.copy(), np.zeros(len(scored), np.uint64)
    masked = has_masked_file(scored)
    if (named := sensitive & ~masked).any():  # compiling costs more than a small batch does
        files[named], file_types[named] = sensitive_ids(traffic.paths.at(named))
    files[masked] = scored["payload_id"].fill_null(0).filter(masked)
    file_types[masked] = text_ids(name.filter(masked))
    fingerprints = np.select(
        [by_path, flagged],
        [combine(files, hosts), np.asarray(scored["fingerprint"].fill_null(0))],
        combine(hosts, traffic.urls.map(lambda urls: text_ids(urls, fold_digits=True))),
    )
    return {
        "role": role,
        "kind": kinds,
        "fingerprint": fingerprints,
        "payload_id": np.where(by_path, files, scored["payload_id"].fill_null(0)),
        "file_type": file_types,
        "url_id": url_ids(traffic),
        "client_id": traffic.client_ids,
        "place_id": combine(hosts, path_ids * in_parameter, text_ids(name), text_ids(kinds)),
    }
