"""Timing a call or a command, and printing a figure beside its target."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

URLSIFT = [sys.executable, "-m", "urlsift.service.cli"]
# The same command of another release, if `--earlier` names its Python.
EARLIER = []


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float  # peak resident memory

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def run(*command, out=os.devnull):
    """Run a command to its end, with its standard output in the file `out`."""
    # GNU time, because a direct child would inherit this process's peak of memory.
    timed = ["time", "--format", "%e %M", *map(str, command)]
    with Path(out).open("wb") as file:
        done = subprocess.run(timed, stdout=file, stderr=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return Run(seconds, kilobytes / 1024)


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


def compare(work, *arguments, target="", before=lambda: None, peer=None, out=os.devnull):
    """Run `urlsift` with these arguments, and report its time beside a peer's and the earlier's."""
    before()
    now = run(*URLSIFT, *arguments, out=out)
    figures = [str(now)]
    if peer:
        figures.append(f"{peer.seconds / now.seconds:.1f}x the peer's speed")
    if EARLIER:
        before()
        then = run(*EARLIER, *arguments, out=out)
        figures.append(f"{now.seconds / then.seconds:.2f} of the earlier release's {then}")
    report(work, "; ".join(figures), target)
    return now
