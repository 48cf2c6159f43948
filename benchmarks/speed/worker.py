"""How fast the worker folds, what a request costs to keep, and how long the queue takes to read.

The traffic is the demo shop's, with a random client for each request and a random parameter on
every third, so that it repeats less than real traffic does. Scoring it is not timed.
"""

import asyncio
import statistics
import time
from collections import Counter
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tests.support.service import running_api
from urlsift.service.cli.demo.traffic import past_batches
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.core.settings import Settings
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.rules import Rule
from urlsift.service.findings.scoring import score_requests
from urlsift.service.jobs.reviewing.judging import Judging
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.storage.redis.server.connection import connect_async
from urlsift.service.storage.redis.server.embedded import embedded_redis
from urlsift.service.storage.redis.traffic.lease import Lease
from urlsift.service.storage.redis.traffic.progress import read_progress_blocking
from urlsift.service.storage.redis.traffic.stream import StreamWriter

NOON = datetime(2024, 5, 6, 12, tzinfo=UTC)
SMALL_DAY = 100_000  # requests, and also how many the worker finds waiting each time
LARGE_DAY = 10_000_000
CLIENTS = 200_000
READS = 9
RULES = 1000


def varied(shop, random):
    rows = shop.take(random.integers(len(shop), size=SMALL_DAY))
    tags = pa.array(random.integers(10**12, size=SMALL_DAY)).cast(pa.string()).cast(pa.binary())
    joint = pc.if_else(pc.match_substring(rows["url"], "?"), b"&ref=", b"?ref=")
    tagged = pc.binary_join_element_wise(rows["url"], tags, joint)
    # An odd factor spreads the clients over all addresses.
    addresses = random.integers(CLIENTS, size=SMALL_DAY) * 2_654_435_761 % 2**32
    octets = [pa.array(addresses >> shift & 255).cast(pa.string()) for shift in (24, 16, 8, 0)]
    milliseconds = int(NOON.timestamp() * 1000) + np.sort(random.integers(10**6, size=SMALL_DAY))
    changes = {
        "url": pc.if_else(random.random(SMALL_DAY) < 1 / 3, tagged, rows["url"]),
        "client": pc.binary_join_element_wise(*octets, "."),
        "time": milliseconds,
    }
    return pa.record_batch(
        dict(zip(rows.schema.names, rows, strict=True)) | changes, REQUEST_SCHEMA
    )


class Bench:
    def __init__(self, api):
        self.api, self.context = api, api.app.state.context
        self.redis, self.keys = self.context.blocking_redis, self.context.keys
        self.steps = Steps(self.context.settings, self.redis, Lease(self.redis, self.keys))
        self.shop = pa.concat_batches(list(past_batches(NOON, days=3)))
        self.random = np.random.default_rng(0)
        self.totals = Counter()

    def record(self, batch):
        async def append(scored):
            async with connect_async(self.context.settings) as client:
                await StreamWriter(client, self.keys, max_bytes=2**30).append(scored)

        model, key = self.context.model, self.context.fingerprint_key
        asyncio.run(append(score_requests(model.detector, batch, key, model=model.version)))

    def fold_more(self):
        self.record(varied(self.shop, self.random))
        self.totals["stream bytes"] += read_progress_blocking(self.redis, self.keys).lag_bytes
        wall, cpu = time.perf_counter(), time.process_time()
        self.totals["requests"] += self.steps.fold()
        self.totals["seconds"] += time.perf_counter() - wall
        self.totals["cpu seconds"] += time.process_time() - cpu

    def fold_one(self, later=timedelta()):
        request = varied(self.shop, self.random).slice(0, 1)
        times = pa.array([NOON + later], request["time"].type)
        self.record(request.set_column(REQUEST_SCHEMA.get_field_index("time"), "time", times))
        self.steps.fold()

    def judge_one(self):
        """Give a verdict straight to the store, since its route would rank the day again."""
        reviews = self.context.reviews
        [finding] = reviews.of_day(NOON.date()).select(Query(verdict="none", limit=1)).items
        Judging(reviews, "benchmark").give([finding["id"]], "attack", None, {})

    def read_milliseconds(self, change):
        """Return the median wall and processor time of reading the top 1,000 over HTTP."""
        times = []
        for _ in range(READS):
            change()
            wall, cpu = time.perf_counter(), time.process_time()
            answer = self.api.get("/review/top-k", params={"day": NOON.date(), "k": 1000})
            times.append((time.perf_counter() - wall, time.process_time() - cpu))
            assert len(answer.json()["items"]) == 1000
        return [1000 * statistics.median(column) for column in zip(*times, strict=True)]

    def report_reads(self):
        changes = {
            "first after new traffic": self.fold_one,
            "first after a verdict": self.judge_one,
            "while a later day gets traffic": lambda: self.fold_one(timedelta(days=1)),
            "unchanged": lambda: None,
        }
        for label, change in changes.items():
            wall, cpu = self.read_milliseconds(change)
            after = f"after {self.totals['requests']:,} requests, {label}"
            print(f"top 1,000 {after}: {wall:.0f} ms ({cpu:.0f} ms of CPU)", flush=True)

    def report_folding(self, warm_up):
        timed, requests = self.totals - warm_up, self.totals["requests"]
        archived = sum(part.size for part in self.context.archive.parts(NOON.date()))
        print(f"folding: {timed['requests'] / timed['seconds']:,.0f} requests a second")
        print(f"folding: {1e6 * timed['cpu seconds'] / timed['requests']:.1f} µs of CPU a request")
        print(f"stream: {self.totals['stream bytes'] / requests:.0f} bytes a request")
        print(f"archive: {archived / requests:.0f} bytes a request")
        print(f"the day's queue: {len(self.context.reviews.days.queue(NOON.date())):,} bytes")

    def report_rules(self):
        """Fold in turns with no ignore rules and with 1,000 that match next to nothing."""
        rules, seconds = self.context.reviews.rules, {False: [], True: []}
        for with_rules in [False, True] * 4:
            for rule in map(unmatched_rule, range(RULES)):
                rules.add(rule) if with_rules else rules.remove(rule.id)
            self.fold_more()  # which compiles the rules
            before = self.totals["cpu seconds"]
            self.fold_more()
            seconds[with_rules].append(self.totals["cpu seconds"] - before)
        ratio = min(seconds[True]) / min(seconds[False])
        print(f"folding with {RULES:,} rules: {ratio:.2f} of the CPU")


def unmatched_rule(number):
    forms = [
        {"client": f"10.{number // 256}.{number % 256}.0/24"},
        {"path": f"/folder-{number}/*"},
        {"path": f"*.ending-{number}"},
        {"host": f"site-{number}.example", "path": "/*/edit"},
        {"parameter": f"name-{number}", "kind": "sqli"},
    ]
    return Rule(reason="benchmark", **forms[number % len(forms)])


def measure(data, peer_folder, scratch):
    with embedded_redis(DataFolder(scratch)):
        own = {"data_dir": scratch, "redis_url": None, "archive_url": None, "webhook_url": None}
        with running_api(Settings(**own, token="benchmark", timezone="UTC")) as api:
            bench = Bench(api)
            bench.fold_more()
            warm_up = bench.totals.copy()  # the first fold loads the compiled kernels
            bench.report_reads()
            while bench.totals["requests"] < LARGE_DAY:
                bench.fold_more()
            bench.report_reads()
            bench.report_folding(warm_up)
            bench.report_rules()
