"""Compiles the kernels and trains the starter model, so that the service's processes need not.

`urlsift serve` runs this before it starts them, and the Dockerfile while it builds the image.
"""

import hashlib
import json
import sys
from importlib.metadata import version
from pathlib import Path

from llvmlite.binding import get_host_cpu_name

from urlsift.featurizer.kernels.cache import cache_folder, source_digest
from urlsift.service.core.failures import reported_in_one_line

LINE = (
    '192.0.2.1 - - [31/Jan/2030:12:00:00 +0000] "GET /?file=../../etc/passwd&password=x HTTP/1.1" '
    '200 512 "-" "curl/8.5.0"'
)
BODIES = (LINE, json.dumps([{"message": LINE}]), "url,status\n/a,200\n", "/a\n")


def is_warm() -> bool:
    return _marker().exists()


def warm_up() -> None:
    """Take a request of each sort of log all the way to a queue and to an export."""
    # Imported here, because `serve` only asks whether this is needed.
    from urlsift.models import Detector
    from urlsift.service.findings.queue.day_queue import DayQueue
    from urlsift.service.findings.review.review import Review
    from urlsift.service.findings.scoring import score_requests
    from urlsift.service.findings.site.baseline import Baseline
    from urlsift.service.logs import Tally
    from urlsift.service.logs.bodies import read_body
    from urlsift.service.logs.formats import Reading
    from urlsift.service.reports.exports.requests import encode_csv, encode_jsonl

    queue = DayQueue(1, "UTC", Baseline())
    for body in BODIES:
        requests = read_body(body.encode(), None, Reading(Tally()))
        scored = score_requests(Detector.starter(), requests, b"any key")
        queue.fold(scored)
        encode_jsonl(scored)
        encode_csv(scored)
    Review(queue.snapshot())
    _marker().touch()


def _marker() -> Path:
    """Return a file whose name changes with whatever would make the cache out of date."""
    sources = source_digest("featurizer", "models", "service")
    machine = [sys.version, version("numba"), get_host_cpu_name()]
    digest = hashlib.sha256(repr([sources, machine]).encode()).hexdigest()[:16]
    return cache_folder() / f"warm-{digest}"


if __name__ == "__main__":
    with reported_in_one_line():
        warm_up()
