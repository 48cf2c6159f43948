"""A fixed table of counters, each for one client at one target of one host on one day.

Requests are counted one after the other, so the table is the same however they were batched.
When it is full, a counter that has counted little, and nothing for a while, makes room.
"""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine
from urlsift.featurizer.kernels.jit import lean_kernel
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.scoring import SCORED_SCHEMA, as_scored
from urlsift.service.findings.site.traffic import Traffic

Records: TypeAlias = NDArray[np.void]

COUNTER = np.dtype(
    [
        ("place", "u8"),  # the day, the host and the target
        ("client", "u8"),
        ("first", "i8"),  # in milliseconds
        ("last", "i8"),
        ("bytes", "i8"),
        ("agents", "u8"),  # a bit for each user agent
        # Items are what a pattern tells apart, such as paths or ids.
        ("item", "i8"),  # the latest
        ("lowest", "i8"),
        ("highest", "i8"),
        ("some_items", "u8"),  # with `more_items`, a bit for each
        ("more_items", "u8"),
        ("slot", "i4"),
        ("answer", "i4"),
        ("has_just_passed", "i4"),
        ("pause", "i4"),  # before the latest request, in seconds
        # The rest are numbers of requests.
        ("count", "i4"),
        ("changes", "i4"),  # for another item than the one before
        ("steps", "i4"),  # for a neighbour of the item before
        ("quick", "i4"),  # soon after the one before
        ("steady", "i4"),  # after the same pause as the one before
        ("referred", "i4"),
        ("declared", "i4"),
        ("marked", "i4"),  # that the pattern marked
        ("interrupted", "i4"),  # that came after one that passed
        ("passed", "i4"),  # that the pattern let pass, and that no other number includes
    ],
    align=True,
)
QUICK_SECONDS = 10
EXAMPLE_BYTES = 512  # of each text

_WAYS = 8  # slots in which a counter may lie
_NEIGHBOURS = 10
_ITEM_BITS = 128
_MAX_COUNT = 2**31 - 1
_MINUTE = 60_000
_MAX_PASSED_MINUTES = 30
_PROTECTED = 2**60  # later than any time
_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_BLANK = np.zeros(1, COUNTER)


class Counters:
    """A counter that has reached `protected` gives way only where all its rivals have too.

    Each keeps the requests whose numbers, counted from 1, are in `examples`.
    """

    def __init__(self, slots: int, protected: int, examples: range) -> None:
        self._protected, self._numbers = protected, examples
        self._keys: Ids = np.zeros(slots, np.uint64)  # 0 in a free slot
        self._claims: Integers = np.zeros(slots, np.int64)  # the lowest gives way
        self._records: Records = np.empty(slots, COUNTER)
        self._examples = _NO_EXAMPLES

    def add(
        self,
        traffic: Traffic,
        rows: Integers,
        targets: Ids,
        *,
        answers: Integers | None = None,
        items: NDArray[Any] | None = None,
        marked: Mask | None = None,
        passed: Mask | None = None,
    ) -> None:
        """Count these rows. A client has a counter for each target and answer."""
        if len(rows) == 0:
            return
        requests = traffic.requests
        places = combine(requests["scope"][rows], targets)
        details = np.zeros((4, len(rows)), np.int64)
        for row, given in zip(details, (answers, items, marked, passed), strict=True):
            if given is not None:
                row[:] = given
        keys = _keys(places, requests["client"][rows], details[0])
        slots, numbers = np.zeros((2, len(rows)), np.int64)
        table = (self._keys, self._claims, self._records, _BLANK, self._protected)
        _count(*table, requests, rows, keys, places, details, slots, numbers)
        kept = (numbers >= self._numbers.start) & (numbers < self._numbers.stop)
        self._keep_examples(traffic.scored, rows[kept], slots[kept], numbers[kept])

    def records(self) -> Records:
        """Return the counters, in `COUNTER`'s layout."""
        return self._records.take(np.flatnonzero(self._keys))

    def examples(self, records: Records) -> tuple[Integers, pa.RecordBatch]:
        """Return the requests that these counters keep, in their order, and whose each is."""
        owners = np.full(len(self._keys), -1)
        owners[records["slot"]] = np.arange(len(records))
        owners = owners[self._examples["slot"]]
        rows = np.argsort(owners, kind="stable")[(owners < 0).sum() :]
        return owners[rows], self._examples.take(rows).select(SCORED_SCHEMA.names)

    def first_examples(self, records: Records) -> pa.RecordBatch:
        """Return one request for each of these counters, which must all have one."""
        owners, examples = self.examples(records)
        return examples.take(np.searchsorted(owners, np.arange(len(records))))

    def to_tables(self, name: str) -> dict[str, pa.RecordBatch]:
        records = self.records()
        if len(records) == 0:
            return {}
        columns = {field: records[field] for field in COUNTER.names or ()}
        columns["claim"] = self._claims[records["slot"]]
        return {name: pa.record_batch(columns), f"{name} examples": self._examples}

    def load(self, tables: Mapping[str, pa.RecordBatch], name: str) -> None:
        if name not in tables:
            return
        stored = tables[name]
        slots, records = np.asarray(stored["slot"]), np.empty(len(stored), COUNTER)
        for field in COUNTER.names or ():
            records[field] = stored[field]
        self._records.put(slots, records)
        self._keys[slots] = _keys(records["place"], records["client"], records["answer"])
        self._claims[slots] = stored["claim"]
        self._examples = as_scored(tables[f"{name} examples"], _NO_EXAMPLES.schema)

    def _keep_examples(
        self, scored: pa.RecordBatch, rows: Integers, slots: Integers, numbers: Integers
    ) -> None:
        """Keep the latest for each slot and number. Those of an evicted counter go."""
        held = self._examples
        if len(held) + len(rows) == 0:
            return
        slots = np.concatenate([held["slot"], slots])
        numbers = np.concatenate([held["number"], numbers])
        places = (slots * self._numbers.stop + numbers).astype(np.uint64)
        latest = Groups(places, -np.arange(len(places))).first
        latest = latest[numbers[latest] <= self._records["count"][slots[latest]]]
        old, new = latest[latest < len(held)], latest[latest >= len(held)]
        if len(new) or len(old) < len(held):
            fresh = _shortened(scored.take(rows[new - len(held)]))
            fresh = pa.record_batch([*fresh, slots[new], numbers[new]], schema=held.schema)
            both = pa.concat_batches([held.take(old), fresh])
            self._examples = both.take(np.argsort(places[np.concatenate([old, new])]))


