"""A scan's summary and findings, laid out for a terminal."""

from collections.abc import Iterator, Sequence

from rich.text import Text

from urlsift.service.core.text import counted, printable, score_text, size_text
from urlsift.service.core.times import local_minute
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.outcomes import NOTABLE_OUTCOMES
from urlsift.service.reports.scan import ScanReport

_FINDING_ROW = "{:>3}  {:<5}  {:<21}  {:<19}  {:>7}  {:>7}  {}"
_INDENT = " " * 5
_MAX_URL_CHARACTERS = 300
_CLIENTS_NAMED = 3


def summary_lines(report: ScanReport) -> Iterator[Text]:
    summary = report.summary
    read = f"Read {counted(summary['lines'], 'line')}"
    if summary["skipped"]:
        read += f" ({summary['skipped']:,} skipped)"
    if summary["first_seen"] and summary["last_seen"]:
        first, last = _day(summary["first_seen"], report), _day(summary["last_seen"], report)
        read += f", from {first} to {last}"
    yield Text(f"{read}.")

    scanners = f"{counted(summary['campaigns'], 'campaign')}, {counted(summary['sweeps'], 'sweep')}"
    refused = f"{summary['refused']:,} of them refused"
    figures = [
        ("Sensitive files served", summary["sensitive_files"], "", "bold red"),
        ("Possible breaches", summary["breaches"], "", "bold red"),
        ("Attacks with a notable outcome", summary["notable"], "", "bold yellow"),
        ("Scanners", summary["campaigns"] + summary["sweeps"], scanners, ""),
        ("Hostile behaviour", summary["behaviours"], "", ""),
        ("Requests flagged", summary["flagged"], refused, ""),
    ]
    for label, number, detail, style in figures:
        line = f"  {label:<31}{number:>9,}" + (f"  ({detail})" if detail and number else "")
        yield Text(line, style if number else "")
    for routine in report.routines:
        yield Text(f"Not flagged: {printable(routine)}")
    if summary["ignored"]:
        yield Text(f"Ignore rules hide {counted(summary['ignored'], 'suspicious request')}.")
    if summary["proxies"]:
        yield Text(
            f"Warning: the clients look like a proxy's addresses ({_some(summary['proxies'])}), "
            "so scanners cannot be told apart. Log the visitor's address, or log X-Forwarded-For "
            "and pass --trusted-proxy.",
            "yellow",
        )


def finding_lines(report: ScanReport) -> Iterator[Text]:
    if not (findings := report.page.items):
        yield Text("No finding matches.")
        return
    headings = ("#", "SCORE", "OUTCOME", "KIND", "COUNT", "CLIENTS", "LAST SEEN")
    yield Text(_FINDING_ROW.format(*headings), "bold")
    for rank, finding in enumerate(findings, 1):
        row = _FINDING_ROW.format(
            rank,
            score_text(finding["score"]),
            finding["outcome"],
            _what(finding),
            f"{finding['count']:,}",
            f"{finding['clients']:,}" if finding["clients"] else "-",
            _day(finding["last_seen"], report),
        )
        yield Text(row, style_of(finding))
        yield Text(_INDENT + request_line(finding))
        for detail in _details(finding):
            yield Text(_INDENT + printable(detail), "dim")
    yield Text()
    yield Text(printable(report.scope))


def _day(time: str | None, report: ScanReport) -> str:
    return local_minute(time, report.zone).split()[0] if time else "-"


def _what(finding: Finding) -> str:
    if finding["type"] == "campaign":
        return f"{finding['kind']} campaign"
    return "sweep" if finding["type"] == "sweep" else finding["kind"] or "not flagged"


def style_of(finding: Finding) -> str:
    if not finding["suspicious"]:
        return "dim"
    return "bold red" if finding["outcome"] in NOTABLE_OUTCOMES else "bold"


def request_line(finding: Finding) -> str:
    url = finding["url"]
    if finding["host"] and url.startswith("/"):
        url = finding["host"] + url
    shown = printable(url[:_MAX_URL_CHARACTERS]) + "..." * (len(url) > _MAX_URL_CHARACTERS)
    answer = [finding["status"], finding["method"] and printable(finding["method"]), shown]
    size = "" if finding["bytes"] is None else f"  ({size_text(finding['bytes'])})"
    return " ".join(str(word) for word in answer if word) + size


def _details(finding: Finding) -> Iterator[str]:
    if finding["reason"]:
        yield finding["reason"]
    if exploit := finding["exploit"]:
        product = "" if exploit["product"] in exploit["name"] else f", for {exploit['product']}"
        yield f"{exploit['name']} ({exploit['id']}){product}"
    evidence = finding["evidence"]
    if evidence and not (evidence["part"] == "path" and evidence["text"] in finding["url"]):
        place = evidence["name"] if evidence["part"] == "value" else None
        yield f"{place or evidence['part']}: {evidence['text']}"
    if finding["unusual"] and not finding["suspicious"]:
        yield finding["unusual"]
    if finding["suspicious"] and finding["client_samples"]:
        yield f"from {_some(finding['client_samples'], finding['clients'])}"


def _some(clients: Sequence[str], total: int = 0) -> str:
    others = max(total, len(clients)) - _CLIENTS_NAMED
    return printable(", ".join(clients[:_CLIENTS_NAMED])) + f" and {others:,} more" * (others > 0)
