"""What a trial model is not shown, so that it can be judged on it.

A hash of each label and template picks its side, so the choice is the same every night, and no
trial, old or new, has seen what it is judged on.
"""

import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from urlsift.featurizer.kernels.texts import as_binary
from urlsift.models.examples import Example
from urlsift.models.training import Labels
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.storage.redis.labels import LABEL_SCHEMA

HELD_OUT_ONE_IN = 5
RECENT_REQUESTS = 200_000
RECENT_BYTES = 256 * 2**20
RECENT_HELD_OUT_SHARE = 0.1
ROUTINE_CLIENTS = 3  # a URL is routine once this many clients have been served it


@dataclass(frozen=True)
class TrainingLabels:
    """Everything with a label. The tables have the columns of LABEL_SCHEMA."""

    alerts: pa.Table
    attacks: pa.Table
    benign: pa.Table
    examples: list[Example]

    @property
    def labels(self) -> Labels:
        return Labels(alerts=self.alerts, attacks=self.attacks, benign=self.benign)

    def part(self, *, held_out: bool) -> Self:
        """Return the held-out fifth, or the other four."""

        def rows(table: pa.Table) -> pa.Table:
            wanted = [is_held_out(url) == held_out for url in table["url"].to_pylist()]
            return table.filter(pa.array(wanted, pa.bool_()))

        examples = [e for e in self.examples if is_held_out(e.template.encode()) == held_out]
        return type(self)(rows(self.alerts), rows(self.attacks), rows(self.benign), examples)

    def example_requests(self, *, attacks: bool) -> pa.Table:
        requests = [e.request() for e in self.examples if (e.kind is not None) == attacks]
        return pa.table({n: as_binary([r.get(n) for r in requests]) for n in LABEL_SCHEMA.names})


def is_held_out(text: bytes) -> bool:
    return zlib.crc32(text) % HELD_OUT_ONE_IN == 0


class RecentTraffic:
    """Keeps a random tenth of the newest requests away from training."""

    def __init__(self) -> None:
        self._chosen = np.random.default_rng(0).random(RECENT_REQUESTS) < RECENT_HELD_OUT_SHARE
        self._recent = REQUEST_SCHEMA.empty_table()

    def withhold(self, newest_first: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Yield the traffic without the requests that are held out."""
        size = 0
        for batch in newest_first:
            seen = len(self._recent)
            room = RECENT_REQUESTS - seen if size < RECENT_BYTES else 0
            recent, older = batch.slice(0, room), batch.slice(min(room, len(batch)))
            if len(recent):
                size += recent.nbytes
                self._recent = pa.concat_tables([self._recent, pa.table(recent)])
                yield recent.filter(~self._chosen[seen : seen + len(recent)])
            if len(older):
                yield older

    def held_out(self) -> pa.Table:
        return self._recent.filter(self._chosen[: len(self._recent)])

    def routine(self) -> pa.Table:
        """Return each held-out URL, once, that several clients asked for and were served.

        A flood moves this little: it is either many URLs from few clients, or few from many.
        """
        served = self._recent.filter(pc.less(self._recent["status"].fill_null(200), 400))
        clients = served.group_by("url").aggregate([("client", "count_distinct")])
        common = clients.filter(pc.field("client_count_distinct") >= ROUTINE_CLIENTS)["url"]
        urls = common.filter(pc.is_in(common, self.held_out()["url"]))
        nothing = pa.nulls(len(urls), pa.binary())
        return pa.table([urls, nothing, nothing], schema=LABEL_SCHEMA)


def without(table: pa.Table, *others: pa.Table) -> pa.Table:
    """Return the rows of `table` whose URL is in none of the `others`."""
    for other in others:
        table = table.filter(pc.invert(pc.is_in(table["url"], other["url"].combine_chunks())))
    return table
