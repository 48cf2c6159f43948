"""The verdicts of format 1, as its release wrote them, with and without their day's queue."""

import json
from datetime import UTC, date, datetime
from pathlib import Path

import pytest

from tests.support.queues import request
from tests.support.reviewing import Desk
from urlsift.service.storage.redis.server.snapshot import RedisSnapshot
from urlsift.service.storage.redis.server.upgrade import upgrade_verdicts

STORES = Path(__file__).parents[4] / "stores" / "version-1"
DAY, LATER = date(2026, 3, 2), datetime(2026, 3, 9, tzinfo=UTC)


@pytest.fixture(params=["queued", "expired"])
def desk(request, settings, redis_client, keys):
    (snapshot,) = STORES.glob("backup/redis/*")
    RedisSnapshot.from_bytes(snapshot.read_bytes()).replace(redis_client, keys)
    if request.param == "expired":
        redis_client.delete(keys("day", DAY))
    upgrade_verdicts(redis_client, keys)
    upgrade_verdicts(redis_client, keys)
    return Desk(settings, redis_client)


def test_every_field_and_count_is_kept_and_the_type_is_found(desk):
    then = json.loads((STORES / "answers.json").read_text())["verdicts"]
    now = desk.reviews.verdicts.newest_first(None, offset=0, limit=100)
    assert [one.model_dump(mode="json", include=set(then[0])) for one in now] == then
    assert [f"a {one.type}" for one in now] == [one.note for one in now]
    [figures] = desk.reviews.verdicts.figures_of([DAY])
    assert figures == {"attack": 3, "benign": 2, "reviewed": 5, "precision": 0.6}


def test_a_benign_sweep_now_hides_only_its_client(desk):
    paths = [f"/{name}/setup.php" for name in "abcdef"]
    desk.arrive([request(path, f"198.51.100.{n}", time=LATER) for path in paths for n in (5, 6)])
    listed = desk.findings(LATER, verdict=None)
    assert [(one["type"], one["client_samples"]) for one in listed] == [("sweep", ["198.51.100.6"])]


def test_attacks_and_benign_payloads_still_teach_and_can_be_undone(desk):
    store = desk.reviews.verdicts
    taught = {row["url"][:7]: row["verdict"] for row in store.training_requests().to_pylist()}
    assert taught == dict.fromkeys([b"/item?i", b"/.env", b"/get?f="], "attack") | {
        b"/search": "benign"
    }
    desk.analyst("admin").clear([one.id for one in store.newest_first(None, offset=0, limit=9)], {})
    assert store.count() == len(store.training_requests()) == 0
