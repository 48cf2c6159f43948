import gzip
import json
import tracemalloc

import pytest

from tests.support.logs import ATTACK, combined, log_of, recorded_requests
from urlsift.service.logs.bodies import MAX_INFLATED_BYTES, MAX_LINES

URLS = ["/a", ATTACK]
LINES = [combined(url).strip() for url in URLS]
VECTOR = [{"message": line, "host": "web-1", "timestamp": "2030-01-01T00:00:00Z"} for line in LINES]
FLUENT_BIT = [{"date": 1893456000.0, "log": line} for line in LINES]
PARSED = [{"url": {"original": url}, "source": {"ip": "192.0.2.10"}} for url in URLS]
BODIES = {
    "text": "\n".join(LINES),
    "array": json.dumps(VECTOR),
    "indented array": json.dumps(VECTOR, indent=2),
    "array of lines": json.dumps(LINES),
    "ndjson": "".join(json.dumps(record) + "\n" for record in FLUENT_BIT),
    "objects back to back": "".join(map(json.dumps, FLUENT_BIT)),
    "parsed fields": json.dumps(PARSED),
}


@pytest.fixture
def recorded(redis_client, keys):
    return lambda: recorded_requests(redis_client, keys)


def counts(response):
    assert response.status_code == 200, response.text
    return [response.json()[name] for name in ("accepted", "malicious", "skipped")]


def test_every_shape_that_shippers_send_is_recorded_gzipped_or_not(api, recorded):
    for shape, body in BODIES.items():
        assert counts(api.post("/ingest", content=body)) == [2, 1, 0], shape
        packed = {"content": gzip.compress(body.encode()), "headers": {"Content-Encoding": "gzip"}}
        assert counts(api.post("/ingest", **packed)) == [2, 1, 0], shape
    expected = [(url.encode(), "192.0.2.10") for url in URLS] * 2 * len(BODIES)
    assert [(request["url"], request["client"]) for request in recorded()] == expected


def test_one_object_is_a_batch(api):
    for body in (
        json.dumps(VECTOR[1]),
        json.dumps(VECTOR[1], indent=2),
        json.dumps({"log": ATTACK}),
    ):
        assert counts(api.post("/ingest", content=body)) == [1, 1, 0]


def test_bad_records_are_counted_and_do_not_fail_the_batch(api):
    noise = {"message": "login failed: password=demoSecret91"}
    response = api.post("/ingest", json=[noise, *VECTOR, {}])
    assert counts(response) == [2, 1, 2]
    assert response.json()["example"].endswith("login failed: [masked]")
    assert counts(api.post("/ingest", json=[noise])) == [0, 0, 1]
    assert counts(api.post("/ingest", json=[])) == counts(api.post("/ingest")) == [0, 0, 0]


def test_a_custom_format_is_read_bare_or_wrapped(api):
    line, params = f"200|{ATTACK}", {"log_format": "$status|$request_uri"}
    assert counts(api.post("/ingest", params=params, content=line)) == [1, 1, 0]
    assert counts(api.post("/ingest", params=params, json=[{"message": line}])) == [1, 1, 0]


def test_a_batch_retried_under_its_key_counts_once(api, recorded):
    def post(**headers):
        return api.post("/ingest", content=log_of("/a"), headers=headers).json()["duplicate"]

    assert [post(**{"Idempotency-Key": key}) for key in "aab"] == [False, True, False]
    assert [post(), post()] == [False, False]
    assert len(recorded()) == 4


def test_a_batch_of_over_16_megabytes_is_taken(api):
    records = [{"message": combined(f"/page/{n}", agent="x" * 900)} for n in range(18_000)]
    body = json.dumps(records)
    assert len(body) > 16 * 2**20
    assert api.post("/ingest", content=body).json()["accepted"] == len(records)


def test_a_decompression_bomb_is_refused_without_being_held(api, recorded):
    bomb = gzip.compress(log_of("/a") + b"x" * 2**24) * 64
    api.post("/ingest", content=log_of("/warm-up"))
    tracemalloc.start()
    try:
        response = api.post("/ingest", content=bomb)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (response.status_code, response.json()) == (
        413,
        {"detail": "body: inflates to more than 64 MiB"},
    )
    assert peak < MAX_INFLATED_BYTES / 2
    assert len(recorded()) == 1


