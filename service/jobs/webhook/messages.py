"""The body of an alert, for a program or a chat. Findings arrive here already masked."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass

from urlsift.service.core.settings import AlertFormat
from urlsift.service.core.text import printable, score_text
from urlsift.service.findings.explanation import explain
from urlsift.service.findings.finding import Finding
from urlsift.service.findings.severity import severity

MAX_CHAT_CHARACTERS = 3000  # Slack refuses a longer section
_MAX_LINE_CHARACTERS = 600
_SHOWN_CONTEXT = 200  # characters of the URL on either side of the payload


@dataclass(frozen=True)
class Alert:
    finding: Finding
    link: str
    is_test: bool = False


def json_message(alert: Alert) -> dict[str, object]:
    explanation = explain(alert.finding)
    return {
        "event": "test" if alert.is_test else "finding",
        "severity": severity(alert.finding),
        "title": explanation["title"],
        "reason": explanation["reason"],
        "link": alert.link,
        "finding": alert.finding,
    }


def slack_message(alert: Alert) -> dict[str, object]:
    """What a client sent is plain text, so it cannot mention anyone or become a link."""
    heading, details = _for_slack(_heading(alert)), _for_slack(_details(alert.finding))
    link = f"<{_for_slack(alert.link)}|Open the finding>"
    text = f"{heading}\n{details}"[:MAX_CHAT_CHARACTERS]
    return {
        # For notifications, and for the chats that take Slack's messages but show no blocks.
        "text": f"{heading} {link}\n{_fenced(details[:MAX_CHAT_CHARACTERS])}",
        "blocks": [
            {"type": "section", "text": {"type": "plain_text", "text": text, "emoji": False}},
            {"type": "context", "elements": [{"type": "mrkdwn", "text": link, "verbatim": True}]},
        ],
        "mrkdwn": False,
        "unfurl_links": False,
        "unfurl_media": False,
    }


def mattermost_message(alert: Alert) -> dict[str, object]:
    """Mattermost always reads Markdown, and looks for mentions and links everywhere but in code."""
    details = _fenced(_details(alert.finding)[:MAX_CHAT_CHARACTERS])
    return {"text": f"**{_heading(alert)}** [Open the finding]({alert.link})\n{details}"}


MESSAGES: dict[AlertFormat, Callable[[Alert], dict[str, object]]] = {
    "json": json_message,
    "slack": slack_message,
    "mattermost": mattermost_message,
}


def _heading(alert: Alert) -> str:
    """Return a line that holds nothing that a client sent."""
    finding, sender = alert.finding, "urlsift test" if alert.is_test else "urlsift"
    title = printable(explain(finding)["title"])
    return f"{sender}, {severity(finding)}: {title} ({finding['outcome']})"


def _details(finding: Finding) -> str:
    explanation = explain(finding)
    before, after = explanation["before"], explanation["after"]
    if len(before) > 2 * _SHOWN_CONTEXT:
        before = f"{before[:_SHOWN_CONTEXT]}…{before[-_SHOWN_CONTEXT:]}"
    lines = [
        _facts(finding)[:_MAX_LINE_CHARACTERS],
        explanation["reason"][:_MAX_LINE_CHARACTERS],
        before + explanation["payload"] + after[:_SHOWN_CONTEXT],
    ]
    return "\n".join(map(printable, lines)).replace("://", "[:]//")


def _facts(finding: Finding) -> str:
    clients = ", ".join(finding["client_samples"])
    if more := finding["clients"] - len(finding["client_samples"]):
        clients += f" and {more:,} more"
    facts = {
        "Finding": finding["id"],
        "Status": finding["status"],
        "Score": score_text(finding["score"]),
        "Requests": f"{finding['count']:,}",
        "Clients": clients,
        "Host": finding["host"],
    }
    return " · ".join(f"{name} {value}" for name, value in facts.items() if value)


def _for_slack(text: str) -> str:
    return html.escape(text, quote=False)


def _fenced(text: str) -> str:
    """Return a block of code that the text cannot close."""
    return f"```\n{re.sub('`(?=`)', '` ', text)}\n```"
