"""The real Redis server that a data folder runs for itself, on a private unix socket."""

import asyncio
import logging
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.errors import UserError
from urlsift.service.core.processes import GuardedProcess
from urlsift.service.storage.redis.server.connection import DURABLE_CONFIGURATION
from urlsift.service.storage.redis.server.torn_log import repair_tail

logger = logging.getLogger(__name__)

PROGRAMS = ("valkey-server", "redis-server")
OLDEST_VERSION = (7, 0)  # for scripts with flags
FETCHED_VERSION = "9.1.0"  # of conda-forge's valkey-server
POLL_SECONDS = 0.05


class EmbeddedRedis:
    """Chooses the server program for a data folder, and starts it."""

    def __init__(self, folder: DataFolder) -> None:
        self._folder = folder.redis_folder
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._socket = folder.redis_socket()
        self._log = self._folder / "log"
        self._program = _choose_program(self._folder / "server")

    def start(self) -> GuardedProcess:
        repair_tail(self._folder)
        options = {
            "dir": self._folder,
            "port": 0,
            "unixsocket": self._socket,
            "unixsocketperm": 700,
            "save": "",
            "loglevel": "warning",
            **DURABLE_CONFIGURATION,
        }
        arguments = [part for name, value in options.items() for part in (f"--{name}", str(value))]
        with self._log.open("wb") as log:
            return GuardedProcess([self._program, *arguments], output=log.fileno())

    def answers(self) -> bool:
        """Tell whether the server is up and has loaded its data."""
        once = Retry(NoBackoff(), 0)
        try:
            with redis.Redis(unix_socket_path=str(self._socket), retry=once) as client:
                return bool(client.ping())
        except (redis.ConnectionError, redis.TimeoutError):
            return False

    def last_words(self) -> str:
        lines = self._log.read_text(errors="replace").strip().splitlines()
        return f"{lines[-1] if lines else 'it logged nothing'} (see {self._log})"


@contextmanager
def embedded_redis(folder: DataFolder) -> Iterator[None]:
    """Run the folder's server for the length of a block, without restarting it."""
    server = EmbeddedRedis(folder)
    process = server.start()
    try:
        while not server.answers():
            if process.exit_status() is not None:
                raise UserError(f"Redis did not start: {server.last_words()}")
            time.sleep(POLL_SECONDS)
        yield
    finally:
        process.ask_to_stop()
        process.wait()


def find_program() -> str:
    """Return a server program for new data."""
    return next(_candidates())[0]


def _choose_program(record: Path) -> str:
    """Return a server that can read what the recorded one wrote, and record it in turn.

    Redis and Valkey cannot read each other's newer files, nor their own from later versions.
    """
    written_by = _parse_identity(record.read_text(errors="replace")) if record.exists() else None
    for program, (family, version) in _candidates(written_by[0] if written_by else None):
        if written_by is None or (family == written_by[0] and version[:2] >= written_by[1][:2]):
            if written_by != (family, version):
                record.write_text(f"{family} v={'.'.join(map(str, version))}\n")
            return program
    raise UserError(
        f"{record.parent} was written by {record.read_text().strip().replace('v=', '')}; "
        "put that server, or a later version of it, on PATH"
    )


Identity = tuple[str, tuple[int, ...]]  # family and version, as ("Redis", (7, 0, 15))


def _candidates(family: str | None = None) -> Iterator[tuple[str, Identity]]:
    """Yield the servers on PATH, and only then fetch one."""
    for program in filter(None, map(shutil.which, PROGRAMS)):
        identity = _identify(program)
        if identity and identity[1] >= OLDEST_VERSION:
            yield program, identity
    if family != "Redis":
        program = str(_fetch_valkey())
        if identity := _identify(program):
            yield program, identity
        else:
            raise UserError(f"{program} does not run here; install Valkey or Redis")


def _identify(program: str) -> Identity | None:
    answer = subprocess.run([program, "--version"], capture_output=True, text=True, check=False)
    return _parse_identity(answer.stdout)


def _parse_identity(text: str) -> Identity | None:
    found = re.search(r"v=(\d+)\.(\d+)\.(\d+)", text)
    if found is None:
        return None
    # Valkey 7 calls itself just "Server".
    return "Redis" if text.startswith("Redis") else "Valkey", tuple(map(int, found.groups()))


def _fetch_valkey() -> Path:
    """Return conda-forge's server from the user's cache, installing it there the first time."""
    from urlsift.featurizer.kernels.cache import cache_folder

    prefix = cache_folder() / f"valkey-{FETCHED_VERSION}"
    complete = prefix / "complete"
    if not complete.exists():
        logger.info("No Redis or Valkey on PATH: fetching Valkey from conda-forge, once")
        try:
            with tempfile.TemporaryDirectory(dir=prefix.parent) as packages:
                asyncio.run(_install_valkey(prefix, Path(packages)))
        except Exception as error:  # py-rattler's errors share no base class
            reason = str(error).partition("\n")[0]
            raise UserError(
                f"could not fetch Valkey ({reason}); install Valkey or Redis, "
                "or set URLSIFT_REDIS_URL"
            ) from error
        complete.touch()
    return prefix / "bin" / "valkey-server"


async def _install_valkey(prefix: Path, packages: Path) -> None:
    import rattler

    records = await rattler.solve(
        ["conda-forge"],
        [f"valkey-server =={FETCHED_VERSION}"],
        gateway=rattler.Gateway(cache_dir=packages),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, prefix, cache_dir=packages, show_progress=False)
