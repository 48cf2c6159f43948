"""Fills in the report's template."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files

import jinja2

from urlsift.service.explanation import explain
from urlsift.service.findings import Finding
from urlsift.service.findings.summary import ScanSummary
from urlsift.service.output.text import printable


def render_report(findings: Sequence[Finding], summary: ScanSummary) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("urlsift.service.report", "."),
        autoescape=True,
        finalize=_shown,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(count="{:,}".format, moment=_moment)
    styles = _styles()
    return environment.get_template("report.html").render(
        entries=[(finding, explain(finding)) for finding in findings],
        summary=summary,
        styles=styles,
        styles_hash=base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode(),
    )


def _shown(value: object) -> object:
    """Spell out hidden characters in everything that the template prints, unless it is `safe`."""
    return printable(value) if type(value) is str else value


def _styles() -> str:
    theme = files("urlsift.service.page") / "static" / "css" / "theme.css"
    layout = files("urlsift.service.report") / "report.css"
    return theme.read_text("utf-8") + layout.read_text("utf-8")


def _moment(iso_time: str) -> str:
    return iso_time[: len("2030-01-31T14:05")].replace("T", " ")
