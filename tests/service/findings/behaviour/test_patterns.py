from datetime import timedelta

import pytest

from tests.support import fortnight as site
from tests.support.fortnight import LOGIN, PAGE, Day, get, ordinary_day, post
from tests.support.queues import address, judge, queue_of, scored, suspicious, word
from urlsift.service.findings.explanation import explain
from urlsift.service.findings.queue.day_queue import DayQueue
from urlsift.service.findings.review.coverage import Knowledge
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Review
from urlsift.service.findings.site.baseline import Baseline
from urlsift.service.findings.verdicts import Verdicts

BREACH = "possible breach"
ATTACKS = {
    2: (site.guess_passwords, "password-guessing", "usual page"),
    3: (site.guess_from_many, "password-guessing", "usual page"),
    4: (site.guess_paths, "path-guessing", "refused"),
    6: (site.seek_wordpress, "foreign-application", "refused"),
    7: (site.use_a_shell, "new-script", BREACH),
    8: (site.run_a_scanner, "foreign-application", "unknown"),
    9: (site.list_authors, "id-walking", "refused"),
    10: (site.guess_a_password, "password-guessing", BREACH),
    11: (site.walk_ids, "id-walking", "unusual response"),
    12: (site.take_everything, "outsized-response", BREACH),
}


def attacked_day(number):
    day = ordinary_day(number)
    if number in ATTACKS:
        ATTACKS[number][0](day)
    return scored(day.in_order())


@pytest.fixture(scope="module")
def fortnight():
    return [attacked_day(number) for number in range(site.DAYS)]


@pytest.fixture(scope="module")
def first_days():
    baseline = Baseline()
    for number in range(2):
        baseline.learn(scored(ordinary_day(number).in_order()))
    return baseline.to_bytes()


@pytest.fixture
def snapshot_of(first_days):
    def fold(day):
        baseline, batch = Baseline.from_bytes(first_days), scored(day.in_order())
        baseline.learn(batch)
        queue = DayQueue(1000, "UTC", baseline)
        queue.fold(batch)
        return queue.snapshot()

    return fold


@pytest.fixture
def found(snapshot_of):
    return lambda day: suspicious(Review(snapshot_of(day)))


def brief(findings):
    return [(one["kind"], one["outcome"]) for one in findings]


def test_day_by_day_each_pattern_is_found_and_no_look_alike(fortnight):
    baseline = Baseline()
    for number, batch in enumerate(fortnight):
        baseline.learn(batch)
        queue = DayQueue(1000, "UTC", baseline)
        queue.fold(batch)
        expected = [ATTACKS[number][1:]] if number in ATTACKS else []
        assert brief(suspicious(Review(queue.snapshot()))) == expected, f"day {number}"


def test_a_scan_of_the_fortnight_finds_the_same(fortnight):
    findings = suspicious(Review(queue_of(*fortnight).snapshot()))
    assert sorted(brief(findings)) == sorted(attack[1:] for attack in ATTACKS.values())


def test_a_whole_intrusion_by_one_client_leads_a_noisy_day(found):
    day, intruder = ordinary_day(2), "203.0.113.66"
    steps = (site.guess_a_password, site.walk_ids, site.use_a_shell, site.take_everything)
    for step in (site.guess_paths, *steps):
        step(day, intruder)
    for n in range(30):
        day.send(address(5000 + n), [get(f"/tuote/1?x={word(n)}'", 500, 500)])
        day.send(address(6000 + n), [get(f"/{word(n)}.sql", 1000 + 777 * n)])
    findings = found(day)
    assert {one["outcome"] for one in findings[:3]} == {BREACH}
    assert len([one for one in findings if one["client_samples"] == [intruder]]) == 5


