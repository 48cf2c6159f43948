"""`urlsift serve`: Redis, the worker and the API, as children of one supervisor."""

import asyncio
import logging
import os
import shlex
import socket
import sys
import tempfile
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial

import httpx
from redis import RedisError

from urlsift.service.api.instruments import SHARED_FOLDER_VARIABLE
from urlsift.service.cli.children import child_environment, start_module
from urlsift.service.cli.serving.supervisor import Supervisor
from urlsift.service.cli.warmup import STAGES, is_warm, note_warm, start_warming, warming
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.core.errors import UserError
from urlsift.service.core.settings import PREFIX, Settings, load_settings
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.server.connection import (
    connect,
    connect_async,
    durability_risks,
    prepare_store,
)
from urlsift.service.storage.redis.server.embedded import EmbeddedRedis
from urlsift.service.storage.redis.tokens import Tokens

logger = logging.getLogger(__name__)

BACKLOG = 2048  # connections that wait while an API process starts
MEMORY_FOLDER = "/dev/shm"
EXAMPLE_BODY = shlex.quote('{"url": "/download?file=../../etc/passwd", "record": false}')


def serve(settings: Settings, *, host: str, port: int, workers: int, demo: bool) -> None:
    """Run the whole service on one data folder, until a signal asks to stop."""
    folder = DataFolder(settings.data_dir)
    env = child_environment()
    if demo:
        folder = folder.demo
        settings = load_settings(demo=True, data_dir=folder.path)
        env |= {PREFIX + "DEMO": "true", PREFIX + "DATA_DIR": str(folder.path)}

    os.umask(0o077)  # what the children write is for this user alone, whatever the folder's mode
    with ExitStack() as stack:
        stack.enter_context(folder.claimed())
        listener = stack.enter_context(listen(host, port))
        if folder.admin_token(settings.token) is None:
            folder.make_token()
        folder.address_file.write_text(_address_of(listener) + "\n")
        embedded = None if settings.redis_url else EmbeddedRedis(folder)
        metrics = stack.enter_context(_metrics_folder())

        supervisor = stack.enter_context(Supervisor())
        stack.callback(listener.close)  # first, so that nobody queues for a service that is ending
        if embedded:
            supervisor.add("Redis", embedded.start, explain=embedded.last_words)
            supervisor.wait_until(embedded.answers)
        _check_store(settings)
        _warm_up(supervisor, stack)
        supervisor.add("the worker", partial(start_module, ["cli", "worker"], env))
        _start_api(supervisor, listener, workers, env, metrics)
        if demo:
            supervisor.add("the demo", partial(start_module, ["cli.demo.feed"], env))
        _announce(settings, _address_of(listener), demo=demo)
        supervisor.run()


def serve_api(settings: Settings, *, host: str, port: int, workers: int) -> None:
    """Run API processes alone, for a Redis and a worker that run elsewhere."""
    if not (settings.redis_url and DataFolder(settings.data_dir).admin_token(settings.token)):
        raise UserError("--api-only needs URLSIFT_REDIS_URL and URLSIFT_TOKEN")
    with (
        _metrics_folder() as metrics,
        Supervisor() as supervisor,
        listen(host, port) as listener,
        ExitStack() as stack,
    ):
        _check_store(settings)
        env = child_environment()
        _warm_up(supervisor, stack)
        _start_api(supervisor, listener, workers, env, metrics)
        _announce(settings, _address_of(listener), demo=False)
        supervisor.run()


def listen(host: str, port: int) -> socket.socket:
    """Open the socket that the API processes share. It outlives them, so restarts drop nobody."""
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family, backlog=BACKLOG)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise UserError(
            f"cannot listen on {host} port {port}: {reason}; see --host and --port"
        ) from None


def _check_store(settings: Settings) -> None:
    """Fail here, once, on a wrong address, password or format, rather than in every child."""
    with connect(settings) as client:
        prepare_store(client, Keys(settings.key_prefix))
        if risks := durability_risks(client):
            logger.warning("Redis can lose recorded data. Set: %s", ", ".join(risks))


def _warm_up(supervisor: Supervisor, stack: ExitStack) -> None:
    """Compile what every request needs, and then the rest while the service runs."""
    if is_warm():
        return
    logger.info("Compiling code. It takes about a quarter of a minute, and happens once")
    with warming("masking", "exploits", "findings"):
        supervisor.run_once("the warm-up", partial(start_warming, "scoring", "findings"))
    note_warm()
    stack.enter_context(warming(*STAGES))


def _start_api(
    supervisor: Supervisor,
    listener: socket.socket,
    workers: int,
    env: Mapping[str, str],
    metrics: str,
) -> None:
    env = {**env, SHARED_FOLDER_VARIABLE: metrics}
    start = partial(start_module, ["api.server", str(listener.fileno())], env, [listener.fileno()])
    supervisor.add("the API", start, count=workers)
    with httpx.Client(base_url=_address_of(listener), timeout=1, trust_env=False) as client:
        supervisor.wait_until(lambda: _answers(client))


def _answers(client: httpx.Client) -> bool:
    try:
        return client.get("/healthz").is_success
    except httpx.TransportError:
        return False


def _metrics_folder() -> tempfile.TemporaryDirectory[str]:
    # The files are mapped into memory, so on a full disk a write to one would kill the process.
    in_memory = MEMORY_FOLDER if os.access(MEMORY_FOLDER, os.W_OK) else None
    return tempfile.TemporaryDirectory(prefix="urlsift-metrics-", dir=in_memory)


def _address_of(listener: socket.socket) -> str:
    """Return the URL by which this machine reaches the listener."""
    host, port, *_ = listener.getsockname()
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _announce(settings: Settings, address: str, *, demo: bool) -> None:
    """Say how to get in. Only a terminal gets a login link, since other output is often kept."""
    logger.info("Serving on %s", address)
    if settings.log_format == "json":
        return
    folder = DataFolder(settings.data_dir)
    token = "$URLSIFT_TOKEN" if settings.token else f"$(cat {shlex.quote(str(folder.token_file))})"
    if sys.stdout.isatty():
        lines = [
            f"Open {address}/{asyncio.run(_login_fragment(settings))}",
            "(the link works once, within an hour; `urlsift login` prints another)",
        ]
    else:
        lines = [f"Open {address}/ with the link that `urlsift login` prints."]
    lines += [
        "",
        f'curl {address}/score -H "Authorization: Bearer {token}" --data {EXAMPLE_BODY}',
    ]
    if demo:
        lines += [
            "",
            f"For other commands: export {PREFIX}DATA_DIR={shlex.quote(str(folder.path))}",
        ]
    print("", *lines, "", sep="\n", flush=True)


async def _login_fragment(settings: Settings) -> str:
    secret = DataFolder(settings.data_dir).admin_token(settings.token)
    async with connect_async(settings) as client:
        tokens = Tokens(client, Keys(settings.key_prefix), secret)
        try:
            return f"#token={await tokens.new_login_code(tokens.known[0])}"
        except RedisError:  # a full Redis must not stop the start of the worker that drains it
            return ""
