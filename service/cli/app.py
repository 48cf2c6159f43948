"""The `urlsift` command: gathers the commands, and turns expected errors into one line."""

import atexit
import gc
import os
from typing import Annotated

import typer

from urlsift.service.cli.commands import (
    alerts,
    backup,
    evaluate,
    exploits,
    feed,
    followup,
    labels,
    operate,
    rules,
    scan,
    score,
    send,
    serve,
    story,
    tokens,
    train,
    worker,
)
from urlsift.service.core.failures import reported_in_one_line

OBJECTS_BETWEEN_COLLECTIONS = 50_000
PANELS = {
    "Work on files": (scan, score, train, evaluate, exploits),
    "Run the service": (serve, worker, backup, alerts),
    "Use a running service": (send, operate, followup, story, feed, rules, labels, tokens),
}


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("urlsift", version("urlsift"))
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Find web attacks in request URLs."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        name="urlsift",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for panel, modules in PANELS.items():
        for module in modules:
            for entry in [*module.commands.registered_commands, *module.commands.registered_groups]:
                entry.rich_help_panel = panel
            app.add_typer(module.commands)
    return app


def _tune_process() -> None:
    """Settings that must be made before the libraries load."""
    # Libraries make a million objects as they load. Collections would walk them again and again.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    # Its threads spin on the cores that scoring needs, and the fits' matrices are small.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Tables are sized for the worst case, and a huge page takes memory for their unused rows.
    os.environ.setdefault("NUMPY_MADVISE_HUGEPAGE", "0")


def main() -> None:
    _tune_process()
    with reported_in_one_line():
        build_app()(prog_name="urlsift")
