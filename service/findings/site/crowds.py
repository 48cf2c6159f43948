"""Telling a proxy's address, behind which stands a crowd, from one visitor's."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.alphabet import SLASH
from urlsift.featurizer.kernels.hashing import Ids, Mask, text_ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.findings.site.traffic import Traffic

# Addresses share slots, and only a busy one can matter. Each has two slots, so that a quiet
# address is not taken for the busy one with which it shares one.
_SLOT_BITS = 10
_SLOTS = 2**_SLOT_BITS
_BROWSERS = 16  # user agents are hashed into this many groups
_REST = _BROWSERS  # the column for requests that are not ordinary: flagged, or refused

_MIN_REQUESTS = 50
# An address is a proxy's if it carries some of the ordinary traffic, from many browsers...
_SOME_TRAFFIC, _SOME_OF_ITS_OWN = 0.05, 0.1
_FEW_BROWSERS, _MAX_SHARE_OF_FEW_BROWSERS = 3, 0.8
# ...or nearly all of it. In both cases a scanner is told by how little of its own is ordinary.
_MOST_TRAFFIC, _MOST_OF_ITS_OWN = 0.8, 0.5
# On a quiet site one busy program carries most of it too, but other addresses still get through.
_FEW_OTHERS, _MAX_SHARE_OF_ONE_PROGRAM = 5, 0.95


class Crowds:
    """Requests per address and browser, in a fixed table. Their order makes no difference."""

    def __init__(self) -> None:
        self._counts: Integers = np.zeros((2 * _SLOTS, _BROWSERS + 1), np.int64)

    def count(self, traffic: Traffic) -> None:
        browsers = (traffic.agents.map(_agent_ids) % np.uint64(_BROWSERS)).astype(np.int64)
        odd = (traffic.statuses >= 400) | np.asarray(traffic.scored["malicious"])
        known = np.asarray(traffic.scored["client"].is_valid())
        columns = np.where(odd, _REST, browsers)[known]
        for slots in _slots(traffic.client_ids[known]):
            cells = np.bincount(slots * (_BROWSERS + 1) + columns, minlength=self._counts.size)
            self._counts += cells.reshape(self._counts.shape)

    def are_proxies(self, client_ids: Ids) -> Mask:
        all_ordinary = self._counts[:, :_BROWSERS].sum(axis=1)
        busy = all_ordinary >= _MIN_REQUESTS
        counts, ordinary = self._counts[busy], all_ordinary[busy]
        of_traffic = ordinary / all_ordinary[:_SLOTS].sum()
        of_its_own = ordinary / counts.sum(axis=1)
        of_few_browsers = np.sort(counts[:, :_BROWSERS])[:, -_FEW_BROWSERS:].sum(axis=1)
        varied = of_few_browsers <= _MAX_SHARE_OF_FEW_BROWSERS * ordinary
        carries_some = varied & (of_traffic >= _SOME_TRAFFIC) & (of_its_own >= _SOME_OF_ITS_OWN)
        carries_most = (of_traffic >= _MOST_TRAFFIC) & (of_its_own >= _MOST_OF_ITS_OWN)
        if np.count_nonzero(all_ordinary[:_SLOTS]) > _FEW_OTHERS:
            carries_most &= (
                counts[:, :_BROWSERS].max(axis=1) <= _MAX_SHARE_OF_ONE_PROGRAM * ordinary
            )
        crowded = np.zeros(len(busy), np.bool_)
        crowded[busy] = carries_some | carries_most
        first, second = _slots(client_ids)
        return np.asarray(crowded[first] & crowded[second])

    def to_batch(self) -> pa.RecordBatch:
        return pa.record_batch({"count": self._counts.ravel()})

    def load(self, batch: pa.RecordBatch) -> None:
        self._counts = np.array(batch["count"]).reshape(self._counts.shape)


def _agent_ids(user_agents: pa.Array) -> Ids:
    """Tell browsers apart by all that they send, and other programs by their name alone.

    A server that calls itself for each of its sites, as `WordPress/6.4; https://...`, is no crowd.
    """
    is_browser = pc.starts_with(user_agents, "Mozilla/").fill_null(False)
    return np.where(is_browser, text_ids(user_agents), text_ids(user_agents, until=SLASH))


def _slots(client_ids: Ids) -> tuple[Integers, Integers]:
    ids = client_ids.view(np.int64)
    return ids & _SLOTS - 1, _SLOTS + (ids >> _SLOT_BITS & _SLOTS - 1)
