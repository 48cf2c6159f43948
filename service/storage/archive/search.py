"""Hunting in the archive: which requests match, who sent them, and one page of them by time."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.texts import Integers, as_binary
from urlsift.models.exploits import Catalogue
from urlsift.service.core.errors import UserError
from urlsift.service.findings.networks import is_client
from urlsift.service.findings.scoring import SCORED_SCHEMA
from urlsift.service.findings.search import contains, in_evidence, in_url
from urlsift.service.findings.site.paths import decoded_paths
from urlsift.service.storage.archive.archive import Archive
from urlsift.service.storage.archive.parquet import Condition, RowGroup

# Fingerprints mean nothing outside the queue.
SHOWN_SCHEMA = pa.schema(f for f in SCORED_SCHEMA if f.name not in ("fingerprint", "payload_id"))
_TIME = SCORED_SCHEMA.field("time").type
TOP_CLIENTS = 100
UNMERGED_CLIENTS = 2_000_000
_ZONE_SPREAD_DAYS = 2  # the furthest zones are 26 hours apart


@dataclass(frozen=True)
class Search:
    """Requests that pass all of these filters. One with several values lets any of them pass."""

    client: str | None = None  # an address or a subnet
    path: str | None = None  # compared decoded, in any case, and without its query
    host: str | None = None
    text: str | None = None  # part of the URL, as sent or decoded, or of the evidence
    user_agent: str | None = None  # part of it, in any case
    malicious: bool | None = None
    status: Sequence[str] = ()  # such as "404" or "5xx"
    method: Sequence[str] = ()
    kind: Sequence[str] = ()
    min_score: float | None = None
    max_score: float | None = None
    min_bytes: int | None = None
    max_bytes: int | None = None
    since: datetime | None = None
    until: datetime | None = None  # the first moment that is left out
    exploit: Catalogue | None = None  # of one entry, which may be newer than the requests

    def __post_init__(self) -> None:
        for low, high in (
            ("min_score", "max_score"),
            ("min_bytes", "max_bytes"),
            ("since", "until"),
        ):
            least, most = getattr(self, low), getattr(self, high)
            if least is not None and most is not None and least > most:
                raise UserError(f"{low}: is beyond {high}, so nothing could match")
        for condition in self.conditions():  # so that a bad subnet is refused up front
            for column, test in condition.items():
                test(pa.array([], SCORED_SCHEMA.field(column).type))

    def conditions(self) -> list[Condition]:
        """Return a condition for each filter, the cheapest first."""
        filters = (
            ("time", pc.greater_equal, _moment(self.since)),
            ("time", pc.less, _moment(self.until)),
            ("malicious", pc.equal, self.malicious),
            ("score", pc.greater_equal, self.min_score),
            ("score", pc.less_equal, self.max_score),
            ("bytes", pc.greater_equal, self.min_bytes),
            ("bytes", pc.less_equal, self.max_bytes),
            ("status", _has_status, self.status or None),
            ("kind", _is_one_of, self.kind or None),
            ("method", _is_one_of, self.method or None),
            ("host", _is_one_of, [self.host] if self.host else None),
            ("client", is_client, self.client or None),
            ("user_agent", contains, self.user_agent or None),
            ("url", _has_path, self.path or None),
        )
        conditions: list[Condition] = [
            {name: _given(test, one)} for name, test, one in filters if one is not None
        ]
        if text := self.text:
            conditions.append({"url": _given(in_url, text), "evidence": _given(in_evidence, text)})
        if one := self.exploit:
            # The stored name counts too, since masking may have taken the payload out of the URL.
            conditions.append({"url": _given(_matches, one), "exploit": _given(_is_named, one)})
        return conditions

    def may_match_on(self, day: date) -> bool:
        """Tell whether the time range can touch a day, in whichever zone the day was filed."""
        is_early = self.since is not None and (self.since.date() - day).days > _ZONE_SPREAD_DAYS
        is_late = self.until is not None and (day - self.until.date()).days > _ZONE_SPREAD_DAYS
        return not (is_early or is_late)


def _given(test: Callable[..., pa.Array], wanted: object) -> Callable[[pa.Array], pa.Array]:
    return lambda column: test(column, wanted)


def _moment(time: datetime | None) -> pa.TimestampScalar | None:
    return time and pa.scalar(time, _TIME)


def _is_one_of(names: pa.Array, wanted: Sequence[str]) -> pa.BooleanArray:
    return pc.is_in(pc.utf8_lower(names), pc.utf8_lower(pa.array(wanted)))


def _has_path(urls: pa.Array, wanted: str) -> pa.BooleanArray:
    (path,) = decoded_paths(as_binary([wanted]))
    return pc.equal(decoded_paths(urls), path)


def _matches(urls: pa.Array, wanted: Catalogue) -> pa.BooleanArray:
    return pa.array(wanted.match(urls).entries >= 0)


def _is_named(exploits: pa.Array, wanted: Catalogue) -> pa.BooleanArray:
    return pc.equal(pc.struct_field(exploits, "id"), wanted.entries[0].id)


def _has_status(statuses: pa.Array, wanted: Sequence[str]) -> pa.BooleanArray:
    codes: list[int] = []
    for status in map(str.lower, wanted):
        if not re.fullmatch(r"[0-9]([0-9]{2}|xx)", status):
            raise UserError(f"status: {status!r} is not a status like 404 or a class like 5xx")
        codes += range(int(status.replace("x", "0")), int(status.replace("x", "9")) + 1)
    return pc.is_in(statuses, pa.array(codes, pa.int16()))


@dataclass(frozen=True)
class Matches:
    total: int
    client_total: int
    clients: pa.Table  # the busiest, as `client` and `requests`
    page: list[pa.RecordBatch]


def hunt(
    archive: Archive,
    days: Sequence[date],
    search: Search,
    *,
    offset: int,
    limit: int,
    newest_first: bool = False,
) -> Matches:
    """Count the matching requests and their clients, and return one page of them in time order.

    Only one day's times are held at once, and whole rows are read only where the page lies.
    """
    total, clients = 0, _Clients()
    page: list[pa.RecordBatch] = []
    for day in sorted(days, reverse=newest_first):
        places, times = _matching(archive, day, search, clients)
        start, end = max(offset - total, 0), min(offset + limit - total, len(places))
        if start < end:
            order = np.argsort(times, kind="stable")[:: -1 if newest_first else 1]
            page += _take(archive, day, places[order[start:end]])
        total += len(places)
    counts = clients.counts()
    busiest = counts.sort_by([("requests", "descending"), ("client", "ascending")])
    return Matches(total, len(counts), busiest.slice(0, TOP_CLIENTS), page)


class _Clients:
    """Counts requests by client, in memory that grows only with the distinct ones."""

    def __init__(self) -> None:
        self._schema = pa.schema({"client": pa.string(), "requests": pa.int64()})
        self._tallies, self._unmerged = [self._schema.empty_table()], 0

    def count(self, clients: pa.Array) -> None:
        self._tallies.append(
            pa.table(clients.drop_null().value_counts().flatten(), schema=self._schema)
        )
        self._unmerged += len(self._tallies[-1])
        if self._unmerged > max(UNMERGED_CLIENTS, len(self._tallies[0])):
            self._tallies, self._unmerged = [self.counts()], 0

    def counts(self) -> pa.Table:
        by_client = pa.concat_tables(self._tallies).group_by("client", use_threads=False)
        return by_client.aggregate([("requests", "sum")]).rename_columns(self._schema.names)


def _matching(
    archive: Archive, day: date, search: Search, clients: _Clients
) -> tuple[Integers, Integers]:
    """Return the places and times of a day's matches, and count their clients."""
    conditions, nothing = search.conditions(), np.zeros(0, np.int64)

    def read(first: int, group: RowGroup) -> tuple[Integers, Integers]:
        rows = np.flatnonzero(group.passing(conditions))
        if not len(rows):
            return nothing, nothing
        times = np.asarray(group.column("time").cast(pa.int64()))[rows]
        clients.count(group.column("client").take(rows))  # last, since a failed read is repeated
        return first + rows, times

    places, times = zip((nothing, nothing), *archive.visit(day, read), strict=True)
    return np.concatenate(places), np.concatenate(times)


def _take(archive: Archive, day: date, places: Integers) -> list[pa.RecordBatch]:
    """Return the requests at these places, in this order."""
    ascending = np.sort(places)

    def read(first: int, group: RowGroup) -> pa.Table:
        rows = ascending[(ascending >= first) & (ascending < first + len(group))] - first
        return group.read(SHOWN_SCHEMA.names, rows)

    tables = list(archive.visit(day, read, int(ascending[0]), int(ascending[-1]) + 1))
    if sum(map(len, tables)) < len(places):  # the day has just expired
        return []
    return list(pa.concat_tables(tables).take(ascending.searchsorted(places)).to_batches())
