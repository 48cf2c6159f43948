"""`urlsift tokens` and `urlsift login`."""

from typing import Annotated

import typer

from urlsift.service.cli.progress import note
from urlsift.service.cli.remote import running_service
from urlsift.service.core.errors import UserError
from urlsift.service.core.roles import Role

commands = typer.Typer()
tokens = typer.Typer()
commands.add_typer(tokens, name="tokens")

Name = Annotated[str, typer.Argument(help="Who or what uses the token.")]


@tokens.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    """List, create and revoke access tokens."""
    if context.invoked_subcommand is None:
        list_tokens()


@tokens.command("list")
def list_tokens() -> None:
    """Show each token's name, role and day of creation."""
    with running_service() as service:
        items = service.get("/tokens")["items"]
    width = max(len(item["name"]) for item in items)
    for item in items:
        print(
            f"{item['name']:<{width}}  {item['role']:<7}  {(item['created'] or '')[:10]}".rstrip()
        )


@tokens.command()
def create(
    name: Name,
    role: Annotated[
        Role,
        typer.Option(
            case_sensitive=False,
            help="ingest sends traffic, analyst also reviews it, and admin does everything.",
        ),
    ] = Role.INGEST,
) -> None:
    """Make a token and print it. Only its hash is kept."""
    with running_service() as service:
        issued = service.post("/tokens", {"name": name, "role": role})
    note(f"Made the {role} token {name}. It is shown only this once:")
    print(issued["token"])


@tokens.command()
def revoke(name: Name) -> None:
    """Revoke a token, and end the page's sessions that it opened."""
    with running_service() as service:
        if name not in [item["name"] for item in service.get("/tokens")["items"]]:
            raise UserError(f"no token is named {name!r}; `urlsift tokens` lists them")
        service.delete(f"/tokens/{name}")
    note(f"Revoked {name}.")


@commands.command()
def login() -> None:
    """Print a link that logs a browser in to the page, once."""
    with running_service() as service:
        print(f"{service.url}/#token={service.post('/session/code')['code']}")
