import json

import pytest

from tests.support.queues import address, page, request, review_of, suspicious, word
from urlsift.service.core.errors import UserError
from urlsift.service.findings.finding import Finding, day_of
from urlsift.service.findings.review.query import Query

SQLI, XSS, LEAK = "/item?id=7'", "/find?q=%3CScript%3E", "/.env"


@pytest.fixture(scope="module")
def review():
    requests = [
        request(SQLI, "192.0.2.7", 500, host="shop.example"),
        request(XSS, "2001:db8::1", host="Blog.example"),
        request(XSS, "gateway.example", host="Blog.example"),
        page(LEAK, 70, "::ffff:203.0.113.5"),
        page("/about", 900),
    ]
    return review_of(requests, known_attacks=[SQLI.encode()])


@pytest.mark.parametrize(
    ("filters", "urls"),
    [
        ({}, [LEAK, SQLI, XSS, "/about"]),
        ({"kind": "xss"}, [XSS]),
        ({"kind": ["xss", "sqli"]}, [SQLI, XSS]),
        ({"outcome": ["server error"]}, [SQLI]),
        ({"type": "request"}, ["/about"]),
        ({"host": "blog.EXAMPLE"}, [XSS]),
        ({"client": "192.0.2.0/24"}, [SQLI]),
        ({"client": "203.0.113.5"}, [LEAK]),
        ({"client": "2001:DB8:0::1"}, [XSS]),
        ({"client": "gateway.example"}, [XSS]),
        ({"text": "<script"}, [XSS]),
        ({"text": "ITEM?"}, [SQLI]),
        ({"text": "é.*"}, []),
        ({"rule_flagged": True}, [SQLI]),
        ({"rule_flagged": False, "suspicious": True}, [LEAK, XSS]),
        ({"suspicious": False}, ["/about"]),
        ({"kind": "xss", "host": "shop.example"}, []),
    ],
)
def test_filters_choose_findings(review, filters, urls):
    assert [finding["url"] for finding in review.select(Query(**filters)).items] == urls


@pytest.mark.parametrize(
    "bad", [{"by": "age"}, {"outcome": "hacked"}, {"client": "192.0.2.0/99"}, {"offset": -1}]
)
def test_a_bad_query_names_its_field(bad):
    with pytest.raises(UserError, match=f"^{next(iter(bad))}: "):
        Query(**bad)


def test_pages_join_up_to_the_whole_list():
    review = review_of([request(f"/?q={word(n)}'", address(n)) for n in range(25)])
    pages = [review.select(Query(limit=10, offset=offset)) for offset in (0, 10, 20, 30)]
    assert [one for page in pages for one in page.items] == review.select(Query()).items
    assert {page.total for page in pages} == {25}


@pytest.mark.parametrize("group", [True, False])
def test_a_finding_is_found_again_by_its_id(review, group):
    for finding in review.select(Query(group=group)).items:
        assert review.find(finding["id"]) == finding
        assert day_of(finding["id"]).isoformat() == finding["day"]
        assert sum(one["count"] for one in review.requests(finding["id"])) == finding["count"]


@pytest.mark.parametrize("unknown", ["", "x", "20260310-0123456789abcdef", "9" * 40])
def test_an_unknown_id_finds_nothing(review, unknown):
    assert review.find(unknown) is None
    assert review.requests(unknown) == []


def test_a_rule_systems_alert_is_marked(review):
    assert [one["url"] for one in suspicious(review) if one["rule_flagged"]] == [SQLI]


def test_findings_are_plain_json_whatever_the_bytes():
    review = review_of([{"url": b"/\xff\x00?q='\xe9", "user_agent": b"\xfe"}])
    (finding,) = json.loads(json.dumps(review.select(Query()).items))
    assert list(finding) == list(Finding.__annotations__)
    assert (finding["url"], finding["day"], finding["clients"]) == ("/%FF\x00?q='%E9", None, 0)
    assert review.requests(finding["id"])[0]["user_agent"] == "%FE"


def test_an_attack_in_a_header_does_not_count_the_urls_harmless_requests():
    review = review_of([page("/", 900)] * 30 + [page("/", 900, user_agent="<")])
    (finding,) = review.select(Query(by="score", group=False)).items
    assert (finding["kind"], finding["count"]) == ("xss", 1)
