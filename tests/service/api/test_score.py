import asyncio
import json
from datetime import UTC, datetime

import pytest

from tests.support.models import publish_model
from tests.support.service import running_api
from tests.support.waiting import wait_until
from urlsift.featurizer import MAX_URL_BYTES
from urlsift.models import Detector
from urlsift.service.api.bodies import MAX_URLS
from urlsift.service.api.context import Context
from urlsift.service.api.middleware import MAX_BODY_BYTES
from urlsift.service.api.routes.score import ScoreResponse
from urlsift.service.jobs.scorer.scorer import SMALL_ROWS
from urlsift.service.storage.redis.traffic.stream import Entry

ATTACK = "/download?file=../../../../etc/passwd"
HARMLESS = "/products?page=2"


@pytest.fixture
def entries(redis_client, keys):
    return lambda: [
        Entry(entry_id, int(fields[b"size"]), fields[b"data"])
        for entry_id, fields in redis_client.xrange(keys("stream"))
    ]


@pytest.fixture
def recorded(entries):
    return lambda: [row for entry in entries() for row in entry.decode().to_pylist()]


def test_an_attack_is_flagged_with_its_kind_and_evidence(api):
    answer = api.post("/score", json={"urls": [HARMLESS, ATTACK]}).json()
    assert ScoreResponse.model_validate(answer).model_dump() == answer
    harmless, attack = answer["results"]
    assert answer["model"] == "starter"
    assert (harmless["malicious"], harmless["kind"], harmless["evidence"]) == (False, None, None)
    assert (attack["malicious"], attack["kind"]) == (True, "traversal")
    assert attack["evidence"]["name"] == "file"


@pytest.mark.parametrize("count", [0, 1, SMALL_ROWS + 1, MAX_URLS])
def test_scores_are_the_detectors_own_in_order(api, recorded, count):
    urls = [f"{ATTACK if n % 3 == 0 else HARMLESS}&n={n}" for n in range(count)]
    results = api.post("/score", json={"urls": urls}).json()["results"]
    assert [result["score"] for result in results] == Detector.starter().score(urls).score.tolist()
    assert [row["url"].decode() for row in recorded()] == urls


def test_what_is_known_of_a_request_is_recorded_with_its_secrets_masked(api, recorded):
    known = {"method": "GET", "host": "shop.example", "client": "192.0.2.1", "status": 404}
    request = {"url": "/login?password=hunter2", "time": "2020-01-02T03:04:05+01:00", **known}
    api.post("/score", json={"url": request}).raise_for_status()
    [row] = recorded()
    assert row.items() >= known.items()
    assert row["time"] == datetime(2020, 1, 2, 2, 4, 5, tzinfo=UTC)
    assert "hunter2" not in str(row)


@pytest.mark.parametrize("time", [None, "9999-12-31T23:00:00-05:00", "0001-01-01T00:00:00+05:00"])
def test_a_missing_or_future_time_becomes_the_time_of_arrival(api, recorded, time):
    before = datetime.now(UTC).replace(microsecond=0)
    api.post("/score", json={"url": {"url": HARMLESS, "time": time}}).raise_for_status()
    assert before <= recorded()[0]["time"] <= datetime.now(UTC)


def test_record_false_only_scores(api, recorded):
    assert api.post("/score", json={"url": ATTACK, "record": False}).json()["results"]
    assert recorded() == []


def test_a_request_repeated_under_its_key_is_recorded_once(api, recorded):
    for key in ["a", "a", "b"]:
        answer = api.post("/score", json={"url": ATTACK}, headers={"Idempotency-Key": key})
        assert answer.json()["results"][0]["malicious"]
    assert len(recorded()) == 2


@pytest.mark.parametrize(
    ("written", "url"),
    [
        (rb"/a?b=%zz%", b"/a?b=%zz%"),
        (rb"/a?b=\u0000", b"/a?b=\0"),
        (b"/a?b=\0\t", b"/a?b=\0\t"),
        (b"/a?b=\xff\xc0\xaf", b"/a?b=\xff\xc0\xaf"),
        (rb"/a?b=\udcff", b"/a?b=\xff"),
        (rb"/a?b=\ud800", b"/a?b=\xed\xa0\x80"),
        (rb"/a?b=\ud83d\ude00", "/a?b=😀".encode()),
        (b"", b""),
    ],
)
def test_any_bytes_get_a_score(api, recorded, written, url):
    fields = b'{"url": "%s", "host": "%s", "user_agent": "%s"}' % ((written,) * 3)
    answer = api.post("/score", content=b'{"urls": ["%s", %s]}' % (written, fields))
    assert len(answer.json()["results"]) == 2
    assert [row["url"] for row in recorded()] == [url, url]


