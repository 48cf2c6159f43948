"""The archive's traffic in shares, each of which one machine reads and summarizes by itself."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple

import pyarrow as pa

from urlsift.models.training import Preset, TrafficSummary, summarize_traffic
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.storage.archive import Archive

# A summary holds up to 100,000 URLs, so only a twentieth of the traffic travels to the trainer.
SHARE_REQUESTS = 2_000_000


class Stretch(NamedTuple):
    day: date
    start: int  # places in the day's order of arrival
    stop: int


@dataclass(frozen=True)
class Share:
    first: int  # how many requests the shares before it hold
    stretches: tuple[Stretch, ...]

    def __len__(self) -> int:
        return sum(stretch.stop - stretch.start for stretch in self.stretches)

    def read(self, archive: Archive) -> Iterator[pa.RecordBatch]:
        for stretch in self.stretches:
            for requests in archive.read_range(*stretch, REQUEST_SCHEMA.names):
                yield from requests.to_batches()

    def summarize(self, archive: Archive, preset: Preset) -> TrafficSummary:
        return summarize_traffic(self.read(archive), preset, first=self.first)


def cut_into_shares(requests_by_day: Mapping[date, int]) -> list[Share]:
    """Cut the days, newest first. The cuts depend on nothing else, so neither does the model."""
    shares: list[list[Stretch]] = []
    room = 0
    for day, count in sorted(requests_by_day.items(), reverse=True):
        start = 0
        while start < count:
            if not room:
                shares.append([])
                room = SHARE_REQUESTS
            stop = min(count, start + room)
            shares[-1].append(Stretch(day, start, stop))
            start, room = stop, room - (stop - start)
    return [Share(n * SHARE_REQUESTS, tuple(stretches)) for n, stretches in enumerate(shares)]


def merge(summaries: Iterable[TrafficSummary], preset: Preset) -> TrafficSummary:
    whole = TrafficSummary(preset)
    for summary in summaries:
        whole = whole.merged([summary])
    return whole
