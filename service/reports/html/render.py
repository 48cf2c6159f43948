"""Fills in the template of a scan's report."""

from functools import partial

from urlsift.service.core.text import counted, size_text
from urlsift.service.core.times import local_minute
from urlsift.service.findings.explanation import explain
from urlsift.service.reports.html.document import render_document
from urlsift.service.reports.scan import ScanReport


def render_report(report: ScanReport) -> str:
    return render_document(
        "urlsift.service.reports.html",
        "report",
        report=report,
        summary=report.summary,
        entries=[(finding, explain(finding)) for finding in report.page.items],
        count="{:,}".format,
        counted=counted,
        size=size_text,
        moment=partial(local_minute, zone=report.zone),
    )
