"""The one way from a request to anything that is stored or printed: score it, then mask it."""

import hashlib
import re
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from urlsift.models.detector.evidence import EVIDENCE_TYPE
from urlsift.models.exploits import EXPLOIT_TYPE
from urlsift.service.core.records import REQUEST_SCHEMA, within_limits

if TYPE_CHECKING:
    from urlsift.models import Detector, Scores

SCORED_SCHEMA = pa.schema(
    [
        *REQUEST_SCHEMA,
        ("score", pa.float64()),
        ("novelty", pa.float64()),
        ("malicious", pa.bool_()),
        ("kind", pa.string()),
        ("evidence", EVIDENCE_TYPE),
        ("unusual", pa.string()),
        ("model", pa.string()),
        ("exploit", EXPLOIT_TYPE),
        # Keyed hashes, null on harmless requests: of a payload in its place, and of it alone.
        ("fingerprint", pa.uint64()),
        ("payload_id", pa.uint64()),
    ]
)

_ADDRESS_OR_NUMBER = re.compile(rb"(\d{1,3}(?:\.\d{1,3}){3})|\d+")


def score_requests(
    detector: "Detector",
    batch: pa.RecordBatch,
    fingerprint_key: bytes | None,
    *,
    model: str | None = None,
    in_training: bool = False,
) -> pa.RecordBatch:
    """Score a batch of requests, and return it in `SCORED_SCHEMA` with its secrets masked.

    The detector sees the original, so an attack inside a password is found. Fingerprints are
    keyed so that they do not give that password away; without a key they are left null.
    """
    scores = detector.score(
        batch["url"],
        hosts=batch["host"],
        user_agents=batch["user_agent"],
        referers=batch["referer"],
        in_training=in_training,
    )
    columns = {name: batch[name] for name in REQUEST_SCHEMA.names} | {
        "url": scores.masked.urls,
        "user_agent": scores.masked.user_agents,
        "referer": scores.masked.referers,
        "score": scores.score,
        "novelty": scores.novelty,
        "malicious": scores.malicious,
        "kind": scores.kind,
        "evidence": scores.evidence,
        "unusual": scores.unusual,
        "model": pa.repeat(pa.scalar(model, pa.string()), len(batch)),
        "exploit": scores.exploit,
    }
    if fingerprint_key is not None and scores.malicious.any():
        hashes = _fingerprints(scores, columns["url"], batch["host"], fingerprint_key)
    else:
        hashes = [pa.nulls(len(batch), pa.uint64())] * 2
    return within_limits(pa.record_batch([*columns.values(), *hashes], schema=SCORED_SCHEMA))


def as_scored(stored: pa.RecordBatch, schema: pa.Schema = SCORED_SCHEMA) -> pa.RecordBatch:
    """Return a batch that an earlier version stored, with nulls for the columns that it lacks."""
    held = dict(zip(stored.schema.names, stored.columns, strict=True))
    columns = [held[f.name] if f.name in held else pa.nulls(len(stored), f.type) for f in schema]
    return pa.record_batch(columns, schema=schema)


def _fingerprints(scores: "Scores", urls: pa.Array, hosts: pa.Array, key: bytes) -> list[pa.Array]:
    """Return the `fingerprint` and `payload_id` columns. Only flagged requests cost anything."""
    keyed = hashlib.blake2b(key=key, digest_size=8)

    @cache
    def hashes(path: bytes, host: str, part: str, name: str, kind: str, payload: bytes) -> bytes:
        digest = keyed.copy()
        # In request forgery the number is the payload: http://2130706433/ is the loopback address.
        digest.update(payload if kind == "ssrf" else _fold_numbers(payload))
        alone = digest.digest()
        digest.update(repr((host, _fold_numbers(path), part, name)).encode())
        return digest.digest() + alone

    flagged = pa.array(scores.malicious)
    evidence = scores.evidence
    columns = (
        urls,
        hosts,
        evidence.field("part"),
        evidence.field("name"),
        scores.kind,
        scores.payload,
    )
    rows = zip(*(column.filter(flagged).to_pylist() for column in columns), strict=True)
    digests = b"".join(
        hashes(url.partition(b"?")[0].partition(b"#")[0], *rest) for url, *rest in rows
    )
    both = np.zeros((len(urls), 2), np.uint64)
    both[scores.malicious] = np.frombuffer(digests, "<u8").reshape(-1, 2)
    return [pa.array(column, mask=~scores.malicious) for column in both.T]


def _fold_numbers(text: bytes) -> bytes:
    """Make texts that differ only in their numbers equal. IPv4 addresses stay distinct."""
    return b"0".join([piece or b"" for piece in _ADDRESS_OR_NUMBER.split(text)])
