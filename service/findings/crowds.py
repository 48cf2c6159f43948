"""Telling a proxy's address, behind which stands a crowd, from one visitor's."""

from typing import Self

import numpy as np
import pyarrow as pa

from urlsift.featurizer.texts import Integers
from urlsift.service.findings.hashing import Ids, Mask, text_ids

_SLOTS = 4096  # addresses share these; only a busy one can matter
_MIN_REQUESTS = 50
# An address is a proxy's if it carries some of the ordinary traffic, from many browsers...
_MIN_BROWSERS, _SOME_TRAFFIC, _SOME_OF_ITS_OWN = 8, 0.05, 0.1
# ...or nearly all of it. In both cases a scanner is told by how little of its own is ordinary.
_MOST_TRAFFIC, _MOST_OF_ITS_OWN = 0.8, 0.5


class Crowds:
    """Counts per address, in a fixed table. The order of the requests makes no difference."""

    def __init__(self) -> None:
        self._requests: Integers = np.zeros(_SLOTS, np.int64)
        self._ordinary: Integers = np.zeros(_SLOTS, np.int64)  # harmless, and not refused
        self._browsers: Ids = np.zeros(_SLOTS, np.uint64)  # one of 64 bits for each user agent

    def count(self, scored: pa.RecordBatch) -> None:
        slots = _slots(text_ids(scored["client"]))
        known = np.asarray(scored["client"].is_valid())
        answered = scored["status"].fill_null(0).to_numpy() < 400
        ordinary = known & answered & ~np.asarray(scored["malicious"])
        self._requests += np.bincount(slots[known], minlength=_SLOTS)
        self._ordinary += np.bincount(slots[ordinary], minlength=_SLOTS)
        # Only busy addresses can be proxies, but which those are is not known yet.
        browsers = np.uint64(1) << text_ids(scored["user_agent"]) % np.uint64(64)
        np.bitwise_or.at(self._browsers, slots[ordinary], browsers[ordinary])

    def are_proxies(self, client_ids: Ids) -> Mask:
        of_traffic = self._ordinary / max(self._ordinary.sum(), 1)
        of_its_own = self._ordinary / np.maximum(self._requests, 1)
        varied = np.bitwise_count(self._browsers) >= _MIN_BROWSERS
        crowded = (varied & (of_traffic >= _SOME_TRAFFIC) & (of_its_own >= _SOME_OF_ITS_OWN)) | (
            (of_traffic >= _MOST_TRAFFIC) & (of_its_own >= _MOST_OF_ITS_OWN)
        )
        return np.asarray(crowded & (self._ordinary >= _MIN_REQUESTS))[_slots(client_ids)]

    def to_batch(self) -> pa.RecordBatch:
        columns = [self._requests, self._ordinary, self._browsers]
        return pa.record_batch(columns, names=["requests", "ordinary", "browsers"])

    @classmethod
    def from_batch(cls, batch: pa.RecordBatch) -> Self:
        crowds = cls()
        crowds._requests, crowds._ordinary, crowds._browsers = map(np.array, batch.columns)
        return crowds


def _slots(client_ids: Ids) -> Integers:
    return (client_ids % np.uint64(_SLOTS)).astype(np.int64)
