"""The feed for a SIEM, by API and by `urlsift feed`."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from tests.support.programs import URLSIFT, environment, run_cli
from tests.support.queues import address, word
from tests.support.worker import DAY, NOON, flagged, harmless, record
from urlsift.service.jobs.worker import steps as worker_steps
from urlsift.service.jobs.worker.steps import Steps
from urlsift.service.storage.redis.review import feed
from urlsift.service.storage.redis.traffic import progress
from urlsift.service.storage.redis.traffic.days import DayStore
from urlsift.service.storage.redis.traffic.lease import Lease, Transaction

ADDED = ("severity", "link", "withdrawn")


@pytest.fixture
def steps(settings, redis_client, keys):
    return Steps(settings, redis_client, Lease(redis_client, keys))


@pytest.fixture
def send(settings, steps):
    def record_and_fold(*requests):
        record(settings, *requests)
        steps.fold()

    return record_and_fold


@pytest.fixture
def env(api, settings):
    return environment(URL=api.base_url, TOKEN=settings.token.get_secret_value())


class Reader:
    def __init__(self, api, **params):
        self._api, self._params, self.cursor = api, params, ""

    def __call__(self):
        items, more = [], True
        while more:
            params = self._params | {"cursor": self.cursor}
            page = self._api.get("/feed", params=params).raise_for_status().json()
            items, self.cursor, more = items + page["items"], page["cursor"], page["more"]
        return items


def attack(number, client=None, day=0):
    when = NOON + timedelta(day)
    return flagged(f"/?id={word(number)}'", client=client or address(number), time=when, status=404)


def judge(api, finding, verdict):
    api.post(f"/review/{finding['id']}/verdict", json={"verdict": verdict}).raise_for_status()


def test_each_new_or_changed_finding_comes_once(api, send):
    read = Reader(api, limit=2)
    assert read() == []
    send(attack(1), attack(2), attack(3, day=1), harmless("/"))
    first = read()
    assert sorted(one["url"] for one in first) == ["/?id=b'", "/?id=c'", "/?id=d'"]
    assert (first[0]["severity"], first[0]["withdrawn"]) == ("low", False)
    assert first[0]["link"].endswith(first[0]["id"])

    send(harmless("/more"))
    assert read() == []
    send(attack(1))
    assert [(one["url"], one["count"]) for one in read()] == [("/?id=b'", 2)]
    assert len(Reader(api)()) == 3


def test_a_verdict_is_a_change_and_its_later_false_alarms_are_not(api, send):
    read = Reader(api, format="ecs")
    send(attack(1))
    (event,) = read()
    judge(api, event["urlsift"], "benign")
    (judged,) = read()
    assert (event["event"]["kind"], judged["event"]["kind"]) == ("alert", "event")
    assert (judged["event"]["id"], judged["urlsift"]["verdict"]) == (event["event"]["id"], "benign")
    send(attack(1, day=1))
    assert read() == []


def test_an_attack_that_only_an_analyst_saw_is_fed(api, send):
    send(harmless("/quiet"))
    (row,) = api.get("/review/top-k", params={"day": DAY}).json()["items"]
    judge(api, row, "attack")
    assert [one["url"] for one in Reader(api)()] == ["/quiet"]


def test_findings_that_join_a_campaign_are_withdrawn(api, send):
    read = Reader(api)
    send(*(attack(number, "192.0.2.1") for number in range(2)))
    payloads = {one["id"] for one in read()}
    send(*(attack(number, "192.0.2.1") for number in range(2, 5)))
    changes = read()
    assert {one["id"] for one in changes if one["withdrawn"]} == payloads
    assert [one["type"] for one in changes if not one["withdrawn"]] == ["campaign"]


def test_a_rule_withdraws_a_finding_until_it_is_removed(api, send):
    read = Reader(api)
    send(attack(1), attack(2))
    read()
    rule = api.post("/rules", json={"client": address(1), "reason": "ours"}).json()
    assert [(one["url"], one["withdrawn"]) for one in read()] == [("/?id=b'", True)]
    api.delete(f"/rules/{rule['id']}").raise_for_status()
    assert [(one["url"], one["withdrawn"]) for one in read()] == [("/?id=b'", False)]


def test_readers_side_by_side_each_get_every_finding_once(api, send):
    send(*(attack(number, day=number % 8) for number in range(24)))
    with ThreadPoolExecutor(3) as threads:
        reads = list(threads.map(lambda _: Reader(api, limit=5)(), range(3)))
    assert [(len(items), len({one["id"] for one in items})) for items in reads] == [(24, 24)] * 3


def test_a_day_that_expires_leaves_the_feed_in_silence(api, send, redis_client, keys):
    read = Reader(api)
    send(attack(1))
    read()
    transaction = Transaction(redis_client, keys, Lease(redis_client, keys))
    DayStore(redis_client, keys).expire(transaction, arrived_until=time.time())
    transaction.commit()
    assert read() == []
    assert redis_client.keys(keys("feed", "*")) == [keys("feed", "last").encode()]


def test_a_reader_that_is_killed_during_a_back_fill_ends_with_every_last_state(
    api, settings, steps, env, tmp_path, monkeypatch
):
    monkeypatch.setattr(feed, "COMPARE_SECONDS", 0.05)
    monkeypatch.setattr(progress, "WAIT_SECONDS", 0)
    monkeypatch.setattr(worker_steps, "DAYS_PER_COMMIT", 4)
    command, lines = [*URLSIFT, "feed", "--cursor-file", tmp_path / "cursor"], []
    for numbers in (range(3), range(3, 6)):  # the second half makes campaigns of the first
        record(settings, *(attack(n, address(day % 2), day) for n in numbers for day in range(8)))
        while steps.fold() or steps.fold_backlog():
            with subprocess.Popen(
                [*command, "--follow"], env=env, stdout=subprocess.PIPE
            ) as reader:
                lines.append(reader.stdout.readline())
                reader.kill()
                # What it printed before it died has been delivered, and its cursor may be past it.
                lines += [line for line in reader.stdout if line.endswith(b"\n")]
    judge(api, api.get("/review/top-k", params={"day": DAY}).json()["items"][0], "attack")
    lines += subprocess.run(command, env=env, capture_output=True, check=True).stdout.splitlines()

    last = {one["id"]: one for one in map(json.loads, lines)}
    standing = {
        name: {field: value for field, value in one.items() if field not in ADDED}
        for name, one in last.items()
        if not one["withdrawn"]
    }
    days = [{"day": DAY + timedelta(n), "verdict": "any", "suspicious": True} for n in range(8)]
    queues = [api.get("/review/top-k", params=day).json()["items"] for day in days]
    assert standing == {one["id"]: one for queue in queues for one in queue}
    assert len(standing) == 8
    assert subprocess.run(command, env=env, capture_output=True, check=True).stdout == b""


def test_a_file_that_holds_no_cursor_is_left_alone(env, tmp_path):
    (tmp_path / "notes").write_text("precious")
    done = run_cli("feed", "--cursor-file", tmp_path / "notes", env=env)
    assert (done.returncode, (tmp_path / "notes").read_text()) == (1, "precious")
    assert "holds no cursor" in done.stderr
