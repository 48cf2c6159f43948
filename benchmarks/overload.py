"""Hostile loads, each on a new service with default settings: python -m benchmarks.overload

It prints each process's peak of memory, and how long a live request waited for its queue.
"""

import gzip
import re
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.logs import combined
from tests.support.service import Service
from tests.support.waiting import wait_until

ATTACK = "/item?id={}'+union+select+{}+from+users--"


def many_large_bodies(client, bodies=24, lines=300_000):
    log = "".join(combined(f"/p/{n}?q={n * 7}", f"10.0.{n % 250}.1") for n in range(lines))
    body = gzip.compress(log.encode(), 1)
    with ThreadPoolExecutor(bodies) as threads:
        return list(threads.map(lambda _: client.post("/ingest", content=body), range(bodies)))


def long_hosts(client):
    return _long_fields(client, "host")


def long_urls_and_headers(client):
    return _long_fields(client, "url", "user_agent", "referer")


def _long_fields(client, *names, attacks=6000, size=60_000):
    def attack(number):
        word = "".join(chr(ord("a") + int(digit)) for digit in str(number))
        request = {"url": ATTACK.format(number, word), "client": f"10.1.{number % 250}.1"}
        return request | {name: f"{request['url']}&{word}=".ljust(size, "x") for name in names}

    starts = range(0, attacks, 100)
    batches = ({"urls": [attack(n) for n in range(start, start + 100)]} for start in starts)
    return [client.post("/score", json=batch) for batch in batches]


def many_days(client, days=20_000):
    times = (datetime.now(UTC) - timedelta(day + 1) for day in range(days))
    body = "".join(combined("/", time=f"{moment:%d/%b/%Y:%T %z}") for moment in times)
    return [client.post("/ingest", content=body)]


def seconds_until_seen(client):
    started = time.monotonic()
    live = {"url": ATTACK.format(0, "live_traffic"), "status": 500}
    wait_until(lambda: client.post("/score", json={"url": live}).is_success)
    wait_until(lambda: client.get("/review/top-k?text=live_traffic").json()["items"], 600)
    return time.monotonic() - started


def peak_megabytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


def main():
    for load in (many_large_bodies, long_hosts, long_urls_and_headers, many_days):
        with tempfile.TemporaryDirectory() as folder, Service(Path(folder)) as service:
            statuses = Counter(answer.status_code for answer in load(service.client))
            waited = seconds_until_seen(service.client)
            peaks = {
                role: peak_megabytes(service.child(role)) for role in ("api", "worker", "redis")
            }
            print(
                f"{load.__name__:<24} answers {dict(statuses)}, waited {waited:.1f} s, MB {peaks}"
            )


if __name__ == "__main__":
    main()
