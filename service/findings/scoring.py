"""The one way from a request to anything that is stored or printed: score it, then mask it."""

import hashlib
import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.models.detector.evidence import EVIDENCE_TYPE
from urlsift.models.exploits import EXPLOIT_TYPE
from urlsift.service.core.records import REQUEST_SCHEMA, within_limits
from urlsift.service.core.text import url_text
from urlsift.service.findings.site.paths import decoded_paths, file_endings, is_sensitive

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

MAX_EVIDENCE_CHARACTERS = 200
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
    columns["fingerprint"], columns["payload_id"] = hashes
    if fingerprint_key is not None:
        columns |= _masked_files(batch["url"], columns, fingerprint_key)
    return within_limits(pa.record_batch(columns, schema=SCORED_SCHEMA))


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


def _masked_files(urls: pa.Array, columns: Mapping[str, Any], key: bytes) -> dict[str, pa.Array]:
    """Return the columns that note a sensitive file whose name masking took for a secret.

    Its evidence is the masked path, named by the file's extension, and `payload_id` tells it
    from other files.
    """
    if urls.equals(columns["url"]):
        return {}
    rows = np.flatnonzero(pc.not_equal(urls, columns["url"]))
    paths, masked = decoded_paths(urls.take(rows)), decoded_paths(columns["url"].take(rows))
    changed = np.asarray(pc.not_equal(paths, masked))
    if not changed.any():
        return {}
    rows, paths, masked = rows[changed], paths.filter(changed), masked.filter(changed)
    # An attack elsewhere in the request keeps its own evidence.
    in_path = pc.equal(pc.struct_field(columns["evidence"].take(rows), "part"), "path")
    was_sensitive, is_still = np.split(is_sensitive(pa.concat_arrays([paths, masked])), 2)
    hidden = was_sensitive & ~is_still & np.asarray(in_path.fill_null(True))
    if not hidden.any():
        return {}
    paths, masked = paths.filter(hidden), masked.filter(hidden)
    notes = [
        {"part": "path", "name": ending, "text": url_text(path[-MAX_EVIDENCE_CHARACTERS:])}
        for ending, path in zip(file_endings(paths), masked.to_pylist(), strict=True)
    ]
    digests = (hashlib.blake2b(path, key=key, digest_size=8).digest() for path in paths.to_pylist())
    noted = {
        "evidence": pa.array(notes, EVIDENCE_TYPE),
        "payload_id": pa.array(np.frombuffer(b"".join(digests), "<u8")),
    }
    places = np.arange(len(urls))
    places[rows[hidden]] = len(urls) + np.arange(len(notes))
    return {
        name: pa.concat_arrays([columns[name], new]).take(places) for name, new in noted.items()
    }


def _fold_numbers(text: bytes) -> bytes:
    """Make texts that differ only in their numbers equal. IPv4 addresses stay distinct."""
    return b"0".join([piece or b"" for piece in _ADDRESS_OR_NUMBER.split(text)])
