"""`urlsift requests`: hunting in a running service's archive."""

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
    text: Annotated[str | None, typer.Option(help="Part of the URL, as sent or decoded.")] = None,
    user_agent: Annotated[str | None, typer.Option(help="Part of the user agent.")] = None,
    status: Annotated[list[str] | None, typer.Option(help="404 or 5xx. May be repeated.")] = None,
    method: Annotated[list[str] | None, typer.Option(help="Such as POST. May be repeated.")] = None,
    kind: Annotated[list[str] | None, typer.Option(help="Such as sqli. May be repeated.")] = None,
    exploit: Annotated[
        str | None, typer.Option(metavar="ID", help="A known exploit, even one added since.")
    ] = None,
    min_score: Annotated[float | None, typer.Option(min=0, max=1, help="Lowest score.")] = None,
    max_score: Annotated[float | None, typer.Option(min=0, max=1, help="Highest score.")] = None,
    min_bytes: Annotated[int | None, typer.Option(min=0, help="Smallest response.")] = None,
    max_bytes: Annotated[int | None, typer.Option(min=0, help="Largest response.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as 2030-01-31 or 2030-01-31T14:00.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Only before this.")] = None,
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
    newest: Annotated[bool, typer.Option("--newest", help="Start the table at the end.")] = False,
) -> None:
    """Search the archive: all that a client did, who asked for a path, or a day's scores."""
    filters: dict[str, object] = {"client": client, "path": path, "host": host, "text": text}
    filters |= {"user_agent": user_agent, "status": status, "method": method, "kind": kind}
    filters |= {"malicious": malicious, "min_score": min_score, "max_score": max_score}
    filters |= {"min_bytes": min_bytes, "max_bytes": max_bytes, "exploit": exploit}
    filters |= {"since": since, "until": until, "day": day, "days": days}
    with running_service() as service:
        if output_format is Format.TABLE:
            answer = service.get("/requests", k=top, order="newest" if newest else None, **filters)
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
        size = "-" if item["bytes"] is None else f"{item['bytes']:,}"
        answered = f"{status:>3} {size:>11}"
        print(f"{item['time'][:19]}Z  {who:<{width}}  {answered}  {scored}  {_request(item)}")
    span = (
        " to ".join(dict.fromkeys([days[0], days[-1]])) if days else "the archive has no such day"
    )
    note(f"{len(items):,} of {answer['total']:,} requests ({span}).")
    if len(clients := answer["clients"]) > 1:
        named = (f"{printable(c['client'])} ({c['requests']:,})" for c in clients[:CLIENTS_NAMED])
        note(f"{answer['client_total']:,} clients. The busiest: {', '.join(named)}.")


def _request(item: Mapping[str, Any]) -> str:
    """Return the request line, with its host, and with the header if the attack is there."""
    target, evidence = item["url"], item["evidence"]
    if item["host"] and target.startswith("/"):
        target = item["host"] + target
    if evidence and evidence["part"] in ("user_agent", "referer"):
        target += f"  [{evidence['part']}: {evidence['text']}]"
    return printable(f"{item['method'] or '-'} {target}")
