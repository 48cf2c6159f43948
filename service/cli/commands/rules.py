"""`urlsift rules`: the running service's ignore rules."""

from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from urlsift.service.cli.progress import note, write_result
from urlsift.service.cli.remote import running_service
from urlsift.service.core.errors import UserError
from urlsift.service.core.text import counted, printable

MAX_DAYS = 3650
CONDITIONS = ("host", "path", "parameter", "kind", "client")

commands = typer.Typer()
rules = typer.Typer()
commands.add_typer(rules, name="rules")


@rules.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context) -> None:
    """List, add and remove ignore rules."""
    if context.invoked_subcommand is None:
        list_rules()


@rules.command("list")
def list_rules() -> None:
    """Show each rule with its hits, newest first."""
    with running_service() as service:
        items = service.get("/rules")["items"]
    for rule in items:
        conditions = " ".join(f"{name}={rule[name]}" for name in CONDITIONS if rule[name])
        print(printable(f"{rule['id']}  {conditions}"))
        print(printable(f"    {rule['reason']} ({'; '.join(_facts(rule))})"))
    note(f"{counted(len(items), 'rule')}.")


@rules.command()
def add(
    reason: Annotated[str | None, typer.Option(help="Why, for whoever reads it later.")] = None,
    host: Annotated[str | None, typer.Option(help="A name, or *.example.com.")] = None,
    path: Annotated[str | None, typer.Option(help="Such as /health, /api/* or *.php.")] = None,
    parameter: Annotated[str | None, typer.Option(help="A name, User-Agent or Referer.")] = None,
    kind: Annotated[str | None, typer.Option(help="Such as sqli.")] = None,
    client: Annotated[str | None, typer.Option(help="An address or a subnet.")] = None,
    days: Annotated[
        int | None, typer.Option(min=1, max=MAX_DAYS, help="Expire after this many days.")
    ] = None,
    preview: Annotated[
        bool, typer.Option("--preview", help="Only show what it would hide.")
    ] = False,
) -> None:
    """Ignore the requests that meet all of the given conditions, and print the rule's id."""
    conditions = dict(zip(CONDITIONS, (host, path, parameter, kind, client), strict=True))
    if not any(conditions.values()):
        raise UserError(f"give at least one of --{', --'.join(CONDITIONS)}")
    if not (reason or preview):
        raise UserError("say why with --reason, or only try the rule with --preview")
    with running_service() as service:
        tried = service.post("/rules/preview", conditions)
        if preview:
            for item in tried["items"]:
                hidden = f"{item['hidden']:,} of {item['count']:,}"
                print(item["day"], item["outcome"], hidden, printable(item["url"]), sep="  ")
        else:
            expires = (datetime.now(UTC) + timedelta(days)).isoformat() if days else None
            print(service.post("/rules", conditions | {"reason": reason, "expires": expires})["id"])
    requests, findings = (counted(tried[f"{noun}s"], noun) for noun in ("request", "finding"))
    span = counted(len(tried["days"]), "day")
    note(
        f"It {'would hide' if preview else 'hides'} {requests} in {findings} of the newest {span}."
    )


@rules.command()
def remove(
    ids: Annotated[list[str], typer.Argument(help="As `urlsift rules` shows them.")],
) -> None:
    """Remove rules. What they hid is listed again."""
    with running_service() as service:
        for rule_id in ids:
            service.delete(f"/rules/{quote(rule_id, safe='', errors='replace')}")
            note(f"Removed {rule_id}.")


@rules.command()
def export() -> None:
    """Print the rules as a file for `scan --ignore` and `rules import`."""
    from urlsift.service.findings.rules import NewRule, rules_text

    with running_service() as service:
        items = service.get("/rules")["items"]
    oldest_first = (NewRule.model_validate(item, extra="ignore") for item in reversed(items))
    write_result(rules_text(oldest_first).encode())


@rules.command("import")
def import_rules(file: Annotated[Path, typer.Argument(help="As `rules export` writes.")]) -> None:
    """Add a file's rules, but for those that have expired or are there already."""
    from urlsift.service.findings.rules import NewRule, read_rules
    from urlsift.service.jobs.client import ServiceError

    wanted, added = read_rules(file).items, 0
    with running_service() as service:
        for rule in (rule for rule in wanted if not rule.has_expired()):
            try:
                service.post(
                    "/rules", rule.model_dump(mode="json", include={*NewRule.model_fields})
                )
            except ServiceError as error:
                if error.status != HTTPStatus.CONFLICT:
                    raise
            else:
                added += 1
    note(f"Added {counted(added, 'rule')}. Expired or there already: {len(wanted) - added:,}.")


def _facts(rule: dict[str, Any]) -> list[str]:
    facts = [f"{rule['by']}, {rule['at'][:10]}", counted(rule["hits"], "hit")]
    if rule["last_hit"]:
        facts.append(f"last {rule['last_hit'][:19]}Z")
    if rule["expires"]:
        facts.append(f"{'expired' if rule['expired'] else 'expires'} {rule['expires'][:19]}Z")
    return facts
