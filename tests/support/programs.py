"""Finding and running real programs."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.commands import OUTPUTS, run_forked

URLSIFT = [sys.executable, "-m", "urlsift.service.cli"]


def skip_or_fail(reason):
    """Skip on a developer's machine, but never let CI pass without running the test."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(reason)
    pytest.skip(reason)


def require_program(name):
    search_path = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    return shutil.which(name, path=search_path) or skip_or_fail(f"{name} is not installed")


def free_port():
    """Return a port that a server can bind, and that nobody else is given for a minute.

    The end that closes a connection first stays in TIME_WAIT, which reserves its port.
    """
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()),
    ):
        server.accept()[0].close()
        return server.getsockname()[1]


def environment(**settings):
    """Return this process's environment, with only the given URLSIFT_* settings."""
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("URLSIFT_")}
    return inherited | {f"URLSIFT_{name}": str(value) for name, value in settings.items()}


def run_cli(*args, env=None, input=None, cwd=None):  # noqa: A002
    """Run `urlsift` in a process of its own, away from the developer's `.env` and data."""
    arguments = list(map(str, args))
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryDirectory() as streams:
        env, cwd = env or environment(DATA_DIR=scratch), cwd or scratch
        status = run_forked(arguments, env, cwd, streams, input or "")
        out, errors = (Path(streams, name).read_text() for name in OUTPUTS)
    return subprocess.CompletedProcess(arguments, status, out, errors)
