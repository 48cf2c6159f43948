from collections import Counter
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address, ip_network
from itertools import islice
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

from tests.support.queues import queue_of, scored, suspicious
from urlsift.service.cli.demo import traffic
from urlsift.service.core.records import REQUEST_SCHEMA
from urlsift.service.findings.review.review import Review

NOW = datetime(2026, 3, 10, 14, 30, tzinfo=UTC)
DOCUMENTATION = ["192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24", "2001:db8::/32"]


@pytest.fixture(scope="module")
def days():
    return list(traffic.past_batches(NOW, days=1))


def test_the_past_is_one_ordered_batch_a_day_up_to_now(days):
    for batch, day in zip(days, [NOW - timedelta(days=1), NOW], strict=True):
        times = batch["time"].to_pylist()
        assert batch.schema == REQUEST_SCHEMA
        assert times == sorted(times)
        assert {moment.date() for moment in times} == {day.date()}
        assert times[-1] <= NOW


def test_afternoons_are_busier_than_nights(days):
    hours = Counter(moment.hour for moment in days[0]["time"].to_pylist())
    assert hours[17] > 2 * hours[4] > 0


def test_every_client_has_an_address_that_is_reserved_for_documentation(days):
    networks = [ip_network(network) for network in DOCUMENTATION]
    for client in pa.Table.from_batches(days)["client"].unique().to_pylist():
        assert any(ip_address(client) in network for network in networks)


def test_today_has_the_leak_even_just_after_local_midnight():
    now = datetime(2026, 3, 10, 0, 0, 5, tzinfo=ZoneInfo("Asia/Tokyo"))
    [today] = traffic.past_batches(now, days=0)
    [leak] = [row for row in today.to_pylist() if row["url"] == traffic.LEAKED_PATH.encode()]
    assert leak["status"] == 200
    assert now - timedelta(seconds=5) <= leak["time"] <= now


def test_live_batches_are_never_empty_or_in_the_future(monkeypatch):
    monkeypatch.setattr(traffic, "LIVE_STEP_SECONDS", 0.01)
    monkeypatch.setattr(traffic, "LIVE_SPEED_UP", 5_000)
    for batch in islice(traffic.demo_batches(UTC, seed=1), 3):
        assert max(batch["time"].to_pylist()) <= datetime.now(UTC)


def test_today_has_an_intrusion_without_a_payload_and_the_shoppers_raise_nothing(days):
    queue = queue_of(*(scored(day.to_pylist()) for day in days))
    findings = suspicious(Review(queue.snapshot()), type="behaviour")
    breaches = [one["kind"] for one in findings if one["outcome"] == "possible breach"]
    assert sorted(breaches) == ["new-script", "outsized-response", "password-guessing"]
    assert "id-walking" in [one["kind"] for one in findings]
    assert all(one["client_samples"][0].startswith("203.0.113.") for one in findings)
