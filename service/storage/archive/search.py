"""Follow-up questions: all that one client did, or who else asked for a path."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.texts import as_binary
from urlsift.service.findings.review.query import is_client
from urlsift.service.findings.scoring import SCORED_SCHEMA
from urlsift.service.findings.site.paths import decoded_paths
from urlsift.service.storage.archive.parquet import Condition

# Fingerprints mean nothing outside the queue.
SHOWN_COLUMNS = [n for n in SCORED_SCHEMA.names if n not in ("fingerprint", "payload_id")]
TOP_CLIENTS = 100
UNMERGED_TALLIES = 32


@dataclass(frozen=True)
class Search:
    """Requests that pass all of these filters. One left at None lets everything pass."""

    client: str | None = None  # an address or a subnet
    path: str | None = None  # compared decoded, in any case, and without its query
    host: str | None = None
    text: str | None = None  # part of the URL as it was sent, in any case
    malicious: bool | None = None

    def __post_init__(self) -> None:
        self._matches(SCORED_SCHEMA.empty_table())  # so that a bad subnet is refused up front

    def condition(self) -> Condition | None:
        filters = {
            "client": self.client,
            "url": self.path or self.text,
            "host": self.host,
            "malicious": self.malicious is not None,
        }
        columns = [column for column, is_filtered in filters.items() if is_filtered]
        return Condition(columns, self._matches) if columns else None

    def _matches(self, requests: pa.Table) -> pa.ChunkedArray:
        tests = [pa.repeat(True, len(requests))]
        if self.client:
            tests.append(is_client(requests["client"], self.client))
        if self.path:
            (path,) = decoded_paths(as_binary([self.path]))
            tests.append(pc.equal(decoded_paths(requests["url"]), path))
        if self.host:
            tests.append(pc.equal(pc.utf8_lower(requests["host"]), self.host.lower()))
        if self.text:
            tests.append(pc.match_substring(requests["url"], self.text, ignore_case=True))
        if self.malicious is not None:
            tests.append(pc.equal(requests["malicious"], self.malicious))
        return reduce(pc.and_, tests)


@dataclass(frozen=True)
class Matches:
    total: int
    clients: pa.Table  # the busiest, as `client` and `requests`
    page: list[pa.RecordBatch]


def summarize(requests: Iterable[pa.RecordBatch], *, offset: int, limit: int) -> Matches:
    """Count the requests and their clients in one pass, and keep one page of them."""
    total, page = 0, []
    tallies = [pa.schema({"client": pa.string(), "requests": pa.int64()}).empty_table()]
    for batch in requests:
        start, end = max(offset - total, 0), min(offset + limit - total, len(batch))
        if start < end:
            page.append(batch.slice(start, end - start))
        total += len(batch)
        counted = batch["client"].drop_null().value_counts()
        tallies.append(pa.table(counted.flatten(), ["client", "requests"]))
        if len(tallies) > UNMERGED_TALLIES:
            tallies = [_merged(tallies)]
    busiest = _merged(tallies).sort_by([("requests", "descending"), ("client", "ascending")])
    return Matches(total, busiest.slice(0, TOP_CLIENTS), page)


def _merged(tallies: list[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(tallies).group_by("client").aggregate([("requests", "sum")])
    return sums.rename_columns({"requests_sum": "requests"})
