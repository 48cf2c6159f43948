"""Analysts' verdicts. They never expire.

A verdict is given on a finding, and binds the fingerprints that the finding held at that moment.
The newest verdict on a fingerprint counts, and undoing it brings back the one before.

    verdicts            hash    finding id -> Judgement
    verdicts:order      zset    finding ids by time; also verdicts:order:attack and :benign
    verdicts:covers     hash    finding id -> the fingerprints that it binds
    verdicts:bindings   hash    fingerprint -> {finding id: outcome}, oldest first
    verdicts:samples    hash    finding id -> requests to train on
    verdicts:tally      hash    <day>:<attack or benign> -> how many verdicts
    verdicts:hits       hash    finding id -> requests that matched since
    verdicts:last_hit   zset    finding ids by the time of the last of them
    verdicts:revision   string  changes with every verdict and undo
"""

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, TypeAlias, cast

import orjson
import pyarrow as pa
import redis
from pydantic import BaseModel, TypeAdapter
from redis.client import Pipeline

from urlsift.service.findings.verdicts import Binding, Label, Verdict
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.labels import LABEL_SCHEMA, LabelledRequest
from urlsift.service.storage.redis.lease import Transaction

MAX_SAMPLES = 200  # per verdict, so that one campaign does not drown the others in training

Bindings: TypeAlias = dict[str, dict[str, str]]  # fingerprint -> finding id -> outcome

TRAINING_SCHEMA = LABEL_SCHEMA.append(pa.field("verdict", pa.string()))


class Judgement(BaseModel):
    """A verdict on a finding, with enough of the finding to make sense after its day has gone."""

    id: str
    day: date
    verdict: Label
    note: str | None
    by: str
    at: datetime
    url: str
    kind: str | None
    outcome: str
    hits: int = 0
    last_hit: datetime | None = None


@dataclass(frozen=True)
class Hits:
    count: int
    last: datetime


_SAMPLES = TypeAdapter(dict[str, LabelledRequest])  # by fingerprint


