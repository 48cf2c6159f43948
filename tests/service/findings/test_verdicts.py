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
    review = {"note": "seen", "by": "ann", "at": "2026-03-10T12:00:00Z"}
    assert after == before | {"verdict": "attack", "review": review}


@pytest.mark.parametrize("label", ["attack", "benign"])
def test_tomorrow_it_takes_no_slot_and_shows_its_hits(label):
    verdicts = judged([request("/?q=1'")], label)
    review = next_day([request("/?q=22'", "192.0.2.9")] * 3, verdicts=verdicts)
    assert suspicious(review) == []
    (known,) = suspicious(review, verdict=label)
    assert (known["known"], known["new"], known["count"]) == (True, False, 3)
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
    assert len(suspicious(review)) == comes_back


def test_judging_the_refused_requests_does_not_reopen_the_served_ones():
    today = [page("/.env", 70), request("/.env")]
    verdicts = judged(today, "attack")
    review = review_of(today, verdicts=verdicts)
    verdicts |= judge(review, suspicious(review)[1], "attack")
    assert suspicious(review_of(today, verdicts=verdicts), verdict="none") == []


def test_only_whole_requests_are_offered_for_training():
    urls = ["/?q='", "/?password=x'", *(f"/{word(n)}.php" for n in range(5))]
    review = review_of([request(url) for url in urls])
    bindings = [b for one in suspicious(review) for b in review.bindings(one["id"], "attack")]
    assert len(bindings) == len(urls)
    assert [binding.request["url"] for binding in bindings if binding.request] == [b"/?q='"]


def test_what_an_earlier_day_held_is_not_new():
    earlier = queue_of(scored([request("/?q=1'")])).snapshot().fingerprints()
    review = next_day([request("/?q=2'"), request("/?q=<")], earlier=earlier)
    assert [one["url"] for one in suspicious(review, new=True)] == ["/?q=<"]
    assert [one["url"] for one in suspicious(review, new=False)] == ["/?q=2'"]


def test_a_request_has_the_fingerprint_that_its_finding_binds():
    for one in (request("/?q='"), request("/.env"), page("/health", 2)):
        (fingerprint,) = request_fingerprints(scored([one]))
        assert list(judged([one], "benign")) == [f"{fingerprint:016x}"]


def test_precision_is_the_share_of_judged_findings_that_were_attacks():
    today = [request(f"/?q={word(n)}'", address(n)) for n in range(6)]
    review, verdicts = review_of(today), {}
    for finding, label in zip(suspicious(review), ["attack"] * 3 + ["benign"], strict=False):
        verdicts |= judge(review, finding, label)
    review = review_of(today, verdicts=verdicts)
    assert review.totals().items() >= {"attack": 3, "benign": 1, "precision": 0.75}.items()
    assert len(review.clients(Query())) == 5
