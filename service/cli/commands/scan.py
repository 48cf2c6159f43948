"""`urlsift scan`: learn from some logs and list their top findings, with no server."""

import sys
from datetime import datetime
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from urlsift.service.cli.inputs import AttackFiles, Files, LogFormat, TrustedProxies
from urlsift.service.cli.learning import (
    ExamplesOption,
    Preset,
    PresetOption,
    check_inputs,
    learn,
    read_known_attacks,
)
from urlsift.service.cli.progress import explaining_compilation, note, reading, write_result
from urlsift.service.core.errors import UserError

if TYPE_CHECKING:
    from urlsift.service.findings.review.query import Query
    from urlsift.service.findings.review.review import Review
    from urlsift.service.findings.review.summary import ScanSummary

commands = typer.Typer()

MAX_TOP = 100_000
_filter = partial(typer.Option, rich_help_panel="Filters", show_default=False)


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    HTML = "html"
    ADDRESSES = "addresses"


class Order(StrEnum):
    PRIORITY = "priority"
    SCORE = "score"
    NOVELTY = "novelty"


@commands.command()
@explaining_compilation()
def scan(
    files: Files,
    attacks: AttackFiles = None,
    top: Annotated[int, typer.Option(min=1, max=MAX_TOP, help="How many findings to list.")] = 20,
    output_format: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.TABLE,
    by: Annotated[Order, typer.Option(help="Priority is by outcome, then score.")] = Order.PRIORITY,
    group: Annotated[bool, typer.Option(help="Group into findings, or list distinct URLs.")] = True,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this model instead of learning one.")
    ] = None,
    preset: PresetOption = Preset.DEFAULT,
    examples: ExamplesOption = None,
    timezone: Annotated[
        str, typer.Option(envvar="URLSIFT_TIMEZONE", help="Where days begin and end.")
    ] = "UTC",
    log_format: LogFormat = None,
    trusted_proxies: TrustedProxies = None,
    flagged: Annotated[bool, _filter("--flagged", help="Only suspicious findings.")] = False,
    missed: Annotated[bool, _filter("--missed", help="Only what --attacks does not hold.")] = False,
    day: Annotated[datetime | None, _filter(formats=["%Y-%m-%d"], help="Only this day.")] = None,
    kind: Annotated[list[str] | None, _filter(help="Such as sqli. May be repeated.")] = None,
    outcome: Annotated[list[str] | None, _filter(help="Such as refused. May be repeated.")] = None,
    host: Annotated[str | None, _filter(help="Only requests to this host.")] = None,
    client: Annotated[str | None, _filter(help="An address or a subnet.")] = None,
    text: Annotated[str | None, _filter(help="Text in the URL or the evidence.")] = None,
) -> None:
    """Learn from these logs and list their top findings. Needs no server."""
    from urlsift.models import Detector
    from urlsift.service.core.times import time_zone
    from urlsift.service.findings.review.query import Query
    from urlsift.service.jobs.scanning import Scan, open_traffic
    from urlsift.service.logs import ReadOptions

    check_inputs(files, attacks)
    if missed and not attacks:
        raise UserError("--missed compares with known attacks: name them with --attacks")
    detector, learned = Detector.load(model) if model else None, None
    zone = time_zone(timezone)
    query = Query(
        by.value,
        group,
        top,
        kind=kind,
        outcome=outcome,
        host=host,
        client=client,
        text=text,
        suspicious=flagged or missed or None,
        rule_flagged=False if missed else None,
    )
    known_attacks = read_known_attacks(attacks)
    wanted = Scan(top, zone, day.date() if day else None, known_attacks)
    with open_traffic(files, ReadOptions(log_format, trusted_proxies)) as traffic:
        if detector is None:
            detector, learned = learn(files, traffic.read_and_keep, known_attacks, preset, examples)
        with reading("Scoring", files, notes=not learned) as tally:
            review, overview = wanted.run(
                detector, traffic.read(tally), model.name if model else None
            )
    skipped = (learned or tally).skipped
    summary = overview.summary(review, [*map(str, files)], tally.requests + skipped, skipped)
    _print(output_format, review, query, summary)


def _print(output_format: Format, review: "Review", query: "Query", summary: "ScanSummary") -> None:
    from rich.console import Console

    from urlsift.service.reports.exports.findings import (
        client_addresses,
        findings_csv,
        findings_jsonl,
    )
    from urlsift.service.reports.html import render_report
    from urlsift.service.reports.terminal.scan_table import finding_lines, summary_lines

    findings = review.select(query).items
    if output_format is Format.TABLE:
        console = Console(soft_wrap=True)
        with console.capture() as table:
            console.print(*summary_lines(summary), "", *finding_lines(findings), sep="\n")
        write_result(table.get().encode(sys.stdout.encoding, "backslashreplace"))
        return
    for line in summary_lines(summary):
        note(line.plain)
    writers = {
        Format.JSONL: lambda: findings_jsonl(findings),
        Format.CSV: lambda: findings_csv(findings),
        Format.HTML: lambda: render_report(findings, summary).encode(),
        Format.ADDRESSES: lambda: client_addresses(review.clients(query)),
    }
    write_result(writers[output_format]())
