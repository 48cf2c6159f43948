from datetime import timedelta

import pytest

from tests.support.queues import NOON, address, page, request, review_of, scored, suspicious, word
from urlsift.service.findings.outcomes import OUTCOMES
from urlsift.service.findings.queue.day_queue import DayQueue
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.site import seen
from urlsift.service.findings.site.baseline import Baseline

SITE = [page("/", 9000), page("/item?id=1", 5000), page("/item?id=2", 20_000)]
LEAKS = ["/.env", "/.git/config", "/db.sql", "/error.log", "/index.php.bak", "/id_rsa"]
LEAKS += ["/web.config", "/backup.zip", "/.htpasswd", "/.DS_Store"]


def outcome_of(attack, site=SITE):
    (finding,) = suspicious(review_of([attack, *site]))
    return finding["outcome"]


@pytest.mark.parametrize(
    ("status", "size", "outcome"),
    [
        (200, 5000, "usual page"),
        (200, 5060, "usual page"),
        (200, 20_100, "usual page"),
        (304, 0, "usual page"),
        (200, 11_000, "unusual response"),
        (200, 0, "unusual response"),
        (200, None, "unknown"),
        (None, None, "unknown"),
        (500, 300, "server error"),
        (503, 300, "refused"),
        (403, 300, "refused"),
        (302, 0, "refused"),
    ],
)
def test_the_outcome_follows_status_and_size(status, size, outcome):
    assert outcome_of(request("/item?id='", status=status, size=size)) == outcome


def test_a_size_is_not_unusual_where_none_is_known():
    assert outcome_of(page("/other?id='", 700)) == "unknown"
    assert outcome_of(page("/item?id='", 700, host="other.example")) == "unknown"
    assert outcome_of(page("/item?id='", 0, method="HEAD")) == "unknown"


@pytest.mark.parametrize("url", [*LEAKS, "/%2eENV?x=1", "http://shop.example/a/access.log.2.gz"])
def test_a_served_sensitive_file_is_found_whatever_the_model_says(url):
    (finding,) = suspicious(review_of([page(url, 700), *SITE]))
    assert (finding["outcome"], finding["kind"]) == ("sensitive file served", "probe")
    assert finding["evidence"]["part"] == "path"


@pytest.mark.parametrize("url", ["/app.zip", "/ca.pem", "/blog", "/x?f=.env", "/.well-known/a"])
def test_files_that_sites_publish_are_not_sensitive(url):
    assert suspicious(review_of([page(url, 700), *SITE])) == []


def test_nothing_leaks_without_a_body():
    assert outcome_of(page("/.env", 0)) == outcome_of(page("/.env", None)) == "unknown"
    assert outcome_of(page("/.env", None, method="HEAD")) == "unknown"


def test_where_no_sizes_are_logged_the_status_decides():
    assert outcome_of(page("/.env", None), [page("/", None)]) == "sensitive file served"


def test_checks_on_a_served_file_join_its_finding():
    checks = [request("/.env", status=304), page("/.env", 0, method="HEAD")]
    (finding,) = suspicious(review_of([*checks, page("/.env", 70), *SITE]))
    assert (finding["count"], finding["bytes"]) == (3, 70)


def test_served_files_are_ranked_by_who_has_them_and_make_no_sweep():
    requests = [
        page(url, 100 + 300 * n, address(c))
        for n, url in enumerate(LEAKS[:6])
        for c in range(n + 1)
    ]
    findings = suspicious(review_of([*requests, request("/x.php", address(0)), *SITE]))
    assert [finding["url"] for finding in findings] == LEAKS[5::-1]


def test_a_copied_repository_is_one_finding():
    requests = [page(f"/.git/objects/{word(n)}", 100 + 20 * n) for n in range(300)]
    (finding,) = suspicious(review_of(requests + SITE))
    assert (finding["outcome"], finding["count"]) == ("sensitive file served", 300)


def leaked(requests):
    return [one["url"] for one in suspicious(review_of(requests), outcome=OUTCOMES[0])]


@pytest.mark.parametrize(
    "catch_all",
    [
        pytest.param([page("/", 2000), page("/.env", 2000)], id="its home page"),
        pytest.param([page(f"/{url}", 2000) for url in ("a", "b", "c", ".env")], id="one page"),
        pytest.param([page(url, 2000 + len(url)) for url in LEAKS[:4]], id="repeating the path"),
    ],
)
def test_a_site_that_answers_200_to_everything_leaks_only_what_differs(catch_all):
    assert leaked([*catch_all, page("/dump.sqlite", 80_000)]) == ["/dump.sqlite"]


def test_a_site_that_serves_every_type_of_secret_at_any_size_is_not_believed():
    assert leaked([page(url, 1000 + 700 * n) for n, url in enumerate(LEAKS)]) == []
    assert len(leaked([page(url, 1000 + 700 * n) for n, url in enumerate(LEAKS[:6])])) == 6


def test_priority_is_by_outcome_and_then_the_harmless_by_score():
    answers = [(404, 1), (200, 5000), (None, None), (200, 77), (500, 1)]
    attacks = [request(f"/item?id={word(n)}'", address(n), *it) for n, it in enumerate(answers)]
    findings = review_of([*attacks, page("/.env", 70), *SITE]).select(Query()).items
    assert [finding["outcome"] for finding in findings[:6]] == [OUTCOMES[0], *OUTCOMES[2:]]
    rest = [finding["score"] for finding in findings[6:]]
    assert rest == sorted(rest, reverse=True)
    assert len(rest) == len(SITE)


def test_without_statuses_priority_is_the_order_of_the_scores():
    review = review_of([{"url": f"/{word(n)}?q={word(n)}" + "'" * (n % 2)} for n in range(400)])
    assert review.select(Query()) == review.select(Query(by="score"))


