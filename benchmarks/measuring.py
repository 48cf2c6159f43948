"""Timing a call or a command, and printing a figure beside its target."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

URLSIFT = [sys.executable, "-m", "urlsift.service.cli"]


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # peak resident memory

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(*command, out=os.devnull):
    """Run a command to its end, with its standard output in the file `out`."""
    started = time.perf_counter()
    with open(out, "wb") as file:  # noqa: PTH123
        process = subprocess.Popen(list(map(str, command)), stdout=file, stderr=subprocess.PIPE)
        with process:
            complaints = process.stderr.read().decode(errors="replace")
            _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed:\n{complaints}")
    return Run(time.perf_counter() - started, usage.ru_maxrss / 1024)


def cpu_seconds(call, repeats=5):
    """Return the least processor time that a call took, after one call to warm up."""
    call()
    times = []
    for _ in range(repeats):
        started = time.process_time()
        call()
        times.append(time.process_time() - started)
    return min(times)


def report(work, figure, target=""):
    print(f"{work:<62} {figure}{f'   (target: {target})' if target else ''}", flush=True)