@pytest.mark.parametrize(
    ("body", "detail"),
    [
        ({}, 'body: give either "url" or "urls"'),
        ({"url": "/", "urls": ["/"]}, 'body: give either "url" or "urls"'),
        ([HARMLESS], "body: must be a JSON object"),
        ({"url": None}, "url: must be a string"),
        ({"urls": HARMLESS}, "urls: "),
        ({"urls": ["/", 7]}, "urls[1]: must be a string"),
        ({"urls": [{"client": "192.0.2.1"}]}, "urls[0].url: "),
        ({"url": {"url": "/", "status": 70000}}, "url.status: "),
        ({"url": {"url": "/", "time": "yesterday"}}, "url.time: "),
        ({"url": "/", "recrod": False}, "recrod: "),
        ({"url": "/", "\ud800": 1}, "body: "),
        ({"url": "é" * (MAX_URL_BYTES // 2 + 1)}, "url: longer than 65,536 bytes"),
        ({"urls": ["/"] * (MAX_URLS + 1)}, "urls: List should have at most 10000"),
    ],
    ids=lambda value: ascii(value)[:40],
)
def test_a_malformed_request_is_refused_by_field(api, recorded, body, detail):
    answer = api.post("/score", content=json.dumps(body))
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith(detail)
    assert recorded() == []


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe", b"[" * 100_000, b"1" * 10_000], ids=len)
def test_a_body_that_is_not_json_is_refused(api, body):
    answer = api.post("/score", content=body)
    assert answer.status_code == 422
    assert answer.json()["detail"].startswith("body: not valid JSON")


def test_millions_of_tiny_values_are_refused_unparsed(api):
    answer = api.post("/score", content=b'{"urls": [' + b"[]," * 5_000_000)
    assert answer.json()["detail"].startswith("urls: more than the 10,000")


def test_commas_and_brackets_inside_urls_are_not_counted_as_values(api):
    body = {"urls": ["/?q=" + '[{",' * 1000] * 200, "record": False}
    assert len(api.post("/score", json=body).json()["results"]) == 200


def test_a_url_at_the_length_limit_is_scored(api):
    assert api.post("/score", json={"url": "/" * MAX_URL_BYTES}).status_code == 200


@pytest.mark.parametrize("as_content", [bytes, lambda body: iter([body])], ids=["sized", "chunked"])
def test_an_oversized_body_is_refused(api, as_content):
    body = b" " * (MAX_BODY_BYTES + 1)
    assert api.post("/score", content=as_content(body)).status_code == 413


def test_requests_that_wait_together_share_a_write_and_get_their_own_results(settings, entries):
    urls = [f"{ATTACK if n % 2 else HARMLESS}&n={n}".encode() for n in range(50)]

    async def score_at_once():
        context = Context(settings)
        async with context.running():
            return await asyncio.gather(*(context.scorer.score_rows([{"url": u}]) for u in urls))

    scores = [answer.results[0]["score"] for answer in asyncio.run(score_at_once())]
    assert scores == Detector.starter().score(urls).score.tolist()
    [entry] = entries()
    assert entry.decode()["url"].to_pylist() == urls


@pytest.mark.parametrize("settings_overrides", [{"stream_max_bytes": 1}])
def test_a_full_stream_pushes_back_but_still_scores(api, recorded):
    api.post("/score", json={"url": HARMLESS}).raise_for_status()
    refused = api.post("/score", json={"url": ATTACK})
    assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
    assert api.get("/readyz").status_code == 503
    assert api.post("/score", json={"url": ATTACK, "record": False}).status_code == 200
    assert len(recorded()) == 1


def model_in_use(api):
    return api.post("/score", json={"url": HARMLESS}).raise_for_status().json()["model"]


def test_a_published_model_takes_over_without_a_failed_request(api, redis_client, keys):
    version = publish_model(redis_client, keys, Detector.starter())
    wait_until(lambda: model_in_use(api) == version)


def test_a_damaged_model_leaves_the_working_one_in_use(settings, redis_client, keys):
    version = publish_model(redis_client, keys, Detector.starter())
    redis_client.set(keys("models", "file", version), b"damaged")
    with running_api(settings) as api:
        assert model_in_use(api) == "starter"
        assert "urlsift_model_load_failed 1.0" in api.get("/metrics").text

        repaired = publish_model(redis_client, keys, Detector.starter())
        wait_until(lambda: model_in_use(api) == repaired)
        assert "urlsift_model_load_failed 0.0" in api.get("/metrics").text
