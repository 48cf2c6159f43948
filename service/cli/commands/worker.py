"""`urlsift worker`: the half of the service that keeps state, without the API."""

import signal
import threading

import typer

commands = typer.Typer()


@commands.command()
def worker() -> None:
    """Run the worker and nightly trainer alone. Of several on one Redis, the spares stand by."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())

    from urlsift.service.core.logsetup import configure_logging
    from urlsift.service.core.settings import load_settings
    from urlsift.service.jobs.worker import run_worker

    settings = load_settings()
    configure_logging(settings)
    run_worker(settings, stop)
