"""The one way from a request to anything that is stored or printed: score it, then mask it."""

import hashlib
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.secrets import mask_secrets
from urlsift.models.evidence import EVIDENCE_TYPE
from urlsift.service.records import REQUEST_SCHEMA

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
        # Keyed hashes, null on harmless requests: of a payload in its place, and of it alone.
        ("fingerprint", pa.uint64()),
        ("payload_id", pa.uint64()),
    ]
)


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
        user_agents=batch["user_agent"],
        referers=batch["referer"],
        in_training=in_training,
    )
    columns = {name: batch[name] for name in REQUEST_SCHEMA.names} | {
        "url": mask_secrets(batch["url"]),
        "referer": mask_secrets(batch["referer"]),
        "score": scores.score,
        "novelty": scores.novelty,
        "malicious": scores.malicious,
        "kind": scores.kind,
        "evidence": scores.evidence,
        "unusual": scores.unusual,
        "model": pa.repeat(pa.scalar(model, pa.string()), len(batch)),
    }
    if fingerprint_key is not None and scores.malicious.any():
        hashes = _fingerprints(scores, columns["url"], batch["host"], fingerprint_key)
    else:
        hashes = [pa.nulls(len(batch), pa.uint64())] * 2
    return pa.RecordBatch.from_arrays([*columns.values(), *hashes], schema=SCORED_SCHEMA)


def fold_digits(texts: pa.Array) -> pa.Array:
    """Make texts that differ only in their numbers equal. IPv4 addresses stay distinct."""
    return pc.replace_substring_regex(texts, r"(\d{1,3}(?:\.\d{1,3}){3})|\d+", r"\10")


def _fingerprints(scores: "Scores", urls: pa.Array, hosts: pa.Array, key: bytes) -> list[pa.Array]:
    flagged = pa.array(scores.malicious)
    evidence, payloads = scores.evidence.filter(flagged), scores.payload.filter(flagged)
    # In request forgery the number is the payload: http://2130706433/ is the loopback address.
    is_forgery = pc.equal(scores.kind.filter(flagged), "ssrf")
    payloads = pc.if_else(is_forgery, payloads, fold_digits(payloads))
    paths = pc.replace_substring_regex(urls.filter(flagged), r"(?s)[?#].*", "")
    places = [hosts.filter(flagged), fold_digits(paths), evidence.field(0), evidence.field(1)]
    placed = pc.binary_join_element_wise(
        *(text.cast(pa.binary()) for text in places), payloads, b"\n", null_handling="replace"
    )
    blank = pa.nulls(len(urls), pa.uint64())
    return [pc.replace_with_mask(blank, flagged, _keyed_hashes(t, key)) for t in (placed, payloads)]


def _keyed_hashes(texts: pa.Array, key: bytes) -> pa.Array:
    distinct = texts.dictionary_encode()
    digests = b"".join(
        hashlib.blake2b(text, key=key, digest_size=8).digest()
        for text in distinct.dictionary.to_pylist()
    )
    return pa.array(np.frombuffer(digests, "<u8")).take(distinct.indices)
