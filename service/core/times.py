"""Times as every output writes them, and time zones as users name them."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.core.errors import UserError


def iso_times(times: pa.Array) -> pa.Array:
    """Return times, or milliseconds since 1970, as ISO 8601 texts in UTC."""
    # Several times faster than strftime. The cast gives "2030-01-31 12:00:00.000".
    texts = pc.binary_replace_slice(times.cast(pa.timestamp("ms")).cast(pa.string()), 10, 11, "T")
    return pc.replace_substring(pc.binary_join_element_wise(texts, "Z", ""), ".000Z", "Z")


def time_zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise UserError(f"unknown time zone {name!r}: use a name such as Europe/Paris") from None


def local_minute(iso_time: str, zone: ZoneInfo) -> str:
    """Return "2030-01-31 14:05"."""
    return f"{datetime.fromisoformat(iso_time).astimezone(zone):%Y-%m-%d %H:%M}"