def test_a_bad_body_is_refused_whole_and_the_cause_is_named(api, recorded):
    for options, status, complaint in [
        ({"content": b"/\n" * (MAX_LINES + 1)}, 413, f"more than {MAX_LINES:,} lines"),
        ({"content": "not a log"}, 422, "body: unknown format"),
        ({"content": gzip.compress(log_of("/a", "/b"))[:-4]}, 422, "body: the gzip data is cut"),
        ({"content": "/a", "params": {"log_format": "x"}}, 422, "unknown log format 'x'"),
        ({"content": "/a", "headers": {"Content-Encoding": "zstd"}}, 415, "Content-Encoding"),
    ]:
        response = api.post("/ingest", **options)
        assert (response.status_code, complaint in response.json()["detail"]) == (status, True)
    assert recorded() == []


@pytest.mark.parametrize("settings_overrides", [{"trusted_proxies": "192.0.2.200"}])
def test_the_services_trusted_proxies_apply(api, recorded):
    peers = ["192.0.2.200", "192.0.2.66"]
    lines = [f'{combined("/", client=peer).strip()} "192.0.2.99, 192.0.2.10"' for peer in peers]
    api.post("/ingest", content="\n".join(lines))
    assert [request["client"] for request in recorded()] == ["192.0.2.10", "192.0.2.66"]


def hosts(recorded):
    return [request["host"] for request in recorded()]


def test_sources_with_no_host_are_kept_apart_unless_they_name_their_site(api, recorded):
    for params in [
        {"source": "a.log"},
        {"source": "b.log"},
        {"source": "a.log"},
        {"site": "s.example"},
    ]:
        api.post("/ingest", content=log_of("/a"), params=params)
    api.post("/ingest", content="own.example " + LINES[0], params={"site": "s.example"})
    shipped = [{"message": LINES[0], "file": f"/var/log/nginx/{n}"} for n in ("a.log.1", "c.log")]
    api.post("/ingest", json=shipped)
    assert hosts(recorded) == [None, "b.log", None, "s.example", "own.example", None, "c.log"]


def test_a_source_whose_lines_are_all_skipped_is_marked_until_one_is_read(api):
    def sources():
        items = api.get("/sources").json()["items"]
        return {s["name"]: (s["requests"], s["skipped"], s["unread"]) for s in items}

    api.post("/ingest", content=log_of("/a") + b"noise", params={"source": "good"})
    api.post("/ingest", json=[{"message": "noise"}], params={"source": "good"})
    api.post("/ingest", content="some\nwords\n", params={"source": "bad"})
    assert sources() == {"good": (1, 2, False), "bad": (0, 2, True)}
    api.post("/ingest", content=log_of("/a"), params={"source": "bad"})
    api.post("/ingest", json=[{"message": "noise"}] * 99, params={"source": "good"})
    assert sources() == {"good": (1, 101, True), "bad": (1, 2, False)}


def test_a_trial_says_how_the_lines_were_read_and_leaves_nothing(api, recorded):
    answer = api.post("/ingest", content="GET /a 200\n", params={"record": False}).json()
    assert answer["notes"][0].startswith("Read as '$method $request_uri $status'. It has no client")
    assert (answer["accepted"], recorded(), api.get("/sources").json()) == (1, [], {"items": []})


def test_an_opentelemetry_collector_can_export_to_the_service(api, recorded):
    def export(*bodies):
        records = [{"body": {"stringValue": body}} for body in bodies]
        logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}
        return api.post("/v1/logs", json=logs).json()

    assert export(*LINES) == export() == {}
    assert export("starting", LINES[0])["partialSuccess"]["rejectedLogRecords"] == 1
    assert [request["url"].decode() for request in recorded()] == [*URLS, URLS[0]]
    binary = api.post("/v1/logs", content=b"\n", headers={"Content-Type": "application/x-protobuf"})
    assert (binary.status_code, "json" in binary.json()["detail"]) == (415, True)
