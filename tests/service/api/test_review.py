"""The queue, verdicts and daily figures, through the API with a real worker behind it."""

import pytest

from tests.support.daytime import by_day
from tests.support.reviewing import MONDAY, SQLI, TRAVERSAL, TUESDAY, XSS, Site
from tests.support.service import client_for
from tests.support.worker import running_worker
from urlsift.service.jobs.worker import rounds
from urlsift.service.storage.redis.traffic import progress


@pytest.fixture
def site(api, settings):
    with running_worker(settings):
        yield Site(api)


@by_day
def test_a_read_right_after_a_score_sees_it(site, monkeypatch):
    monkeypatch.setattr(rounds, "GATHER_SECONDS", 3600)
    for count in range(1, 6):
        site.post("/score", url=SQLI)
        answer = site.get("/review/top-k")
        assert [(item["url"], item["count"]) for item in answer["items"]] == [(SQLI, count)]
        assert answer["lag"] == {"requests": 0, "seconds": 0, "worker_alive": True, "error": None}


def test_without_a_worker_the_answer_says_what_is_missing(api, monkeypatch):
    monkeypatch.setattr(progress, "WAIT_SECONDS", 0)
    api.post("/score", json={"urls": ["/a", "/b"]})
    for path in ("/review/top-k", "/scores/daily", "/scores/days", "/requests"):
        lag = api.get(path).json()["lag"]
        assert (lag["requests"], lag["worker_alive"]) == (2, False)


def test_findings_are_ranked_filtered_and_paged(site):
    site.send(SQLI, client="192.0.2.1", host="shop.example.com", status=404)
    site.send(XSS, client="198.51.100.7", host="blog.example.com", status=500)
    site.send("/about", client="192.0.2.2", status=200)
    assert site.urls() == [XSS, SQLI, "/about"]
    assert site.urls(k=1, offset=1) == [SQLI]
    assert site.get("/review/top-k", day=MONDAY, k=1)["total"] == 3
    assert site.urls(kind=["sqli", "xss"]) == site.urls(suspicious=True) == [XSS, SQLI]
    assert site.urls(outcome="server error") == site.urls(host="Blog.example.com") == [XSS]
    assert site.urls(client="192.0.2.0/24") == [SQLI, "/about"]
    assert site.urls(text="UNION SELECT") == [SQLI]
    assert site.urls(TUESDAY) == []


def test_the_plain_list_is_the_exact_top_of_distinct_urls(site):
    urls = [SQLI, XSS, TRAVERSAL, *(f"/{word}?q={word}" for word in ("a", "be", "sea", "deed"))]
    results = site.post("/score", urls=urls, record=False)["results"]
    site.send(*urls, *urls, client="192.0.2.1")
    listed = site.top(by="score", group=False, k=5)
    assert [item["score"] for item in listed] == sorted(r["score"] for r in results)[:-6:-1]


def test_a_finding_shows_its_requests_and_its_reason(site):
    site.send(SQLI, client="192.0.2.1", status=404, user_agent="probe")
    site.send(SQLI, SQLI, client="192.0.2.2", status=404)
    (listed,) = site.top(explain=True)
    detail = site.get(f"/review/{listed['id']}")
    requests = detail.pop("requests")
    assert detail.items() > listed.items()
    assert sorted((r["client"], r["count"], r["user_agent"]) for r in requests) == [
        ("192.0.2.1", 1, "probe"),
        ("192.0.2.2", 2, None),
    ]


def test_a_url_that_a_rule_reports_later_is_marked(site):
    site.send(SQLI)
    assert not site.top()[0]["rule_flagged"]
    site.post("/attacks", urls=[SQLI])
    assert site.top()[0]["rule_flagged"]
    assert (site.urls(rule_flagged=True), site.urls(rule_flagged=False)) == ([SQLI], [])


def test_a_verdict_shows_at_once_with_who_gave_it_and_can_be_undone(site):
    site.send(SQLI)
    token = site.post("/tokens", name="ann", role="analyst")["token"]
    with client_for(site.api.base_url, token) as ann:
        given = Site(ann).judge(SQLI, "attack", note="sqlmap")
    (finding,) = site.top()
    assert (finding["verdict"], finding["review"]["by"]) == ("attack", "ann")
    assert finding["review"]["note"] == "sqlmap"
    assert site.urls(verdict="none") == []

    assert site.api.delete(f"/review/{given['id']}/verdict").status_code == 204
    assert site.urls(verdict="none") == [SQLI]
    assert site.api.delete(f"/review/{given['id']}/verdict").status_code == 404


