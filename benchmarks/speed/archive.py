"""How long `/requests` takes on a day of ten million requests, which are the worker benchmark's."""

import numpy as np
import pyarrow as pa

from benchmarks.measuring import cpu_seconds, report
from benchmarks.speed.worker import CLIENTS, LARGE_DAY, NOON, SMALL_DAY, varied
from tests.support.service import running_api
from urlsift.models import Detector
from urlsift.service.cli.demo.traffic import past_batches
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.settings import Settings
from urlsift.service.findings.scoring import score_requests
from urlsift.service.storage.archive.parts import Part
from urlsift.service.storage.redis.server.embedded import embedded_redis
from urlsift.service.storage.redis.traffic.stream import EntryId

PAGE_ROWS = 200  # as the page asks
SEARCHES = {
    "everything": {},
    "one client": {"client": "198.18.1.7"},
    "a subnet": {"client": "198.18.1.0/24"},
    "a path": {"path": "/.env"},
    "text": {"text": "union"},
    "flagged": {"malicious": True},
}


def write_day(archive):
    """Score one part, and store it for each stretch of the day with other clients and order."""
    random, shop = np.random.default_rng(0), pa.concat_batches(list(past_batches(NOON, days=3)))
    scored = score_requests(Detector.starter(), varied(shop, random), b"benchmark")
    addresses = pa.array(f"198.{18 + (n >> 16)}.{n >> 8 & 255}.{n & 255}" for n in range(CLIENTS))
    parts, midnight = LARGE_DAY // SMALL_DAY, (int(NOON.timestamp()) - 12 * 3600) * 1000
    for number in range(parts):
        rows = scored.take(random.permutation(SMALL_DAY))
        moments = (number + np.sort(random.random(SMALL_DAY))) * 86_400_000 / parts
        changes = {
            "client": addresses.take(random.integers(CLIENTS, size=SMALL_DAY)),
            "time": midnight + moments.astype(np.int64),
        }
        table = pa.table(dict(zip(rows.schema.names, rows, strict=True)) | changes, rows.schema)
        archive.write(Part(NOON.date(), EntryId(number, 0), EntryId(number, 0)), [table])


def measure(data, peer_folder, scratch):
    own = {"data_dir": scratch, "redis_url": None, "archive_url": None, "timezone": "UTC"}
    with embedded_redis(DataFolder(scratch)), running_api(Settings(**own, token="a")) as api:
        write_day(api.app.state.context.archive)
        for name, filters in SEARCHES.items():

            def search(params=filters | {"k": PAGE_ROWS}):
                api.get("/requests", params=params).raise_for_status()

            report(f"/requests, {name}", f"{cpu_seconds(search, repeats=1):.2f} s of CPU")
