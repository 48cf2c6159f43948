"""Ignore rules. One that has expired stays until it is removed, and still hides its own days.

rules            hash    id -> Rule
rules:revision   string  changes with every rule that is added or removed
rules:days:<id>  hash    day -> requests of the behaviour that the rule hides by its kind
rules:hits, rules:last_hit   see hits.py
"""

import secrets
from datetime import UTC, date, datetime
from functools import lru_cache
from typing import Any, cast

import pyarrow as pa
import pyarrow.compute as pc
import redis
from redis.client import Pipeline

from urlsift.service.core.errors import UserError
from urlsift.service.findings.rules import MAX_RULES, Rule, Rules
from urlsift.service.findings.rules.matching import NO_RULE
from urlsift.service.findings.sightings import Sightings, Suspicion
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review.hits import Hits
from urlsift.service.storage.redis.traffic.lease import Transaction


class RuleStore:
    def __init__(self, client: redis.Redis, keys: Keys) -> None:
        self._client = client
        self._rules, self._revision = keys("rules"), keys("rules", "revision")
        self._days = Keys(keys("rules", "days"))
        self._hits = Hits(client, Keys(self._rules))
        self._at = lru_cache(1)(self._read)

    def revision(self) -> bytes | None:
        return cast("bytes | None", self._client.get(self._revision))

    def current(self) -> Rules:
        """Return the rules, oldest first and without their hits."""
        return self._at(self.revision())

    def newest_first(self) -> list[Rule]:
        rules = self.current()
        hits, pipe = self._hits.read(rules.ids), self._client.pipeline(transaction=False)
        for name in rules.ids:
            pipe.hvals(self._days(name))
        for counted, by_day in zip(hits, pipe.execute(), strict=True):
            counted["hits"] += sum(map(int, by_day))
        return [rule.model_copy(update=n) for rule, n in zip(rules.items, hits, strict=True)][::-1]

    def add(self, rule: Rule) -> bool:
        """Store a rule, unless one with the same conditions is in force."""
        if rule.has_expired():
            raise UserError("expires: must be in the future")

        def write(pipe: Pipeline) -> Any:
            stored = cast("bytes | None", pipe.hget(self._rules, rule.id))
            if stored and not Rule.model_validate_json(stored).has_expired():
                return False
            if not stored and pipe.hlen(self._rules) >= MAX_RULES:
                raise UserError(f"there are {MAX_RULES:,} rules already; remove some first")
            pipe.multi()
            pipe.hset(self._rules, rule.id, rule.model_dump_json(round_trip=True))
            pipe.delete(self._days(rule.id))
            self._hits.reset(pipe, rule.id)
            pipe.set(self._revision, secrets.token_hex(8))
            return True

        return bool(self._client.transaction(write, self._revision, value_from_callable=True))

    def remove(self, rule_id: str) -> bool:
        pipe = self._client.pipeline()
        pipe.hdel(self._rules, rule_id)
        pipe.delete(self._days(rule_id))
        self._hits.reset(pipe, rule_id)
        pipe.set(self._revision, secrets.token_hex(8))
        return bool(pipe.execute()[0])

    def count_hits(self, transaction: Transaction, scored: pa.RecordBatch) -> None:
        if not (rules := self.current()):
            return
        requests = pa.table({"rule": rules.match(scored), "time": scored["time"]})
        matched = requests.filter(pc.field("rule") != NO_RULE).group_by("rule", use_threads=False)
        for row in matched.aggregate([([], "count_all"), ("time", "max")]).to_pylist():
            self._hits.add(transaction, rules.ids[row["rule"]], row["count_all"], row["time_max"])

    def count_behaviour(self, transaction: Transaction, day: date, suspects: Sightings) -> None:
        """Count the hits of rules on a kind of behaviour, which no request has by itself."""
        if not (rules := self.current()):
            return
        behaviour = suspects.where(suspects["role"] == Suspicion.BEHAVIOUR)
        matched = rules.match_sightings(behaviour)
        for number in set(matched.tolist()) - {NO_RULE}:
            if rules.items[number].kind:
                name, hidden = rules.ids[number], behaviour.where(matched == number)
                last = datetime.fromtimestamp(hidden["last_seen"].max() / 1000, UTC)
                transaction.add("HSET", self._days(name), str(day), int(hidden["count"].sum()))
                self._hits.add(transaction, name, 0, last)

    def _read(self, _revision: bytes | None) -> Rules:
        stored = cast("list[bytes]", self._client.hvals(self._rules))
        return Rules(sorted(map(Rule.model_validate_json, stored), key=lambda rule: str(rule.at)))
