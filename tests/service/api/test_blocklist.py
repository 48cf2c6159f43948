from datetime import UTC, datetime, timedelta

import httpx
import pytest

from tests.support.nginx import running_nginx
from tests.support.programs import free_port
from tests.support.worker import flagged, record
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.storage.redis.traffic.lease import Lease

RECENT, EARLIER, OLD, BALANCER = "192.0.2.1", "2001:db8::2", "192.0.2.3", "203.0.113.4"


@pytest.fixture
def settings_overrides():
    return {"trusted_proxies": BALANCER}


@pytest.fixture(autouse=True)
def _attacked(settings, redis_client, keys):
    hours_ago = {RECENT: 0, EARLIER: 23, OLD: 25, BALANCER: 0}
    attacks = [
        flagged(f"/?{client}='", client=client, time=datetime.now(UTC) - timedelta(hours=hours))
        for client, hours in hours_ago.items()
    ]
    record(settings, *attacks)
    Steps(settings, redis_client, Lease(redis_client, keys)).fold()


def listed(api, **params):
    answer = api.get("/blocklist", params=params).raise_for_status()
    return {line.split()[0] for line in answer.text.splitlines()}


def test_the_list_reaches_back_across_midnight_and_leaves_out_trusted_proxies(api):
    assert listed(api) == {RECENT, EARLIER}
    assert listed(api, hours=48, format="addresses") == {RECENT, EARLIER, OLD}


def test_a_benign_verdict_lifts_a_block(api):
    day = api.get("/requests", params={"client": RECENT}).json()["items"][0]["time"][:10]
    (finding,) = api.get("/review/top-k", params={"client": RECENT, "day": day}).json()["items"]
    api.post(f"/review/{finding['id']}/verdict", json={"verdict": "benign"}).raise_for_status()
    assert listed(api) == {EARLIER}


def test_an_ignored_address_is_not_listed(api):
    api.post("/rules", json={"client": "192.0.2.0/24", "reason": "our scanner"}).raise_for_status()
    assert listed(api, hours=48) == {EARLIER}


def test_a_crowdsec_decision_lasts_for_the_rest_of_its_block(api):
    decisions = api.get("/blocklist", params={"format": "crowdsec"}).json()
    (decision,) = (one for one in decisions if one["value"] == EARLIER)
    assert 3000 < int(decision.pop("duration").removesuffix("s")) <= 3600
    reason = "urlsift: sqli (1 request)"
    assert decision == {"value": EARLIER, "scope": "ip", "type": "ban", "reason": reason}


def test_real_nginx_loads_the_list_and_turns_its_clients_away(api, tmp_path):
    (tmp_path / "deny.conf").write_bytes(api.get("/blocklist", params={"format": "nginx"}).content)
    port = free_port()
    site = f"""server {{ listen 127.0.0.1:{port}; root {tmp_path}; include deny.conf;
        set_real_ip_from 127.0.0.1; real_ip_header X-Real-IP; }}"""
    url = f"http://127.0.0.1:{port}"
    with running_nginx(tmp_path, port, site):
        statuses = [
            httpx.get(url, headers={"X-Real-IP": client}, trust_env=False).status_code
            for client in (RECENT, EARLIER, OLD)
        ]
    assert statuses == [403, 403, 200]
