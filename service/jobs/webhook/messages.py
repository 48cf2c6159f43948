"""The body of an alert, for a program or for Slack. Findings arrive here already masked."""

import html

from urlsift.service.core.text import printable, score_text
from urlsift.service.findings.explanation import explain
from urlsift.service.findings.finding import Finding

MAX_SLACK_CHARACTERS = 3000  # Slack refuses a longer section
_SHOWN_CONTEXT = 200  # characters of the URL on either side of the payload


def json_message(finding: Finding) -> dict[str, object]:
    explanation = explain(finding)
    return {
        "event": "finding",
        "title": explanation["title"],
        "reason": explanation["reason"],
        "finding": finding,
    }


def slack_message(finding: Finding) -> dict[str, object]:
    """Plain text only, so that a payload cannot mention a channel, pose as a link or be fetched."""
    explanation = explain(finding)
    before, after = explanation["before"], explanation["after"]
    if len(before) > 2 * _SHOWN_CONTEXT:
        before = f"{before[:_SHOWN_CONTEXT]}…{before[-_SHOWN_CONTEXT:]}"
    lines = [
        f"urlsift: {explanation['title']} ({finding['outcome']})",
        _facts(finding),
        explanation["reason"],
        before + explanation["payload"] + after[:_SHOWN_CONTEXT],
    ]
    text = "\n".join(map(_inert, lines))[:MAX_SLACK_CHARACTERS]
    return {
        "text": _inert(lines[0]),  # for notifications, and holding nothing that a client sent
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}}
        ],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def _facts(finding: Finding) -> str:
    clients = ", ".join(finding["client_samples"])
    if more := finding["clients"] - len(finding["client_samples"]):
        clients += f" and {more:,} more"
    facts = {
        "Finding": finding["id"],
        "Host": finding["host"],
        "Status": finding["status"],
        "Score": score_text(finding["score"]),
        "Requests": f"{finding['count']:,}",
        "Clients": clients,
    }
    return " · ".join(f"{name} {value}" for name, value in facts.items() if value)


def _inert(line: str) -> str:
    return html.escape(printable(line), quote=False).replace("://", "[:]//")
