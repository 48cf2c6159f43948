import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.findings_json import a_finding
from urlsift.featurizer.parsing.fields import PART_NAMES
from urlsift.models.examples import load_examples
from urlsift.service.findings.explanation import KINDS, explain
from urlsift.service.findings.explanation.highlight import highlight


@pytest.mark.parametrize(
    ("url", "part", "name", "text", "shown"),
    [
        ("/a?id=7%27--&b=1", "value", "id", "7'--", "/a?id=«7'--»&b=1"),
        ("/a?x=../&f=..%252f", "value", "f", "../", "/a?x=../&f=«../»"),
        ("/a?q=1&q=%3Cb%3E", "value", "q", "<b>", "/a?q=1&q=«<b>»"),
        ("/c++/a?q=1+or+1", "value", "q", "1 or 1", "/c++/a?q=«1 or 1»"),
        ("/a?q=pad+1+or+1+pad", "value", "q", "…1 or 1…", "/a?q=pad «1 or 1» pad"),
        ("/a?u%5B0%5D=%3Cb%3E", "value", "u[0]", "<b>", "/a?u[0]=«<b>»"),
        ("/%2eenv?a=1", "path", None, "/.env", "«/.env»?a=1"),
        ("/a?%3Cb%3E=1", "key", None, "<b>=1", "/a?«<b>=1»"),
        ("/a#x=%3Cb%3E", "fragment", "x", "<b>", "/a#x=«<b>»"),
        ("/a?d=PHNjcmlwdD4=&b=1", "value", "d", "<script>", "/a?d=«<script>»&b=1"),
        ("/a?password=[masked]", "value", "password", "[masked]", "/a?password=«[masked]»"),
        ("/a", "user_agent", None, "${jndi:x}", "/a · User-Agent: «${jndi:x}»"),
        ("/a?pad=aaaa", "value", "lost", "<b>", "/a?pad=aaaa … «<b>»"),
        ("/caf%E9?q=%00%27", "value", "q", "\0'", "/caf%E9?q=«\0'»"),
    ],
)
def test_the_payload_is_marked_in_the_decoded_url(url, part, name, text, shown):
    before, payload, after = highlight(url, {"part": part, "name": name, "text": text})
    assert f"{before}«{payload}»{after}" == shown


URL_TEXT = st.text("/?&#=+%25a;\\é\0")


@given(URL_TEXT, st.sampled_from(PART_NAMES), st.none() | URL_TEXT, URL_TEXT.filter(bool))
def test_the_evidence_is_always_shown(url, part, name, text):
    payload = highlight(url, {"part": part, "name": name, "text": text}).payload
    assert payload.replace("+", " ") == text.replace("+", " ")


def test_the_reason_names_the_parameter_the_kind_and_the_outcome():
    explanation = explain(a_finding(unusual="`id` has always been digits"))
    assert explanation["title"] == "SQL injection"
    for words in ["The value of `id`", "database query", "always been digits", "with an error"]:
        assert words in explanation["reason"]


@pytest.mark.parametrize(
    ("changes", "title"),
    [
        (
            {"type": "campaign", "kinds": ["xss", "sqli"]},
            "Campaign: Cross-site scripting and 1 more",
        ),
        ({"type": "sweep", "kind": None, "evidence": None}, "Sweep"),
        ({"outcome": "sensitive file served", "kind": None, "evidence": None}, "Exposed file"),
        ({"type": "request", "suspicious": False, "kind": None, "evidence": None}, "Not flagged"),
        ({"kind": "ldap"}, "ldap"),
    ],
)
def test_each_type_of_finding_has_a_title(changes, title):
    assert explain(a_finding(**changes))["title"] == title


def test_a_campaign_without_addresses_blames_no_client():
    finding = a_finding(type="campaign", count=40, clients=0, client_samples=[])
    assert explain(finding)["reason"].startswith("The same target got 40 suspicious requests.")


def test_every_built_in_kind_has_plain_words():
    assert {example.kind for example in load_examples()} - {None} <= set(KINDS)
