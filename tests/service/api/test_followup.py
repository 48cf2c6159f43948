"""Follow-up in the archive, by API and by `urlsift requests`."""

import csv
import io
import json
import shutil
from datetime import timedelta

import pytest

from tests.support.programs import environment, run_cli
from tests.support.worker import DAY, NOON, flagged, harmless, record
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.storage.archive import Archive
from urlsift.service.storage.redis.traffic.lease import Lease

HOSTILE = "/item?id=\x1b[2J'--"
URLS = ["/", HOSTILE, "/.env", "https://shop.example.com/%2Eenv?x=1", "/.env.example", "/cart"]


@pytest.fixture(autouse=True)
def _archived(settings, redis_client, keys):
    record(
        settings,
        harmless(URLS[0], client="192.0.2.1", host="Shop.example.com", status=200),
        flagged(URLS[1], client="192.0.2.1"),
        harmless(URLS[2], client="192.0.2.2"),
        harmless(URLS[3], client="2001:db8::1"),
        harmless(URLS[4]),
        harmless(URLS[5], client="192.0.2.1", time=NOON + timedelta(9)),
    )
    Steps(settings, redis_client, Lease(redis_client, keys)).fold()


@pytest.fixture
def cli(api, settings):
    env = environment(URL=api.base_url, TOKEN=settings.token.get_secret_value())
    return lambda *args: run_cli("requests", *args, env=env)


def test_filters_pick_requests_from_every_day(api):
    def found(**filters):
        answer = api.get("/requests", params=filters).raise_for_status().json()
        return [URLS.index(item["url"]) for item in answer["items"]]

    assert found() == [0, 1, 2, 3, 4, 5]
    assert found(client="192.0.2.1") == [0, 1, 5]
    assert found(client="192.0.2.0/24", malicious=False) == [0, 2, 5]
    assert found(client="2001:DB8:0::1") == [3]
    assert found(path="/.env") == [2, 3]
    assert found(text=".ENV") == [2, 3, 4]
    assert found(host="shop.example.com") == [0]
    assert found(k=2, offset=3) == [3, 4]
    assert found(order="newest", k=2) == [5, 4]
    assert found(status=["2xx", "404"]) == [0]
    assert found(kind="sqli", min_score=0.5, text="x" * 2000) == []
    assert found(since="0001-01-01T00:00:00+14:00", until="9999-12-31") == found()
    assert found(days=1) == [5]
    assert found(day=str(DAY)) == found(day=str(DAY + timedelta(8)), days=2) == [0, 1, 2, 3, 4]
    assert found(day=str(DAY + timedelta(8))) == found(client="198.51.100.1") == []


def test_a_page_counts_every_match_and_its_clients(api):
    answer = api.get("/requests", params={"client": "192.0.2.0/24", "k": 1}).json()
    assert (answer["total"], len(answer["items"]), len(answer["days"])) == (4, 1, 2)
    assert answer["client_total"] == 2
    assert answer["clients"] == [
        {"client": "192.0.2.1", "requests": 3},
        {"client": "192.0.2.2", "requests": 1},
    ]


@pytest.mark.parametrize("settings_overrides", [{"timezone": "Asia/Tokyo"}])
def test_a_time_is_local_unless_it_names_a_zone(api):
    def total(until):
        return api.get("/requests", params={"until": until}).json()["total"]

    assert (total(f"{DAY}T21:00"), total(f"{DAY}T21:01"), total(f"{DAY}T12:01Z")) == (0, 5, 5)


def test_requests_can_come_with_their_decoded_url(api):
    (item,) = api.get("/requests", params={"client": "2001:db8::1", "explain": True}).json()[
        "items"
    ]
    assert item["explanation"]["before"] == "https://shop.example.com/.env?x=1"


def test_an_exploit_is_found_in_requests_that_were_scored_without_it(
    api, settings, redis_client, keys
):
    url = (
        "/dana-na/../dana/html5acc/guacamole/../../../../../../etc/passwd?/dana/html5acc/guacamole/"
    )
    record(settings, harmless(url))
    Steps(settings, redis_client, Lease(redis_client, keys)).fold()
    answer = api.get("/requests", params={"exploit": "cve-2019-11510"}).json()
    assert [item["url"] for item in answer["items"]] == [url]
    unknown = api.get("/requests", params={"exploit": "CVE-0000-1"})
    assert (unknown.status_code, unknown.json()["detail"][:8]) == (422, "exploit:")


def test_the_command_passes_its_filters_on(cli):
    done = cli(
        *("--status", "2xx", "--status", "404", "--max-score", 0.5, "--since", DAY, "--newest")
    )
    assert done.stdout.split()[-1] == "Shop.example.com/"
    assert "1 of 1 requests" in done.stderr


def test_every_score_of_a_day_is_streamed(cli):
    lines = cli("--day", DAY, "--format", "jsonl").stdout.splitlines()
    assert [(row["url"], row["score"]) for row in map(json.loads, lines)] == [
        (url, 0.9 if url == HOSTILE else 0.01) for url in URLS[:5]
    ]
    rows = csv.DictReader(io.StringIO(cli("--path", "/.env", "--format", "csv").stdout))
    assert [row["client"] for row in rows] == ["192.0.2.2", "2001:db8::1"]


def test_the_table_keeps_a_hostile_url_from_the_terminal(cli):
    done = cli("--client", "192.0.2.0/24", "--top", 2)
    assert len(done.stdout.splitlines()) == 2
    assert "[2J'--" in done.stdout
    assert "\x1b" not in done.stdout
    assert "2 of 4 requests" in done.stderr


def test_a_bad_subnet_gets_one_line(cli):
    done = cli("--client", "192.0.2.0/99", "--format", "jsonl")
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (1, "", 1)
    assert "not a subnet" in done.stderr


def test_a_damaged_file_is_named(api, settings):
    part = Archive.open(settings).parts(DAY)[0]
    (settings.data_dir / "archive" / part.path).write_bytes(b"damaged")
    for path in ("/requests", "/requests/export"):
        response = api.get(path)
        assert response.status_code == 503
        assert part.path in response.json()["detail"]


def test_an_api_that_cannot_see_the_workers_archive_says_so(api, settings):
    shutil.rmtree(settings.data_dir / "archive")
    response = api.get("/requests")
    assert response.status_code == 503
    assert "URLSIFT_ARCHIVE_URL" in response.json()["detail"]
