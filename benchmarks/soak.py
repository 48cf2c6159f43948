"""Runs the whole service under steady load, and fails if its memory keeps growing.

    python -m benchmarks.soak [--minutes 60] [--rate 10000]

The traffic is the demo shop's, with a new client and a new parameter value on every request, so
that anything which remembers requests without a bound will show. Meanwhile the queue is read, and
a new model is trained every ten minutes.
"""

import argparse
import itertools
import random
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime
from ipaddress import IPv6Address
from pathlib import Path

from tests.support.service import Service
from tests.support.waiting import wait_until
from urlsift.service.cli.demo.traffic import past_batches

ROLES = ("api", "worker", "redis")
SINGLES_PER_SECOND = 10
TOLERATED_GROWTH_MB = 20  # from the middle third of the run to the last; new versions take a few
DOCUMENTATION_NETWORK = IPv6Address("2001:db8::")


def endless_requests():
    generator = random.Random(0)
    [day] = past_batches(datetime.now(UTC).replace(hour=23), days=0)
    rows = day.select(["url", "method", "host", "status", "bytes", "user_agent"]).to_pylist()
    for row in itertools.cycle(rows):
        url = row["url"].decode()
        yield row | {
            "url": f"{url}{'&' if '?' in url else '?'}ref={generator.getrandbits(48)}",
            "client": str(DOCUMENTATION_NETWORK + generator.getrandbits(96)),
            "user_agent": row["user_agent"].decode(),
        }


def soak(service, minutes, rate):
    """Return the number of requests sent, and each role's resident MB, second by second."""
    client, requests = service.client, endless_requests()
    processes = {role: service.child(role) for role in ROLES}
    memory = {role: [] for role in ROLES}
    sent, started = 0, time.monotonic()
    while (elapsed := time.monotonic() - started) < 60 * minutes:
        for size in [rate - SINGLES_PER_SECOND] + [1] * SINGLES_PER_SECOND:
            urls = list(itertools.islice(requests, size))
            client.post("/score", json={"urls": urls}).raise_for_status()
        sent += rate
        for role, process in processes.items():  # raises if one has died
            memory[role].append(process.memory_info().rss / 1e6)
        if len(memory["api"]) % 10 == 0:
            client.get("/review/top-k").raise_for_status()
            client.get("/metrics").raise_for_status()
        if len(memory["api"]) % 300 == 0:
            print({role: round(series[-1]) for role, series in memory.items()}, flush=True)
        time.sleep(max(0, started + elapsed + 1 - time.monotonic()))
    return sent, memory


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--rate", type=int, default=10_000, help="requests a second, up to 10,000")
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder), RETRAIN_CRON="*/10 * * * *") as service,
    ):
        sent, memory = soak(service, arguments.minutes, arguments.rate)
        wait_until(lambda: not service.client.get("/scores/days").json()["lag"]["requests"])
        counted = sum(day["requests"] for day in service.client.get("/scores/days").json()["items"])
        model = service.client.get("/models").json()["active"]
    print(f"{sent:,} requests sent, {counted:,} counted, model {model} active at the end")

    growing = []
    for role, series in memory.items():
        third = len(series) // 3
        first, middle, last = (statistics.median(series[n * third :][:third]) for n in range(3))
        medians = f"{first:.0f}, {middle:.0f}, {last:.0f}"
        print(f"{role:<7} median MB by thirds {medians}; peak {max(series):.0f}")
        if last - middle > TOLERATED_GROWTH_MB:
            growing.append(role)
    if growing or counted != sent:
        sys.exit(f"memory grows in: {', '.join(growing)}" if growing else "requests were lost")


if __name__ == "__main__":
    main()
