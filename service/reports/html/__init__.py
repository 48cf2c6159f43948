"""The findings of a scan as one HTML file that needs no script and no network."""

from urlsift.service.reports.html.render import render_report

__all__ = ["render_report"]
