import csv
import json

import pytest

from tests.support.daytime import daytime_zone
from tests.support.service import Service, wait_for_worker

REQUESTS = [
    {"url": "/item?id=7'--", "client": "192.0.2.10", "host": "shop.example.com", "status": 500},
    {"url": "=1+1?password=demoSecret91&q=<script>alert(1)</script>", "client": "192.0.2.11"},
    {"url": "/pricing", "client": "192.0.2.12", "status": 200},
]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("export"), TIMEZONE=daytime_zone()) as service:
        service.client.post("/score", json={"urls": REQUESTS}).raise_for_status()
        wait_for_worker(service.client)
        yield service.client


def export(client, **params):
    response = client.get("/review/export", params=params).raise_for_status()
    assert response.headers["Content-Disposition"].startswith("attachment")
    assert "demoSecret91" not in response.text
    return response.content.decode("utf-8-sig").splitlines()


def test_json_lines_are_the_suspicious_findings_with_all_that_a_siem_needs(client):
    findings = [json.loads(line) for line in export(client)]
    queue = client.get("/review/top-k").json()["items"]
    assert findings == queue[:2]
    assert [json.loads(line) for line in export(client, harmless=True)] == queue
    assert [json.loads(line)["url"] for line in export(client, suspicious=False)] == ["/pricing"]
    expected = {"kind": "sqli", "model": "starter", "host": "shop.example.com", "status": 500}
    assert findings[0].items() >= (expected | {"client_samples": ["192.0.2.10"]}).items()
    assert all(findings[0][name] for name in ("id", "score", "evidence", "first_seen"))


def test_no_cell_of_the_csv_starts_a_formula(client):
    (row,) = csv.DictReader(export(client, format="csv", kind="xss"))
    assert "=1+1" in row["url"]
    assert not any(cell.startswith(("=", "+", "-", "@")) for cell in row.values())


def test_the_address_list_leaves_out_harmless_clients(client):
    assert export(client, format="addresses") == ["192.0.2.10", "192.0.2.11"]


def test_an_ecs_event_has_the_fields_that_a_siem_searches(client):
    (event,) = map(json.loads, export(client, format="ecs", kind="sqli"))
    assert event["@timestamp"] == event["urlsift"]["last_seen"]
    assert (event["event"]["kind"], event["event"]["severity"]) == ("alert", 73)
    assert event["event"]["url"].startswith(str(client.base_url))
    assert event["source"] == {"ip": "192.0.2.10"}
    assert event["url"] == {"original": "/item?id=7'--", "domain": "shop.example.com"}
    assert event["http"] == {"response": {"status_code": 500}}


def test_a_day_without_traffic_exports_nothing(client):
    assert export(client, day="2001-01-01") == []


def test_an_unknown_format_is_named(client):
    response = client.get("/review/export", params={"format": "xlsx"})
    assert response.status_code == 422
    assert response.json()["detail"].startswith("format:")