def test_a_judged_attack_takes_no_slot_the_next_day_until_its_outcome_worsens(site):
    site.send("/.env", status=404)
    site.judge("/.env", "attack")
    site.send("/.env", "/.env", day=TUESDAY, status=404)
    assert site.urls(TUESDAY) == []
    assert [(f["known"], f["count"]) for f in site.top(TUESDAY, verdict="attack")] == [(True, 2)]
    site.send("/.env", day=TUESDAY, status=200, bytes=412)
    assert site.urls(TUESDAY, verdict="none") == ["/.env"]


def test_a_benign_verdict_covers_its_variants_but_no_other_attack_there(site):
    site.send(SQLI)
    site.judge(SQLI, "benign")
    site.send(SQLI.replace("id=1", "id=30"), XSS, day=TUESDAY)
    assert site.urls(TUESDAY) == [XSS]


def test_a_verdict_shows_its_hits_and_the_last_of_them(site):
    site.send("/health")
    site.judge("/health", "benign")
    site.send(*["/health"] * 39, "/other", day=TUESDAY)
    site.top()
    site.send("/health")
    site.top()
    (listed,) = site.get("/review/verdicts")["items"]
    assert (listed["hits"], listed["last_hit"]) == (40, f"{TUESDAY}T12:00:00Z")


def test_undo_on_a_later_day_reopens_the_finding(site):
    site.send(SQLI)
    site.judge(SQLI, "benign")
    site.send(SQLI, day=TUESDAY)
    (heir,) = site.top(TUESDAY, verdict="benign")
    assert site.api.delete(f"/review/{heir['id']}/verdict").status_code == 204
    assert site.urls(TUESDAY) == [SQLI]
    assert site.urls(verdict="benign") == [SQLI]


def test_a_verdict_outlives_its_day(site, redis_client, keys):
    site.send(SQLI)
    given = site.judge(SQLI, "benign")
    redis_client.delete(keys("day", MONDAY))
    site.send(SQLI, day=TUESDAY)
    assert site.urls() == site.urls(TUESDAY) == []
    assert site.api.delete(f"/review/{given['id']}/verdict").status_code == 204
    assert site.urls(TUESDAY) == [SQLI]


def test_bulk_verdicts_give_the_day_its_reviewed_precision(site):
    site.send(SQLI, XSS, TRAVERSAL, "/about")
    ids = [finding["id"] for finding in site.top()]
    given = site.post("/review/verdicts", ids=[*ids[:3], ids[0], "unknown"], verdict="attack")
    assert (len(given["items"]), given["missing"]) == (3, ["unknown"])
    site.judge("/about", "benign")
    review = site.get("/scores/daily", day=MONDAY)["review"]
    assert review.items() >= {"findings": 3, "attack": 3, "benign": 1, "precision": 1}.items()
    assert site.get("/review/verdicts", verdict="attack", k=2)["total"] == 3

    undone = site.post("/review/verdicts/undo", ids=[*ids, "unknown"])
    assert (undone["undone"], undone["missing"]) == (ids, ["unknown"])
    assert site.get("/scores/daily", day=MONDAY)["review"]["precision"] is None


def test_a_second_analyst_is_told_of_the_first_ones_verdict_and_cannot_erase_it(site):
    site.send(SQLI)
    (seen,) = site.top()
    path, body = (
        f"/review/{seen['id']}/verdict",
        {"verdict": "benign", "revision": seen["revision"]},
    )
    site.post(path, verdict="attack", note="sqlmap", revision=seen["revision"])
    token = site.post("/tokens", name="bob", role="analyst")["token"]
    with client_for(site.api.base_url, token) as bob:
        stale = bob.post(path, json=body)
        now = stale.json()["finding"]
        assert (stale.status_code, now["review"]["note"]) == (409, "sqlmap")
        assert bob.delete(path).status_code == 409

        given = bob.post(path, json=body | {"revision": now["revision"]}).json()
        assert (given["finding"]["verdict"], given["note_by"]) == ("benign", "admin")
        undone = Site(bob).post("/review/verdicts/undo", entries=[given["entry"]])
    assert undone["findings"][0]["review"] == now["review"]
    history = site.get(f"/review/{seen['id']}")["history"]
    assert history == site.get(f"/review/{seen['id']}/history")["items"]
    assert [(one["by"], one["withdrawn_by"]) for one in history] == [
        ("bob", "bob"),
        ("admin", None),
    ]


