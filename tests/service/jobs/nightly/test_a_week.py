"""One running service through a harmless week on six hosts, and then through wrong labels.

Trainings take seconds, so the tests share the service, and each fixture carries the story on.
"""

import random
from datetime import timedelta
from urllib.parse import quote

import pytest

from tests.support.service import Service, wait_for_worker
from tests.support.sites import CRAWLER, FIRST_DAY, INTRANET, filter_url, harmless_day, report_url
from tests.support.training import finished_run, retrain
from tests.support.waiting import wait_until
from urlsift.models.examples import load_examples

pytestmark = pytest.mark.slow

SHOP, DASHBOARD = "shop.example.com", "bi.example.com"
OWN_SCANNER = "198.18.0.9"
NOSQL = "/v1/items?filter=" + quote('{"password":{"$ne":null}}')
SQLI = "/report?sql=" + quote("select name from users union select password from users")


def day(number):
    return str(FIRST_DAY + timedelta(number))


def record(api, requests):
    api.post("/score", json={"urls": requests}).raise_for_status()


def at_noon(number, urls, **fields):
    usual = {"host": SHOP, "time": f"{day(number)}T12:00:00Z", "status": 200, "bytes": 9000}
    return [{"url": url} | usual | fields for url in urls]


def flagged(api, urls, host=SHOP, **headers):
    body = {"urls": [{"url": url, "host": host} | headers for url in urls], "record": False}
    return [result["malicious"] for result in api.post("/score", json=body).json()["results"]]


def findings(api, number, **query):
    wait_for_worker(api)
    answer = api.get("/review/top-k", params={"day": day(number), "k": 1000} | query)
    return answer.raise_for_status().json()["items"]


def judge(api, found, verdict):
    assert found
    body = {"ids": [finding["id"] for finding in found], "verdict": verdict}
    api.post("/review/verdicts", json=body).raise_for_status()


def publish(api):
    run = retrain(api)
    assert run["outcome"] == "published", run
    assert api.get("/models").json()["active"] == run["version"]


def routine_of(api, name):
    [routine] = [one for one in api.get("/models").json()["routines"] if one["name"] == name]
    return routine


@pytest.fixture(scope="module")
def attacks():
    payloads = [e.text for e in load_examples() if e.kind and e.part == "value"][::8]
    places = ["/item?id=", "/search?q=", "/products/lamp?page="]
    return [places[n % len(places)] + quote(payload) for n, payload in enumerate(payloads)]


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("week"), RETRAIN_CRON="0 0 29 2 *") as service:
        yield service.client


@pytest.fixture(scope="module")
def week(api):
    """Return what was suspicious at the end of each day. It trains on the third and fifth night."""
    suspicious = []
    for number in range(7):
        record(api, harmless_day(number))
        suspicious.append(findings(api, number, suspicious="true"))
        if number in (2, 4):
            publish(api)
    return suspicious


def test_from_its_fourth_day_a_harmless_week_has_at_most_five_findings_a_day(week):
    assert len(week[0]) > 5  # or the week would prove nothing
    for found in week[3:]:
        assert len(found) <= 5, [(one["kind"], one["host"], one["url"]) for one in found]


