"""How soon a person should look at a finding."""

from urlsift.service.core.settings import Severity
from urlsift.service.findings.finding import Finding

SEVERITIES: tuple[Severity, ...] = ("low", "medium", "high", "critical")

_OF_OUTCOME: dict[str, Severity] = {
    "sensitive file served": "critical",
    "possible breach": "critical",
    "server error": "high",
    "unusual response": "high",
    "unknown": "medium",
    "usual page": "medium",
    "refused": "low",
}
# A wrong password is refused by design, and a new routine hides attacks until someone refuses it.
_LEAST_OF_KIND: dict[str | None, Severity] = {"password-guessing": "medium", "new-routine": "high"}


def severity(finding: Finding) -> Severity:
    if not finding["suspicious"]:
        return "low"
    if finding["exploit"] and finding["outcome"] == "unknown":
        return "high"  # something answered at the path of a vulnerable product
    least = _LEAST_OF_KIND.get(finding["kind"], "low")
    return max(_OF_OUTCOME[finding["outcome"]], least, key=SEVERITIES.index)
