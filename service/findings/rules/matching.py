"""Which rule, if any, each request or sighting matches."""

import time
from collections.abc import Callable, Iterable
from functools import cached_property
from itertools import accumulate
from operator import or_
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, combine, text_ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.explanation.highlight import HEADER_NAMES
from urlsift.service.findings.rules.patterns import Bits, Clients, Hosts, Names, Paths, Wanted
from urlsift.service.findings.rules.rule import Rule
from urlsift.service.findings.sightings import PROBE, Pool, Sightings, Suspicion, suspicion_levels
from urlsift.service.findings.site.paths import decoded_paths
from urlsift.service.findings.site.traffic import Traffic

NO_RULE = -1

_INDEXES: dict[str, Callable[[Wanted], Callable[[Any], Bits]]] = {
    "host": Hosts,
    "path": Paths,
    "parameter": Names,
    "kind": Names,
    "client": Clients,
}
_OF_A_PLACE = ("host", "path", "parameter")
_REMEMBERED_VALUES, _REMEMBERED_LENGTH = 50_000, 200


class _Condition:
    """One condition of all the rules. `without` are the rules that do not have it."""

    def __init__(self, index: Callable[[Any], Bits], without: Bits) -> None:
        self.index, self.without = index, without
        self._remembered: dict[str | bytes, Bits] = {}

    def allowed(self, column: pa.Array) -> tuple[Integers, list[Bits]]:
        """Return each row's code, and for each code the rules that this condition lets through."""
        if isinstance(self.index, Clients):
            column = self.index.narrowed(column)
        encoded = column.dictionary_encode()
        values = encoded.dictionary.to_numpy(zero_copy_only=False).tolist()
        if len(self._remembered) > _REMEMBERED_VALUES:
            self._remembered = {}
        codes, of_value = {0: 0}, np.zeros(len(values) + 1, np.int64)
        for number, bits in enumerate(map(self._remembered.get, values)):
            if bits is None:
                bits = self.index(value := values[number])
                if len(value) <= _REMEMBERED_LENGTH:
                    self._remembered[value] = bits
            if bits:
                of_value[number] = codes.setdefault(bits, len(codes))
        of_row = of_value[np.asarray(encoded.indices.fill_null(len(values)))]
        return of_row, [bits | self.without for bits in codes]


