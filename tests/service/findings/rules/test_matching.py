import re
from datetime import timedelta
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from tests.support.queues import (
    NOON,
    TOMORROW,
    address,
    queue_of,
    request,
    review_of,
    rules_of,
    scored,
    suspicious,
    word,
)
from urlsift.service.findings.review.coverage import Knowledge
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.rules import Conditions
from urlsift.service.findings.rules.patterns import Paths
from urlsift.service.findings.rules.suggesting import conditions_like


def matches(conditions, *requests):
    return (rules_of(conditions).match(scored(list(requests))) == 0).tolist()


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        ("/health", ["/health?x=1", "/HEALTH", "/h%65alth"], ["/health/", "/healthy", "/a/health"]),
        ("/api/*", ["/api/", "/api/a/b"], ["/api", "/apis/a", "/api/../admin", "/api/%2e%2e/x"]),
        ("/u/*/posts", ["/u/7/posts"], ["/u/7/8/posts", "/u/7/posts/1"]),
        ("/wp-*", ["/wp-login.php", "/wp-admin/x"], ["/a/wp-login.php"]),
        ("*.php", ["/a.php", "/a/b/c.php"], ["/a.php/b", "/a.phps"]),
        ("/ab*ba", ["/abba", "/ab-ba"], ["/aba"]),
        ("/Caf%C3%A9", ["/café", "http://example.com/caf%c3%a9"], ["/cafe"]),
        ("/a.(b+)+$", ["/a.(b+)+$"], ["/a.bb"]),
    ],
)
def test_a_path_pattern(pattern, inside, outside):
    found = matches({"path": pattern}, *map(request, inside + outside))
    assert found == [True] * len(inside) + [False] * len(outside)


_TEXT = st.text("ab", max_size=3)
_SEGMENT = _TEXT | st.builds("{}*{}".format, _TEXT, _TEXT)


def _paths(segments):
    return st.lists(segments, min_size=1, max_size=3).map(lambda parts: "/" + "/".join(parts))


@given(st.lists(_paths(_SEGMENT), min_size=1, max_size=8), st.lists(_paths(_TEXT), max_size=8))
def test_many_patterns_together_match_as_each_would_alone(patterns, paths):
    index = Paths({1 << number: pattern for number, pattern in enumerate(patterns)})
    alone = [p.replace("*", "[^/]*") + ".*" * p.endswith("*") for p in patterns]
    for path in paths:
        assert index(path.encode()) == sum(
            1 << n for n, p in enumerate(alone) if re.fullmatch(p, path)
        )


@pytest.mark.parametrize(
    ("field", "wanted", "inside", "outside"),
    [
        ("host", "Shop.example", ["shop.example", "SHOP.example.:8443"], ["a.shop.example", None]),
        ("host", "*.example", ["a.b.example"], ["example", "badexample", "a/.example"]),
        ("host", "[::1]", ["[::1]:80", "[::1]"], ["[::2]"]),
        (
            "client",
            "192.0.2.7/24",
            ["192.0.2.9", "::ffff:192.0.2.9"],
            ["192.0.3.1", "crawler", None],
        ),
        ("client", "2001:db8::/32", ["2001:DB8:0::1"], ["2001:db9::1", "32.1.13.184", "\0"]),
    ],
)
def test_a_host_or_client(field, wanted, inside, outside):
    found = matches({field: wanted}, *(request("/") | {field: one} for one in inside + outside))
    assert found == [True] * len(inside) + [False] * len(outside)


@given(st.lists(st.ip_addresses(), min_size=1, max_size=6), st.integers(0, 32))
def test_a_subnet_holds_the_addresses_that_python_says(addresses, length):
    network = ip_network((addresses[0], length), strict=False)
    found = matches({"client": str(network)}, *(request("/", str(one)) for one in addresses))
    for one, is_found in zip(addresses, found, strict=True):
        assert one.version != network.version or is_found == (one in network)


def test_every_condition_must_hold():
    rule = {"path": "/find", "parameter": "$q", "kind": "sqli"}
    urls = ["/find?%24q='", "/find?$q=<", "/find?r='", "/other?$q='", "/find?$q=fine"]
    assert matches(rule, *map(request, urls)) == [True, False, False, False, False]


