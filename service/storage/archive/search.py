"""Hunting in the archive: which requests match, who sent them, and one page of them by time."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.texts import Integers, as_binary
from urlsift.models.exploits import Catalogue
from urlsift.service.core.errors import UserError
from urlsift.service.findings.review.query import is_client
from urlsift.service.findings.scoring import SCORED_SCHEMA
from urlsift.service.findings.search import TEXT_COLUMNS, contains, has_text
from urlsift.service.findings.site.paths import decoded_paths
from urlsift.service.storage.archive.archive import Archive
from urlsift.service.storage.archive.parquet import Condition

# Fingerprints mean nothing outside the queue.
SHOWN_SCHEMA = pa.schema(f for f in SCORED_SCHEMA if f.name not in ("fingerprint", "payload_id"))
_TIME = SCORED_SCHEMA.field("time").type
TOP_CLIENTS = 100
UNMERGED_TALLIES = 32
_ZONE_SPREAD_DAYS = 2  # the furthest zones are 26 hours apart


@dataclass(frozen=True)
class Search:
    """Requests that pass all of these filters. One with several values lets any of them pass."""

    client: str | None = None  # an address or a subnet
    path: str | None = None  # compared decoded, in any case, and without its query
    host: str | None = None
    text: str | None = None  # see `has_text`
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
            condition.matches(SCORED_SCHEMA.empty_table())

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
        conditions = [Condition.on(*one) for one in filters if one[-1] is not None]
        if text := self.text:
            conditions.append(Condition(TEXT_COLUMNS, lambda requests: has_text(requests, text)))
        if self.exploit:
            conditions.append(Condition(("url", "exploit"), partial(_is_exploit, self.exploit)))
        return conditions

    def may_match_on(self, day: date) -> bool:
        """Tell whether the time range can touch a day, in whichever zone the day was filed."""
        is_early = self.since is not None and (self.since.date() - day).days > _ZONE_SPREAD_DAYS
        is_late = self.until is not None and (day - self.until.date()).days > _ZONE_SPREAD_DAYS
        return not (is_early or is_late)


def _moment(time: datetime | None) -> pa.TimestampScalar | None:
    return time and pa.scalar(time, _TIME)


def _is_one_of(names: pa.Array, wanted: Sequence[str]) -> pa.BooleanArray:
    return pc.is_in(pc.utf8_lower(names), pc.utf8_lower(pa.array(wanted)))


def _has_path(urls: pa.Array, wanted: str) -> pa.BooleanArray:
    (path,) = decoded_paths(as_binary([wanted]))
    return pc.equal(decoded_paths(urls), path)


def _is_exploit(wanted: Catalogue, requests: pa.Table) -> pa.BooleanArray:
    # The stored name counts too, since masking may have taken the payload out of the URL.
    named = pc.is_in(pc.struct_field(requests["exploit"], "id"), pa.array([wanted.entries[0].id]))
    return pc.or_(named, wanted.match(requests["url"]).entries >= 0)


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
    total = 0
    page: list[pa.RecordBatch] = []
    tallies = [pa.schema({"client": pa.string(), "requests": pa.int64()}).empty_table()]
    for day in sorted(days, reverse=newest_first):
        pieces = [np.zeros(0, np.int64)]
        for batch in archive.read([day], ["client", "time"], search.conditions()):
            pieces.append(np.asarray(batch["time"].cast(pa.int64())))
            counted = batch["client"].drop_null().value_counts()
            tallies.append(pa.table(counted.flatten(), ["client", "requests"]))
            if len(tallies) > UNMERGED_TALLIES:
                tallies = [_merged(tallies)]
        times = np.concatenate(pieces)
        start, end = max(offset - total, 0), min(offset + limit - total, len(times))
        if start < end:
            order = np.argsort(times, kind="stable")[:: -1 if newest_first else 1]
            page += _rows(archive, day, search, times, order[start:end])
        total += len(times)
    clients = _merged(tallies).sort_by([("requests", "descending"), ("client", "ascending")])
    return Matches(total, len(clients), clients.slice(0, TOP_CLIENTS), page)


def _rows(
    archive: Archive, day: date, search: Search, times: Integers, wanted: Integers
) -> Iterator[pa.RecordBatch]:
    """Yield the day's matches that have these places in order of arrival, which never change."""
    first, end = int(times[wanted].min()), int(times[wanted].max()) + 1
    since, until = pa.array([first, end], _TIME).to_pylist()
    conditions = replace(search, since=since, until=until).conditions()
    places = np.flatnonzero((times >= first) & (times < end)).searchsorted(wanted)
    found, passed = [], 0
    for batch in archive.read([day], SHOWN_SCHEMA.names, conditions):
        found.append(batch.filter(np.isin(np.arange(passed, passed + len(batch)), places)))
        passed += len(batch)
    if found:  # unless the day has just expired
        yield pa.concat_batches(found).take(np.sort(places).searchsorted(places))


def _merged(tallies: list[pa.Table]) -> pa.Table:
    sums = pa.concat_tables(tallies).group_by("client").aggregate([("requests", "sum")])
    return sums.rename_columns({"requests_sum": "requests"})
