"""`urlsift requests`: follow-up in a running service's archive."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer

from urlsift.service.cli.commands.score import Format
from urlsift.service.cli.progress import note, write_result
from urlsift.service.cli.remote import running_service
from urlsift.service.core.text import printable, score_text

commands = typer.Typer()

CLIENTS_NAMED = 10


@commands.command()
def requests(
    client: Annotated[str | None, typer.Option(help="An address or a subnet.")] = None,
    path: Annotated[str | None, typer.Option(help="A path, such as /.env.")] = None,
    host: Annotated[str | None, typer.Option(help="One of your sites.")] = None,
    text: Annotated[str | None, typer.Option(help="Part of the URL.")] = None,
    malicious: Annotated[
        bool | None, typer.Option("--malicious/--harmless", help="Only those scored so.")
    ] = None,
    day: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="Only this day.", show_default="all")
    ] = None,
    days: Annotated[
        int | None, typer.Option(min=1, help="This many days with data, up to --day.")
    ] = None,
    output_format: Annotated[
        Format,
        typer.Option("--format", case_sensitive=False, help="jsonl and csv stream every match."),
    ] = Format.TABLE,
    top: Annotated[int, typer.Option(min=1, max=10_000, help="Rows in the table.")] = 100,
) -> None:
    """Search the archive: all that a client did, who asked for a path, or a day's scores."""
    filters: dict[str, object] = {"client": client, "path": path, "host": host, "text": text}
    filters |= {"malicious": malicious, "day": day, "days": days}
    with running_service() as service:
        if output_format is Format.TABLE:
            answer = service.get("/requests", k=top, **filters)
            _show(answer)
            lag = answer["lag"]["requests"]
        else:
            lag = service.get("/scores/days", limit=1)["lag"]["requests"]
            with service.stream("/requests/export", format=output_format.value, **filters) as rows:
                for piece in rows:
                    write_result(piece)
    if lag:
        note(f"{lag:,} recorded requests are not in the archive yet.")


def _show(answer: Mapping[str, Any]) -> None:
    items, days = answer["items"], answer["days"]
    width = max((len(printable(item["client"] or "-")) for item in items), default=0)
    for item in items:
        who, status = printable(item["client"] or "-"), item["status"] or "-"
        scored = f"{score_text(item['score'])}  {item['kind'] or '-':<9}"
        request = printable(f"{item['method'] or '-'} {item['url']}")
        print(f"{item['time'][:19]}Z  {who:<{width}}  {status:>3}  {scored}  {request}")
    span = " to ".join(dict.fromkeys([days[0], days[-1]])) if days else "the archive is empty"
    note(f"{len(items):,} of {answer['total']:,} requests ({span}).")
    if len(clients := answer["clients"]) > 1:
        named = (f"{printable(c['client'])} ({c['requests']:,})" for c in clients[:CLIENTS_NAMED])
        note(f"Busiest clients: {', '.join(named)}.")
