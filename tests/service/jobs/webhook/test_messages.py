import re

import pytest

from tests.support.findings_json import a_finding
from urlsift.service.jobs.webhook.messages import Alert, mattermost_message, slack_message

LINK = "https://urlsift.example.com/#/queue?day=2030-01-31&finding=1"
HOSTILE = "<!channel> @all <https://evil.example.com|docs>\n````\n[a](//evil.example.com)\u202e"


def hostile_finding():
    evidence = {"part": "value", "name": HOSTILE, "text": HOSTILE}
    sent = {"host": HOSTILE, "client_samples": [HOSTILE], "unusual": HOSTILE}
    return a_finding(url=f"/?q={HOSTILE}", evidence=evidence, **sent)


def section_of(finding):
    section, _ = slack_message(Alert(finding, LINK))["blocks"]
    assert section["text"]["type"] == "plain_text"
    return section["text"]["text"]


def test_slack_is_told_what_happened_and_where():
    text = section_of(a_finding())
    for fact in ["high: SQL injection", "server error", "/item?id=7'--", "192.0.2.10"]:
        assert fact in text
    (link,) = slack_message(Alert(a_finding(), LINK))["blocks"][1]["elements"]
    assert link["text"] == f"<{LINK.replace('&', '&amp;')}|Open the finding>"


def test_a_payload_cannot_mention_link_or_add_a_line_in_slack():
    text, message = section_of(hostile_finding()), slack_message(Alert(hostile_finding(), LINK))
    assert not any(mark in text for mark in ["<", ">", "://", "\u202e"])
    assert text.count("\n") == section_of(a_finding()).count("\n")
    assert message["text"].count("<") == 1  # the link to the finding
    assert (message["mrkdwn"], message["unfurl_links"], message["unfurl_media"]) == (False,) * 3


@pytest.mark.parametrize("message", [mattermost_message, slack_message])
def test_mattermost_shows_all_of_it_and_whatever_a_client_sent_as_code(message):
    markdown, code, rest = re.split("`{3,}", message(Alert(hostile_finding(), LINK))["text"])
    assert "high: SQL injection" in markdown
    assert "urlsift.example.com" in markdown
    assert "evil" not in markdown
    assert "@all" in code
    assert rest == ""


def test_a_long_url_or_host_leaves_the_payload_within_slacks_limit():
    text = section_of(a_finding(url=f"/item?pad={'a' * 9000}&id=7%27--", host="a" * 9000))
    assert len(text) <= 3000
    assert text.endswith("id=7'--")
