"""Compiling the kernels before they are needed: `python -m urlsift.service.cli.warmup [STAGE...]`.

numba compiles on one core, so a first use gives some stages to a second process. The two share the
cache. Each stage imports what it needs, because most commands only ask whether this is needed.
"""

import hashlib
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

from llvmlite.binding import get_host_cpu_name

from urlsift.featurizer.kernels.cache import cache_folder, source_digest
from urlsift.service.cli.children import child_environment, start_module
from urlsift.service.core.failures import reported_in_one_line
from urlsift.service.core.processes import GuardedProcess

if TYPE_CHECKING:
    import pyarrow as pa

LINE = (
    '192.0.2.1 - - [31/Jan/2030:12:00:00 +0000] "GET /?file=../../etc/passwd&password=x HTTP/1.1" '
    '200 512 "-" "curl/8.5.0"'
)
BODIES = (
    LINE,
    json.dumps([{"message": LINE}]),
    "url,status\n/a,200\n",
    "/a\n",
    "a=1 method=GET path=/a\n",
    "\x1b[0mGET /a 200\n",
    '{"url":"/a","uri":"/a?b","args":"b"}',
)
URLS = (b"/?file=../../etc/passwd&password=x", b"/vpn/../vpns/a", b"/?id=7")


def is_warm() -> bool:
    """Tell whether the service could start at once."""
    return _marker().exists()


def note_warm() -> None:
    _marker().touch()


def start_warming(*stages: str) -> GuardedProcess:
    return start_module(["cli.warmup", *stages], child_environment())


@contextmanager
def warming(*stages: str) -> Iterator[None]:
    """Compile these stages in another process, for as long as the block lasts."""
    process = start_warming(*stages)
    try:
        yield
    finally:
        process.ask_to_stop()
        process.wait()


def _masking() -> None:
    from urlsift.featurizer.secrets import mask_secrets

    mask_secrets(URLS)


def _exploits() -> None:
    from urlsift.featurizer.kernels.texts import as_binary
    from urlsift.models.exploits import Catalogue

    Catalogue.built_in().match(as_binary(URLS))


def _scoring() -> "pa.RecordBatch":
    from urlsift.models import Detector
    from urlsift.service.core.records import request_batch
    from urlsift.service.findings.scoring import score_requests

    return score_requests(
        Detector.starter(), request_batch({"url": URLS, "method": ["POST"] * len(URLS)}), b"any key"
    )


def _findings() -> None:
    from urlsift.service.findings.queue.day_queue import DayQueue
    from urlsift.service.findings.review.review import Review
    from urlsift.service.findings.search import has_text
    from urlsift.service.findings.site.baseline import Baseline

    scored, baseline = _scoring(), Baseline()
    baseline.learn(scored)
    queue = DayQueue(1, "UTC", baseline)
    queue.fold(scored)
    Review(queue.snapshot())
    has_text(scored, "passwd")


def _readers() -> None:
    from urlsift.service.logs import Tally
    from urlsift.service.logs.bodies import read_body
    from urlsift.service.logs.formats import Reading

    for body in BODIES:
        read_body(body.encode(), None, Reading(Tally()))


def _writers() -> None:
    from urlsift.service.reports.exports.requests import encode_csv, encode_jsonl

    encode_jsonl(_scoring())
    encode_csv(_scoring())


def _site() -> None:
    from urlsift.models.training import fit_detector, summarize_traffic
    from urlsift.service.core.records import request_batch

    traffic = request_batch({"url": [f"/?id={number}" for number in range(200)]})
    fit_detector(summarize_traffic([traffic])).score(["/?id=7'"])


STAGES: dict[str, Callable[[], object]] = {
    "masking": _masking,
    "exploits": _exploits,
    "scoring": _scoring,
    "findings": _findings,
    "readers": _readers,
    "writers": _writers,
    "site": _site,
}


def _marker() -> Path:
    """Return a file whose name changes with whatever would make the cache out of date."""
    sources = source_digest("featurizer", "models", "service")
    machine = [sys.version, version("numba"), get_host_cpu_name()]
    digest = hashlib.sha256(repr([sources, machine]).encode()).hexdigest()[:16]
    return cache_folder() / f"warm-{digest}"


if __name__ == "__main__":
    with reported_in_one_line():
        for stage in sys.argv[1:] or STAGES:
            STAGES[stage]()
        if not sys.argv[1:]:
            note_warm()
