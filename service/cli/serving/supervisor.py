"""Keeps child processes running, and stops them in order."""

import logging
import signal
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from urlsift.service.core.errors import UserError
from urlsift.service.core.processes import GuardedProcess

logger = logging.getLogger(__name__)

POLL_SECONDS = 0.1
MAX_PAUSE_SECONDS = 10  # between restarts of a child that keeps failing
STEADY_SECONDS = 60  # a child that has lived this long is restarted at once


class StopRequestedError(Exception):
    """A signal asked for the end. `Supervisor` swallows this on its way out."""


@dataclass
class _Child:
    name: str
    start: Callable[[], GuardedProcess]
    explain: Callable[[], str]
    process: GuardedProcess | None
    started_at: float  # or, without a process, when to start one
    pause: float = 0


class Supervisor:
    """A context manager that, on leaving, stops its children in the reverse order of adding."""

    def __init__(self) -> None:
        self._stages: list[list[_Child]] = []
        self._stopping = False

    def __enter__(self) -> Self:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                signal.signal(number, self._on_signal)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> bool:
        for stage in reversed(self._stages):
            running = [child.process for child in stage if child.process]
            for process in running:
                process.ask_to_stop()
            for process in running:
                process.wait()
        return kind is StopRequestedError

    def add(
        self,
        name: str,
        start: Callable[[], GuardedProcess],
        *,
        count: int = 1,
        explain: Callable[[], str] = lambda: "see above",
    ) -> None:
        self._stages.append([])
        for _ in range(count):
            self._stages[-1].append(_Child(name, start, explain, start(), time.monotonic()))

    def wait_until(self, is_up: Callable[[], bool]) -> None:
        """Wait during start-up, when a child that fails by itself would only fail again."""
        while not is_up():
            self._tend(starting=True)

    def run_once(self, name: str, start: Callable[[], GuardedProcess]) -> None:
        """Run a step of the start-up to its end, unless a signal asks to stop."""
        process = start()
        try:
            self.wait_until(lambda: process.exit_status() is not None)
        finally:
            process.ask_to_stop()
            process.wait()
        if status := process.exit_status():
            raise UserError(f"{name} ended with status {status}: see above")

    def run(self) -> None:
        """Restart whatever ends, until a signal asks to stop."""
        while True:
            self._tend(starting=False)

    def _on_signal(self, number: int, _: object) -> None:
        if self._stopping and number == signal.SIGINT:
            # Leaving at once is safe: the guards end the children, which expect to be killed.
            raise SystemExit(1)
        self._stopping = True

    def _tend(self, *, starting: bool) -> None:
        time.sleep(POLL_SECONDS)
        if self._stopping:
            logger.info("Stopping")
            raise StopRequestedError
        for child in (child for stage in self._stages for child in stage):
            if child.process and (status := child.process.exit_status()) is not None:
                child.process.wait()
                child.process = None
                if starting and status != -signal.SIGKILL:
                    raise UserError(f"{child.name} did not start: {child.explain()}")
                _schedule_restart(child, status)
            if child.process is None and time.monotonic() >= child.started_at:
                _restart(child)


def _schedule_restart(child: _Child, status: int) -> None:
    now = time.monotonic()
    if now - child.started_at > STEADY_SECONDS:
        child.pause = 0
    how = f"by signal {-status}" if status < 0 else f"with status {status}: {child.explain()}"
    logger.warning("Restarting %s in %g s. It ended %s", child.name, child.pause, how)
    child.started_at = now + child.pause
    child.pause = min(max(2 * child.pause, 0.25), MAX_PAUSE_SECONDS)


def _restart(child: _Child) -> None:
    try:
        child.process = child.start()
    except OSError as error:  # out of memory or of disk, perhaps not for long
        logger.error("Cannot start %s: %s", child.name, error)
        child.started_at = time.monotonic() + MAX_PAUSE_SECONDS
