"""Times as logs write them, read as milliseconds since 1970. Without a zone they are UTC."""

import numpy as np

from urlsift.featurizer.kernels.alphabet import COLON, DOT, PLUS, QUOTE, SLASH, SPACE, ZERO
from urlsift.featurizer.kernels.jit import inline, kernel, lean_kernel
from urlsift.featurizer.kernels.texts import Bytes, Integers
from urlsift.service.logs.text.lines import (
    CLOSE_BRACKET,
    COMMA,
    DASH,
    NINE,
    OPEN_BRACKET,
    UNDERSCORE,
    Spans,
)

UNKNOWN = -(2**62)
DAY_MS = 86_400_000
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# Hours ahead of UTC. Names that stand for several zones, such as CST and IST, are left out.
ZONES = {"z": 0, "utc": 0, "gmt": 0, "bst": 1, "cet": 1, "cest": 2, "eet": 2, "eest": 3}
ZONES |= {"msk": 3, "jst": 9, "edt": -4, "est": -5, "cdt": -5, "mdt": -6, "pdt": -7, "pst": -8}

_MONTHS, _WEEKDAYS, _ZONES, _HALVES = (
    np.array([int.from_bytes(name.encode()) for name in names])
    for names in (MONTHS, WEEKDAYS, ZONES, ("am", "pm"))
)
_ZONE_HOURS = np.array(list(ZONES.values()))
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_LATEST_MS = 10**13  # In the year 2286.
_LOWER_A, _LOWER_Z, _UPPER_T, _AT = b"azT@"
_ABSENT = -1


@kernel
def times(data: Bytes, dates: Spans, clocks: Spans, now: int) -> Integers:
    """Read each line's time. `dates` completes the times that are only a time of day."""
    values = np.full(clocks.shape[1], UNKNOWN, np.int64)
    for row in range(len(values)):
        start, end = _trim(data, clocks[0, row], clocks[1, row])
        if end - start >= 4 and COLON in (data[start + 1], data[start + 2]):
            date = _whole_time(data, *_trim(data, dates[0, row], dates[1, row]), now)
            value = max(date + _time_of_day(data, start, end)[0], UNKNOWN)
        elif end > start:
            value = _whole_time(data, start, end, now)
        else:
            value = _whole_time(data, *_trim(data, dates[0, row], dates[1, row]), now)
        values[row] = value if 0 <= value < _LATEST_MS else UNKNOWN
    return values


@lean_kernel
def read_time(data: Bytes, start: int, end: int, now: int) -> tuple[int, int]:
    """Return the time that begins at `start`, and where it ends: at `start`, if there is none.

    A date without a year, as syslog writes it, is the last such date before `now`.
    """
    year, month, day, at = _date(data, start, end)
    if at == start:
        return _count(data, start, end)
    clock = at
    while clock < min(end, at + 3) and data[clock] in (_UPPER_T, COLON, SPACE, COMMA, DASH, _AT):
        clock += 1
    clock += clock == at and clock < end and data[clock] == UNDERSCORE
    time_of_day, stop = _time_of_day(data, clock, end)
    if stop > clock:
        at = stop
    elif year == _ABSENT:
        return UNKNOWN, start
    else:
        time_of_day = 0
    if year == _ABSENT and _find(_WEEKDAYS, _letters(data, start, start + 3)[0]) != _ABSENT:
        year, at = _number(data, min(at + 1, end), end)  # As in `Wed Mar  4 10:20:30 2026`.
    elif year == _ABSENT:
        year = 1971 + now // DAY_MS * 400 // 146_097
        while _days(year, month, day) * DAY_MS > now + 2 * DAY_MS:
            year -= 1
    days = _days(year, month, day)
    return (days * DAY_MS + time_of_day if days >= 0 else UNKNOWN), at


@inline
def _trim(data: Bytes, start: int, end: int) -> tuple[int, int]:
    while start < end and data[start] in (SPACE, QUOTE, OPEN_BRACKET):
        start += 1
    while start < end and data[end - 1] in (SPACE, QUOTE, CLOSE_BRACKET):
        end -= 1
    return start, end


@inline
def _whole_time(data: Bytes, start: int, end: int, now: int) -> int:
    """What follows a time may be a zone that is not known, unless it has an offset already."""
    value, stop = read_time(data, start, end, now)
    has_offset = stop - start > 16 and data[stop - 5] in (PLUS, DASH)
    return value if stop == end or has_offset else UNKNOWN


@inline
def _date(data: Bytes, start: int, end: int) -> tuple[int, int, int, int]:
    """Return the year, month and day, and where they end. `03/04/2026` has no month."""
    year = month = first = second = _ABSENT
    at = stop = start
    while at < end and (year == _ABSENT or first == _ABSENT or month == second == _ABSENT):
        number, after = _number(data, at, end)
        if after == at:
            after = _letters(data, at, end)[1]
            name = _letters(data, at, min(after, at + 3))[0]
            if month == _ABSENT and _find(_MONTHS, name) != _ABSENT:
                month = _find(_MONTHS, name) + 1
            elif at > start or _find(_WEEKDAYS, name) == _ABSENT:
                break
        elif after - at == 4 and year == _ABSENT:
            year = number
        elif after - at > 2 or second != _ABSENT or (after < end and data[after] == COLON):
            break
        elif first == _ABSENT:
            first = number
        else:
            second = number
        at = stop = after
        while at < min(end, stop + 2) and data[at] in (SLASH, DASH, SPACE, COMMA, DOT):
            at += 1
    if month != _ABSENT and first != _ABSENT:
        return year, month, first, stop
    if year == _ABSENT or second == _ABSENT:
        return _ABSENT, _ABSENT, _ABSENT, start
    month, day = _month_and_day(data, start, stop, first, second)
    return year, month, day, stop


