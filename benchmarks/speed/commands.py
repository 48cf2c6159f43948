"""The command line on files, from one URL to the paper's ten million."""

import os
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

from benchmarks import peers
from benchmarks.inputs import (
    half_distinct,
    lines,
    varied_attacks,
    varied_log,
    varied_urls,
    write_lines,
)
from benchmarks.measuring import EARLIER, URLSIFT, compare, report, run
from tests.support.service import Service

LOG_LINES = 5_000_000
TRAINING_URLS = 10_000_000
URLS_PER_ATTACK = 1000


def start_up(data, peer_folder, scratch):
    one = write_lines(scratch / "one.txt", [b"/item?id=7'+or+1=1--"])
    small, *logs = sorted((data / "logs").glob("*.log.gz"), key=lambda log: log.stat().st_size)
    with mock.patch.dict(os.environ, URLSIFT_CACHE_DIR=str(scratch / "cache")):
        empty = partial(shutil.rmtree, scratch / "cache", ignore_errors=True)
        compare("urlsift scan, empty cache", "scan", small, before=empty, target="0.25")
        seconds = []
        for program in filter(None, (URLSIFT, EARLIER)):
            empty()
            seconds.append(_seconds_to_serve(program, Path(tempfile.mkdtemp(dir=scratch))))
        figure = "; the earlier release's ".join(f"{one:.1f} s" for one in seconds)
        report("urlsift serve, empty cache", figure, "0.25")
    for program in filter(None, (URLSIFT, EARLIER)):
        run(*program, "scan", small)
        run(*program, "score", one)
    compare("urlsift --help", "--help")
    compare("urlsift score, one URL", "score", one)
    compare(f"urlsift scan {small.name}", "scan", small, target="0.33")
    for log in logs:
        compare(f"urlsift scan {log.name}", "scan", log)


def _seconds_to_serve(program, folder):
    started = time.monotonic()
    with Service(folder, program=program, CACHE_DIR=os.environ["URLSIFT_CACHE_DIR"]) as service:
        service.client.post("/score", json={"url": "/"}).raise_for_status()
        return time.monotonic() - started


def logs(data, peer_folder, scratch):
    log, out = write_lines(scratch / "access.log", varied_log(data), LOG_LINES), scratch / "out"
    goaccess = _goaccess(log)
    for form in ("table", "jsonl"):
        compare(
            f"urlsift score --format {form}", "score", log, "--format", form, peer=goaccess, out=out
        )
    compare("urlsift scan", "scan", log, peer=goaccess, target="4x, 1,000 MB")

    log = write_lines(scratch / "access.log", half_distinct(varied_log(data)), LOG_LINES // 2)
    work, goaccess = "urlsift score --format jsonl, half of the URLs distinct", _goaccess(log)
    compare(work, "score", log, "--format=jsonl", peer=goaccess, target="10x", out=out)


def _goaccess(log):
    goaccess = run("goaccess", log, "--log-format=COMBINED", "--no-progress", "-o", "json")
    report(f"GoAccess, {log.stat().st_size / 1e6:,.0f} MB of log", goaccess)
    return goaccess


def training(data, peer_folder, scratch):
    suite = data / "suites/standard"
    urls, attacks = lines(suite / "traffic.txt.gz"), lines(suite / "attacks.txt.gz")

    def inputs(count):
        return (
            write_lines(scratch / "traffic.txt", varied_urls(urls), count),
            write_lines(scratch / "attacks.txt", varied_attacks(attacks), count // URLS_PER_ATTACK),
        )

    few = TRAINING_URLS // 200  # the baseline keeps every URL in memory
    baseline = peers.train_baseline(peer_folder, *inputs(few), scratch / "baseline")
    report(f"scikit-learn baseline, {few:,} URLs", baseline)
    traffic, known = inputs(TRAINING_URLS)
    train = ("train", traffic, "--attacks", known, "--out", scratch / "model")
    whole = compare(f"urlsift train, {TRAINING_URLS:,} URLs", *train, target="1.0, 1,000 MB")
    ratio = (baseline.seconds / few) / (whole.seconds / TRAINING_URLS)
    report("  against the baseline's rate", f"{ratio:.0f}x")
    report("  with --preset paper", run(*URLSIFT, *train, "--preset", "paper"), "6,000 MB")