class Rules:
    """Where several match, the first counts. A rule holds for the requests before its expiry."""

    def __init__(self, items: Iterable[Rule] = ()) -> None:
        self.items = list(items)
        self._all = (1 << len(self.items)) - 1
        self._conditions: dict[str, _Condition] = {}
        for name, index in _INDEXES.items():
            values = (getattr(rule, name) for rule in self.items)
            if wanted := {1 << number: value for number, value in enumerate(values) if value}:
                self._conditions[name] = _Condition(index(wanted), self._all & ~sum(wanted))
        ends = sorted(
            (rule.expires.timestamp() * 1000, 1 << number)
            for number, rule in enumerate(self.items)
            if rule.expires
        )
        self._expiries = np.array([end for end, _ in ends], np.int64)
        self._expired = [0, *accumulate((rule for _, rule in ends), or_)]

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def ids(self) -> list[str]:
        return [rule.id for rule in self.items]

    def match(self, scored: pa.RecordBatch) -> Integers:
        """Return each request's rule, as an index into `items` or `NO_RULE`."""
        values = self._values(scored)
        # A sensitive file or a missing script is a probe, whether or not the model flags it.
        if "kind" in values and scored["kind"].null_count and self._conditions["kind"].index(PROBE):
            probes = suspicion_levels(Traffic(scored, "UTC")) != Suspicion.ORDINARY
            values["kind"] = pc.coalesce(scored["kind"], pc.if_else(probes, PROBE, None))
        return self._first(values, scored["time"].cast(pa.int64()))

    def match_sightings(self, sightings: Sightings) -> Integers:
        """Like `match`. A pool matches only on what all of its requests are known to share."""
        if not self.items:
            return np.full(len(sightings), NO_RULE)
        mixed = sightings.fingerprints() != sightings["fingerprint"]
        unknown = dict.fromkeys(_OF_A_PLACE, mixed) | {"client": sightings["pool"] == Pool.CLIENTS}
        values = {
            name: pc.if_else(unknown[name], None, column) if name in unknown else column
            for name, column in self._values(sightings.table).items()
        }
        return self._first(
            values, pa.array(sightings["last_seen"], mask=sightings["last_seen"] < 0)
        )

    def ignores_client(self, client: str) -> bool:
        """Tell whether a rule in force names this address or its subnet, and nothing else."""
        rules = self._all & ~self._expired[np.searchsorted(self._expiries, _now(), "right")]
        for name, condition in self._conditions.items():
            rules &= condition.index(client) if name == "client" else condition.without
        return "client" in self._conditions and rules != 0

    def lumped(self, scored: pa.RecordBatch) -> pa.RecordBatch:
        """Make one payload of the attacks that each rule ignores in a place.

        A queue pools a busy source's payloads from all places together, and no rule on one place
        may hide such a pool. As one payload they are not pooled with others, and take little room.
        """
        flagged = np.asarray(scored["malicious"])
        if not (self._conditions.keys() & _OF_A_PLACE and flagged.any()):
            return scored
        attacks = scored.filter(flagged)
        rules = self._place_ids[self.match(attacks)]
        if not rules.any():
            return scored
        ignored = flagged.copy()
        ignored[flagged] = rules != 0
        lumps = pa.array(combine(rules, text_ids(attacks["kind"]))[rules != 0])
        for name in ("fingerprint", "payload_id"):
            column = pc.replace_with_mask(scored[name], ignored, lumps)
            scored = scored.set_column(scored.schema.get_field_index(name), name, column)
        return scored

    @cached_property
    def _place_ids(self) -> Ids:
        """A number for each rule on a place, and 0 for the others and for `NO_RULE`."""
        in_place = (rule.conditions().keys() & _OF_A_PLACE for rule in self.items)
        numbers = [
            int(name, 16) * bool(is_so) for name, is_so in zip(self.ids, in_place, strict=True)
        ]
        return np.array([*numbers, 0], np.uint64)

    def _values(self, requests: pa.RecordBatch) -> dict[str, pa.Array]:
        derived = {
            "path": lambda: decoded_paths(requests["url"]),
            "parameter": lambda: _parameters(requests["evidence"]),
        }
        return {
            name: derived[name]() if name in derived else requests[name]
            for name in self._conditions
        }

    def _first(self, values: dict[str, pa.Array], times: pa.Array) -> Integers:
        # Rows fall into a few classes that satisfy the same rules, so Python never sees a row.
        classes = np.zeros(len(times), np.int64)
        if len(self._expiries):
            classes = np.searchsorted(self._expiries, times.fill_null(_now()), "right")
        satisfied = [self._all & ~expired for expired in self._expired]
        for name, column in values.items():
            codes, allowed = self._conditions[name].allowed(column)
            pairs = pa.array(classes * len(allowed) + codes).dictionary_encode()
            classes = np.asarray(pairs.indices).astype(np.int64)
            both = (divmod(pair, len(allowed)) for pair in pairs.dictionary.to_pylist())
            satisfied = [satisfied[before] & allowed[code] for before, code in both]
        return np.array([(bits & -bits).bit_length() - 1 for bits in satisfied], np.int64)[classes]


def _parameters(evidence: pa.StructArray) -> pa.Array:
    part, name, _ = evidence.flatten()
    headers = pa.array(HEADER_NAMES.values()).take(pc.index_in(part, pa.array(list(HEADER_NAMES))))
    return pc.coalesce(headers, name)


def _now() -> int:
    return time.time_ns() // 1_000_000
