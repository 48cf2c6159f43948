from datetime import timedelta

import pytest

from tests.support.queues import NOON, address, page, request, review_of, suspicious, word
from urlsift.service.findings.review.query import Query


def visitors_through(proxy):
    return [page("/", 900, proxy, user_agent=f"Browser {n % 30}") for n in range(300)]


def test_a_payload_sent_to_many_paths_is_one_finding():
    requests = [request(f"/{word(n)}?f=../../x", address(n)) for n in range(40)]
    (finding,) = suspicious(review_of(requests))
    assert (finding["type"], finding["count"], finding["clients"]) == ("payload", 40, 40)
    assert len(finding["samples"]) == len(finding["client_samples"]) == 5
    assert finding["samples"][0] == finding["url"]


def test_a_finding_spans_its_first_and_last_request():
    times = [NOON + timedelta(minutes=minutes) for minutes in (5, -30, 0)]
    (finding,) = suspicious(review_of([request("/?q='", time=time) for time in times]))
    assert finding["first_seen"] == "2026-03-10T11:30:00Z"
    assert finding["last_seen"] == "2026-03-10T12:05:00Z"
    assert finding["id"].startswith("20260310-")


@pytest.mark.parametrize(("urls", "types"), [(4, ["payload"] * 4), (5, ["campaign"])])
def test_five_different_attacks_make_a_campaign(urls, types):
    requests = [request(f"/?q={word(n)}'") for n in range(urls)] * 3
    assert [finding["type"] for finding in suspicious(review_of(requests))] == types


def test_attacks_spread_over_days_make_no_campaign():
    requests = [request(f"/?q={word(n)}'", time=NOON + timedelta(days=n)) for n in range(6)]
    assert {finding["type"] for finding in suspicious(review_of(requests))} == {"payload"}


def test_payloads_in_a_header_make_a_campaign_on_one_url():
    requests = [request("/", user_agent=f"<{word(n)}>") for n in range(20)]
    (finding,) = suspicious(review_of(requests))
    assert (finding["type"], finding["count"]) == ("campaign", 20)


def test_a_campaign_names_all_its_kinds_and_takes_in_the_clients_probes():
    urls = [f"/?q={word(n)}{mark}" for n in range(3) for mark in "'<"] + ["/shell.php"]
    (finding,) = suspicious(review_of([request(url) for url in urls]))
    assert sorted(finding["kinds"]) == ["probe", "sqli", "xss"]
    assert finding["count"] == 7


@pytest.mark.parametrize(("paths", "types"), [(4, []), (5, ["sweep"])])
def test_five_missing_scripts_make_a_sweep(paths, types):
    review = review_of([request(f"/{word(n)}.php") for n in range(paths)])
    assert [finding["type"] for finding in suspicious(review)] == types
    assert sum(finding["count"] for finding in review.select(Query()).items) == paths


def test_scripts_that_the_site_serves_and_dead_pages_make_no_sweep():
    scripts = [f"/{word(n)}.php" for n in range(9)]
    refused = [request(url) for url in scripts] + [request(f"/{word(n)}.html") for n in range(9)]
    assert suspicious(review_of(refused + [page(url, 500) for url in scripts])) == []


def test_one_probe_with_a_changing_query_is_no_sweep():
    (finding,) = suspicious(review_of([request(f"/.env?x={word(n)}") for n in range(20)]))
    assert (finding["type"], finding["count"]) == ("payload", 20)


def test_a_sweep_does_not_hide_its_clients_single_injection():
    requests = [request(f"/{word(n)}.php") for n in range(9)] + [request("/?id=1'")]
    assert sorted(one["type"] for one in suspicious(review_of(requests))) == ["payload", "sweep"]


def test_a_notable_request_leaves_its_campaign():
    requests = [request(f"/?q={word(n)}'") for n in range(2000)] + [request("/?q=<", status=500)]
    error, campaign = suspicious(review_of(requests))
    assert (error["url"], error["outcome"], error["count"]) == ("/?q=<", "server error", 1)
    assert (campaign["type"], campaign["count"]) == ("campaign", 2000)


def test_a_scanner_that_always_meets_errors_keeps_few_rows():
    requests = [request(f"/{word(n)}?q={word(n)}'", status=500) for n in range(2000)]
    findings = suspicious(review_of(requests))
    assert len(findings) == 6
    assert sum(finding["count"] for finding in findings) == 2000


@pytest.mark.parametrize("client", [None, "10.0.0.2"])
def test_without_a_telling_address_campaigns_are_per_parameter(client):
    flood = [request(f"/item?id={word(n)}'", client) for n in range(100)]
    others = [request(f"/{word(n)}?f=../{word(n)}", client) for n in range(8)]
    review = review_of([*flood, *others, request("/item?id=<", client), *visitors_through(client)])
    assert sorted(finding["count"] for finding in suspicious(review)) == [1] * 9 + [100]
    assert review.proxies == ([client] if client else [])
    assert review.accused(Query())["shared"].all()


def test_a_scanner_that_changes_its_user_agent_is_no_proxy():
    attacks = [request(f"/{word(n)}?q={word(n)}'", user_agent=f"B {n}") for n in range(3000)]
    review = review_of(attacks + visitors_through("192.0.2.1")[:100])
    assert review.proxies == []
    assert len(suspicious(review)) == 1


def test_a_busy_monitor_among_many_visitors_is_no_proxy():
    visitors = [page("/", 900, address(n), user_agent=f"B {n}") for n in range(20_000)]
    assert review_of([*visitors, *[page("/", 900, user_agent="Monitor")] * 9000]).proxies == []


@pytest.mark.parametrize(
    ("agent", "proxies"), [("WordPress/6.{}; https://{}.example", []), ("Mozilla/5.{} {}", ["::1"])]
)
def test_a_server_that_calls_its_own_sites_is_no_proxy(agent, proxies):
    visitors = [page("/", 900, address(n)) for n in range(300)]
    calls = [page("/cron", 20, "::1", user_agent=agent.format(n % 3, word(n))) for n in range(300)]
    assert review_of([*visitors, *calls, request("/?q='", "::1")]).proxies == proxies


def test_an_attacker_posing_as_a_proxy_cannot_bury_another():
    flood = [request(f"/{word(n)}?q={word(n)}'", status=500) for n in range(1500)]
    other = request("/view?f=../../x", "192.0.2.10")
    review = review_of([*flood, *visitors_through("192.0.2.1"), other])
    assert review.proxies == ["192.0.2.1"]
    assert other["url"] in [finding["url"] for finding in suspicious(review)]
