"""Samples of the site's own requests, from which the gate makes its test."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.core.records import REQUEST_SCHEMA

RECENT_REQUESTS = 200_000
RECENT_BYTES = 64 * 2**20
COMMON_CLIENTS = 3  # a URL is common once this many clients have been served it
_FIRST_REDIRECT, _NOT_MODIFIED = 300, 304


def recently_served(newest_first: Iterable[pa.RecordBatch]) -> pa.Table:
    """Return the newest requests that the site answered. A redirect says nothing about one."""
    batches, room, size = [], RECENT_REQUESTS, 0
    for batch in newest_first:
        batches.append(kept := batch.slice(0, room))
        room, size = room - len(kept), size + kept.nbytes
        if not room or size >= RECENT_BYTES:
            break
    status = pc.field("status")
    is_served = status.is_null() | (status < _FIRST_REDIRECT) | (status == _NOT_MODIFIED)
    return pa.Table.from_batches(batches, REQUEST_SCHEMA).filter(is_served)


def common(requests: pa.Table) -> pa.Table:
    """Return one request, headers and all, for each URL that several clients asked for.

    A flood moves this little: it is either many URLs from few clients, or few from many. A request
    with no client counts as a client of its own.
    """
    urls = _by_url(
        requests,
        ("client", "count_distinct"),
        ("client", "count", pc.CountOptions("only_null")),
    )
    clients = pc.add(urls["client_count_distinct"], urls["client_count"])
    return requests.take(urls.filter(pc.greater_equal(clients, COMMON_CLIENTS))["row_min"])


def varied(requests: pa.Table) -> pa.Table:
    """Return one request for each URL, so that a busy page weighs no more than a quiet one."""
    return requests.take(_by_url(requests)["row_min"])


def _by_url(requests: pa.Table, *aggregates: tuple[object, ...]) -> pa.Table:
    numbered = requests.append_column("row", pa.array(np.arange(len(requests))))
    groups = numbered.group_by(["host", "url"], use_threads=False)
    return groups.aggregate([("row", "min"), *aggregates])
