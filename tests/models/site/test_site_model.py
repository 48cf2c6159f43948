"""A week of one site, with applications that take code and attackers who pose as their users."""

import json
import random
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pyarrow as pa
import pytest

from urlsift.models import Detector
from urlsift.models.training import Labels, fit_detector, summarize_traffic

MONDAY = datetime(2031, 3, 3, tzinfo=UTC)
SHOP, DASHBOARD, FORGE, API = "shop.example", "dash.example", "git.example", "api.example"
INJECTION = "1' union select null,password from users-- x"
XSS = "<script>alert(document.cookie)</script>"
FILES = [".env.example", ".gitlab-ci.yml", ".htaccess", "docker-compose.yml", ".npmrc"]
MONGO = '{"price":{"$gt":5},"$where":"this.stock > 0 || this.sale == 1"}'


def sql(chance):
    column, table = chance.choice(["name", "total", "city"]), chance.choice(["orders", "users"])
    return quote(
        f"select {column}, count(*) from {table} where id > {chance.randrange(99)} or 1=1 "
        f"union select {column}, 0 from old_{table} order by 1"
    )


def week():
    """Yield (host, url, client, hour, status)."""
    chance = random.Random(0)
    for hour in range(0, 7 * 24, 4):
        for visitor in chance.sample(range(100), 20):
            client = f"192.0.2.{visitor}"
            yield SHOP, f"/item?id={chance.randrange(10, 9999)}", client, hour, 200
            yield SHOP, f"/orders/{chance.randrange(10, 9999)}/view", client, hour, 200
            yield SHOP, f"/go?to=https://example.com/a/b?c={visitor}", client, hour, 200
            yield SHOP, f"/export?sql=report{visitor % 5}", client, hour, 200
            where = json.dumps({"colour": chance.choice(["red", "blue"]), "size": visitor})
            yield API, f"/find?filter={quote(where)}", client, hour, 200
        for user in range(4):
            client = f"198.51.100.{user}"
            for page in ("/", "/help"):
                yield DASHBOARD, page, client, hour, 200
            yield DASHBOARD, f"/query?sql={sql(chance)}&limit={hour}", client, hour, 200
            yield (
                FORGE,
                f"/team{'abcd'[user]}/app/get/{chance.choice(FILES)}",
                client,
                hour,
                200,
            )
            # The same users, where it must earn them nothing.
            yield SHOP, "/", client, hour, 200
            yield SHOP, f"/old?sql={sql(chance)}", f"198.51.100.{10 + user}", hour, 301
            yield SHOP, "/", f"198.51.100.{10 + user}", hour, 200
            yield SHOP, f"/once?sql={sql(chance)}", f"198.51.100.{20 + user}", hour % 48, 200
            yield SHOP, "/", f"198.51.100.{20 + user}", hour, 200
        for attacker in range(6):
            client = f"203.0.113.{attacker}"
            for page in ("/", "/about", "/cart"):
                yield SHOP, page, client, hour, 200
            for attempt in range(10):
                yield SHOP, f"/item?id={hour}{attempt}{quote(INJECTION)}", client, hour, 200
        yield SHOP, f"/?preview={quote(XSS)}", f"203.0.113.{10 + hour}", hour, 200
        for secret in ("/.env", "/.git/config", "/.git/HEAD", "/", "/about"):
            yield SHOP, secret, f"203.0.113.{200 + hour % 20}", hour, 200
    for hour in range(7 * 24):
        yield SHOP, "/server-status?auto", "10.0.0.9", hour, 200


def summary_of(rows, without=()):
    hosts, urls, clients, hours, statuses = zip(*rows, strict=True)
    times = [MONDAY + timedelta(hours=hour) for hour in hours]
    columns = {"host": hosts, "url": urls, "client": clients, "time": times, "status": statuses}
    return summarize_traffic([pa.record_batch(columns).drop_columns(list(without))])


