"""`urlsift story`: what one attacker did, from a running service."""

import json
from typing import Annotated
from urllib.parse import quote

import typer

from urlsift.service.cli.progress import write_lines
from urlsift.service.cli.remote import running_service

commands = typer.Typer()


@commands.command()
def story(
    client: Annotated[str, typer.Argument(help="An address or a subnet.", show_default=False)],
    day: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day.", show_default="newest")
    ] = None,
    days: Annotated[int, typer.Option(min=1, help="This many days with data, up to --day.")] = 7,
    as_json: Annotated[bool, typer.Option("--json", help="Print the API's answer.")] = False,
) -> None:
    """Show a client's findings in time order, with the bytes that it took."""
    from urlsift.service.core.settings import load_settings
    from urlsift.service.reports.terminal.story import story_lines

    with running_service() as service:
        answer = service.get(f"/clients/{quote(client, safe='')}/story", day=day, days=days)
    if as_json:
        print(json.dumps(answer))
    else:
        write_lines(story_lines(answer, load_settings().timezone))
