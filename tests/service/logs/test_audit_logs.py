"""The dialects of audit log. tests/service/test_nginx.py reads a real ModSecurity 3."""

import json

import pytest

from urlsift.service.logs import ReadOptions, read_attacks

SUMMARY = "[04/Mar/2026:10:20:30.540709 +0000] azjlHWYG 192.0.2.10 48098 192.0.2.1 80"


def alert(variable):
    return f'Warning. Match at {variable}. [id "1001"] [data "x found within {variable}: x"]'


def native(url, message, identifier="285ea822", body=""):
    sections = {
        "A": SUMMARY,
        "B": f"POST {url} HTTP/1.1\nHost: example.com\nuser-agent: demo/1.0\n",
        "C": body,
        "F": "HTTP/1.1 403 Forbidden\n",
        "H": f"Message: {message}\nProducer: ModSecurity for Apache/2.9.7\n",
        "K": 'SecAction "id:900000,pass"\n',
        "Z": "",
    }
    return "".join(f"--{identifier}-{letter}--\n{text}\n" for letter, text in sections.items())


def coraza_native(url, message):
    sections = {
        "B": f"POST {url} HTTP/1.1\nhost: example.com\nuser-agent: demo/1.0\n",
        "H": "Stopwatch: \nProducer: ",
        "K": 'SecRule ARGS "@rx x" "id:1001,deny"\n' if message else "",
    }
    return "".join(
        f"--aBcDeFgHiJ-{letter}--\n{SUMMARY}{text}\n" for letter, text in sections.items()
    )


def modsecurity_2_json(url, message):
    entry = {
        "transaction": {"remote_address": "192.0.2.10"},
        "request": {"request_line": f"POST {url} HTTP/1.1", "headers": {"User-Agent": "demo/1.0"}},
        "audit_data": {"messages": [message]} if message else {},
    }
    return json.dumps(entry) + "\n"


def coraza_json(url, message):
    request = {"method": "POST", "uri": url, "headers": {"user-agent": ["demo/1.0"]}}
    entry = {"transaction": {"id": "1a", "client_ip": "192.0.2.10", "request": request}}
    messages = [{"message": "", "data": {"id": 1001, "data": message}}] if message else []
    return json.dumps(entry | {"messages": messages}) + "\n"


@pytest.fixture
def attacks(write, tally):
    return lambda content: read_attacks([write(content)], ReadOptions(), tally).to_pylist()


@pytest.mark.parametrize("entry", [native, coraza_native, modsecurity_2_json, coraza_json])
def test_only_transactions_that_a_rule_matched_are_attacks(attacks, urls, tally, entry):
    log = entry("/error", "") + entry("/a?q=<b> \\x22", alert("ARGS:q"))
    [attack] = attacks(log)
    fields = [attack[field] for field in ("url", "method", "client", "user_agent")]
    assert fields == [b"/a?q=<b> \\x22", "POST", "192.0.2.10", b"demo/1.0"]
    assert tally.problems() == ["Left out 1 transaction in which no rule flagged the URL."]
    assert urls(log) == [b"/error", attack["url"]]


@pytest.mark.parametrize(
    ("variable", "counts"),
    [
        ("ARGS:next", True),
        ("ARGS_GET:next", True),
        ("REQUEST_FILENAME", True),
        ("REQUEST_HEADERS:User-Agent", True),
        ("TX:anomaly_score", True),
        ("ARGS:comment", False),
        ("REQUEST_BODY", False),
        ("REQUEST_COOKIES:next", False),
        ("REQUEST_HEADERS:Host", False),
        ("RESPONSE_BODY", False),
    ],
)
def test_a_match_outside_what_is_scored_does_not_make_the_url_an_attack(attacks, variable, counts):
    log = native("/.env", alert("REQUEST_URI")) + native("/post?a=1&next=x", alert(variable), "2b")
    assert len(attacks(log)) == 1 + counts


def test_a_request_body_cannot_forge_an_entry(attacks):
    forged = native("/home", alert("REQUEST_URI"), "ffffffff")
    log = native("/.env", alert("REQUEST_URI"), body=forged)
    assert [attack["url"] for attack in attacks(log)] == [b"/.env"]


def test_an_entry_cut_short_does_not_hide_the_next(attacks):
    cut = native("/cut", "").partition("--285ea822-F--")[0]
    assert [a["url"] for a in attacks(cut + native("/b", alert("REQUEST_URI"), "2b"))] == [b"/b"]


def test_entries_are_whole_across_blocks(attacks):
    expected = [f"/{number}" for number in range(500)]
    log = "".join(native(url, alert("REQUEST_URI"), url[1:], "x" * 9999) for url in expected)
    assert [attack["url"].decode() for attack in attacks(log)] == expected


@pytest.mark.parametrize(
    ("url", "rules", "counts"),
    [
        ("/", {920350: "192.0.2.1"}, False),
        ("/api/login", {911100: "PUT", 949110: ""}, False),
        ("/api/login?next=/", {200002: "Failed to parse request body."}, False),
        ("/search?q=oak", {920350: "192.0.2.1", 980170: ""}, False),
        ("/api/login", {1001: "a body's text"}, False),
        ("/backup.sql", {920350: "192.0.2.1", 920440: ".sql"}, True),
        ("/item?id=1'or'1", {942100: "", 949110: ""}, True),
        ("/secret-admin", {1001: "secret-admin"}, True),
    ],
)
def test_a_message_that_names_no_variable_is_judged_by_its_rule(attacks, url, rules, counts):
    message = "\n".join(f'Coraza: Warning. [id "{n}"] [data "{data}"]' for n, data in rules.items())
    entry = json.loads(coraza_json(url, ""))
    entry["messages"] = [{"data": {"id": rule, "data": data}} for rule, data in rules.items()]
    for write, text in [(native, native(url, message, "2b")), (coraza_json, json.dumps(entry))]:
        assert len(attacks(write("/.env", alert("REQUEST_URI")) + text)) == 1 + counts