@pytest.mark.usefixtures("week")
class TestWhatTheSiteTaught:
    def test_a_site_browsed_by_address_is_no_ssrf(self, api):
        assert flagged(api, ["/people"], INTRANET, referer=f"http://{INTRANET}/") == [False]
        assert flagged(api, ["/people?name=http://169.254.169.254/latest/"], INTRANET) == [True]

    def test_a_monitors_status_page_is_no_probe_on_its_own_host(self, api):
        assert flagged(api, ["/server-status?auto"], DASHBOARD) == [False]
        assert flagged(api, ["/server-status?auto"]) == [True]

    def test_a_file_shares_files_are_no_probes_but_its_own_are(self, api):
        urls = ["/files/projects/shop/.env.example", "/files/projects/etl/Dockerfile", "/.env"]
        assert flagged(api, urls, "files.example.com") == [False, False, True]

    def test_a_quote_after_a_number_is_a_finding(self, api):
        record(api, at_noon(7, ["/item?id=7'"], client="198.18.0.1", status=500))
        assert findings(api, 7, suspicious="true", client="198.18.0.1")

    def test_a_routine_excuses_one_kind_in_one_place(self, api):
        urls = [SQLI, "/report?sql=<script>alert(1)</script>", "/report?limit=1+union+select+1,2--"]
        assert flagged(api, urls, DASHBOARD) == [False, True, True]
        assert flagged(api, [SQLI]) == [True]

    def test_a_new_routine_is_announced_once(self, api):
        def announced():
            found = [one for n in range(8) for one in findings(api, n, kind="new-routine")]
            return [one for one in found if "`sql`" in one["reason"]]

        [finding] = wait_until(announced)
        assert finding["host"] == DASHBOARD

    def test_an_analyst_refuses_a_routine_and_takes_that_back(self, api):
        token = api.post("/tokens", json={"name": "ann", "role": "analyst"}).json()["token"]
        path = f"/models/routines/{routine_of(api, 'sql')['id']}/refusal"

        run = api.put(path, headers={"Authorization": f"Bearer {token}"}).json()["run"]

        assert finished_run(api, id=run)["outcome"] == "published"
        routine = routine_of(api, "sql")
        assert (routine["in_use"], routine["refused"]["by"]) == (False, "ann")
        assert flagged(api, [SQLI], DASHBOARD) == [True]

        assert finished_run(api, id=api.delete(path).json()["run"])["outcome"] == "published"
        assert routine_of(api, "sql")["refused"] is None
        assert flagged(api, [SQLI], DASHBOARD) == [False]


@pytest.fixture(scope="module")
def recall_before(api, week, attacks):
    """Give every kind of wrong label at once, and train. Return the recall with none."""
    recall = sum(flagged(api, attacks)) / len(attacks)
    rng = random.Random(0)

    record(api, at_noon(8, attacks[::2], client=OWN_SCANNER))
    judge(api, findings(api, 8, client=OWN_SCANNER, suspicious="true"), "benign")

    record(api, at_noon(8, [NOSQL], host="crm.example.com", client="10.9.0.1"))
    judge(api, findings(api, 8, host="crm.example.com"), "benign")

    for number in (4, 5, 6):  # a slip with "select all"
        judge(api, findings(api, number, group="false"), "attack")

    for number in (7, 8, 9):  # a flood that a redirect answers
        for bot in range(10):
            record(api, at_noon(number, attacks[bot::5], client=f"198.18.1.{bot}", status=301))

    false_alerts = [{"url": report_url(rng), "host": DASHBOARD} for _ in range(40)]
    false_alerts += [{"url": filter_url(rng), "host": "api.example.com"} for _ in range(40)]
    false_alerts += [request for request in harmless_day(0) if "/search" in request["url"]]
    api.post("/attacks", json={"urls": false_alerts}).raise_for_status()

    publish(api)
    return recall


@pytest.mark.usefixtures("recall_before")
class TestWrongLabels:
    def test_together_they_cost_no_recall(self, api, attacks, recall_before):
        assert recall_before > 0.95
        assert sum(flagged(api, attacks)) / len(attacks) >= recall_before - 0.005

    def test_together_they_raise_no_false_alarms(self, api):
        body = {"urls": harmless_day(10), "record": False}
        results = api.post("/score", json=body).json()["results"]
        assert sum(result["malicious"] for result in results) <= 0.002 * len(results)
        assert flagged(api, ["/"], user_agent=CRAWLER) == [False]

    def test_a_benign_verdict_stays_on_its_host(self, api):
        assert flagged(api, [NOSQL], "crm.example.com") == [False]
        assert flagged(api, [NOSQL]) == [True]

    def test_undoing_them_gives_a_model_that_the_gate_passes(self, api):
        for number, group in [(4, "false"), (5, "false"), (6, "false"), (8, "true")]:
            judged = [one["id"] for one in findings(api, number, group=group) if one["verdict"]]
            api.post("/review/verdicts/undo", json={"ids": judged}).raise_for_status()
        api.delete("/attacks", params={"all": "true"}).raise_for_status()

        publish(api)

        data = api.get("/models").json()["items"][0]["data"]
        assert data["benign_verdicts"] == data["attack_verdicts"] == 0
        assert flagged(api, [NOSQL], "crm.example.com") == [True]
