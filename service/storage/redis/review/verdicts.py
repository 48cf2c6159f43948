"""Analysts' verdicts. They never expire, and one that is withdrawn stays in its history.

verdicts:history     hash    finding id -> its verdicts, oldest first
verdicts:scopes      hash    entry -> the payloads and clients that the verdict was given on
verdicts:samples     hash    entry -> requests to train on
verdicts:payloads    hash    fingerprint -> the findings whose verdicts have ever held it
verdicts:day:<day>   set     that day's findings that have a history
verdicts:order       zset    findings with a verdict in force, by time; also :attack and :benign
verdicts:tally       hash    <day>:<label> and <day>:<label>:suspicious -> verdicts in force
verdicts:revision    string  changes with every history
verdicts:hits, verdicts:last_hit   see hits.py
"""

import secrets
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import date
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar, cast

import orjson
import pyarrow as pa
import pyarrow.compute as pc
import redis
from pydantic import TypeAdapter
from redis.client import Pipeline
from typing_extensions import TypedDict

from urlsift.featurizer.kernels.hashing import text_ids
from urlsift.service.findings.sightings import request_fingerprints
from urlsift.service.findings.verdicts import (
    History,
    Label,
    Sample,
    Scope,
    Verdict,
    Verdicts,
    fingerprint_ids,
    fingerprint_texts,
    in_force,
)
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.hits import Hits
from urlsift.service.storage.redis.traffic.lease import Transaction

T = TypeVar("T")
Histories: TypeAlias = dict[str, list[Verdict]]  # by finding id

SAMPLES = TypeAdapter(dict[str, Sample])  # by fingerprint
TRAINING_SCHEMA = pa.schema(
    [(name, pa.binary()) for name in ("url", "user_agent", "referer")]
    + [(name, pa.string()) for name in ("host", "kind", "verdict")]
)
_TALLIED = ("attack", "benign", "attack:suspicious", "benign:suspicious")
_HISTORY = TypeAdapter(list[Verdict])


class Figures(TypedDict):
    attack: int
    benign: int
    reviewed: int  # the verdicts on suspicious findings
    precision: float | None  # the share of attacks among those