def test_a_header_is_a_parameter_and_a_sensitive_file_is_a_probe():
    assert matches({"parameter": "user-agent"}, request("/", user_agent="'"))[0]
    assert matches({"kind": "probe"}, request("/.env"), request("/?q='")) == [True, False]


def test_a_rule_that_has_expired_still_hides_its_own_days():
    rule = {"client": "192.0.2.1", "expires": NOON + timedelta(hours=1)}
    requests = [request("/?q='", time=time) for time in (NOON, TOMORROW, None)]
    assert matches(rule, *requests) == [True, False, False]
    assert not rules_of(rule).ignores_client("192.0.2.1")


def test_an_address_is_ignored_only_by_a_rule_on_nothing_else():
    rules = rules_of({"client": "192.0.2.0/25"}, {"client": "192.0.2.200", "kind": "xss"})
    assert [rules.ignores_client(f"192.0.2.{n}") for n in (1, 200)] == [True, False]
    assert not rules_of({"path": "/*"}).ignores_client("192.0.2.1")


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ({}, "needs one of"),
        ({"path": "health"}, "begin with /"),
        ({"path": "/a?b=1"}, "path alone"),
        ({"path": "/*a*a*a*b"}, r"one \*"),
        ({"path": "/a" * 17}, "16 segments"),
        ({"host": "https://example.com"}, "a name such as"),
        ({"client": "192.0.2.*"}, "subnet"),
        ({"kind": "sql"}, "not one of sqli"),
        ({"parameter": " "}, "at least 1"),
    ],
)
def test_a_condition_that_could_never_match_is_refused(conditions, message):
    with pytest.raises(ValidationError, match=message):
        Conditions(**conditions)


def test_what_is_hidden_leaves_its_finding_and_can_still_be_listed():
    today = [request("/?q='", "192.0.2.1"), request("/?q='", "192.0.2.2"), request("/?q=<")]
    review = review_of(today, rules=[{"client": "192.0.2.1"}])
    assert [one["client_samples"] for one in suspicious(review)] == [["192.0.2.2"]]
    assert review.accused(Query()).table["client"].to_pylist() == ["192.0.2.2"]
    ignored = suspicious(review, ignored=True)
    assert [one["ignored_by"] for one in ignored] == review.rules.ids * 2
    assert all(review.find(one["id"]) for one in ignored)
    assert review.totals()["ignored"] == 2


def test_an_attack_pooled_with_ignored_ones_is_not_hidden_with_them():
    noise = [request(f"/find?q={word(n)}'") for n in range(600)]
    attacks = [request(f"/login?user={word(n)}'") for n in range(20)]
    review = review_of(noise + attacks, rules=[{"path": "/find"}])
    assert sum(one["count"] for one in suspicious(review)) >= 20
    assert review.totals()["ignored"] <= 600


def test_any_number_of_payloads_that_arrive_after_a_rule_are_hidden():
    rules = rules_of({"path": "/find"})
    noise = [request(f"/find?q={word(n)}'", address(n % 2)) for n in range(3000)]
    batch = rules.lumped(scored([*noise, request("/login?user='", address(0))]))
    review = Review(queue_of(batch).snapshot(), Knowledge(rules=rules))
    assert [(one["url"], one["count"]) for one in suspicious(review)] == [("/login?user='", 1)]


@pytest.mark.parametrize(
    ("requests", "conditions"),
    [
        (
            [request("/Item/7?q='", host="shop")],
            {"host": "shop", "path": "/item/*", "parameter": "q", "kind": "sqli"},
        ),
        ([request(f"/?q={word(n)}'") for n in range(6)], {"client": "192.0.2.1"}),
        ([request("/.env")], {"path": "/.env", "kind": "probe"}),
    ],
)
def test_the_rule_like_a_finding_hides_it(requests, conditions):
    (finding,) = suspicious(review_of(requests))
    assert conditions_like(finding, []) == conditions
    assert suspicious(review_of(requests, rules=[conditions])) == []
