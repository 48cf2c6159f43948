"""How soon a person should look at a finding."""

from urlsift.service.core.settings import Severity
from urlsift.service.findings.finding import Finding

SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")

_OF_OUTCOME: dict[str, Severity] = {
    "sensitive file served": "critical",
    "server error": "high",
    "unusual response": "high",
    "unknown": "medium",
    "usual page": "medium",
    "refused": "low",
}


def severity(finding: Finding) -> Severity:
    return _OF_OUTCOME[finding["outcome"]] if finding["suspicious"] else "low"
