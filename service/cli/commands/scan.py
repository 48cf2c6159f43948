"""`urlsift scan`: learn from some logs and list their top findings, with no server."""

from datetime import datetime
from enum import StrEnum
from functools import partial
from ipaddress import ip_network
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

import typer

from urlsift.service.cli.inputs import (
    AttackFiles,
    ExploitsFile,
    Files,
    LogFormat,
    Site,
    TrustedProxies,
)
from urlsift.service.cli.learning import (
    ExamplesOption,
    Preset,
    PresetOption,
    check_inputs,
    learn,
    read_known_attacks,
)
from urlsift.service.cli.progress import (
    explaining_compilation,
    note,
    reading,
    write_lines,
    write_result,
)
from urlsift.service.core.errors import UserError

if TYPE_CHECKING:
    from urlsift.service.reports.exports.blocklist import BlockFormat
    from urlsift.service.reports.scan import ScanReport

commands = typer.Typer()

DEFAULT_TOP, MAX_TOP = 20, 100_000
_filter = partial(typer.Option, rich_help_panel="Filters", show_default=False)


class Format(StrEnum):
    TABLE = "table"
    JSONL = "jsonl"
    CSV = "csv"
    HTML = "html"
    STORIES = "stories"
    ADDRESSES = "addresses"
    PLAIN = "plain"
    NGINX = "nginx"
    CROWDSEC = "crowdsec"


BLOCK_LISTS = (Format.ADDRESSES, Format.PLAIN, Format.NGINX, Format.CROWDSEC)


class Order(StrEnum):
    PRIORITY = "priority"
    SCORE = "score"
    NOVELTY = "novelty"


@commands.command()
@explaining_compilation()
def scan(
    files: Files,
    attacks: AttackFiles = None,
    top: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=MAX_TOP,
            help="How many findings to list.",
            show_default=f"{DEFAULT_TOP}, and all for a block list",
        ),
    ] = None,
    output_format: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.TABLE,
    by: Annotated[Order, typer.Option(help="Priority is by outcome, then score.")] = Order.PRIORITY,
    group: Annotated[bool, typer.Option(help="Group into findings, or list distinct URLs.")] = True,
    model: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Use this model instead of learning one.")
    ] = None,
    preset: PresetOption = Preset.DEFAULT,
    examples: ExamplesOption = None,
    exploits: ExploitsFile = None,
    ignore: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Hide what these ignore rules match.")
    ] = None,
    timezone: Annotated[
        str, typer.Option(envvar="URLSIFT_TIMEZONE", help="Where days begin and end.")
    ] = "UTC",
    log_format: LogFormat = None,
    trusted_proxies: TrustedProxies = None,
    site: Site = None,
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
    from urlsift.models.exploits import Catalogue
    from urlsift.service.core.times import time_zone
    from urlsift.service.findings.review.query import Query
    from urlsift.service.findings.rules import Rules, read_rules
    from urlsift.service.jobs.scanning import Scan, open_traffic
    from urlsift.service.logs import ReadOptions

    check_inputs(files, attacks)
    if missed and not attacks:
        raise UserError("--missed compares with known attacks: name them with --attacks")
    detector = Detector.load(model) if model else None
    zone, catalogue = time_zone(timezone), Catalogue.load(exploits)
    rules = read_rules(ignore) if ignore else Rules()
    query = Query(
        by.value,
        group,
        top or (MAX_TOP if output_format in BLOCK_LISTS else DEFAULT_TOP),
        kind=kind,
        outcome=outcome,
        host=host,
        client=client,
        text=text,
        suspicious=flagged or missed or None,
        rule_flagged=False if missed else None,
    )
    known_attacks = read_known_attacks(attacks)
    wanted = Scan(
        top or DEFAULT_TOP, zone, day.date() if day else None, known_attacks, catalogue, rules
    )
    options = ReadOptions(log_format, trusted_proxies, site, keep_apart=True)
    with open_traffic(files, options) as traffic:
        if detector is None:
            detector, _ = learn(files, traffic.read_and_keep, known_attacks, preset, examples)
        report = wanted.report(
            traffic,
            detector,
            query,
            lambda verb: reading(verb, files, notes=traffic.is_unread),
            model_name=model.name if model else None,
            with_stories=output_format in (Format.STORIES, Format.HTML),
        )
    if output_format is Format.TABLE:
        _print_table(report)
    else:
        _export(output_format, report, trusted_proxies or [])


def _print_table(report: "ScanReport") -> None:
    from urlsift.service.reports.terminal.scan_table import finding_lines, summary_lines

    write_lines([*summary_lines(report), "", *finding_lines(report)])


def _export(form: Format, report: "ScanReport", proxies: list[str]) -> None:
    from urlsift.service.findings.blocklist import block_list
    from urlsift.service.reports.exports.blocklist import encode_blocks
    from urlsift.service.reports.exports.findings import findings_csv, findings_jsonl
    from urlsift.service.reports.html import render_report
    from urlsift.service.reports.terminal.scan_table import summary_lines
    from urlsift.service.reports.terminal.story import story_lines

    for line in summary_lines(report):
        note(line.plain)
    if form is Format.STORIES:
        for story in report.stories:
            write_lines(["", *story_lines(story, report.zone)])
    elif form is Format.JSONL:
        write_result(findings_jsonl(report.page.items))
    elif form is Format.CSV:
        write_result(findings_csv(report.page.items))
    elif form is Format.HTML:
        write_result(render_report(report).encode())
    else:
        networks = [ip_network(proxy, strict=False) for proxy in proxies]
        blocks = block_list([report.review], report.query, proxies=networks)
        write_result(encode_blocks(blocks, cast("BlockFormat", form.value)))
