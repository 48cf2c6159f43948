"""`urlsift feed`: new and changed findings as JSON Lines, for a SIEM."""

from pathlib import Path
from typing import Annotated

import typer

from urlsift.service.cli.progress import note, write_result
from urlsift.service.cli.remote import running_service

commands = typer.Typer()


@commands.command()
def feed(
    cursor_file: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keeps the place between runs.", show_default="start"),
    ] = None,
    follow: Annotated[bool, typer.Option("--follow", help="Keep waiting for more.")] = False,
    ecs: Annotated[bool, typer.Option("--ecs", help="In the Elastic Common Schema.")] = False,
) -> None:
    """Print each new or changed finding once, as JSON Lines."""
    from urlsift.service.jobs.feed_reader import read_feed

    with running_service() as service:
        for lines in read_feed(service, cursor_file, ecs=ecs, follow=follow, warn=note):
            write_result(lines)
