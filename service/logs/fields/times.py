"""Times as logs write them, read as milliseconds since 1970. Without a zone they are UTC."""

import numpy as np

from urlsift.featurizer.kernels.alphabet import COLON, DOT, PLUS, QUOTE, SLASH, SPACE, ZERO
from urlsift.featurizer.kernels.jit import inline, kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.service.logs.text.lines import DASH, NINE, Spans

UNKNOWN = -(2**62)
DAY_MS = 86_400_000
_MONTHS = tuple(
    int.from_bytes(name) for name in b"jan feb mar apr may jun jul aug sep oct nov dec".split()
)
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_LATEST_MS = 10**13  # In the year 2286.
_LOWER_A, _LOWER_M, _LOWER_P = b"amp"


@kernel
def times(data: Bytes, dates: Spans, clocks: Spans) -> Integers:
    """Read each line's time. `dates` completes the times that are only a time of day."""
    values = np.full(clocks.shape[1], UNKNOWN, np.int64)
    for row in range(len(values)):
        start, end = _trim(data, clocks[0, row], clocks[1, row])
        if end - start >= 4 and COLON in (data[start + 1], data[start + 2]):
            date = _instant(data, *_trim(data, dates[0, row], dates[1, row]))
            values[row] = max(date + _time_of_day(data, start, end), UNKNOWN)
        elif end > start:
            values[row] = _instant(data, start, end)
        else:
            values[row] = _instant(data, *_trim(data, dates[0, row], dates[1, row]))
        if not 0 <= values[row] < _LATEST_MS:
            values[row] = UNKNOWN
    return values


@inline
def _trim(data: Bytes, start: int, end: int) -> tuple[int, int]:
    while start < end and data[start] in (SPACE, QUOTE):
        start += 1
    while start < end and data[end - 1] in (SPACE, QUOTE):
        end -= 1
    return start, end


@kernel
def _instant(data: Bytes, start: int, end: int) -> int:
    """Read `04/Mar/2026:10:20:30`, `2026-03-04T10:20:30`, or a count since 1970."""
    if end - start < 9:
        return UNKNOWN
    if end - start >= 11 and data[start + 2] in (SLASH, DASH) and data[start + 3] > NINE:
        name = (data[start + 3] << 16 | data[start + 4] << 8 | data[start + 5]) | 0x202020
        month = 0
        while month < 12 and _MONTHS[month] != name:
            month += 1
        days = _days(_digits(data, start + 7, 4), month + 1, _digits(data, start, 2))
        at = start + 12
    elif end - start >= 10 and data[start + 4] in (DASH, SLASH):
        month, day = _digits(data, start + 5, 2), _digits(data, start + 8, 2)
        days = _days(_digits(data, start, 4), month, day)
        at = start + 11
    else:
        return _count(data, start, end)
    if days < 0:
        return UNKNOWN
    return days * DAY_MS + (_time_of_day(data, at, end) if at < end else 0)


@kernel
def _time_of_day(data: Bytes, at: int, end: int) -> int:
    """Read `10:20[:30[.123]][ PM][ +01:00]`."""
    width = 1 if at + 1 < end and data[at + 1] == COLON else 2
    if at + width + 3 > end:
        return UNKNOWN
    hour, minute, second = _digits(data, at, width), _digits(data, at + width + 1, 2), 0
    at += width + 3
    if at + 3 <= end and data[at] == COLON:
        second = _digits(data, at + 1, 2)
        at += 3
    if not (0 <= hour < 24 and 0 <= minute < 60 and 0 <= second <= 60):
        return UNKNOWN
    fraction, at = _fraction(data, at, end)
    at += at < end and data[at] == SPACE
    if at + 2 <= end and data[at + 1] | 32 == _LOWER_M and data[at] | 32 in (_LOWER_A, _LOWER_P):
        hour = hour % 12 + (12 if data[at] | 32 == _LOWER_P else 0)
    elif at + 3 <= end and data[at] in (PLUS, DASH):
        offset = 60 * _digits(data, at + 1, 2) + (_digits(data, end - 2, 2) if at + 5 <= end else 0)
        minute += offset if data[at] == DASH else -offset
    return ((hour * 60 + minute) * 60 + second) * 1000 + fraction


@inline
def _count(data: Bytes, start: int, end: int) -> int:
    """Read seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    at = start
    while at < end and ZERO <= data[at] <= NINE:
        at += 1
    fraction, stop = _fraction(data, at, end)
    if stop < end or not 9 <= at - start <= 19:
        return UNKNOWN
    if at - start <= 10:
        return _digits(data, start, at - start) * 1000 + fraction
    return _digits(data, start, 13) if (at - start) % 3 == 1 else UNKNOWN


@inline
def _fraction(data: Bytes, at: int, end: int) -> tuple[int, int]:
    milliseconds, weight = 0, 100
    if at < end and data[at] == DOT:
        at += 1
        while at < end and ZERO <= data[at] <= NINE:
            milliseconds += (data[at] - ZERO) * weight
            weight //= 10
            at += 1
    return milliseconds, at


@inline
def _digits(data: Bytes, start: int, count: int) -> int:
    value = 0
    for at in range(start, start + count):
        if not ZERO <= data[np.uint64(at)] <= NINE:
            return -1
        value = value * 10 + data[np.uint64(at)] - ZERO
    return value


@inline
def _days(year: int, month: int, day: int) -> int:
    """Count the days since 1970, with years that begin in March so that leap days come last."""
    if not (year >= 1970 and 1 <= month <= 12 and 1 <= day <= _LONGEST_MONTHS[month - 1]):
        return -1
    year -= month < 3
    day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - 719_468
