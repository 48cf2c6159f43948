"""Reading traffic once, in parallel, into a summary of bounded size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from joblib import Parallel, delayed

from urlsift.featurizer.features.group_ids import OWN, WIDE, group_ids
from urlsift.featurizer.kernels.hashing import Ids, Mask, combine, text_ids
from urlsift.featurizer.kernels.memory import release_unused
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import PATH
from urlsift.models.detector.detector import Detector
from urlsift.models.detector.targets import distinct_on_hosts
from urlsift.models.site.hosts import host_ids
from urlsift.models.text.model import TextModel
from urlsift.models.training import samples

Preset: TypeAlias = Literal["default", "paper"]

SAMPLED_URLS = 100_000
_LIMITS = {"default": (SAMPLED_URLS, 48 << 20), "paper": (1_000_000, 400 << 20)}  # rows and bytes
_LONGEST_SAMPLED = 4096  # bytes; a longer text would take the room of many
_ROWS_PER_TASK = 50_000
_BYTES_PER_TASK = 4 << 20
_OK, _REDIRECTED, _REFUSED = 200, 300, 400
_HOUR = 3_600_000  # milliseconds
_COLUMNS = pa.schema(
    [(name, pa.binary()) for name in ("url", "user_agent", "referer", "client", "host")]
    + [("status", pa.int16()), ("time", pa.timestamp("ms", "UTC"))]
)


@dataclass(frozen=True)
class TrafficSummary:
    """What training needs of the traffic. It may hold secrets: keep it in memory only."""

    preset: Preset
    requests: int = 0
    urls: pa.Table = field(default_factory=samples.ANSWERED.empty_table)
    """Requests that were not refused. A URL counts once for each client who asked for it."""
    flagged: pa.Table = field(default_factory=samples.FLAGGED.empty_table)
    """URLs that the starter flags, once for each client and day, whatever numbers they hold."""
    clients: pa.Table = field(default_factory=samples.CLIENTS.empty_table)
    """What else each client did."""

    def merged(self, others: list["TrafficSummary"]) -> "TrafficSummary":
        """Return the summary of this traffic and that of `others` together."""
        parts = [self, *others]
        urls = pa.concat_tables(part.urls for part in parts)
        flagged = samples.thin_flagged(pa.concat_tables(part.flagged for part in parts))
        return TrafficSummary(
            self.preset,
            sum(part.requests for part in parts),
            samples.thin_answered(urls, *_LIMITS[self.preset]),
            flagged,
            samples.thin_clients(pa.concat_tables(part.clients for part in parts), flagged),
        )


def summarize_traffic(
    batches: Iterable[pa.RecordBatch], preset: Preset = "default", *, first: int = 0
) -> TrafficSummary:
    """Summarize batches that have the column `url`.

    `host`, `client`, `time`, `status`, `user_agent` and `referer` are used if they are there.
    The work is spread over threads, or over the active joblib backend. The result depends only on
    the requests and their order. `first` numbers the first request, in a share of a larger whole.
    """
    summary = TrafficSummary(preset)
    guide = Detector.starter().attack_model
    tasks = (delayed(_summarize)(preset, guide, *chunk) for chunk in _chunks(batches, first))
    pending: list[TrafficSummary] = []
    for part in Parallel(-1, prefer="threads", return_as="generator", batch_size=1)(tasks):
        pending.append(part)
        # Merging costs as much as the summary is big, so it waits for as much new material.
        if sum(len(waiting.urls) + len(waiting.flagged) for waiting in pending) > len(summary.urls):
            summary, pending = summary.merged(pending), []
    summary, pending = summary.merged(pending), []
    release_unused()
    return summary


def _chunks(batches: Iterable[pa.RecordBatch], first: int) -> Iterator[tuple[pa.Table, int]]:
    """Join batches into tasks of a useful size, each with the number of its first request."""
    waiting: list[pa.RecordBatch] = []
    rows = size = 0
    for batch in batches:
        for start in range(0, len(batch), _ROWS_PER_TASK):
            waiting.append(_with_all_columns(batch.slice(start, _ROWS_PER_TASK)))
            rows, size = rows + len(waiting[-1]), size + waiting[-1].nbytes
            if rows >= _ROWS_PER_TASK or size >= _BYTES_PER_TASK:
                yield pa.Table.from_batches(waiting), first
                waiting, first, rows, size = [], first + rows, 0, 0
    if waiting:
        yield pa.Table.from_batches(waiting), first


def _with_all_columns(batch: pa.RecordBatch) -> pa.RecordBatch:
    columns = [
        batch[column.name] if column.name in batch.column_names else pa.nulls(len(batch))
        for column in _COLUMNS
    ]
    return pa.record_batch(columns, names=_COLUMNS.names).cast(_COLUMNS, safe=False)


def _summarize(preset: Preset, guide: TextModel, chunk: pa.Table, first: int) -> TrafficSummary:
    urls, hosts = chunk["url"].combine_chunks(), host_ids(chunk["host"].combine_chunks())
    statuses = chunk["status"].fill_null(_OK).to_numpy()
    is_served = (statuses >= _OK) & (statuses < _REDIRECTED)
    has_client, is_short = chunk["client"].is_valid().to_numpy(), _is_short(urls)
    clients = text_ids(chunk["client"]) * has_client
    common = [urls, chunk["host"], clients, is_served]

    visitors = np.where(has_client, clients, np.arange(first, first + len(chunk), dtype=np.uint64))
    ranks = combine(text_ids(urls), visitors, hosts)
    headers = [
        pc.if_else(_is_short(chunk[name]) & (preset == "default"), chunk[name], None)
        for name in ("user_agent", "referer")
    ]
    _, once = np.unique(ranks * (is_short & (statuses < _REFUSED)), return_index=True)
    once = once[is_short[once] & (statuses[once] < _REFUSED)]
    answered = pa.table([ranks, *common, *headers], schema=samples.ANSWERED).take(once)
    if preset == "paper":
        return TrafficSummary(preset, len(chunk), answered)

    is_flagged, groups, outlines, pages = _judge(guide, urls, hosts)
    days, hours = np.divmod(chunk["time"].cast(pa.int64()).fill_null(0).to_numpy() // _HOUR, 24)
    ranks = combine(outlines, clients, hosts, days, is_served)
    columns = [ranks, *common, groups * is_served, days, 1 << hours]
    flagged = pa.table(columns, schema=samples.FLAGGED).filter(is_flagged & has_client & is_short)
    flagged = samples.thin_flagged(flagged)

    is_ordinary = is_served & ~is_flagged
    pages = pa.array(pages, mask=~is_ordinary)
    columns = [clients, is_ordinary * 1, (statuses >= _REFUSED) * 1, pages, pages]
    conduct = samples.thin_clients(
        pa.table(columns, schema=samples.CLIENTS).filter(has_client), flagged
    )
    return TrafficSummary(preset, len(chunk), answered, flagged, conduct)


def page_ids(urls: pa.BinaryArray) -> Ids:
    """Return an id for each URL's page: its path and its first key."""
    return text_ids(urls, fold_digits=True, until=ord("="))


def _judge(guide: TextModel, urls: pa.BinaryArray, hosts: Ids) -> tuple[Mask, Ids, Ids, Ids]:
    """Return whether each URL is flagged, and ids for its worst group, itself and its page."""
    targets, their_hosts, places = distinct_on_hosts(urls, hosts)
    fields = FieldSet.of_urls(targets)
    margins, _ = guide.judge(fields)
    worst = fields.highest_of_each_row(margins)
    ids = group_ids(fields, worst, their_hosts)
    groups = np.where(fields.parts[worst] == PATH, ids[:, WIDE], ids[:, OWN])
    outlines, pages = text_ids(targets, fold_digits=True), page_ids(targets)
    return (margins[worst] >= 0)[places], groups[places], outlines[places], pages[places]


def _is_short(texts: pa.BinaryArray | pa.ChunkedArray) -> Mask:
    return np.asarray(pc.binary_length(texts).fill_null(0).to_numpy() <= _LONGEST_SAMPLED)
