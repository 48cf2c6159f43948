"""A finding in plain words, with its payload marked: once, for the page, reports and alerts."""

from urlsift.service.findings.explanation.wording import (
    KINDS,
    Explanation,
    explain,
    explain_request,
)

__all__ = ["KINDS", "Explanation", "explain", "explain_request"]