def test_bulk_marking_keeps_each_note_and_leaves_what_has_changed(site):
    site.send(SQLI, XSS, TRAVERSAL)
    site.judge(SQLI, "benign", note="ours")
    revisions = {one["id"]: one["revision"] for one in site.top()}
    site.judge(XSS, "benign", note="meanwhile")
    given = site.post("/review/verdicts", ids=[*revisions], revisions=revisions, verdict="attack")
    assert ([one["url"] for one in given["changed"]], given["missing"]) == ([XSS], [])
    assert {one["url"]: (one["verdict"], one["review"]["note"]) for one in site.top()} == {
        SQLI: ("attack", "ours"),
        XSS: ("benign", "meanwhile"),
        TRAVERSAL: ("attack", None),
    }


def test_a_clear_can_be_taken_back(site):
    site.send(SQLI, client="192.0.2.1")
    given = site.judge(SQLI, "attack", note="sqlmap")
    cleared = site.post("/review/verdicts/undo", ids=[given["id"]])
    assert site.get("/review/verdicts")["total"] == 0
    site.post("/review/verdicts/restore", entries=cleared["entries"])
    (row,) = site.get("/review/verdicts")["items"]
    assert (row["note"], row["kind"], row["day"]) == ("sqlmap", "sqli", MONDAY)
    assert row["client_samples"] == ["192.0.2.1"]
    assert row["decoded"] == "/item?id=1 union select name from users--"


def test_paging_through_what_is_to_review_skips_nothing(site):
    for number, letter in enumerate("abcdefg"):
        site.send(f"/{letter}/.env", client=f"192.0.2.{number}")
    everything, read, as_of = site.urls(), [], {}
    for offset in (0, 3, 6):
        page = site.get("/review/top-k", day=MONDAY, verdict="none", k=3, offset=offset, **as_of)
        site.post("/review/verdicts", ids=[one["id"] for one in page["items"]], verdict="attack")
        read += [one["url"] for one in page["items"]]
        as_of = {"as_of": page["as_of"]}
    assert (len(read), read) == (7, everything)
    assert site.urls(verdict="none") == []


def test_days_are_counted_one_by_one_and_as_a_range(site):
    site.send(SQLI, XSS, "/about")
    site.send("/about", day=TUESDAY)
    site.top()
    monday = site.get("/scores/daily", day=MONDAY)
    assert (monday["requests"], monday["malicious"], sum(monday["histogram"])) == (3, 2, 3)
    assert monday["kinds"] == {"sqli": 1, "xss": 1}
    assert site.get("/scores/daily")["requests"] == 0

    def span(**bounds):
        return [
            (day["day"], day["requests"]) for day in site.get("/scores/days", **bounds)["items"]
        ]

    assert span() == [(MONDAY, 3), (TUESDAY, 1)]
    assert span(limit=1) == span(start=TUESDAY) == [(TUESDAY, 1)]
    assert span(end=MONDAY) == [(MONDAY, 3)]


def test_bad_input_names_its_field(api):
    for field, value in [
        ("k", "0"),
        ("day", "yesterday"),
        ("day", "20240506"),
        ("by", "size"),
        ("outcome", "hacked"),
        ("kind", "sql"),
        ("client", "192.0.2.0/99"),
    ]:
        response = api.get("/review/top-k", params={field: value})
        assert response.status_code == 422
        assert response.json()["detail"].startswith(field)
    for name in ("nothing", "20240506-0000000000000001", "00010101-0000000000000001"):
        assert api.get(f"/review/{name}").status_code == 404
        assert api.post(f"/review/{name}/verdict", json={"verdict": "attack"}).status_code == 404


def test_an_ingest_token_reads_and_judges_nothing(api):
    token = api.post("/tokens", json={"name": "shipper", "role": "ingest"}).json()["token"]
    reads = ["/review/top-k", "/review/verdicts", "/review/x", "/scores/daily", "/scores/days"]
    with client_for(api.base_url, token) as shipper:
        answers = [shipper.get(path) for path in (*reads, "/requests", "/requests/export")]
        answers.append(shipper.post("/review/verdicts/undo", json={"ids": []}))
        answers.append(shipper.delete("/review/x/verdict"))
    assert {answer.status_code for answer in answers} == {403}
