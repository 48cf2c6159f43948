"""Bounded samples of traffic that can be taken in pieces and merged.

Each row has a hash for its *rank*, and a sample keeps one row of each rank. When it is full, its
owners take turns, so a flood gets no more room than anyone else asks for.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, combine
from urlsift.featurizer.kernels.texts import Integers

_REQUEST = [
    ("rank", pa.uint64()),
    ("url", pa.binary()),
    ("host", pa.binary()),
    ("client", pa.uint64()),  # 0 if the log names none
    ("is_served", pa.bool_()),  # answered 2xx: a redirect says nothing about the query
]
ANSWERED = pa.schema([*_REQUEST, ("user_agent", pa.binary()), ("referer", pa.binary())])
FLAGGED = pa.schema([*_REQUEST, ("group", pa.uint64()), ("day", pa.int64()), ("hours", pa.int64())])
CLIENTS = pa.schema(
    [
        ("client", pa.uint64()),
        ("ordinary", pa.int64()),
        ("refused", pa.int64()),
        # The lowest and the highest id of its ordinary pages, which tell whether it has a second.
        ("first_page", pa.uint64()),
        ("last_page", pa.uint64()),
    ]
)

MOST_FLAGGED, _MOST_FLAGGED_BYTES = 60_000, 24 << 20
MOST_CLIENTS = 300_000
_FLAGGED_PER_CLIENT = 200  # in one key group
_TOTALS = [("ordinary", "sum"), ("refused", "sum"), ("first_page", "min"), ("last_page", "max")]


def thin_answered(sample: pa.Table, most_rows: int, most_bytes: int) -> pa.Table:
    """Keep one row of each rank, up to both limits, with clients taking turns."""
    ranks, clients = sample["rank"].to_numpy(), sample["client"].to_numpy()
    _, rows = np.unique(ranks, return_index=True)
    turns = _turns(np.where(clients, clients, ranks)[rows])
    kept = _first_in_turn(turns, _sizes(sample)[rows], most_rows, most_bytes)
    return sample.take(rows[kept])


def thin_flagged(sample: pa.Table) -> pa.Table:
    """Merge the hours of each rank. Key groups take turns, and in each group its clients."""
    _, rows, places = np.unique(sample["rank"].to_numpy(), return_index=True, return_inverse=True)
    hours = np.zeros(len(rows), np.int64)
    np.bitwise_or.at(hours, places, sample["hours"].to_numpy())
    groups = sample["group"].to_numpy()[rows]
    own_turns = _turns(combine(groups, sample["client"].to_numpy()[rows]))
    order = np.argsort(own_turns, kind="stable")
    order = order[own_turns[order] < _FLAGGED_PER_CLIENT]
    sizes = _sizes(sample)[rows[order]]
    kept = np.sort(
        order[_first_in_turn(_turns(groups[order]), sizes, MOST_FLAGGED, _MOST_FLAGGED_BYTES)]
    )
    return sample.drop_columns("hours").take(rows[kept]).append_column("hours", [hours[kept]])


def thin_clients(sample: pa.Table, flagged: pa.Table) -> pa.Table:
    """Add up each client's rows. If there are too many, keep first those who were flagged."""
    totals = sample.group_by("client", use_threads=False).aggregate(_TOTALS)
    totals = totals.select(["client", *map("_".join, _TOTALS)]).rename_columns(CLIENTS.names)
    if len(totals) <= MOST_CLIENTS:
        return totals
    is_flagged = pc.is_in(totals["client"], flagged["client"].combine_chunks()).to_numpy()
    return totals.take(np.lexsort((totals["client"].to_numpy(), ~is_flagged))[:MOST_CLIENTS])


def _turns(owners: Ids) -> Integers:
    """Return how many earlier rows have each row's owner."""
    order = np.argsort(owners, kind="stable")
    turns = np.empty(len(owners), np.int64)
    turns[order] = np.arange(len(owners)) - np.searchsorted(owners[order], owners[order])
    return turns


def _first_in_turn(turns: Integers, sizes: Integers, most_rows: int, most_bytes: int) -> Integers:
    order = np.argsort(turns, kind="stable")[:most_rows]
    return np.sort(order[np.cumsum(sizes[order]) <= most_bytes])


def _sizes(sample: pa.Table) -> Integers:
    texts = (column for column in sample.columns if column.type == pa.binary())
    return np.asarray(
        sum(pc.binary_length(text).fill_null(0).to_numpy() for text in texts), np.int64
    )