def test_a_guess_that_worked_is_told_with_its_numbers(found):
    day = ordinary_day(2)
    site.guess_a_password(day)
    (finding,) = found(day)
    reason = "400 POSTs in 13 minutes, all answered 200, then one 303; most other clients send"
    assert finding["reason"].startswith(reason)
    assert (finding["type"], finding["status"], finding["evidence"]) == ("behaviour", 303, None)
    assert (finding["count"], finding["total_bytes"]) == (401, 400 * 5200)
    assert explain(finding)["title"] == "Password guessing"


@pytest.mark.parametrize(
    ("url", "failure", "success"),
    [
        ("/api/v2/sessions", (401, 40), (200, 900)),
        ("/users/sign_in", (422, 6000), (303, 0)),
        ("/index.php?action=login", (200, 4000), (302, 0)),
        ("/api/login", (200, 30), (200, 4000)),
        ("/sisaan", (200, 4000), (302, 0)),
    ],
)
def test_guessing_is_found_on_a_login_that_nobody_else_used(found, url, failure, success):
    day = ordinary_day(2)
    hits = [post(url, *failure)] * 60
    day.send("203.0.113.1", hits, pause=(0, 2))
    assert [one["kind"] for one in found(day)] == ["password-guessing"]
    day.send("203.0.113.2", [*hits, post(url, *success)], pause=(0, 2))
    assert brief(found(day))[0] == ("password-guessing", BREACH)


def test_slow_guessing_is_found_and_the_end_of_a_lock_out_is_no_success(found):
    day = ordinary_day(2)
    hits = [post(LOGIN, 403, 900)] * 20 + [post(LOGIN)] * 2
    day.send("203.0.113.1", hits, pause=(600, 2400), hour=1)
    assert brief(found(day)) == [("password-guessing", "refused")]


@pytest.mark.parametrize("proxy", ["10.0.0.2", "162.158.1.1", None])
def test_a_proxy_is_never_judged_as_one_client(snapshot_of, proxy):
    day = ordinary_day(2)
    for attack in (site.guess_a_password, site.guess_paths, site.walk_ids):
        attack(day)
    for request in day.requests:
        request["client"] = proxy
    review = Review(snapshot_of(day))
    (finding,) = suspicious(review)
    assert brief([finding]) == [("password-guessing", "usual page")]
    assert "does not tell apart" in finding["reason"]
    assert review.accused(Query())["shared"].all()


def test_a_guesser_who_is_most_of_a_quiet_sites_traffic_is_no_proxy(found):
    day = Day(2)
    for _ in range(12):
        day.send(day.visitor(), [post(LOGIN, 303, 0)], referer=PAGE)
    site.guess_a_password(day)
    assert brief(found(day)) == [("password-guessing", BREACH)]


@pytest.mark.parametrize("url", ["/rajapinta/v2/asiakas/{}/tiedot", "/tiedosto/LASKU-{}.pdf"])
def test_a_shuffled_walk_that_is_mostly_refused_is_found(found, url):
    day = ordinary_day(2)
    numbers = day.random.sample(range(1000, 1400), 200)
    day.send("203.0.113.4", [get(url.format(n), 90, 403 if n % 20 else 200) for n in numbers])
    assert brief(found(day)) == [("id-walking", "unknown")]


def test_a_crawlers_name_does_not_excuse_invoices_or_admin_panels(found):
    day = ordinary_day(2)
    day.send("203.0.113.4", [get(f"/invoice/{n}") for n in range(99)], agent=site.CRAWLER)
    panels = [get(f"/{word(n)}/admin/", 300, 404) for n in range(40)]
    day.send("203.0.113.3", panels, agent=site.CRAWLER)
    assert [one["kind"] for one in found(day)] == ["id-walking", "path-guessing"]


def test_a_shell_among_uploads_is_found_even_in_a_logs_first_minutes():
    day = Day(0)
    site.use_a_shell(day, url="/uploads/2026/thumb.php")
    findings = suspicious(Review(queue_of(scored(day.in_order())).snapshot()))
    assert brief(findings) == [("new-script", BREACH)]