class VerdictStore:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._keys = Keys(keys("verdicts"))
        self._hits = Hits(client, self._keys)
        self._judged_at = lru_cache(1)(self._read_judged)

    def revision(self) -> bytes | None:
        return cast("bytes | None", self._client.get(self._keys("revision")))

    def amend(self, ids: Collection[str], change: Callable[[Histories], T]) -> T:
        """Let `change` add to or replace entries in these findings' histories, all or none.

        It runs again if another verdict came meanwhile, so whatever it reads of them is current.
        """

        def attempt(pipe: Pipeline) -> Any:
            before = self.histories(ids)
            after = {name: list(history) for name, history in before.items()}
            result = change(after)
            changed = {name: history for name, history in after.items() if history != before[name]}
            pipe.multi()
            for name, history in changed.items():
                old, new = in_force(before[name]), in_force(history)
                if (old and old.verdict) != (new and new.verdict):
                    self._hits.reset(pipe, name)
            self.write(pipe, changed, before)
            return result

        watched = self._keys("revision")
        return cast("T", self._client.transaction(attempt, watched, value_from_callable=True))

    def write(self, pipe: Pipeline, histories: Histories, before: Mapping[str, History]) -> None:
        """Queue the commands that store histories. The caller watches the revision."""
        findings_of = defaultdict(set)
        for name, history in histories.items():
            old = before.get(name, ())
            pipe.hset(self._keys("history"), name, _HISTORY.dump_json(history))
            pipe.sadd(self._keys("day", history[0].day), name)
            self._count(pipe, in_force(old), -1)
            self._count(pipe, in_force(history), 1)
            for verdict in history[len(old) :]:
                self._write_scope(pipe, verdict.entry, verdict.scope)
                for fingerprint in verdict.scope.payloads:
                    findings_of[fingerprint].add(name)
        stored = self._fields("payloads", list(findings_of))
        for fingerprint, names in findings_of.items():
            names.update(orjson.loads(stored.get(fingerprint, "[]")))
            pipe.hset(self._keys("payloads"), fingerprint, orjson.dumps(sorted(names)))
        if histories:
            pipe.set(self._keys("revision"), secrets.token_hex(8))

    def histories(self, ids: Collection[str]) -> Histories:
        """Return each finding's verdicts, without their scopes and hits."""
        stored = self._fields("history", list(ids))
        return {name: _HISTORY.validate_json(stored.get(name, "[]")) for name in ids}

    def history(self, finding_id: str) -> list[Verdict]:
        """Return one finding's verdicts, newest first."""
        return self.histories([finding_id])[finding_id][::-1]

    def relevant(self, fingerprints: Iterable[str], day: date | None = None) -> Verdicts:
        """Return the verdicts in force on these payloads, and on this day's findings."""
        judged = self._judged_at(self.revision()).intersection(fingerprints)
        lists = self._fields("payloads", list(judged)).values()
        ids = {name for names in lists for name in orjson.loads(names)}
        return self._in_force(ids.union(self._ids_of(day) if day else ()))

    def fingerprints_of(self, day: date) -> Collection[str]:
        """Return the payloads of the day's judged findings, which its queue keeps as they are."""
        return self._in_force(self._ids_of(day)).by_payload.keys()

    def on_false_alarms(self) -> Verdicts:
        """Return the benign verdicts, with any others on their payloads."""
        benign = self._in_force(_texts(self._client.zrange(self._order("benign"), 0, -1)))
        return self.relevant(benign.by_payload)

    def count(self, label: Label | None = None) -> int:
        return self._client.zcard(self._order(label))

    def newest_first(self, label: Label | None, *, offset: int, limit: int) -> list[Verdict]:
        """Return a page of the verdicts in force, with their hits."""
        ids = _texts(self._client.zrevrange(self._order(label), offset, offset + limit - 1))
        both = zip(map(in_force, self.histories(ids).values()), self._hits.read(ids), strict=True)
        return [verdict.model_copy(update=hits) for verdict, hits in both if verdict]

    def figures_of(self, days: Sequence[date]) -> list[Figures]:
        tally = self._fields("tally", [f"{day}:{name}" for day in days for name in _TALLIED])
        return [
            _figures(*(int(tally.get(f"{day}:{name}", 0)) for name in _TALLIED)) for day in days
        ]

    def count_hits(self, transaction: Transaction, scored: pa.RecordBatch) -> None:
        """Credit each request to the verdict that counts for it."""
        if not (judged := self._judged_at(self.revision())):
            return
        requests = pa.table(
            [request_fingerprints(scored), text_ids(scored["client"]), scored["time"]],
            ["payload", "client", "time"],
        )
        matched = requests.filter(pc.is_in(requests["payload"], pa.array(fingerprint_ids(judged))))
        groups = matched.group_by(["payload", "client"], use_threads=False)
        hits = groups.aggregate([([], "count_all"), ("time", "max")])
        payloads = fingerprint_texts(hits["payload"].to_numpy())
        verdicts = self.relevant(payloads)
        for payload, row in zip(payloads, hits.to_pylist(), strict=True):
            if verdict := next(verdicts.reaching(payload, row["client"]), None):
                self._hits.add(transaction, verdict.id, row["count_all"], row["time_max"])

    def training_requests(self) -> pa.Table:
        """Return the requests that verdicts teach, each under the one that counts, sorted."""
        verdicts = self._in_force(_texts(self._client.hkeys(self._keys("history"))))
        rows = []
        for verdict in verdicts.items:
            stored = self._client.hget(self._keys("samples"), verdict.entry)
            for payload, sample in SAMPLES.validate_json(stored or "{}").items():
                if next(verdicts.reaching(payload, None), None) is verdict:
                    rows.append({**dict(sample), "verdict": verdict.verdict})
        return pa.Table.from_pylist(rows, TRAINING_SCHEMA).sort_by("url")

    def _write_scope(self, pipe: Pipeline, entry: str, scope: Scope) -> None:
        seen = {"payloads": scope.payloads, "clients": sorted(scope.clients)}
        pipe.hset(self._keys("scopes"), entry, orjson.dumps(seen))
        if scope.samples:
            pipe.hset(self._keys("samples"), entry, SAMPLES.dump_json(dict(scope.samples)))

    def _count(self, pipe: Pipeline, verdict: Verdict | None, step: int) -> None:
        """Put a verdict into the lists and tallies of those in force, or take it out."""
        if verdict is None or verdict.verdict is None:
            return
        tally = f"{verdict.day}:{verdict.verdict}"
        pipe.hincrby(self._keys("tally"), tally, step)
        pipe.hincrby(self._keys("tally"), f"{tally}:suspicious", step * verdict.suspicious)
        for order in (self._order(None), self._order(verdict.verdict)):
            if step > 0:
                pipe.zadd(order, {verdict.id: verdict.at.timestamp()})
            else:
                pipe.zrem(order, verdict.id)

    def _in_force(self, ids: Collection[str]) -> Verdicts:
        verdicts = list(filter(None, map(in_force, self.histories(ids).values())))
        scopes = self._fields("scopes", [verdict.entry for verdict in verdicts])
        for verdict in verdicts:
            seen = orjson.loads(scopes[verdict.entry])
            verdict.scope = Scope(seen["payloads"], frozenset(seen["clients"]))
        return Verdicts(verdicts)

    def _ids_of(self, day: date) -> list[str]:
        return _texts(self._client.smembers(self._keys("day", day)))

    def _read_judged(self, _revision: bytes | None) -> frozenset[str]:
        return frozenset(_texts(self._client.hkeys(self._keys("payloads"))))

    def _fields(self, key: str, names: Sequence[str]) -> dict[str, bytes]:
        reply = self._client.hmget(self._keys(key), names) if names else []
        values = cast("list[bytes | None]", reply)
        return {name: value for name, value in zip(names, values, strict=True) if value}

    def _order(self, label: Label | None) -> str:
        return self._keys("order", label) if label else self._keys("order")


def _figures(attack: int, benign: int, caught: int, false_alarms: int) -> Figures:
    reviewed = caught + false_alarms
    precision = caught / reviewed if reviewed else None
    return Figures(attack=attack, benign=benign, reviewed=reviewed, precision=precision)


def _texts(reply: object) -> list[str]:
    return [name.decode() for name in cast("Iterable[bytes]", reply)]
