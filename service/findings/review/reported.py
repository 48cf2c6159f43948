"""Telling which requests a rule system or a person has reported as known attacks."""

import hashlib
import re

import pyarrow as pa

from urlsift.service.core.records import REQUEST_SCHEMA

LABEL_SCHEMA = pa.schema(
    [REQUEST_SCHEMA.field(name) for name in ("url", "host", "user_agent", "referer")]
)
_ORIGIN = re.compile(rb"\Ahttps?://[^/?#]*", re.IGNORECASE)


def label_id(masked_url: bytes) -> str:
    """Leave out what one log writes and another does not: the origin, and blanks at the ends."""
    return hashlib.blake2b(_ORIGIN.sub(b"", masked_url.strip()), digest_size=8).hexdigest()
