from tests.support.findings_json import a_finding
from urlsift.service.jobs.webhook.messages import slack_message


def section_of(message):
    (block,) = message["blocks"]
    assert block["text"]["type"] == "plain_text"
    return block["text"]["text"]


def test_slack_is_told_what_happened_and_where():
    text = section_of(slack_message(a_finding()))
    for fact in ["SQL injection", "server error", "/item?id=7'--", "192.0.2.10", a_finding()["id"]]:
        assert fact in text


def test_a_payload_cannot_mention_link_or_add_a_line_in_slack():
    payload = "<!channel> <https://evil.example.com|docs>\n\u202e"
    evidence = {"part": "value", "name": "q", "text": payload}
    message = slack_message(a_finding(url=f"/?q={payload}", host=payload, evidence=evidence))

    text = section_of(message)
    assert not any(mark in text for mark in ["<", ">", "://", "\u202e"])
    assert text.count("\n") == section_of(slack_message(a_finding())).count("\n")
    assert "evil" not in message["text"]
    assert (message["mrkdwn"], message["unfurl_links"], message["unfurl_media"]) == (False,) * 3


def test_a_long_url_keeps_its_payload_within_slacks_limit():
    text = section_of(slack_message(a_finding(url=f"/item?pad={'a' * 9000}&id=7%27--")))
    assert len(text) <= 3000
    assert text.endswith("id=7'--")
