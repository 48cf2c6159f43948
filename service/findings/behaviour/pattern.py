"""What a pattern of behaviour is given, and what it answers."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.featurizer.kernels.texts import Integers
from urlsift.service.core.text import counted
from urlsift.service.findings.behaviour.counters import Counters, Records, mostly
from urlsift.service.findings.days import day_numbers
from urlsift.service.findings.networks import CLOUDFLARE_NETWORKS, in_networks
from urlsift.service.findings.outcomes import Outcome
from urlsift.service.findings.sightings import Sightings
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.site.crowds import Crowds
from urlsift.service.findings.site.traffic import Traffic

_BROWSERS_OF_AN_OFFICE = 4


@dataclass(frozen=True)
class Site:
    """What is known besides a pattern's own counters."""

    zone: ZoneInfo | str
    baseline: Baseline
    crowds: Crowds
    scans: Callable[[], Sightings]  # the sightings of campaigns and sweeps
    visitors: Counters  # for each client: the paths that it missed, and the pages that it got
    guesses: list[Sightings] = field(default_factory=list)  # of paths, once those are judged

    def are_shared(self, records: Records, requests: pa.RecordBatch) -> Mask:
        """Tell the counters of an address that is unknown, or stands for many people.

        `requests` holds an example of each.
        """
        clients = requests["client"]
        relayed = np.asarray(pc.or_(clients.is_null(), in_networks(clients, CLOUDFLARE_NETWORKS)))
        # A tool that changes its user agent sends no referrer, or is in a hurry.
        office = np.bitwise_count(records["agents"]) >= _BROWSERS_OF_AN_OFFICE
        office &= mostly(records, "referred") & ~mostly(records, "quick")
        return np.asarray(relayed | office | self.crowds.are_proxies(records["client"]))

    def pages_served(self, requests: pa.RecordBatch) -> Integers:
        """Return how many pages each request's client got from that host on that day."""
        scopes = combine(day_numbers(requests["time"], self.zone), text_ids(requests["host"]))
        wanted = combine(combine(scopes, np.zeros(len(scopes))), text_ids(requests["client"]))
        visits = self.visitors.records()
        return _looked_up(wanted, combine(visits["place"], visits["client"]), visits["passed"])

    def already_told(self, requests: pa.RecordBatch) -> Integers:
        """Return how many requests of each one's client and day are in a scanner's findings."""
        told = Sightings.concat([self.scans(), *self.guesses])
        keys, places = np.unique(combine(told["client_id"], told["day"]), return_inverse=True)
        days = day_numbers(requests["time"], self.zone)
        wanted = combine(text_ids(requests["client"]), days)
        return _looked_up(wanted, keys, np.bincount(places, told["count"]).astype(np.int64))


class Match(NamedTuple):
    """Some counters that show a pattern. Matches with one subject make one finding."""

    records: Records
    subject: tuple[object, ...]  # names what is done, and is the same on later days
    outcome: Outcome
    reason: str
    in_concert: bool = False  # no one of its clients did enough to be blamed


@dataclass(frozen=True)
class Pattern:
    kind: str
    count: Callable[[Counters, Traffic, Baseline], None]
    find: Callable[[Counters, Site], Iterator[Match]]
    protected: int  # see `Counters`
    examples: range


def time_taken(records: Records) -> str:
    """Return " in 13 minutes", or nothing for requests without a time or all at one moment."""
    first, last = int(records["first"].min()), int(records["last"].max())
    seconds = max((last - first) / 1000, 1)
    for unit, length in (("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f" in {counted(round(seconds / length), unit)}"
    return f" in {counted(round(seconds), 'second')}" if last > first else ""


def _looked_up(wanted: Ids, keys: Ids, values: Integers) -> Integers:
    places = pc.index_in(wanted, pa.array(keys)).fill_null(len(keys))
    return np.asarray(np.append(values, 0)[places], np.int64)
