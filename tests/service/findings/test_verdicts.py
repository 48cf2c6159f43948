import pytest

from tests.support.queues import (
    TOMORROW,
    address,
    judge,
    page,
    queue_of,
    request,
    review_of,
    scored,
    suspicious,
    word,
)
from urlsift.service.core.errors import UserError
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.sightings import request_fingerprints


def judged(requests, label):
    review = review_of(requests)
    return judge(review, review.select(Query()).items[0], label)


def next_day(requests, **memory):
    return review_of([one | {"time": TOMORROW} for one in requests], **memory)


def test_a_judged_finding_keeps_its_place_and_id_on_its_own_day():
    today = [request("/?q=1'")]
    (before,) = suspicious(review_of(today))
    (after,) = suspicious(review_of(today, verdicts=judged(today, "attack")))
    assert (after["verdict"], after["review"]["by"]) == ("attack", "ann")
    assert after["revision"] != before["revision"]
    assert after | {name: before[name] for name in ("verdict", "review", "revision")} == before


@pytest.mark.parametrize("label", ["attack", "benign"])
def test_tomorrow_it_takes_no_slot_and_shows_its_hits(label):
    verdicts = judged([request("/?q=1'")], label)
    review = next_day([request("/?q=22'", "192.0.2.9")] * 3, verdicts=verdicts)
    assert suspicious(review) == []
    (known,) = suspicious(review, verdict=label)
    assert (known["known"], known["new"], known["count"]) == (True, False, 3)
    assert [known["covered_by"]] == [known["review"]["finding"]] == list(verdicts)
    assert review.totals()["known"] == 1


@pytest.mark.parametrize(
    "different",
    [
        request("/a?q=<b>"),
        request("/a?q=1'--"),
        request("/b?q=1'"),
        request("/a?r=1'"),
        request("/a?q=1'", host="other.example"),
    ],
)
def test_a_benign_verdict_hides_nothing_else(different):
    verdicts = judged([request("/a?q=1'")], "benign")
    (finding,) = suspicious(next_day([request("/a?q=1'"), different], verdicts=verdicts))
    assert (finding["url"], finding["host"]) == (different["url"], different.get("host"))


def test_a_verdict_on_one_address_does_not_cover_another():
    verdicts = judged([request("/?u=http://10.0.0.1/")], "benign")
    assert len(suspicious(next_day([request("/?u=http://10.0.0.2/")], verdicts=verdicts))) == 1


def test_a_verdict_on_one_masked_password_does_not_cover_another():
    verdicts = judged([request("/?password=o'neil")], "benign")
    assert len(suspicious(next_day([request("/?password='or+1--")], verdicts=verdicts))) == 1


@pytest.mark.parametrize("attacks", [20, 2000])
def test_a_verdict_on_a_campaign_does_not_cover_what_the_client_sends_next(attacks):
    campaign = [request(f"/?q={word(n)}'") for n in range(attacks)]
    verdicts = judged(campaign, "benign")
    assert suspicious(review_of(campaign, verdicts=verdicts))[0]["verdict"] == "benign"
    (reopened,) = suspicious(review_of([*campaign, request("/?q=zz'")], verdicts=verdicts))
    assert (reopened["verdict"], reopened["count"]) == (None, attacks + 1)
    assert (reopened["reopened"]["verdict"], reopened["reopened"]["by"]) == ("benign", "ann")


def test_known_false_alarms_make_no_campaign():
    alarms = [request(f"/?name={word(n)}'s") for n in range(6)]
    review = next_day([*alarms, request("/?q=<")], verdicts=judged(alarms, "benign"))
    assert [(one["type"], one["count"]) for one in suspicious(review)] == [("payload", 1)]


@pytest.mark.parametrize(
    ("url", "label", "before", "after", "comes_back"),
    [
        ("/.env", "attack", 404, 200, True),
        ("/.env", "benign", 404, 200, True),
        ("/.env", "attack", 200, 200, False),
        ("/?q='", "attack", 403, 500, True),
        ("/?q='", "attack", 403, 200, True),
        ("/?q='", "attack", 500, 403, False),
        ("/?q='", "attack", 403, None, False),
        ("/?q='", "benign", 403, 500, False),
    ],
)
def test_a_finding_comes_back_when_its_outcome_gets_worse(url, label, before, after, comes_back):
    verdicts = judged([request(url, status=before)], label)
    review = next_day([request(url, status=after)], verdicts=verdicts)
    assert [one["reopened"]["finding"] for one in suspicious(review)] == [*verdicts] * comes_back


def test_judging_the_refused_requests_does_not_reopen_the_served_ones():
    today = [page("/.env", 70), request("/.env")]
    verdicts = judged(today, "attack")
    review = review_of(today, verdicts=verdicts)
    verdicts |= judge(review, suspicious(review)[1], "attack")
    assert suspicious(review_of(today, verdicts=verdicts), verdict="none") == []
    assert suspicious(next_day(today, verdicts=verdicts)) == []


