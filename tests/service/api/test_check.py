import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.logs import ATTACK, recorded_requests
from tests.support.reviewing import Site
from tests.support.waiting import wait_until
from tests.support.worker import running_worker
from urlsift.service.api.routes.check import MAX_LOOKUPS
from urlsift.service.findings.review.exemptions import Exemptions


def check(api, url, **headers):
    return api.get("/check", headers={"X-Original-URI": url} | headers)


def test_by_default_it_neither_blocks_nor_records(api, redis_client, keys):
    response = check(api, ATTACK)
    assert response.status_code == 204
    assert response.headers["X-Urlsift-Kind"] == "traversal"
    scored = api.post("/score", json={"url": ATTACK}).json()
    assert float(response.headers["X-Urlsift-Score"]) == scored["results"][0]["score"]
    assert len(recorded_requests(redis_client, keys)) == 1


@pytest.mark.parametrize("settings_overrides", [{"check_block": True}])
def test_with_blocking_on_only_attacks_are_refused(api):
    assert check(api, "/products?page=2").status_code == 204
    assert check(api, ATTACK).status_code == 403
    assert check(api, ATTACK.encode() + b"\xff").status_code == 403
    assert check(api, "/", **{"User-Agent": "${jndi:ldap://example.com/a}"}).status_code == 403


def test_a_missing_url_is_named(api):
    response = api.get("/check")
    assert (response.status_code, response.json()["detail"]) == (
        422,
        "x-original-uri: Field required",
    )


@pytest.mark.parametrize(
    ("settings_overrides", "client"),
    [
        ({"check_record": True}, "192.0.2.10"),
        ({"check_record": True, "trusted_proxies": "192.0.2.200"}, "127.0.0.1"),
    ],
)
def test_a_forwarded_address_counts_only_from_a_trusted_proxy(api, redis_client, keys, client):
    check(api, b"/caf\xe9", **{"X-Forwarded-For": "192.0.2.99, 192.0.2.10"})
    [request] = wait_until(lambda: recorded_requests(redis_client, keys))
    assert (request["url"], request["client"], request["status"]) == (b"/caf\xe9", client, None)


@pytest.mark.slow
def test_it_answers_while_redis_hangs(start_service):
    service = start_service(CHECK_BLOCK="true", CHECK_RECORD="true")
    token = service.run_cli("tokens", "create", "nginx").stdout.split()[0]
    headers = {"Authorization": f"Bearer {token}"}
    wait_until(lambda: check(service.client, "/", **headers).status_code == 204)
    redis = service.child("redis")
    redis.suspend()
    try:
        statuses = [check(service.client, url, **headers).status_code for url in ["/", ATTACK] * 50]
        stranger = check(service.client, "/", Authorization="Bearer unknown")
    finally:
        redis.resume()
    assert (statuses, stranger.status_code) == ([204, 403] * 50, 401)
    # Had any answer waited for Redis to time out, its record would be lost.
    wait_until(lambda: service.client.get("/scores/daily").json()["malicious"] == 50)


FALSE_ALARM = "/report?q=1%20union%20select%20name%20from%20users--"
OTHER_ATTACKS = [
    "%3Cb%20onclick=x()%3E",
    "../../../etc/passwd",
    "%3Cscript%3Ealert(1)%3C/script%3E",
]


@pytest.fixture(params=["rule", "verdict"])
def exemption(request, api, settings):
    """Excuse the false alarm, which came in a log that names no host."""
    site = Site(api)
    assert check(api, FALSE_ALARM).status_code == 403
    if request.param == "rule":
        made = site.post("/rules", path="/report", parameter="q", kind="sqli", reason="Reports")
    else:
        with running_worker(settings):
            site.send(FALSE_ALARM)
            made = site.judge(FALSE_ALARM, "benign")
    wait_until(lambda: check(api, FALSE_ALARM).status_code == 204)
    return f"{request.param} {made['id']}"


@pytest.mark.parametrize("settings_overrides", [{"check_block": True}])
def test_an_exempt_false_alarm_passes_and_carries_no_attack_with_it(api, exemption):
    passed = check(api, FALSE_ALARM + "&page=2", **{"X-Forwarded-Host": "example.com"})
    assert (passed.status_code, passed.headers["X-Urlsift-Exempt"]) == (204, exemption)
    for attack in OTHER_ATTACKS:
        urls = [f"/report?q={attack}", *(f"{FALSE_ALARM}&{name}={attack}" for name in "qr")]
        assert [check(api, url).status_code for url in urls] == [403] * 3
        assert check(api, FALSE_ALARM, Referer=f"/?r={attack}").status_code == 403
    assert check(api, FALSE_ALARM.replace("report", "login")).status_code == 403


@pytest.mark.parametrize("settings_overrides", [{"check_block": True}])
def test_a_benign_campaign_lets_only_its_client_through_until_it_is_undone(api, settings):
    urls, site = [FALSE_ALARM.replace("name", name) for name in "abcde"], Site(api)
    with running_worker(settings):
        site.send(*urls, client="192.0.2.1")
        given = site.post(f"/review/{site.top()[0]['id']}/verdict", verdict="benign")

    def status(client):
        return check(api, urls[0], **{"X-Forwarded-For": client}).status_code

    wait_until(lambda: status("192.0.2.1") == 204)
    assert status("192.0.2.2") == 403
    api.delete(f"/review/{given['id']}/verdict")
    wait_until(lambda: status("192.0.2.1") == 403)


@pytest.mark.parametrize("settings_overrides", [{"check_block": True}])
def test_attacks_do_not_queue_up_behind_lookups_that_are_stuck(api, monkeypatch):
    rule = {"path": "/elsewhere", "reason": "ours"}
    api.post("/rules", json=rule).raise_for_status()
    wait_until(lambda: api.app.state.context.exemptions)
    stuck = threading.Event()
    monkeypatch.setattr(Exemptions, "reason", lambda *_: stuck.wait() and None)
    with ThreadPoolExecutor(MAX_LOOKUPS + 5) as flood:
        answers = [flood.submit(check, api, ATTACK) for _ in range(MAX_LOOKUPS + 5)]
        try:
            wait_until(lambda: sum(answer.done() for answer in answers) == 5)
        finally:
            stuck.set()
    assert {answer.result().status_code for answer in answers} == {403}
