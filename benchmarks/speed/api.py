"""`/score` and `/ingest` under load, beside a route that only parses the body, and the detector.

It needs wrk, which shares the machine with the service. CPU time is reported too, because it
holds on a busy machine and sizes a deployment.
"""

import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
from fastapi import FastAPI
from pydantic import BaseModel

from benchmarks.inputs import suite_urls
from benchmarks.measuring import EARLIER, URLSIFT
from tests.support.programs import free_port
from tests.support.service import Service
from tests.support.waiting import wait_until
from urlsift.models import Detector

BATCH_URLS = 1000
SECONDS = 10

parsing_only = FastAPI()


class Body(BaseModel):
    url: str
    record: bool = True


@parsing_only.post("/score")
async def parse(body: Body):
    return {}


@contextmanager
def parsing_server():
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "benchmarks.speed.api:parsing_only",
        "--port",
        str(port),
    ]
    with subprocess.Popen([*command, "--log-level", "warning"]) as server:
        try:
            process = psutil.Process(server.pid)
            wait_until(lambda: any(c.status == "LISTEN" for c in process.net_connections()))
            yield f"http://127.0.0.1:{port}", process
        finally:
            server.terminate()


def load(url, token, bodies, connections, route="/score"):
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(json.dumps(body) + "\n" for body in bodies)
        file.flush()
        command = [
            *("wrk", "-t1", f"-c{connections}", f"-d{SECONDS}s", "--timeout", "60s"),
            *("-H", f"Authorization: Bearer {token}", "-H", "Content-Type: application/json"),
            *("-s", Path(__file__).with_name("post.lua"), url + route, "--", file.name),
        ]
        outcome = json.loads(subprocess.check_output(command).splitlines()[-1])
    if outcome["failed"]:
        sys.exit(f"{outcome['failed']} requests failed")
    return outcome


def cpu_seconds(processes):
    return {name: sum(process.cpu_times()[:2]) for name, process in processes.items()}


def report(title, processes, run, *, urls_each=1):
    before = cpu_seconds(processes)
    outcome = run()
    urls = outcome["requests"] * urls_each
    cpu = ", ".join(
        f"{name} {(used - before[name]) / urls * 1e6:.1f}"
        for name, used in cpu_seconds(processes).items()
    )
    print(
        f"{title:<40} {urls / outcome['seconds']:>9,.0f} URLs/s   p50 {outcome['p50_ms']:6.1f} ms"
        f"   p99 {outcome['p99_ms']:6.1f} ms   CPU µs a URL: {cpu}"
    )


def report_detector(urls):
    detector = Detector.starter()
    detector.score(urls)
    started, cpu_started = time.perf_counter(), time.process_time()
    for _ in range(10):
        detector.score(urls)
    rate = 10 * len(urls) / (time.perf_counter() - started)
    cpu = (time.process_time() - cpu_started) / (10 * len(urls)) * 1e6
    print(f"{'Detector.score':<40} {rate:>9,.0f} URLs/s   CPU µs a URL: {cpu:.1f}")


def measure(data, peer_folder, scratch):
    urls = [url.decode(errors="replace") for url in suite_urls(data)]
    singles = [{"url": url} for url in urls]
    starts = range(0, len(urls) - BATCH_URLS, BATCH_URLS)
    batches = [{"urls": urls[start : start + BATCH_URLS]} for start in starts]

    report_detector(urls)
    with parsing_server() as (url, process):
        title = "parsing only, 64 connections"
        report(title, {"api": process}, lambda: load(url, "", singles, 64))
    for name, program in {"this release": URLSIFT, "the earlier release": EARLIER}.items():
        if program:
            print(name)
            (scratch / name).mkdir()
            measure_service(Service(scratch / name, program=program), singles, batches)


def measure_service(service, singles, batches):
    with service:
        processes = {role: service.child(role) for role in ("api", "redis", "worker")}

        def record(bodies, connections, route="/score"):
            outcome = load(service.url, service.token, bodies, connections, route)
            wait_until(lambda: not service.client.get("/scores/daily").json()["lag"]["requests"])
            return outcome

        record(batches, 1)  # until the worker, too, is warm
        report("one URL, 1 connection", processes, lambda: record(singles, 1))
        report("one URL, 64 connections", processes, lambda: record(singles, 64))
        title = f"{BATCH_URLS:,} URLs, 4 connections"
        report(title, processes, lambda: record(batches, 4), urls_each=BATCH_URLS)
        lines = [[{"message": url} for url in batch["urls"]] for batch in batches]
        title = f"{BATCH_URLS:,} lines to /ingest, 4 connections"
        report(title, processes, lambda: record(lines, 4, "/ingest"), urls_each=BATCH_URLS)