def test_only_whole_requests_are_offered_for_training():
    urls = ["/?q='", "/?password=x'", *(f"/{word(n)}.php" for n in range(5))]
    review = review_of([request(url) for url in urls])
    verdicts = [v for one in suspicious(review) for v in judge(review, one, "attack").values()]
    assert sum(len(verdict.scope.payloads) for verdict in verdicts) == len(urls)
    assert [one.url for v in verdicts for one in v.scope.samples.values()] == [b"/?q='"]


def test_what_an_earlier_day_held_is_not_new():
    earlier = queue_of(scored([request("/?q=1'")])).snapshot().fingerprints()
    review = next_day([request("/?q=2'"), request("/?q=<")], earlier=earlier)
    assert [one["url"] for one in suspicious(review, new=True)] == ["/?q=<"]
    assert [one["url"] for one in suspicious(review, new=False)] == ["/?q=2'"]


def test_a_request_has_the_fingerprint_that_its_verdict_covers():
    for one in (request("/?q='"), request("/.env"), page("/health", 2)):
        (fingerprint,) = request_fingerprints(scored([one]))
        (verdict,) = judged([one], "benign").values()
        assert list(verdict.scope.payloads) == [f"{fingerprint:016x}"]


def test_clients_of_benign_findings_are_not_accused():
    today = [request(f"/?q={word(n)}'", address(n)) for n in range(6)]
    review, verdicts = review_of(today), {}
    for finding, label in zip(suspicious(review), ["attack", "benign"], strict=False):
        verdicts |= judge(review, finding, label)
    assert len(review_of(today, verdicts=verdicts).accused(Query())) == 5


def sweep(client, status=404):
    paths = ["/.env", *(f"/{word(n)}.php" for n in range(5))]
    return [request(path, client, status if path == "/.env" else 404) for path in paths]


@pytest.mark.parametrize("label", ["attack", "benign"])
def test_a_verdict_shows_on_no_other_finding_of_its_day(label):
    today = [*sweep("192.0.2.1"), *sweep("192.0.2.2"), request("/.env", "192.0.2.3")]
    review = review_of(today)
    verdicts = judge(review, suspicious(review, client="192.0.2.1")[0], label)
    listed = review_of(today, verdicts=verdicts).select(Query()).items
    assert {one["id"] for one in listed if one["verdict"] or one["reopened"]} == set(verdicts)


def test_a_benign_sweep_hides_only_its_own_client_later():
    verdicts = judged(sweep("192.0.2.1"), "benign")
    later = [*sweep("192.0.2.1"), *sweep("192.0.2.2"), request("/.env", "192.0.2.3", 500)]
    listed = suspicious(next_day(later, verdicts=verdicts))
    assert sorted(one["client_samples"] for one in listed) == [["192.0.2.2"], ["192.0.2.3"]]


def test_a_verdict_does_not_reach_back_to_earlier_days():
    review = next_day([request("/?q='")])
    verdicts = judge(review, suspicious(review)[0], "benign")
    assert suspicious(review_of([request("/?q='")], verdicts=verdicts))[0]["verdict"] is None


def test_the_list_by_url_shows_the_verdict_on_the_same_requests_and_its_source():
    today = [request("/?q='")]
    verdicts = judged(today, "attack")
    (row,) = suspicious(review_of(today, verdicts=verdicts), group=False)
    assert (row["verdict"], [row["covered_by"]]) == ("attack", list(verdicts))


def test_a_judged_payload_stays_when_its_client_goes_on_to_a_campaign():
    verdicts = judged([request("/?q=<")], "attack")
    today = [request("/?q=<"), *(request(f"/?q={word(n)}'") for n in range(6))]
    listed = suspicious(review_of(today, verdicts=verdicts))
    assert sorted((one["type"], one["count"], one["verdict"]) for one in listed) == [
        ("campaign", 6, None),
        ("payload", 1, "attack"),
    ]


def test_a_revision_follows_payloads_and_outcomes_but_not_counts():
    campaign = [request(f"/?q={word(n)}'") for n in range(6)]

    def revision(*more):
        return suspicious(review_of([*campaign, *more]))[0]["revision"]

    assert revision() == revision(*campaign, request("/?q=a'", status=403))
    assert revision() != revision(request("/?q=zz'"))
    assert revision() != revision(request("/?q=a'", status=200))


@pytest.mark.parametrize("text", ["id=-1 UNION", "id=-1%20union", "é'"])
def test_search_finds_the_text_that_is_on_screen(text):
    review = review_of([request("/a?id=-1%20union+select&q=%C3%A9'"), request("/b?q='")])
    assert len(suspicious(review, text=text)) == 1


def test_a_mistyped_kind_is_refused_with_the_valid_ones():
    with pytest.raises(UserError, match=r"kind: 'sql' is not one of sqli, .*xss"):
        Query(kind=["xss", "sql"])
