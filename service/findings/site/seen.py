"""A bounded set of ids that remembers when each was first and last seen."""

from typing import Self

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.hashing import Ids, Mask
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.columns.groups import Groups

MAX_ENTRIES = 2**17
DAY_MILLISECONDS = 86_400_000


class Seen:
    """When it is full it drops its largest ids, so the order of arrival makes no difference."""

    def __init__(self) -> None:
        self.ids: Ids = np.zeros(0, np.uint64)  # sorted
        self.first_times: Integers = np.zeros(0, np.int64)  # in milliseconds
        self.last_days: Integers = np.zeros(0, np.int64)

    @property
    def is_full(self) -> bool:
        return len(self.ids) >= MAX_ENTRIES

    def add(self, ids: Ids, times: Integers) -> bool:
        """Note that each id was seen at its time, and return whether that was news."""
        if len(ids) == 0:
            return False
        same = Groups(ids)
        ids, firsts, days = ids[same.first], same.min(times), same.max(times) // DAY_MILLISECONDS

        places, held = np.searchsorted(self.ids, ids), self.holds(ids)
        old = places[held]
        wider = (firsts[held] < self.first_times[old]) | (days[held] > self.last_days[old])
        self.first_times[old] = np.minimum(self.first_times[old], firsts[held])
        self.last_days[old] = np.maximum(self.last_days[old], days[held])
        new = ~held & (places < MAX_ENTRIES)
        if new.any():
            self.ids = np.insert(self.ids, places[new], ids[new])[:MAX_ENTRIES]
            self.first_times = np.insert(self.first_times, places[new], firsts[new])[:MAX_ENTRIES]
            self.last_days = np.insert(self.last_days, places[new], days[new])[:MAX_ENTRIES]
        return bool(wider.any() or new.any())

    def holds(self, ids: Ids) -> Mask:
        return np.asarray(np.searchsorted(self.ids, ids, "right") > np.searchsorted(self.ids, ids))

    def forget(self, before_day: int) -> bool:
        """Drop what was last seen before this day, and return whether there was any."""
        kept = self.last_days >= before_day
        self.ids, self.first_times = self.ids[kept], self.first_times[kept]
        self.last_days = self.last_days[kept]
        return not kept.all()

    def to_batch(self) -> pa.RecordBatch:
        return pa.record_batch(
            {"entry": self.ids, "first": self.first_times, "day": self.last_days}
        )

    @classmethod
    def from_batch(cls, batch: pa.RecordBatch) -> Self:
        seen = cls()
        seen.ids, seen.last_days = np.array(batch["entry"]), np.array(batch["day"])
        if "first" in batch.schema.names:
            seen.first_times = np.array(batch["first"])
        elif len(batch):  # format 1 did not tell, so all of it counts as there from the start
            seen.first_times = np.full(len(batch), seen.last_days.min() * DAY_MILLISECONDS)
        return seen
