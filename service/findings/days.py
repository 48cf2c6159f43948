"""The day to which a request belongs: that of its own time, in the configured zone."""

from collections.abc import Iterator
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from urlsift.featurizer.kernels.texts import Integers

NO_DAY = -(2**31)  # the day number of a request without a time
EPOCH = date(1970, 1, 1)
_LAST_SECOND = 253_402_000_000  # late in 9999, past which Python has no dates
_DAY_SECONDS = 86_400
_OFFSET_STEP_SECONDS = 15 * 60  # offsets change only at a multiple of it


def day_numbers(times: pa.Array, zone: ZoneInfo | str) -> Integers:
    """Return the days since 1970 in `zone`, or `NO_DAY`."""
    zone = ZoneInfo(str(zone))
    seconds = times.cast(pa.int64()).fill_null(0).to_numpy() // 1000
    seconds = seconds.clip(0, _LAST_SECOND)
    if (fixed := zone.utcoffset(None)) is not None:
        offsets = np.full(len(seconds), int(fixed.total_seconds()))
    else:
        offsets = _changing_offsets(seconds, zone)
    return np.where(times.is_valid(), (seconds + offsets) // _DAY_SECONDS, NO_DAY)


def _changing_offsets(seconds: Integers, zone: ZoneInfo) -> Integers:
    offsets = _offsets(seconds, zone, _DAY_SECONDS)
    # Only on the days on which the clocks change is each time looked up more closely.
    changing = offsets != _offsets(seconds + _DAY_SECONDS, zone, _DAY_SECONDS)
    if changing.any():
        offsets[changing] = _offsets(seconds[changing], zone, _OFFSET_STEP_SECONDS)
    return offsets


def _offsets(seconds: Integers, zone: ZoneInfo, step: int) -> Integers:
    """Return the zone's offset in seconds at the start of the step in which each time lies."""
    steps = pa.array(seconds // step).dictionary_encode()
    starts = (datetime.fromtimestamp(one * step, zone) for one in steps.dictionary.to_pylist())
    offsets = [(start.utcoffset() or timedelta()).total_seconds() for start in starts]
    return np.asarray(np.array(offsets, np.int64)[steps.indices])


def split_by_day(
    batch: pa.RecordBatch, zone: ZoneInfo | str
) -> Iterator[tuple[date, pa.RecordBatch]]:
    """Yield the requests of each day, oldest day first. Those without a time have no day."""
    days = day_numbers(batch["time"], zone)
    if (days[1:] < days[:-1]).any():
        order = np.argsort(days, kind="stable")
        batch, days = batch.take(order), days[order]
    for day, start, rows in zip(
        *np.unique(days, return_index=True, return_counts=True), strict=True
    ):
        if day != NO_DAY:
            yield EPOCH + timedelta(int(day)), batch.slice(start, rows)
