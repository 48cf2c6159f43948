"""Keeping a queue within its bound.

Detail goes before counts do: a flood is pooled into a few sightings that still count every
request. Whole findings are dropped only when there are too many different ones, the least urgent
first. What stays is chosen by id, never by arrival, so that order makes no difference.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.featurizer.kernels.texts import Floats
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.queue.grouping import SCANNER_REQUESTS, Type, group, sources
from urlsift.service.findings.sightings import Pool, Sightings

PAYLOADS_PER_SOURCE = 256  # for each outcome
# While the queue is too full, it takes these steps: (payloads per source, clients per payload).
_STEPS = ((PAYLOADS_PER_SOURCE, 1024), (64, 256), (16, 64), (SCANNER_REQUESTS, 16))
_CLIENTS_PER_URL_STEPS = (256, 64, 16, 3)
_LONE_MISSING_SHARE = 0.25  # of a full queue, for scripts that may yet become part of a sweep
_ROWS_FOR_A_CUT = 10  # for each id that is wanted
TEXT_BYTES_PER_ROW = 1024  # on average, for each of the URL, user agent and referrer


def trim_suspects(suspects: Sightings, capacity: int) -> tuple[Sightings, int]:
    """Return at most `capacity` sightings, and the number of suspicious requests left out."""
    suspects = _pool_payloads(_pool_urls(suspects), PAYLOADS_PER_SOURCE)
    if len(suspects) > capacity:
        suspects = _limit_lone_missing(suspects, int(_LONE_MISSING_SHARE * capacity))
    for payloads, clients in _STEPS:
        if len(suspects) > capacity:
            suspects = _pool_payloads(suspects, payloads)
        if len(suspects) > capacity:
            alike = combine(*(suspects[name] for name in ("payload_id", "day", "role", "outcome")))
            suspects = _pool_clients(suspects, alike, ~group(suspects).by_scanner, clients)
    if len(suspects) > capacity:
        return _drop_least_urgent(suspects, capacity)
    return suspects, 0


def trim_leaders(leaders: Sightings, capacity: int) -> Sightings:
    """Pool the clients of the top URLs until `capacity` sightings hold them."""
    for clients in _CLIENTS_PER_URL_STEPS:
        if len(leaders) > capacity:
            alike = combine(leaders["url_id"], leaders["role"])
            leaders = _pool_clients(leaders, alike, np.ones(len(leaders), np.bool_), clients)
    return leaders


def best_ids(ids: Ids, values: Floats, limit: int) -> Ids:
    """Return the `limit` different ids with the highest values. Ties go to the smaller id."""
    if len(ids) > _ROWS_FOR_A_CUT * limit:
        # The last of a sample's best is a bar that rules out most rows without grouping them.
        sample = _best(ids[-_ROWS_FOR_A_CUT * limit :], values[-_ROWS_FOR_A_CUT * limit :], limit)
        if len(sample) == limit:
            sampled, highest = np.asarray(sample["id"]), np.asarray(sample["value_max"])
            bar = highest.min()
            kept = (values > bar) | (values == bar) & (ids <= sampled[highest == bar].max())
            ids, values = ids[kept], values[kept]
    return np.asarray(_best(ids, values, limit)["id"])


def _best(ids: Ids, values: Floats, limit: int) -> pa.Table:
    best = pa.table({"id": ids, "value": values}).group_by("id", use_threads=False)
    table = best.aggregate([("value", "max")])
    if len(table) <= limit:
        return table
    order = [("value_max", "descending"), ("id", "ascending")]
    return table.take(pc.select_k_unstable(table, limit, order))


def shorten(sightings: Sightings, capacity: int) -> Sightings:
    """Cut long texts, but only if together they are over their budget."""
    for name in ("url", "user_agent", "referer"):
        texts = sightings.table[name]
        if texts.nbytes > TEXT_BYTES_PER_ROW * capacity:
            cut = np.asarray(pc.binary_length(texts).fill_null(0)) > TEXT_BYTES_PER_ROW
            sightings = sightings.replace(
                **{name: pc.binary_slice(texts, 0, TEXT_BYTES_PER_ROW)},
                shortened=sightings["shortened"] | cut,
            )
    return sightings


def _pool_urls(suspects: Sightings) -> Sightings:
    alike = combine(*(suspects[name] for name in ("client_id", "fingerprint", "day", "outcome")))
    rows = _beyond(SCANNER_REQUESTS, alike, suspects["url_id"], suspects["pool"] < Pool.URLS)
    return suspects.pooled(rows, alike, Pool.URLS)


def _pool_payloads(suspects: Sightings, limit: int) -> Sightings:
    alike = combine(sources(suspects), *(suspects[name] for name in ("day", "role", "outcome")))
    rows = _beyond(limit, alike, suspects["fingerprint"], suspects["pool"] < Pool.PAYLOADS)
    keys = combine(alike, suspects["client_id"], text_ids(suspects.table["kind"]))
    return suspects.pooled(rows, keys, Pool.PAYLOADS)


def _pool_clients(sightings: Sightings, alike: Ids, among: Mask, limit: int) -> Sightings:
    rows = _beyond(limit, alike, sightings["client_id"], among & (sightings["pool"] < Pool.CLIENTS))
    return sightings.pooled(rows, alike, Pool.CLIENTS)


def _beyond(limit: int, groups: Ids, members: Ids, among: Mask) -> Mask:
    """Return the rows whose member is not one of the `limit` smallest of its group."""
    if among.sum() <= limit:
        return np.zeros_like(among)
    rows = np.flatnonzero(among)
    # In order of member, each group's members are counted without a sort on two columns.
    rows = rows[np.argsort(members[rows])]
    same = Groups(groups[rows])
    crowded = (np.bincount(same.of_row) > limit)[same.of_row]
    numbers = same.of_row[crowded].astype(np.min_scalar_type(len(same)))
    order = np.argsort(numbers, kind="stable")
    rows, numbers = rows[crowded][order], numbers[order]
    seen = np.cumsum(np.diff(members[rows], prepend=np.uint64(0)) != 0)
    beyond = np.zeros_like(among)
    beyond[rows] = seen - seen[np.searchsorted(numbers, numbers)] >= limit
    return beyond


def _limit_lone_missing(suspects: Sightings, limit: int) -> Sightings:
    lone = group(suspects).types == Type.REQUEST
    clients = np.sort(suspects["client_id"][lone])
    if len(clients) <= limit:
        return suspects
    return suspects.where(~lone | (suspects["client_id"] < clients[limit]))


def _drop_least_urgent(suspects: Sightings, capacity: int) -> tuple[Sightings, int]:
    grouping = group(suspects)
    lone = grouping.types == Type.REQUEST
    findings = Groups(grouping.findings, -suspects["score"], suspects["key"])
    # One source's many findings give way before another's only one.
    urgency = [lone[findings.first], findings.min(suspects["outcome"])]
    scores = -suspects["score"][findings.first]
    turns = Groups(suspects["client_id"][findings.first], *urgency, scores).ranks()
    order = np.lexsort((scores, urgency[1], turns >= capacity // 2, urgency[0]))
    sizes = findings.sum(np.ones(len(suspects), np.int64))
    # No finding may take so much room that it shuts out those after it.
    room = max(capacity // 20, 1)
    fits = np.zeros(len(findings), np.bool_)
    fits[order] = np.cumsum(np.minimum(sizes, room)[order]) <= capacity
    kept = fits[findings.of_row] & (findings.ranks() < room)
    return suspects.where(kept), int(suspects["count"][~kept & ~lone].sum())