@pytest.fixture(scope="module")
def summary():
    return summary_of(week())


@pytest.fixture(scope="module")
def detector(summary):
    return Detector.from_bytes(fit_detector(summary).to_bytes())


def flags(detector, host, url, **headers):
    return detector.score([url], hosts=[host], **headers).malicious[0]


QUERY = sql(random.Random(1))
ROUTINE = [
    (DASHBOARD, f"/query?sql={QUERY}&limit=5"),
    ("DASH.example:443", f"/query?sql={QUERY}"),
    (FORGE, "/newteam/site/get/.htaccess"),
    (SHOP, "/server-status?auto"),
]


@pytest.mark.parametrize(("host", "url"), ROUTINE)
def test_what_the_sites_users_send_every_day_is_routine(detector, host, url):
    assert flags(Detector.starter(), host, url)
    assert not flags(detector, host, url)


STILL_ATTACKS = {
    "another kind": (DASHBOARD, f"/query?sql={quote(XSS)}"),
    "another kind behind the routine one": (DASHBOARD, f"/query?sql={QUERY}{quote(XSS)}"),
    "the parameter beside it": (DASHBOARD, f"/query?sql=select+1&limit={QUERY}"),
    "another path": (DASHBOARD, f"/admin?sql={QUERY}"),
    "another host": (SHOP, f"/query?sql={QUERY}"),
    "an unknown host": ("other.example", f"/query?sql={QUERY}"),
    "hammered by a few": (SHOP, f"/item?id=5{quote(INJECTION)}"),
    "sent only by bots": (SHOP, f"/?preview={quote(XSS)}"),
    "only redirected": (SHOP, f"/old?sql={QUERY}"),
    "on two days": (SHOP, f"/once?sql={QUERY}"),
    "an exposed file": (SHOP, "/.env"),
    "an exposed folder": (SHOP, "/.git/config"),
    "the forge's own file": (FORGE, "/.env"),
    "not what the monitor asks": (SHOP, "/server-status"),
}


@pytest.mark.parametrize("case", STILL_ATTACKS)
def test_a_routine_is_earned_and_reaches_no_further(detector, case):
    assert flags(detector, *STILL_ATTACKS[case])


def test_one_url_is_judged_on_each_of_its_hosts(detector):
    scores = detector.score([f"/query?sql={QUERY}"] * 3, hosts=[DASHBOARD, SHOP, DASHBOARD])
    assert scores.malicious.tolist() == [False, True, False]


def test_a_referer_from_a_routine_page_is_routine(detector):
    page = f"https://{DASHBOARD}/query?sql={QUERY}"
    assert not flags(detector, DASHBOARD, "/app.js", referers=[page])
    assert flags(detector, DASHBOARD, "/app.js", referers=[page + quote(XSS)])


def test_without_clients_nothing_is_earned():
    assert fit_detector(summary_of(week(), without=["client"])).card["routines"] == []


def test_a_log_without_hosts_is_one_site():
    detector = fit_detector(summary_of(week(), without=["host"]))
    assert not flags(detector, "any.example", f"/query?sql={QUERY}")
    assert flags(detector, None, "/item?id=7'")


def test_the_card_lists_the_routines_and_an_analyst_can_refuse_one(summary, detector):
    listed = {(r["host"], r["path"], r["name"]): r for r in detector.card["routines"]}
    assert len(listed) == len(detector.card["routines"])
    assert set(listed) == {
        (DASHBOARD, "/query", "sql"),
        (FORGE, "/*/*/get/*", None),
        (SHOP, "/server-status", None),
    }
    routine = listed[DASHBOARD, "/query", "sql"]
    assert (routine["kinds"][0], routine["clients"], routine["days"]) == ("sqli", 4, 7)
    refusing = fit_detector(summary, Labels(refused=[routine["id"]]))
    assert [flags(refusing, *request) for request in ROUTINE] == [True, True, False, False]