@inline
def _month_and_day(data: Bytes, start: int, end: int, first: int, second: int) -> tuple[int, int]:
    if data[start + 1] >= ZERO and data[start + 2] >= ZERO:  # The year comes first.
        return first, second
    if first > 12 or first == second or data[end - 5] == DOT:
        return second, first
    return (first if second > 12 else _ABSENT), second


@lean_kernel
def _time_of_day(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Read `10:20[:30[.123]][ PM][ zone]`, and return where it ends."""
    hour, at = _number(data, start, end)
    if not 0 < at - start <= 2 or at == end or data[at] != COLON:
        return UNKNOWN, start
    minute, at = _number(data, at + 1, end)
    second = 0
    if at + 1 < end and data[at] == COLON and ZERO <= data[at + 1] <= NINE:
        second, at = _number(data, at + 1, end)
    fraction, at = _fraction(data, at, end)
    is_valid = hour < 24 and minute < 60 and second <= 60
    name, stop = _letters(data, at + (at < end and data[at] == SPACE), end)
    if name and _find(_HALVES, name) != _ABSENT:
        hour, at = hour % 12 + 12 * _find(_HALVES, name), stop
    offset, at = _zone(data, at, end)
    time = ((hour * 60 + minute - offset) * 60 + second) * 1000 + fraction
    return (time if is_valid else UNKNOWN), at


@inline
def _zone(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return the minutes ahead of UTC in `Z`, `+01:00`, `GMT+0100` or `+0100 CET`."""
    minutes, has_offset = 0, False
    for _ in range(2):
        start = at + (at < end and data[at] == SPACE)
        name, stop = _letters(data, start, end)
        if name and _find(_ZONES, name) != _ABSENT:
            minutes, at = minutes if has_offset else 60 * _ZONE_HOURS[_find(_ZONES, name)], stop
        elif start < end and data[start] in (PLUS, DASH) and not has_offset:
            number, stop = _number(data, start + 1, end)
            if stop - start == 5:
                minutes = number // 100 * 60 + number % 100
            elif stop - start == 3 and stop + 2 < end and data[stop] == COLON:
                minutes, stop = number * 60 + _number(data, stop + 1, stop + 3)[0], stop + 3
            elif stop - start == 3:
                minutes = number * 60
            else:
                break
            minutes, at, has_offset = -minutes if data[start] == DASH else minutes, stop, True
    return minutes, at


@inline
def _count(data: Bytes, start: int, end: int) -> tuple[int, int]:
    """Read seconds, milliseconds, microseconds or nanoseconds, told apart by their size."""
    at = _number(data, start, end)[1]
    fraction, stop = _fraction(data, at, end)
    if 9 <= at - start <= 10:
        return _number(data, start, at)[0] * 1000 + fraction, stop
    if at - start in (13, 16, 19):
        return _number(data, start, start + 13)[0], stop
    return UNKNOWN, start


@inline
def _fraction(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Read `.123456`, or Python's `,123`, unless that comma parts the cells of a table."""
    if at == end or data[at] not in (DOT, COMMA):
        return 0, at
    stop = _number(data, at + 1, end)[1]
    if data[at] == COMMA and (stop != at + 4 or (stop < end and data[stop] in (COMMA, DOT))):
        return 0, at
    milliseconds = 0
    for place in range(at + 1, at + 4):
        milliseconds = milliseconds * 10 + (data[place] - ZERO if place < stop else 0)
    return milliseconds, stop


@inline
def _number(data: Bytes, at: int, end: int) -> tuple[int, int]:
    value = 0
    while at < end and ZERO <= data[np.uint64(at)] <= NINE:
        value = value * 10 + data[np.uint64(at)] - ZERO
        at += 1
    return value, at


@inline
def _letters(data: Bytes, at: int, end: int) -> tuple[int, int]:
    """Return a short word in lower case, packed into a number, and where it ends."""
    name = 0
    while at < end and _LOWER_A <= data[np.uint64(at)] | 32 <= _LOWER_Z:
        name = name << 8 | data[np.uint64(at)] | 32
        at += 1
    return name, at


@inline
def _find(names: Integers, name: int) -> int:
    for index in range(len(names)):
        if names[index] == name:
            return index
    return _ABSENT


@inline
def _days(year: int, month: int, day: int) -> int:
    """Count the days since 1970, with years that begin in March so that leap days come last."""
    if not (year >= 1970 and 1 <= month <= 12 and 1 <= day <= _LONGEST_MONTHS[month - 1]):
        return -1
    year -= month < 3
    day_of_year = (153 * ((month + 9) % 12) + 2) // 5 + day - 1
    return year * 365 + year // 4 - year // 100 + year // 400 + day_of_year - 719_468
