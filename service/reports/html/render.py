"""Fills in the template of a scan's report."""

from collections.abc import Sequence

from urlsift.service.findings.explanation import explain
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.review.summary import ScanSummary
from urlsift.service.reports.html.document import render_document


def render_report(findings: Sequence[Finding], summary: ScanSummary) -> str:
    return render_document(
        "urlsift.service.reports.html",
        "report",
        entries=[(finding, explain(finding)) for finding in findings],
        summary=summary,
        count="{:,}".format,
        moment=_moment,
    )


def _moment(iso_time: str) -> str:
    return iso_time[: len("2030-01-31T14:05")].replace("T", " ")