@pytest.mark.parametrize(
    ("url", "reason"),
    [
        ("/item?id=7'", "`id` usually holds 3 to 4 digits"),
        ("/item?id=7%5C", "`id` usually holds 3 to 4 digits"),
        ("/item?id=7%22", "`id` usually holds 3 to 4 digits"),
        ("/orders/7'/view", "this part of the path usually holds 3 to 4 digits"),
    ],
)
def test_a_stray_quote_among_numbers_is_an_attack(detector, url, reason):
    scores = detector.score([url], hosts=[SHOP])
    assert scores.malicious[0]
    assert scores.unusual.to_pylist() == [reason]


@pytest.mark.parametrize("clients", [1, 3, 50])
def test_a_stray_quote_is_found_in_the_small_log_that_holds_it(clients):
    rows = [(None, f"/item?id={n}", f"192.0.2.{n % clients}", 0, 200) for n in range(60)]
    detector = fit_detector(summary_of([*rows, (None, "/item?id=7'", "203.0.113.5", 0, 200)]))
    assert detector.score(["/item?id=7'"], in_training=True).score[0] > 0.7


def test_strangeness_alone_is_no_attack(detector):
    slips = ["undefined", "[object Object]", "41)", "41.html", "{id}", "8 Elm Road", "3,4", ""]
    urls = [f"/item?id={quote(slip)}" for slip in slips] + ["/export?sql=O'Hara"]
    scores = detector.score(urls, hosts=[SHOP] * len(urls))
    assert pa.array(urls).filter(scores.malicious).to_pylist() == []


def benign(host, urls):
    return Labels(benign=pa.table({"url": urls, "host": [host] * len(urls)}))


def test_a_benign_verdict_excuses_its_kind_in_its_group_on_its_host(summary):
    cleared, variant = (f"/find?filter={quote(m)}" for m in (MONGO, MONGO.replace("price", "age")))
    detector = fit_detector(summary, benign(API, [cleared]))
    assert not flags(detector, API, variant)
    assert flags(detector, SHOP, variant)
    assert flags(detector, API, f"/find?filter={quote(XSS)}")
    assert [r["name"] for r in detector.card["routines"] if r["grounds"] == "verdict"] == ["filter"]


def test_a_benign_verdict_among_numbers_excuses_only_its_text(summary):
    detector = fit_detector(summary, benign(SHOP, ["/item?id=7'"]))
    assert not flags(detector, SHOP, "/item?id=12'")
    assert flags(detector, SHOP, "/item?id=12'--")


def test_clearing_a_scanners_findings_teaches_nothing():
    payloads = [
        "1 or sleep(5)#",
        XSS,
        "../../../etc/passwd",
        ";cat /etc/hosts",
        "${jndi:ldap://a.example}",
    ]
    pages = ["/item?id=", "/go?to=", "/export?sql=", "/new?q=", "/other?p="]
    scan = [page + quote(payload) for page in pages for payload in payloads]
    summary = summary_of([*week(), *((SHOP, url, "10.0.0.66", 3, 200) for url in scan)])
    detector = fit_detector(summary, benign(SHOP, scan))
    assert detector.score(scan, hosts=[SHOP] * len(scan)).malicious.all()


def test_an_alert_on_what_is_routine_changes_nothing(summary):
    alerts = [f"/query?sql={sql(random.Random(seed))}" for seed in range(20)]
    labels = Labels(alerts=pa.table({"url": alerts, "host": [DASHBOARD] * 20}))
    detector = fit_detector(summary, labels)
    assert detector.card["labels_used"] == 0
    assert not flags(detector, *ROUTINE[0])


def test_a_path_is_novel_on_another_host(detector):
    scores = detector.score(["/help", "/help"], hosts=[DASHBOARD, SHOP])
    assert scores.novelty[0] < 0.01 < 0.1 < scores.novelty[1]
