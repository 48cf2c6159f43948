"""Child processes that cannot outlive their parent, even if it is killed with SIGKILL."""

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress

STOP_SECONDS = 30  # how long a child may take to finish its work before it is killed

# Reads a pipe that only the parent holds. When that closes, it kills its own process group.
GUARD = ["/bin/sh", "-c", "read -r _; kill -KILL 0", "urlsift-guard"]


class GuardedProcess:
    """A process in a group of its own, beside a guard that ends the group if the parent dies."""

    def __init__(
        self,
        command: Sequence[str],
        *,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
        output: int | None = None,
    ) -> None:
        self._guard = subprocess.Popen(GUARD, stdin=subprocess.PIPE, process_group=0)
        try:
            self._process = subprocess.Popen(
                command,
                env=env,
                pass_fds=pass_fds,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                process_group=self._guard.pid,
            )
        except OSError:
            self._guard.communicate()
            raise

    def exit_status(self) -> int | None:
        """Return None while it runs, and minus the signal's number if one ended it."""
        return self._process.poll()

    def ask_to_stop(self) -> None:
        self._process.terminate()
        self._process.send_signal(signal.SIGCONT)  # or a suspended one would never hear it

    def wait(self) -> None:
        """Give it time to end, then kill whatever is left in its group, such as its children."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        with suppress(ProcessLookupError, PermissionError):  # macOS, when only zombies are left
            os.killpg(self._guard.pid, signal.SIGKILL)
        self._guard.communicate()
        self._process.wait()
