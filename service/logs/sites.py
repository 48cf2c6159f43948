"""Which site a request belongs to, when its log names no host."""

import re
from pathlib import PurePath

import pyarrow as pa
import pyarrow.compute as pc

from urlsift.service.core.records import FIELD_LIMITS
from urlsift.service.core.text import printable

# What rotation adds to a name: a date, a number after a dot, and a compressor's extension.
_ROTATION = re.compile(
    r"[._-]?(?:19|20)\d\d-?[01]\d(?:-?[0-3]\d(?:[T_-]?\d[\d:-]*)?)?(?!\d)"
    r"|(?<=_ex)\d{6,8}|[._-]\d{10}\b|\.\d+(?=\.[a-z]|$)|\.(?:gz|old|bak)$"
)
# A container's log has a new name after every deployment, but for its namespace and container.
_CONTAINER = re.compile(
    r"/pods/([^_/]+)_[^/]+/([^/]+)/|/containers/[^_/]+_([^_/]+)_([^/]+)-[\da-f]{64}"
    r"|/(containers)/[\da-f]{64}/"
)
_USUAL_FILE = re.compile(
    r"(?:(?:ssl|https?|u|nginx|apache2?)[._-])?(?:access|ex)?[._-]?(?:log|txt)?[._-]?(?:log)?"
)
_USUAL_FOLDER = re.compile(
    r"/?|\.+|var|tmp|logs?|nginx|apache2?|httpd?|caddy|traefik|haproxy|old\w*|archived?|rotated"
    r"|backups?|[\d_-]+|day=.*"
)


def log_name(path: PurePath) -> str:
    """Return a name that a log's rotated copies share, wherever they are moved, and no other log.

    Many logs are called `access.log`. Those are named after the nearest folder that says more.
    """
    if container := _CONTAINER.search(str(path)):
        return printable("/".join(filter(None, container.groups())))
    name = "" if path.suffix == ".parquet" or path.name == "-" else _ROTATION.sub("", path.name)
    if _USUAL_FILE.fullmatch(name):
        folders = reversed(path.parent.parts)
        telling = next((folder for folder in folders if not _USUAL_FOLDER.fullmatch(folder)), "")
        name = "/".join(filter(None, [telling, name]))
    return printable(name or "-")[: FIELD_LIMITS["host"]]


def with_host(batch: pa.RecordBatch, host: str | pa.StringArray | None) -> pa.RecordBatch:
    """Return the batch with `host` where it has none."""
    if host is None or not batch["host"].null_count:
        return batch
    place = batch.schema.get_field_index("host")
    return batch.set_column(place, batch.field(place), pc.coalesce(batch["host"], host))
