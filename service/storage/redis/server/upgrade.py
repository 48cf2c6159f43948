"""Turning the verdicts of format 1 into histories.

verdicts            hash   finding id -> its one verdict
verdicts:covers     hash   finding id -> its fingerprints
verdicts:bindings   hash   fingerprint -> {finding id: outcome}
verdicts:samples    hash   finding id -> requests to train on
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, cast

import orjson
import redis
from redis.client import Pipeline

from urlsift.service.findings.queue.grouping import SCANNER_REQUESTS
from urlsift.service.findings.review.scopes import new_verdict
from urlsift.service.findings.sightings import PROBE
from urlsift.service.findings.verdicts import Scope, Verdict, entry_name
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.reviews import Reviews
from urlsift.service.storage.redis.review.verdicts import SAMPLES


def upgrade_verdicts(client: redis.Redis, keys: Keys) -> None:
    """Any number of processes may call this at once, and again later."""

    def read(*key: str) -> dict[str, bytes]:
        stored = cast("dict[bytes, bytes]", client.hgetall(keys(*key)))
        return {name.decode(): value for name, value in stored.items()}

    def rewrite(pipe: Pipeline) -> None:
        if not (old := {name: orjson.loads(one) for name, one in read("verdicts").items()}):
            return
        payloads: dict[str, dict[str, str]] = defaultdict(dict)
        for fingerprint, outcomes in read("verdicts", "bindings").items():
            for name, outcome in orjson.loads(outcomes).items():
                payloads[name][fingerprint] = outcome
        samples, reviews = read("verdicts", "samples"), Reviews(client, keys)
        queued = {
            finding["id"]: new_verdict(finding, review.sightings(finding["id"]), "attack", "", 1)
            for review, finding in reviews.find(old)
        }
        histories = {
            name: [_upgraded(one, payloads[name], samples.get(name, b"{}"), queued.get(name))]
            for name, one in old.items()
        }
        pipe.multi()
        replaced = ("covers", "bindings", "samples", "tally")
        pipe.delete(keys("verdicts"), *(keys("verdicts", name) for name in replaced))
        reviews.verdicts.write(pipe, histories, before={})

    client.transaction(rewrite, keys("verdicts"))


def _upgraded(
    old: dict[str, Any], payloads: dict[str, str], stored_samples: bytes, queued: Verdict | None
) -> Verdict:
    """`queued` describes the finding, if its day's queue still has it."""
    about = dict(queued) if queued else _guessed(old, len(payloads))
    added = {"entry": entry_name(old["id"], 1), "note_by": old["by"] if old["note"] else None}
    verdict = Verdict.model_validate(about | old | added)
    held = queued.scope.samples if queued else {}
    samples = {
        name: held.get(name, sample)  # which also has the host
        for name, sample in SAMPLES.validate_json(stored_samples).items()
        if name in payloads
    }
    # A scanner's finding has its client's id for a key.
    clients = queued.scope.clients if queued else frozenset([verdict.key])
    verdict.scope = Scope(payloads, clients, samples)
    return verdict


def _guessed(old: Mapping[str, Any], payloads: int) -> dict[str, Any]:
    """Format 1 kept no type. Taking a finding for a scanner's is the guess that hides less."""
    finding_type = "payload" if old["kind"] else "request"
    if payloads >= SCANNER_REQUESTS:
        finding_type = "sweep" if old["kind"] == PROBE else "campaign"
    unknown: dict[str, Any] = {"host": None, "clients": 0, "client_samples": []}
    return {"type": finding_type, "suspicious": finding_type != "request", **unknown}