def test_an_application_that_the_site_runs_is_not_foreign(found):
    day = ordinary_day(2)
    day.send(day.visitor(), [get("/blogi/wp-content/themes/oma/tyyli.css")])
    site.seek_wordpress(day)
    assert found(day) == []


def test_what_a_sweep_already_tells_is_not_told_again(found):
    day = ordinary_day(2)
    hits = [get(f"/wp-admin/{word(n)}.php", 300, 404) for n in range(40)]
    day.send("203.0.113.3", hits, pause=(0, 1), agent="sqlmap/1.8")
    assert [one["type"] for one in found(day)] == ["sweep"]


def test_hosts_are_judged_apart(found):
    day = ordinary_day(2)
    site.take_everything(day)
    day.requests[-1]["host"] = "videot.example"
    assert found(day) == []


def test_a_verdict_holds_on_later_days_until_a_guess_works(snapshot_of):
    def review(ending, days_later, verdicts):
        day = ordinary_day(2)
        site.guess_passwords(day, ending=ending)
        for request in day.requests:
            request["time"] += timedelta(days_later)
        return Review(snapshot_of(day), Knowledge(Verdicts(verdicts.values())))

    first = review([], 0, {})
    verdicts = judge(first, suspicious(first)[0], "benign")
    assert suspicious(review([], 1, verdicts)) == []
    assert brief(suspicious(review([post(LOGIN, 303, 0)], 1, verdicts))) == [
        ("password-guessing", BREACH)
    ]


def test_guessing_is_found_where_success_and_failure_both_redirect(found):
    day = ordinary_day(2)
    day.send("203.0.113.1", [post("/jasenet/ovi", 302, 0)] * 200, pause=(0, 1))
    assert brief(found(day)) == [("password-guessing", "refused")]


def test_a_few_clients_that_each_stay_under_the_limit_are_found_together(found):
    day = ordinary_day(2)
    for number in range(8):
        day.send(f"203.0.113.{number}", [post(LOGIN)] * 12)
    assert [(one["kind"], one["clients"]) for one in found(day)] == [("password-guessing", 8)]


def test_a_slow_word_list_is_found_under_a_crawlers_name(found):
    day = ordinary_day(2)
    names = ["admin", "backup", "config", *map(word, range(30))]
    hits = [get(f"/{name}/", 300, 404) for name in names]
    day.send("203.0.113.3", hits, pause=(300, 900), hour=1, agent=site.CRAWLER)
    assert brief(found(day)) == [("path-guessing", "refused")]


@pytest.mark.parametrize(("first", "agent"), [("/robots.txt", None), ("/", "VarastoSynkka/2.0")])
def test_a_walk_by_a_likely_crawler_or_partner_raises_no_alert(found, first, agent):
    day = ordinary_day(2)
    hits = [get(f"/lasku?nro={n}") for n in range(5000, 5100)]
    day.send("203.0.113.4", [get(first), *hits], agent=agent)
    assert brief(found(day)) == [("id-walking", "usual page")]


@pytest.mark.parametrize(
    ("url", "clients", "referer"),
    [("/uploads/a.php", 1, PAGE), ("/uploads/a.php", 6, None), ("/uploads/a.php.jpg", 1, None)],
)
def test_a_shell_among_uploads_is_found_in_disguise(found, url, clients, referer):
    day = ordinary_day(2)
    for number in range(clients):
        day.send(f"203.0.113.{number}", [post(url, size=90 * n) for n in range(5)], referer=referer)
    assert brief(found(day)) == [("new-script", BREACH)]


def test_one_large_download_does_not_excuse_a_stray_archive(found):
    day = ordinary_day(2)
    day.send(day.visitor(), [get("/kuvat/juhlat.zip", 900_000_000)], hour=8, referer=PAGE)
    day.send("203.0.113.7", [get("/kuvat/d.tar.gz", 1_400_000_000)], hour=9)
    assert [one["url"] for one in found(day)] == ["/kuvat/d.tar.gz"]
