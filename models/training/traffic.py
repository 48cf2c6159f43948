"""Reading traffic once, in parallel, into a summary of bounded size."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from joblib import Parallel, delayed
from numpy.typing import NDArray

from urlsift.featurizer.kernels.hash_index import Hashes
from urlsift.featurizer.kernels.hashing import combine, text_ids
from urlsift.featurizer.parsing.field_set import FieldSet
from urlsift.featurizer.parsing.fields import USER_AGENT
from urlsift.featurizer.secrets import mask_secrets
from urlsift.models.detector.detector import Detector
from urlsift.models.detector.requests import Requests, distinct
from urlsift.models.text.fitting import samples
from urlsift.models.text.model import TextModel
from urlsift.models.text.windows import PLAIN

Preset: TypeAlias = Literal["default", "paper"]

PROFILED_URLS = 100_000
# URLs and bytes in the sample from which the site profile, or the paper's model, is fitted.
_URL_LIMITS = {"default": (PROFILED_URLS, 24 << 20), "paper": (1_000_000, 400 << 20)}
_LONGEST_SAMPLED = 4096  # bytes; a longer text would take the room of many
_ROWS_PER_TASK = 50_000
_BYTES_PER_TASK = 8 << 20
_FIRST_REFUSED_STATUS = 400
_COLUMNS = pa.schema(
    [(name, pa.binary()) for name in ("url", "user_agent", "referer", "client")]
    + [("status", pa.int16())]
)


@dataclass(frozen=True)
class TrafficSummary:
    """What training needs of the traffic. It may hold secrets: keep it in memory only."""

    preset: Preset
    requests: int
    urls: pa.Table
    """Served URLs. Each counts once for each client, so that repeating one changes nothing."""
    fields: pa.Table
    """Distinct masked fields, with the hard ones over-represented."""

    def merged(self, others: list["TrafficSummary"]) -> "TrafficSummary":
        """Return the summary of this traffic and that of `others` together."""
        parts = [self, *others]
        urls = pa.concat_tables(part.urls for part in parts)
        return TrafficSummary(
            self.preset,
            sum(part.requests for part in parts),
            samples.thin_urls(urls, *_URL_LIMITS[self.preset]),
            samples.thin_fields(pa.concat_tables(part.fields for part in parts)),
        )


def summarize_traffic(
    batches: Iterable[pa.RecordBatch], preset: Preset = "default"
) -> TrafficSummary:
    """Summarize batches with `url`, and maybe `user_agent`, `referer`, `client` and `status`.

    The work is spread over threads, or over the active joblib backend. The result depends only on
    the requests and their order.
    """
    summary = TrafficSummary(
        preset, 0, samples.URL_SAMPLE.empty_table(), samples.FIELD_SAMPLE.empty_table()
    )
    guide = Detector.starter().attack_model
    tasks = (delayed(_summarize)(preset, guide, *chunk) for chunk in _chunks(batches))
    pending: list[TrafficSummary] = []
    for part in Parallel(-1, prefer="threads", return_as="generator", batch_size=1)(tasks):
        pending.append(part)
        # Merging costs as much as the summary is big, so it waits for as much new material.
        if sum(len(waiting.urls) + len(waiting.fields) for waiting in pending) > len(summary.urls):
            summary, pending = summary.merged(pending), []
    return summary.merged(pending)


def _chunks(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[pa.Table, int]]:
    """Join batches into tasks of a useful size, each with the number of its first request."""
    waiting: list[pa.RecordBatch] = []
    first = rows = size = 0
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
    return pa.record_batch(columns, names=_COLUMNS.names).cast(_COLUMNS)


def _summarize(preset: Preset, guide: TextModel, chunk: pa.Table, first: int) -> TrafficSummary:
    requests = Requests.of_table(chunk)
    is_served = pc.less(chunk["status"], _FIRST_REFUSED_STATUS).fill_null(True).to_numpy()
    has_client = chunk["client"].is_valid().to_numpy()
    clients = text_ids(chunk["client"])

    visitors = np.where(has_client, clients, np.arange(first, first + len(chunk), dtype=np.uint64))
    ranks = combine(text_ids(requests.urls), visitors)
    urls = pa.table([ranks, requests.urls], schema=samples.URL_SAMPLE)
    urls = urls.filter(is_served & _is_short(requests.urls))

    fields = [samples.FIELD_SAMPLE.empty_table()]
    if preset == "default":
        client_bits = is_served.astype(np.uint64) << (clients >> np.uint64(58))
        fields += [
            _sample_fields(guide, column, client_bits, is_url=column is requests.urls)
            for column in requests.columns
        ]
    return TrafficSummary(preset, len(chunk), urls, samples.thin_fields(pa.concat_tables(fields)))


def _sample_fields(
    guide: TextModel, column: pa.BinaryArray, client_bits: Hashes, is_url: bool
) -> pa.Table:
    texts, places = distinct(column)
    clients = np.zeros(len(texts), np.uint64)
    np.bitwise_or.at(clients, places, client_bits)
    masked = mask_secrets(texts)
    fields = FieldSet.of_urls(masked) if is_url else FieldSet.of_texts(masked, USER_AGENT)

    # Most fields repeat, in all but their numbers: only the first of each is scored.
    ranks = pa.array(samples.field_ranks(fields)).dictionary_encode()
    groups = ranks.indices.to_numpy()
    served_to = np.zeros(len(ranks.dictionary), np.uint64)
    np.bitwise_or.at(served_to, groups, clients[fields.rows])
    fields = fields[np.flatnonzero(np.diff(np.maximum.accumulate(groups), prepend=-1))]
    margins, _ = guide.worst_windows(fields)

    sent = fields.texts()
    bands = np.digitize(margins, samples.BAND_EDGES)
    sample = pa.table(
        [ranks.dictionary, sent, fields.parts, bands, served_to], schema=samples.FIELD_SAMPLE
    )
    return sample.filter((margins > PLAIN) & ~samples.holds_mask(sent) & _is_short(sent))


def _is_short(texts: pa.BinaryArray) -> NDArray[np.bool_]:
    return np.asarray(pc.binary_length(texts).to_numpy() <= _LONGEST_SAMPLED)
