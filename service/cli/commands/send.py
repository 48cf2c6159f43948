"""`urlsift send`: feed a running service from files."""

import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urlsift.service.cli.inputs import Files, LogFormat, Site
from urlsift.service.cli.progress import note, reading
from urlsift.service.cli.remote import running_service
from urlsift.service.core.errors import UserError

if TYPE_CHECKING:
    from urlsift.service.jobs.sender.sending import Sender
    from urlsift.service.logs import ReadOptions, Tally

commands = typer.Typer()


@commands.command()
def send(
    files: Files,
    follow: Annotated[
        bool,
        typer.Option(
            "--follow", "-f", help="Keep sending new lines, through rotations and outages."
        ),
    ] = False,
    as_attacks: Annotated[
        bool, typer.Option("--as-attacks", help="Send them as known attacks, not as traffic.")
    ] = False,
    again: Annotated[
        bool, typer.Option("--again", help="Also send the lines that an earlier run has sent.")
    ] = False,
    log_format: LogFormat = None,
    site: Site = None,
) -> None:
    """Send logs to the running service. A log goes on from where it was last sent."""
    from urlsift.service.logs import ReadOptions
    from urlsift.service.logs.formats.recognition import named_format
    from urlsift.service.logs.text.blocks import STANDARD_INPUT

    if log_format:
        named_format(log_format)
    if follow and again:
        raise UserError("--again and --follow do not go together: send the files again first")
    if follow and STANDARD_INPUT in files and len(files) > 1:
        raise UserError("follow either standard input or files")
    options = ReadOptions(log_format, site=site)
    if follow:
        _follow(files, options, as_attacks)
    else:
        _send_once(files, options, as_attacks, again)


def _send_once(files: list[Path], options: "ReadOptions", as_attacks: bool, again: bool) -> None:
    with (
        reading("Sending", files) as tally,
        _sender(tally, options, as_attacks, follow=False) as sender,
    ):
        sender.send_files(files, again=again)
    print(sender.destination.summary())
    if sender.resumed_files:
        note("Left out the lines that had been sent before; --again sends them once more.")


def _follow(files: Sequence[Path], options: "ReadOptions", as_attacks: bool) -> None:
    from urlsift.service.jobs.sender.following import follow
    from urlsift.service.logs import Tally

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tally = Tally()
    with suppress(KeyboardInterrupt), _sender(tally, options, as_attacks, follow=True) as sender:
        try:
            follow(files, sender, note)
        finally:
            print(sender.destination.summary())
            for line in tally.notes():
                note(line)


@contextmanager
def _sender(
    tally: "Tally", options: "ReadOptions", as_attacks: bool, *, follow: bool
) -> Iterator["Sender"]:
    from urlsift.service.core.settings import load_settings
    from urlsift.service.jobs.sender.sending import open_sender

    with (
        running_service() as client,
        open_sender(
            client,
            load_settings().data_dir,
            tally,
            options,
            as_attacks=as_attacks,
            wait_for_ever=follow,
            warn=note,
        ) as sender,
    ):
        yield sender
