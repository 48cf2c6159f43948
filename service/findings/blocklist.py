"""Which clients are safe to block: those that attacked, and not those that followed a link."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TypeAlias
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Mask
from urlsift.service.core.text import counted
from urlsift.service.findings.columns.groups import Groups
from urlsift.service.findings.networks import CLOUDFLARE_NETWORKS, PRIVATE_NETWORKS, Network
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.queue.grouping import SCANNER_REQUESTS
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.sightings import NEVER_LAST, PROBE, Pool, Sightings, Suspicion
from urlsift.service.findings.site.paths import decoded_paths

_Address: TypeAlias = IPv4Address | IPv6Address

BLOCK_HOURS = 24
EVERYTHING = Query(limit=2**31, suspicious=True, verdict="any")
# Not a new script or an outsized response, which the site's own staff cause too.
_HOSTILE_BEHAVIOURS = pa.array(["password-guessing", "id-walking"])
_GUESSING_BEHAVIOURS = pa.array(["path-guessing", "foreign-application"])
_CRAWLER = r"(?i)bot\b|crawl|spider|slurp|archiver"
_PAGE_ADDRESS = r'^https?://[^ "<>]*$'  # as a browser writes it


@dataclass(frozen=True)
class Block:
    address: str
    reason: str  # holds nothing that a client sent
    expires: datetime


@dataclass
class _Offences:
    kinds: set[str] = field(default_factory=set)
    requests: int = 0
    last_seen: int = NEVER_LAST


def block_list(
    reviews: Iterable[Review],
    query: Query = EVERYTHING,
    *,
    proxies: Iterable[Network] = (),
    hours: int = BLOCK_HOURS,
    live: bool = False,
) -> list[Block]:
    """Return the clients to block for the findings that `query` lists, the most urgent first.

    In a `live` list, a block ends `hours` after its client's last offence. Otherwise the traffic
    may be of any age, and the hours count from now.
    """
    offenders: dict[_Address, _Offences] = {}
    networks, crowds = [*proxies, *PRIVATE_NETWORKS, *CLOUDFLARE_NETWORKS], set[_Address | None]()
    for review in reviews:
        crowds.update(map(_address, review.proxies))
        for client, kind, requests, last_seen in _offences(review, query):
            if address := _address(client):
                offences = offenders.setdefault(address, _Offences())
                offences.kinds.add(kind)
                offences.requests += requests
                offences.last_seen = max(offences.last_seen, last_seen)

    now = datetime.now(UTC).replace(microsecond=0)
    blocks = []
    for address, offences in offenders.items():
        start = datetime.fromtimestamp(max(offences.last_seen, 0) // 1000, UTC) if live else now
        expires = start + timedelta(hours=hours)
        is_proxy = address in crowds or any(address in network for network in networks)
        if expires > now and not is_proxy:
            reason = (
                f"{', '.join(sorted(offences.kinds))} ({counted(offences.requests, 'request')})"
            )
            blocks.append(Block(str(address), reason, expires))
    return blocks


def days_within(hours: int, zone: ZoneInfo) -> list[date]:
    """Return the days that a live list reads, newest first."""
    now = datetime.now(UTC)
    first, last = (one.astimezone(zone).date() for one in (now - timedelta(hours=hours), now))
    # At least two, since it takes a day some traffic to show which addresses are proxies.
    return [last - timedelta(back) for back in range(max((last - first).days, 1) + 1)]


def _offences(review: Review, query: Query) -> Iterator[tuple[str, str, int, int]]:
    """Yield a client, what it did, in how many requests, and when it last did so."""
    # An attack that was judged on an earlier day is hidden from the queue, but it still blocks.
    accused = review.accused(replace(query, verdict=query.verdict or "any"))
    everyone = accused if query == EVERYTHING else review.accused(EVERYTHING)
    confirmed = review.accused(replace(EVERYTHING, verdict="attack"))
    guilty = np.where(
        accused["role"] == Suspicion.BEHAVIOUR,
        _are_own_behaviour(accused, confirmed),
        _are_own_requests(accused, everyone),
    )
    own = accused.where(guilty & ~accused["shared"])
    # Of a pool of clients, only the request that is shown is known to be this client's.
    own = own.replace(count=np.where(own["pool"] == Pool.CLIENTS, 1, own["count"]))
    columns = own.table.select(["client", "kind", "count", "last_seen"]).columns
    yield from zip(*(column.to_pylist() for column in columns), strict=True)


def _are_own_behaviour(accused: Sightings, confirmed: Sightings) -> Mask:
    kinds = accused.table["kind"]
    hostile = _mask(pc.is_in(kinds, _HOSTILE_BEHAVIOURS))
    hostile |= _mask(pc.is_in(kinds, _GUESSING_BEHAVIOURS)) & ~_are_crawlers(accused)
    hostile |= np.isin(accused["key"], confirmed["key"])
    # Among guesses that are spread over many clients there are real users, too.
    return np.asarray(hostile & (accused["pool"] != Pool.PAYLOADS))


def _are_own_requests(accused: Sightings, everyone: Sightings) -> Mask:
    """Tell the requests that no link on a page explains."""
    table, clients = accused.table, Groups(accused["client_id"])

    def many(among: Mask) -> Mask:
        distinct = clients.count_distinct(accused["payload_id"], among)
        return np.asarray(among & (distinct >= SCANNER_REQUESTS)[clients.of_row])

    probe = _mask(pc.equal(table["kind"], PROBE)) & _mask(table["exploit"].is_null())
    # A browser repeats the address of the page that sent it here, whatever that holds.
    in_referer = _mask(pc.equal(table["evidence"].field("part"), "referer"))
    repeated = in_referer & _mask(pc.match_substring_regex(table["referer"], _PAGE_ADDRESS))

    # A file that the site serves may be linked, also where it only redirects there. But no
    # folder's listing shows a name that starts with a dot.
    served = np.isin(accused["payload_id"], everyone["payload_id"][_are_served(everyone)])
    unlisted = _mask(pc.match_substring(decoded_paths(table["url"]), "/."))
    guess = probe & (~served | unlisted)
    # Crawlers come back for files that are gone. Any scanner can use their name, so it excuses
    # only missing scripts and a few sensitive files.
    sweeping = many(guess & (accused["role"] == Suspicion.SUSPICIOUS))
    return np.where(repeated, many(repeated), ~probe | guess & ~_are_crawlers(accused) | sweeping)


def _are_crawlers(sightings: Sightings) -> Mask:
    return _mask(pc.match_substring_regex(sightings.table["user_agent"], _CRAWLER))


def _are_served(sightings: Sightings) -> Mask:
    """Tell the requests that got a file, and neither a refusal nor a catch-all page."""
    statuses = sightings.table["status"].fill_null(0).to_numpy()
    return np.asarray(
        (statuses == 304) | (statuses // 100 == 2) & (sightings["outcome"] != Outcome.USUAL_PAGE)
    )


def _mask(test: pa.BooleanArray) -> Mask:
    return np.asarray(test.fill_null(False))


def _address(client: str) -> _Address | None:
    """The list feeds firewalls, so only the address of another machine gets into it."""
    try:
        address = ip_address(client.partition("%")[0])
    except ValueError:
        return None
    address = getattr(address, "ipv4_mapped", None) or address
    is_nobody = address.is_unspecified or address.is_multicast or address.is_reserved
    return None if is_nobody or address.is_link_local else address
