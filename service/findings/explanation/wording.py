"""What a finding is called, and why it was flagged. No sentence claims that an attack worked."""

from typing import NamedTuple

from typing_extensions import TypedDict

from urlsift.service.findings.explanation.highlight import HEADER_NAMES, highlight
from urlsift.service.findings.finding import Evidence, Finding, KnownExploit


class Kind(NamedTuple):
    name: str
    looks_like: str


KINDS = {
    "sqli": Kind("SQL injection", "SQL meant to change a database query"),
    "nosqli": Kind("NoSQL injection", "an operator meant to change a document database's query"),
    "xss": Kind("Cross-site scripting", "markup or script meant to run in a visitor's browser"),
    "xxe": Kind("XML external entity", "XML meant to make a parser read files or fetch URLs"),
    "traversal": Kind("Path traversal", "a way to read or include a file that is not on offer"),
    "command": Kind("Command injection", "a shell command meant to run on the server"),
    "code": Kind("Code injection", "program code meant to run on the server"),
    "template": Kind("Template injection", "an expression meant for a template engine to run"),
    "jndi": Kind("JNDI injection", "a lookup meant to make a Java program load remote code"),
    "ssrf": Kind("Request forgery", "an address meant to make the server call an internal host"),
    "crlf": Kind("Header injection", "line breaks meant to add headers to the response"),
    "probe": Kind("Probe", "a search for a file or tool that should not be public"),
    "exploit": Kind("Known exploit", "a known exploit"),
    "password-guessing": Kind("Password guessing", "many attempts to log in"),
    "path-guessing": Kind("Path guessing", "a search for paths that no page links to"),
    "id-walking": Kind("Id walking", "a walk through other people's records"),
    "new-script": Kind("New script in use", "a web shell"),
    "outsized-response": Kind("Outsized response", "data leaving in bulk"),
    "foreign-application": Kind("Foreign application", "a search for software to attack"),
    "new-routine": Kind("New routine", "an attack that the model has learned to accept"),
}

_OUTCOME_SENTENCES = {
    "sensitive file served": "The server answered with content, so check what the file holds.",
    "server error": "The server answered with an error, so the input may have reached the code.",
    "unusual response": "The answer is not one that harmless requests get there.",
    "usual page": "The answer looks like this path's usual page.",
    "refused": "The server refused it.",
}


class Explanation(TypedDict):
    """`before`, `payload` and `after` join to the decoded URL. All of it may be hostile text."""

    title: str
    reason: str
    before: str
    payload: str
    after: str


def explain(finding: Finding) -> Explanation:
    if finding["reason"] and finding["kind"] in KINDS:
        before, payload, after = highlight(finding["url"], None)
        name, reason = KINDS[finding["kind"]].name, finding["reason"]
        return Explanation(title=name, reason=reason, before=before, payload=payload, after=after)
    explanation = explain_request(
        finding["url"], finding["kind"], finding["evidence"], finding["unusual"], finding["exploit"]
    )
    title, reason = explanation["title"], explanation["reason"]
    if finding["type"] == "campaign":
        title = f"Campaign: {_kinds_in_brief(finding['kinds'] or [title])}"
        reason = (
            f"{_sender(finding)} {finding['count']:,} suspicious requests. "
            f"In this one, {reason[0].lower()}{reason[1:]}"
        )
    elif finding["type"] == "sweep":
        title = "Sweep"
        reason = (
            f"{_sender(finding)} {finding['count']:,} requests in search of scripts or backups."
        )
    elif finding["outcome"] == "sensitive file served":
        title, reason = "Exposed file", "This file should not be public."
    if finding["suspicious"] and (outcome := _OUTCOME_SENTENCES.get(finding["outcome"])):
        reason = f"{reason} {outcome}"
    explanation["title"], explanation["reason"] = title, reason
    return explanation


def explain_request(
    url: str,
    kind: str | None,
    evidence: Evidence | None,
    unusual: str | None,
    exploit: KnownExploit | None = None,
) -> Explanation:
    if exploit:
        name, weakness = exploit["name"], f" (CWE-{exploit['cwe']})" if exploit["cwe"] else ""
        title = name if name == exploit["id"] else f"{name} ({exploit['id']})"
        reason = f"The request matches {title}, a known exploit of {exploit['product']}{weakness}."
    elif kind and evidence:
        known = KINDS.get(kind, Kind(kind, f"the examples of {kind}"))
        title, reason = known.name, f"{_place_of(evidence)} looks like {known.looks_like}."
    else:
        title = "Unusual request" if unusual else "Not flagged"
        reason = "No part of it looks like an attack."
    if unusual:
        reason = f"{reason} It is unusual for this site: {unusual}."
    before, payload, after = highlight(url, evidence)
    return Explanation(title=title, reason=reason, before=before, payload=payload, after=after)


def _place_of(evidence: Evidence) -> str:
    part, name = evidence["part"], evidence["name"]
    if part in HEADER_NAMES:
        return f"The {HEADER_NAMES[part]} header"
    if part == "key":
        return "A parameter's name"
    if part == "value":
        return f"The value of `{name}`" if name else "A parameter's value"
    return f"The {part}"


def _sender(finding: Finding) -> str:
    """Where clients cannot be told apart, requests are grouped by their target instead."""
    return "One address sent" if finding["clients"] == 1 else "The same target got"


def _kinds_in_brief(kinds: list[str]) -> str:
    first = KINDS[kinds[0]].name if kinds[0] in KINDS else kinds[0]
    return f"{first} and {len(kinds) - 1} more" if len(kinds) > 1 else first