class VerdictStore:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._keys = Keys(keys("verdicts"))
        self._judgements = keys("verdicts")
        self._bound_at = lru_cache(1)(self._read_bound)

    def revision(self) -> bytes | None:
        return cast("bytes | None", self._client.get(self._keys("revision")))

    def give(self, verdicts: Sequence[tuple[Judgement, Sequence[Binding]]]) -> None:
        """Store verdicts on distinct findings, all or none, in place of any that they had."""

        def write(pipe: Pipeline) -> None:
            replaced = self._read([judgement.id for judgement, _ in verdicts])
            bindings = self._unbound(replaced, (b.fingerprint for _, bs in verdicts for b in bs))
            pipe.multi()
            for judgement in replaced.values():
                self._erase(pipe, judgement)
            for judgement, bound in verdicts:
                self._write(pipe, judgement, bound)
                for binding in bound:
                    bindings[binding.fingerprint][judgement.id] = binding.outcome
            self._write_bindings(pipe, bindings)

        self._client.transaction(write, self._keys("revision"))

    def undo(self, findings: Mapping[str, Sequence[str]]) -> list[str]:
        """Take back the verdicts on findings, given with their fingerprints; return which had one.

        A finding that only inherits its verdict, say from an earlier day, is released from it. The
        rest of that verdict stands.
        """

        undone: list[str] = []

        def write(pipe: Pipeline) -> None:
            gone = self._read(list(findings))
            heirs = {name: held for name, held in findings.items() if name not in gone}
            bindings = self._unbound(gone, (f for held in heirs.values() for f in held))
            released = {f for held in heirs.values() for f in held if bindings[f]}
            sources = list({source for f in released for source in bindings[f]})
            bindings.update({fingerprint: {} for fingerprint in released})
            covers = {s: set(cover) - released for s, cover in self._covers(sources).items()}
            gone |= self._read([source for source, cover in covers.items() if not cover])
            pipe.multi()
            for source, cover in covers.items():
                pipe.hset(self._keys("covers"), source, orjson.dumps(sorted(cover)))
            for judgement in gone.values():
                self._erase(pipe, judgement)
            self._write_bindings(pipe, bindings)
            undone[:] = [n for n in findings if n in gone or released.intersection(heirs[n])]

        self._client.transaction(write, self._keys("revision"))
        return undone

    def lookup(self, fingerprints: Sequence[str]) -> dict[str, Verdict]:
        """Return the verdict that counts for each of the fingerprints that has one."""
        newest = self._newest(list(self.bound().intersection(fingerprints)))
        judgements = self._read(list({source for source, _ in newest.values()}))
        return {
            fingerprint: Verdict(
                label=j.verdict, outcome=outcome, day=j.day, note=j.note, by=j.by, at=j.at
            )
            for fingerprint, (source, outcome) in newest.items()
            if (j := judgements.get(source))
        }

    def bound(self) -> frozenset[str]:
        """Return every fingerprint that has a verdict."""
        return self._bound_at(self.revision())

    def count(self, label: Label | None = None) -> int:
        return self._client.zcard(self._order(label))

    def newest_first(self, label: Label | None, *, offset: int, limit: int) -> list[Judgement]:
        """Return a page of verdicts, with their hits."""
        reply = self._client.zrevrange(self._order(label), offset, offset + limit - 1)
        judgements = self._read([name.decode() for name in cast("list[bytes]", reply)])
        for name, hits in self._fields(self._keys("hits"), list(judgements)).items():
            judgements[name].hits = int(hits)
            if last := self._client.zscore(self._keys("last_hit"), name):
                judgements[name].last_hit = datetime.fromtimestamp(last, UTC)
        return list(judgements.values())

    def tally(self, day: date) -> tuple[int, int]:
        """Return how many of a day's findings were judged attacks, and how many benign."""
        attack, benign = self._client.hmget(self._keys("tally"), [f"{day}:attack", f"{day}:benign"])
        return int(attack or 0), int(benign or 0)

    def figures(self, day: date) -> dict[str, Any]:
        attack, benign = self.tally(day)
        reviewed = attack + benign
        precision = attack / reviewed if reviewed else None
        return {"attack": attack, "benign": benign, "reviewed": reviewed, "precision": precision}

    def add_hits(self, transaction: Transaction, hits: Mapping[str, Hits]) -> None:
        """Credit requests, counted by fingerprint, to the verdicts that bind them."""
        for fingerprint, (source, _) in self._newest(list(hits)).items():
            hit = hits[fingerprint]
            transaction.add("HINCRBY", self._keys("hits"), source, hit.count)
            transaction.add("ZADD", self._keys("last_hit"), "GT", hit.last.timestamp(), source)

    def training_requests(self) -> pa.Table:
        """Return the judged requests, each under the verdict that counts for it, sorted."""
        rows = []
        for judgement in self.newest_first(None, offset=0, limit=self.count()):
            stored = self._client.hget(self._keys("samples"), judgement.id)
            samples = _SAMPLES.validate_json(stored or "{}")
            for fingerprint, (source, _) in self._newest(list(samples)).items():
                if source == judgement.id:
                    rows.append({**dict(samples[fingerprint]), "verdict": judgement.verdict})
        return pa.Table.from_pylist(rows, TRAINING_SCHEMA).sort_by("url")

    def _write(self, pipe: Pipeline, judgement: Judgement, bound: Sequence[Binding]) -> None:
        fit = [(b.fingerprint, b.request) for b in bound if b.request][:MAX_SAMPLES]
        samples = _SAMPLES.dump_json(_SAMPLES.validate_python(dict(fit)))
        pipe.hset(self._judgements, judgement.id, judgement.model_dump_json())
        pipe.hset(self._keys("covers"), judgement.id, orjson.dumps([b.fingerprint for b in bound]))
        pipe.hset(self._keys("samples"), judgement.id, samples)
        pipe.hincrby(self._keys("tally"), f"{judgement.day}:{judgement.verdict}", 1)
        for order in (self._order(None), self._order(judgement.verdict)):
            pipe.zadd(order, {judgement.id: judgement.at.timestamp()})

    def _erase(self, pipe: Pipeline, judgement: Judgement) -> None:
        pipe.hincrby(self._keys("tally"), f"{judgement.day}:{judgement.verdict}", -1)
        for key in (self._judgements, *map(self._keys, ("covers", "samples", "hits"))):
            pipe.hdel(key, judgement.id)
        for key in (self._order(None), self._order(judgement.verdict), self._keys("last_hit")):
            pipe.zrem(key, judgement.id)

    def _write_bindings(self, pipe: Pipeline, bindings: Bindings) -> None:
        for fingerprint, sources in bindings.items():
            if sources:
                pipe.hset(self._keys("bindings"), fingerprint, orjson.dumps(sources))
            else:
                pipe.hdel(self._keys("bindings"), fingerprint)
        pipe.set(self._keys("revision"), secrets.token_hex(8))

    def _unbound(self, ids: Mapping[str, Judgement], others: Iterable[str]) -> Bindings:
        """Read the bindings of these verdicts and of other fingerprints, without these verdicts."""
        names = list(set(others).union(*self._covers(list(ids)).values()))
        stored = self._bindings(names)
        return {
            name: {
                source: seen for source, seen in stored.get(name, {}).items() if source not in ids
            }
            for name in names
        }

    def _read_bound(self, _revision: bytes | None) -> frozenset[str]:
        names = cast("list[bytes]", self._client.hkeys(self._keys("bindings")))
        return frozenset(name.decode() for name in names)

    def _newest(self, fingerprints: Sequence[str]) -> dict[str, tuple[str, str]]:
        return {name: sources.popitem() for name, sources in self._bindings(fingerprints).items()}

    def _bindings(self, fingerprints: Sequence[str]) -> Bindings:
        stored = self._fields(self._keys("bindings"), fingerprints)
        return {name: orjson.loads(value) for name, value in stored.items()}

    def _covers(self, ids: Sequence[str]) -> dict[str, list[str]]:
        return {
            name: orjson.loads(v) for name, v in self._fields(self._keys("covers"), ids).items()
        }

    def _read(self, ids: Sequence[str]) -> dict[str, Judgement]:
        stored = self._fields(self._judgements, ids)
        return {name: Judgement.model_validate_json(value) for name, value in stored.items()}

    def _fields(self, key: str, names: Sequence[str]) -> dict[str, bytes]:
        values = cast("list[bytes | None]", self._client.hmget(key, names)) if names else []
        return {name: value for name, value in zip(names, values, strict=True) if value}

    def _order(self, label: Label | None) -> str:
        return self._keys("order", label) if label else self._keys("order")
