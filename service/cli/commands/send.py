"""`urlsift send`: feed a running service from files."""

import math
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urlsift.service.cli.inputs import Files, LogFormat
from urlsift.service.cli.progress import note, reading
from urlsift.service.cli.remote import running_service
from urlsift.service.core.errors import UserError

if TYPE_CHECKING:
    from urlsift.service.jobs.sender.destination import Receipts
    from urlsift.service.jobs.sender.sending import Sender
    from urlsift.service.logs import Tally

PATIENCE_SECONDS = 300  # How long a single run waits for a service that has stopped answering.
REPORT_SECONDS = 600  # How often a follower tells of lines that it skipped.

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
) -> None:
    """Send logs to the running service. A log goes on from where it was last sent."""
    from urlsift.service.logs.formats.recognition import named_format
    from urlsift.service.logs.text.blocks import STANDARD_INPUT

    if log_format:
        named_format(log_format)
    if follow and again:
        raise UserError("--again and --follow do not go together: send the files again first")
    if follow and STANDARD_INPUT in files and len(files) > 1:
        raise UserError("follow either standard input or files")
    if follow:
        _follow(files, log_format, as_attacks)
    else:
        _send_once(files, log_format, as_attacks, again)


def _send_once(files: list[Path], log_format: str | None, as_attacks: bool, again: bool) -> None:
    from urlsift.service.logs.reader import nothing_read

    with (
        reading("Sending", files) as tally,
        _sender(tally, log_format, as_attacks, follow=False) as sender,
    ):
        for path in files:
            # The service itself tells an attack that it has from one that was removed.
            sender.send_once(path, again=again or as_attacks)
        if not tally.requests and not sender.resumed_files:
            raise nothing_read(files, tally)
    print(_summary(sender.destination.receipts, as_attacks))
    if sender.resumed_files:
        note("Left out the lines that had been sent before; --again sends them once more.")


def _follow(files: Sequence[Path], log_format: str | None, as_attacks: bool) -> None:
    from urlsift.service.logs import Tally
    from urlsift.service.logs.text.blocks import STANDARD_INPUT

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    tally = Tally()
    with suppress(KeyboardInterrupt), _sender(tally, log_format, as_attacks, follow=True) as sender:
        try:
            if STANDARD_INPUT in files:
                sender.send_whole(STANDARD_INPUT)
            else:
                _poll_for_ever(files, sender)
        finally:
            print(_summary(sender.destination.receipts, as_attacks))
            for line in tally.notes():
                note(line)


def _poll_for_ever(files: Sequence[Path], sender: "Sender") -> None:
    from urlsift.service.jobs.sender.following import POLL_SECONDS, Follower

    reported: list[str] = []
    report_at = time.monotonic()
    with Follower(files, sender, note) as follower:
        note(f"Following {', '.join(map(str, files))}. Stop with Ctrl+C.")
        while True:
            follower.poll()
            if time.monotonic() >= report_at and sender.tally.notes() != reported:
                reported, report_at = sender.tally.notes(), time.monotonic() + REPORT_SECONDS
                note("\n".join(reported))
            time.sleep(POLL_SECONDS)


@contextmanager
def _sender(
    tally: "Tally", log_format: str | None, as_attacks: bool, *, follow: bool
) -> Iterator["Sender"]:
    from urlsift.service.core.settings import load_settings
    from urlsift.service.jobs.sender.destination import Destination
    from urlsift.service.jobs.sender.ledger import open_ledger
    from urlsift.service.jobs.sender.sending import Sender

    patience = math.inf if follow else PATIENCE_SECONDS
    with running_service() as client:
        destination = Destination(
            client, tally, as_attacks=as_attacks, patience_seconds=patience, warn=note
        )
        ledger_file = load_settings().data_dir / "sent" / f"{destination.identify(wait=follow)}.db"
        with open_ledger(ledger_file) as ledger:
            yield Sender(destination, ledger, tally, log_format)


def _summary(receipts: "Receipts", as_attacks: bool) -> str:
    if not as_attacks:
        return f"Requests sent: {receipts.accepted:,}. Flagged: {receipts.malicious:,}."
    dropped = f" Dropped as too long or inside a secret: {receipts.dropped:,}."
    return (
        f"Known attacks added: {receipts.accepted:,}. Known already: {receipts.known:,}."
        + dropped * bool(receipts.dropped)
    )