def outcome_against(usual, url, size):
    queue = DayQueue(10, "UTC", Baseline.from_bytes(usual.to_bytes()))
    queue.fold(scored([page(url, size)]))
    return suspicious(Review(queue.snapshot()))[0]["outcome"]


def test_usual_sizes_outlive_their_day_until_they_are_forgotten():
    usual = Baseline()
    usual.learn(scored([page("/item", 100, time=NOON - timedelta(days=400))]))
    usual.learn(scored([page("/item", 9000)]))
    assert outcome_against(usual, "/item?id='", 100) == "usual page"
    usual.forget(days=1)
    assert outcome_against(usual, "/item?id='", 100) == "unusual response"


def test_a_full_baseline_keeps_the_shallow_paths(monkeypatch):
    monkeypatch.setattr(seen, "MAX_ENTRIES", 50)
    usual = Baseline()
    usual.learn(scored([page(f"/files/deep/{word(n)}", 100 * n) for n in range(500)]))
    usual.learn(scored([page("/item", 100)]))
    assert outcome_against(usual, "/item?id='", 9000) == "unusual response"
    assert len(usual.to_bytes()) < 2000


REFUSING = [request(f"/{word(n)}", address(n)) for n in range(12)]


@pytest.mark.parametrize("refusals", [REFUSING, []], ids=["with 404s", "without"])
def test_a_file_is_a_leak_even_at_a_size_that_the_home_page_once_had(refusals):
    sizes = [round(300 * 1.11**n) for n in range(60)]
    homes = [page("/", size) for size in sizes]
    files = [page(f"/{word(n)}.sql", size, address(n)) for n, size in enumerate(sizes)]
    assert len(leaked([*refusals, *homes, *files])) == 60


def test_a_host_that_refuses_unknown_paths_is_believed_whatever_it_serves():
    files = [page(url, 2000 + 7 * n) for n, url in enumerate(LEAKS)]
    assert len(leaked([*REFUSING, page("/", 2000), *files])) == len(LEAKS)


def test_but_it_may_have_a_catch_all_page_in_one_folder():
    pages = [page(f"/app{url}", 2000 + len(url)) for url in LEAKS]
    assert leaked([*REFUSING, *pages, page("/dump.sqlite", 80_000)]) == ["/dump.sqlite"]


def test_a_file_is_judged_by_its_name_before_that_is_masked():
    names = ["ghp_" + "Zq8vLx2Pw7Rt" * 3, "ghp_" + "Ae5Gu1Jc8Nf2" * 3]
    files = [page(f"/secrets/{name}.sql", 9999 * n) for n, name in enumerate(names, 1)]
    findings = suspicious(review_of([*files, *SITE]))
    assert [one["outcome"] for one in findings] == ["sensitive file served"] * 2
    assert findings[0]["url"] == "/secrets/[masked]"
    assert findings[0]["evidence"]["name"] == ".sql"
    assert not any(name.lower() in str(findings).lower() for name in names)


def test_a_payload_that_an_unknown_script_answers_is_notable():
    assert outcome_of(page("/up/x.php?c='", 700)) == "unusual response"
    assert outcome_of(page("/up/x.php?c='", 0)) == "unknown"
    assert outcome_of(page("/up/x.php?c='", 9000)) == "usual page"  # the catch-all


def test_an_injection_that_a_login_redirects_is_notable():
    site = [*SITE, page("/login", 4000), page("/enter", 3000)]
    assert outcome_of(request("/login?u=a'--", status=302), site) == "unusual response"
    assert outcome_of(request("/enter?user=a'--", status=303), site) == "unusual response"
    assert outcome_of(request("/login?u=<", status=302), site) == "refused"
    assert outcome_of(request("/login?u=a'--", status=302)) == "refused"  # it always redirects


def users_of(folder):
    files = ["a/.env.example", "a/schema.sql", "b/docker-compose.yml", "b/debug.log"]
    for n, file in enumerate(files * 2):
        yield from (page(url, 900, address(n)) for url in ("/", folder))
        yield page(f"{folder}{file}", 100 + 300 * len(file), address(n))


def test_what_a_file_share_hands_to_its_users_is_no_finding():
    assert suspicious(review_of(list(users_of("/share/")))) == []


def test_nor_is_a_file_in_a_repository_whoever_reads_it():
    assert suspicious(review_of([page("/ann/tool/raw/main/.env.example", 90), *SITE])) == []


@pytest.mark.parametrize("url", ["/.env", "/old/db.sql", "/share/c/dump.sql"])
def test_a_leak_that_scanners_fetch_is_still_found_there(url):
    scanners = [page(url, 77_000, address(100 + n)) for n in range(20)]
    assert leaked([*users_of("/share/"), *scanners]) == [url]


def test_visitors_who_follow_a_link_to_a_leak_do_not_excuse_it():
    urls = ["/", "/logs/", "/logs/access.log", "/logs/error.log"]
    visits = [page(url, 900 * len(url), address(n)) for url in urls for n in range(9)]
    assert sorted(leaked(visits)) == urls[2:]


@pytest.mark.parametrize(("client", "found"), [("10.0.0.9", 0), ("203.0.113.9", 1)])
def test_a_status_page_is_no_leak_to_the_sites_own_monitor(client, found):
    times = [NOON + timedelta(minutes=15 * n) for n in range(20)]
    polls = [page("/server-status?auto", 1200, client, time=time) for time in times]
    assert len(leaked([*polls, *SITE])) == found
    assert len(leaked([*polls, page("/server-status", 5000, "203.0.113.1"), *SITE])) == 1
