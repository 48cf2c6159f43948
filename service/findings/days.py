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
_OFFSET_STEP_SECONDS = 15 * 60  # every zone's offset, and every change of it, is a multiple


def day_numbers(times: pa.Array, zone: ZoneInfo | str) -> Integers:
    """Return the days since 1970 in `zone`, or `NO_DAY`."""
    zone = ZoneInfo(str(zone))
    seconds = times.cast(pa.int64()).fill_null(0).to_numpy() // 1000
    steps = seconds.clip(0, _LAST_SECOND) // _OFFSET_STEP_SECONDS
    distinct = pa.array(steps).dictionary_encode()
    days = [
        (datetime.fromtimestamp(step * _OFFSET_STEP_SECONDS, zone).date() - EPOCH).days
        for step in distinct.dictionary.to_pylist()
    ]
    return np.where(times.is_valid(), np.array(days, np.int64)[distinct.indices], NO_DAY)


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
