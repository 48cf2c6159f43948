"""`urlsift attacks`. They are added with `urlsift send --as-attacks`."""

from typing import Annotated
from urllib.parse import quote

import typer

from urlsift.service.cli.progress import note
from urlsift.service.cli.remote import running_service
from urlsift.service.core.errors import UserError
from urlsift.service.core.text import printable

PAGE_SIZE = 1000

commands = typer.Typer()
attacks = typer.Typer()
commands.add_typer(attacks, name="attacks")


@attacks.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    """List and remove known attacks. `send --as-attacks` adds them."""
    if context.invoked_subcommand is None:
        list_attacks()


@attacks.command("list")
def list_attacks(
    text: Annotated[str | None, typer.Option(help="Only URLs that contain this.")] = None,
    top: Annotated[int, typer.Option(min=1, help="How many to show.")] = 100,
) -> None:
    """Show each one's id, day, reporter and URL, newest first."""
    shown, total = 0, top
    with running_service() as service:
        while shown < min(top, total):
            page = service.get("/attacks", k=min(PAGE_SIZE, top - shown), offset=shown, text=text)
            for item in page["items"]:
                print(item["id"], item["at"][:10], item["by"], printable(item["url"]), sep="  ")
            shown, total = shown + len(page["items"]), page["total"]
    note(f"Showing {shown:,} of {total:,}.")


@attacks.command()
def remove(
    ids: Annotated[
        list[str] | None, typer.Argument(help="As `urlsift attacks` shows them.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove them all.")] = False,
) -> None:
    """Forget known attacks. The model unlearns them at the next training."""
    if bool(ids) == everything:
        raise UserError("give the ids to remove, or else --all")
    with running_service() as service:
        if everything:
            removed = service.delete("/attacks", all="true")["removed"]
            note(f"Removed all {removed:,}.")
        for attack_id in ids or []:
            service.delete(f"/attacks/{quote(attack_id, safe='', errors='replace')}")
            note(f"Removed {attack_id}.")