def distinct_items(records: Records) -> Integers:
    """Estimate how many different items each counter saw. It is exact if none came twice."""
    bits = np.bitwise_count(records["some_items"]) + np.bitwise_count(records["more_items"])
    free = 1 - bits.astype(np.int64) / _ITEM_BITS
    with np.errstate(divide="ignore"):
        estimates = -_ITEM_BITS * np.log(free)
    changes = records["changes"].astype(np.int64)
    return np.where(estimates < 0.7 * changes, np.rint(estimates), changes).astype(np.int64)


def mostly(records: Records, name: str) -> Mask:
    """Tell the counters of whose requests at least half are `name`, such as "quick"."""
    return np.asarray(2 * records[name].astype(np.int64) >= records["count"])


def _keys(places: Ids, clients: Ids, answers: Integers) -> Ids:
    return combine(places, clients, answers) | np.uint64(1)


def _shortened(scored: pa.RecordBatch) -> list[pa.Array]:
    return [
        pc.binary_slice(column, 0, EXAMPLE_BYTES) if pa.types.is_binary(column.type) else column
        for column in scored.select(SCORED_SCHEMA.names).columns
    ]


_NO_EXAMPLES = pa.RecordBatch.from_pylist(
    [], pa.schema([*SCORED_SCHEMA, ("slot", pa.int64()), ("number", pa.int64())])
)


@lean_kernel
def _count(
    held: Ids,
    claims: Integers,
    records: Records,
    blank: Records,
    protected: int,
    requests: Records,
    rows: Integers,
    keys: Ids,
    places: Ids,
    details: Integers,
    slots: Integers,
    numbers: Integers,
) -> None:
    """Fill in each row's slot, and its number among its counter's requests (0 if it passed)."""
    for at in range(len(rows)):
        request, key = requests[rows[at]], keys[at]
        start = np.int64(key >> np.uint64(32)) % (len(held) // _WAYS) * _WAYS
        slot: int | np.int64 = start
        for way in range(start, start + _WAYS):
            if held[way] == key:
                slot = way
                break
            if claims[way] < claims[slot]:
                slot = way
        if held[slot] != key:
            held[slot], records[slot] = key, blank[0]
            opened = records[slot]
            opened["slot"], opened["answer"] = slot, details[0, at]
            opened["place"], opened["client"] = places[at], request["client"]
        counter = records[slot]
        if not details[3, at]:
            counter["interrupted"] += counter["has_just_passed"]
        counter["has_just_passed"] = details[3, at]
        if details[3, at]:
            counter["passed"] = min(counter["passed"] + 1, _MAX_COUNT)
        elif counter["count"] < _MAX_COUNT:
            _note(counter, request, details[1, at], details[2, at])
            numbers[at] = counter["count"]
        count, slots[at] = np.int64(counter["count"]), slot
        if count >= protected:
            claims[slot] = _PROTECTED + count
        else:
            minutes = 1 + count * count + min(counter["passed"], _MAX_PASSED_MINUTES)
            claims[slot] = request["time"] + minutes * _MINUTE


@lean_kernel
def _note(counter: np.void, request: np.void, item: int, marked: int) -> None:
    time = request["time"]
    if counter["count"] == 0:
        counter["first"], counter["last"] = time, time
        counter["lowest"], counter["highest"], counter["changes"] = item, item, 1
    else:
        if time > 0:
            pause = abs(time - counter["last"]) // 1000
            counter["quick"] += pause <= QUICK_SECONDS
            counter["steady"] += pause > 2 and abs(pause - counter["pause"]) <= 1 + pause // 20
            counter["pause"] = pause
        counter["changes"] += item != counter["item"]
        counter["steps"] += 0 < abs(item - counter["item"]) <= _NEIGHBOURS
    counter["first"], counter["last"] = min(counter["first"], time), max(counter["last"], time)
    counter["lowest"] = min(counter["lowest"], item)
    counter["highest"] = max(counter["highest"], item)
    counter["item"] = item
    mixed = np.uint64(item) * _SPREAD
    mixed = (mixed ^ mixed >> np.uint64(32)) * _SPREAD
    bit = np.uint64(1) << (mixed >> np.uint64(58))
    if mixed >> np.uint64(57) & np.uint64(1):
        counter["some_items"] |= bit
    else:
        counter["more_items"] |= bit
    counter["agents"] |= np.uint64(1) << (request["agent"] >> np.uint64(58))
    counter["count"] += 1
    counter["bytes"] += request["bytes"]
    counter["referred"] += request["referred"]
    counter["declared"] += request["declared"]
    counter["marked"] += marked
