"""What users of similar tools have asked for, with the real starter model."""

import json

import pyarrow as pa
import pytest

from tests.support.queues import (
    TOMORROW,
    MarkDetector,
    judge,
    page,
    queue_of,
    request,
    review_of,
    scored,
    suspicious,
)
from urlsift.models import Detector
from urlsift.service.findings.review.query import Query
from urlsift.service.findings.review.review import Review
from urlsift.service.reports.exports.findings import findings_csv, findings_jsonl


@pytest.fixture(scope="module")
def starter():
    return Detector.starter()


def test_a_scanner_is_one_row_and_leaves_room_for_a_single_request(starter):
    flood = [request(f"/item?id={n}'--", "192.0.2.66") for n in range(1, 5001)]
    review = review_of([*flood, request("/view?f=../../etc/hosts", "192.0.2.10")], detector=starter)
    counts = {one["client_samples"][0]: one["count"] for one in review.select(Query()).items}
    assert counts == {"192.0.2.66": 5000, "192.0.2.10": 1}


def test_one_probe_from_a_subnet_is_one_row(starter):
    review = review_of([request("/.env", f"192.0.2.{n}") for n in range(1, 201)], detector=starter)
    (finding,) = review.select(Query(client="192.0.2.0/24")).items
    assert (finding["clients"], finding["count"]) == (200, 200)


def test_known_noise_takes_no_slot_the_next_day(starter):
    today = review_of([request("/.env")], detector=starter)
    verdicts = judge(today, suspicious(today)[0], "attack")
    tomorrow = review_of([request("/.env", time=TOMORROW)], detector=starter, verdicts=verdicts)
    assert tomorrow.select(Query()).items == []
    assert tomorrow.totals()["known"] == 1


@pytest.mark.parametrize(
    ("url", "parameter"),
    [
        ("/login?user=ann&password=demoSecret91&next=%3Cscript%3E", "next"),
        ("/login?password=demoSecret91'--", "password"),
    ],
)
def test_an_attack_is_found_and_named_without_the_secret(starter, url, parameter):
    batch = scored(
        [
            request(
                url,
                referer="/?token=demoSecret91",
                user_agent="App/1 (http://example.com/?token=demoSecret91)",
            )
        ],
        starter,
    )
    snapshot = queue_of(batch).snapshot()
    (finding,) = suspicious(Review(snapshot))
    assert finding["evidence"]["name"] == parameter
    held = [batch, snapshot.suspects.table, snapshot.leaders.table]
    written = [findings_csv([finding]), findings_jsonl([finding])]
    for data in [*map(pa.RecordBatch.serialize, held), *written]:
        assert b"demoSecret" not in bytes(data)


@pytest.mark.parametrize("is_false_alarm", [False, True])
def test_an_exception_covers_other_numbers_but_not_an_attack(starter, is_false_alarm):
    detector = MarkDetector({b" gt ": "sqli", b"<": "xss"}) if is_false_alarm else starter
    orders = "/odata/Orders?$filter="
    today = review_of([request(orders + "Total%20gt%2020")], detector=detector)
    verdicts = judge(today, today.select(Query()).items[0], "benign")
    later = [request(orders + end, time=TOMORROW) for end in ("Total%20gt%2030", "%3Cscript%3E")]
    (finding,) = review_of(later, detector=detector, verdicts=verdicts).select(Query()).items
    assert finding["kind"] == "xss"


def test_an_exception_shows_its_hits(starter):
    today = review_of([page("/health", 2)], detector=starter)
    verdicts = judge(today, today.select(Query()).items[0], "benign")
    later = review_of([page("/health", 2, time=TOMORROW)] * 40, detector=starter, verdicts=verdicts)
    (finding,) = later.select(Query(verdict="benign")).items
    assert (finding["count"], finding["last_seen"]) == (40, "2026-03-11T12:00:00Z")


def test_an_export_carries_the_evidence(starter):
    review = review_of([request("/item?id=7'--", host="shop.example")], detector=starter)
    expected = {
        "kind": "sqli",
        "evidence": {"part": "value", "name": "id", "text": "7'--"},
        "model": "v1",
        "client_samples": ["192.0.2.1"],
        "host": "shop.example",
        "last_seen": "2026-03-10T12:00:00Z",
        "status": 404,
    }
    exported = json.loads(findings_jsonl(suspicious(review)))
    assert {name: exported[name] for name in expected} == expected
    assert exported["score"] >= 0.5
