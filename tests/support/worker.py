"""The real worker in a thread, and scored requests written out for tests that need no model."""

import asyncio
import threading
import zlib
from contextlib import contextmanager
from datetime import UTC, datetime

import pyarrow as pa

from tests.support.waiting import wait_until
from urlsift.service.findings.scoring import SCORED_SCHEMA
from urlsift.service.jobs.worker import run_worker
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import connect, connect_async
from urlsift.service.storage.redis.traffic import progress
from urlsift.service.storage.redis.traffic.stream import StreamWriter

NOON = datetime(2024, 5, 6, 12, tzinfo=UTC)
DAY = NOON.date()
USUAL_SECONDS, PATIENT_SECONDS = progress.WAIT_SECONDS, 100  # that a reader waits for the worker

_running = set()


@contextmanager
def running_worker(settings):
    """Run a worker. Meanwhile, readers in this process wait for it however slow the machine is."""
    stop = threading.Event()
    thread = threading.Thread(target=run_worker, args=(settings, stop))
    thread.start()
    _running.add(thread)
    progress.WAIT_SECONDS = PATIENT_SECONDS
    try:
        with connect(settings) as client:
            wait_until(lambda: client.exists(Keys(settings.key_prefix)("worker", "lease")))
        yield
    finally:
        _running.remove(thread)
        if not _running:
            progress.WAIT_SECONDS = USUAL_SECONDS
        stop.set()
        thread.join()


def harmless(url, **fields):
    usual = {"time": NOON, "score": 0.01, "novelty": 0.0, "malicious": False, "model": "starter"}
    return usual | {"url": url.encode()} | fields


def flagged(url, **fields):
    digest = zlib.crc32(url.encode())
    usual = {
        "score": 0.9,
        "malicious": True,
        "kind": "sqli",
        "evidence": {"part": "value", "name": "id", "text": url},
        "fingerprint": digest,
        "payload_id": digest,
    }
    return harmless(url, **usual | fields)


def scored_batch(*requests):
    return pa.RecordBatch.from_pylist(list(requests), SCORED_SCHEMA)


def record(settings, *requests, batch_id=None):
    """Append scored requests to the stream as one entry, as a scorer does."""

    async def append():
        async with connect_async(settings) as client:
            keys = Keys(settings.key_prefix)
            writer = StreamWriter(client, keys, max_bytes=settings.stream_max_bytes)
            return await writer.append(scored_batch(*requests), batch_id)

    return asyncio.run(append())


def archived_urls(settings):
    archive = Archive.open(settings)
    batches = archive.read(archive.days(), ["url"])
    return [url.decode() for batch in batches for url in batch["url"].to_pylist()]
