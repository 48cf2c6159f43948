import logging
import threading
import time
from contextlib import contextmanager

import pytest

from tests.support.findings_json import a_finding
from tests.support.programs import environment, run_cli
from tests.support.waiting import wait_until
from urlsift.service.core.settings import Receiver
from urlsift.service.jobs.webhook import Webhook, announcer, pacing
from urlsift.service.storage.redis.keys import Keys
from urlsift.service.storage.redis.review import alerts
from urlsift.service.storage.redis.review.alerts import Outbox
from urlsift.service.storage.redis.server.connection import connect


@pytest.fixture(autouse=True)
def _short_waits(monkeypatch):
    monkeypatch.setattr(pacing, "FIRST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(announcer, "IDLE_SECONDS", 0.01)


@pytest.fixture
def settings_overrides(receiver):
    return {"webhook_url": receiver.url, "webhook_min_score": 0.9, "webhook_per_minute": 10_000}


@pytest.fixture
def webhook(settings, redis_client, keys):
    return Webhook(settings, redis_client, keys)


@pytest.fixture
def outbox(redis_client, keys):
    return Outbox(redis_client, keys)


@contextmanager
def running(webhook):
    stop = threading.Event()
    thread = threading.Thread(target=webhook.run, args=(stop,))
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def drain(webhook, outbox):
    with running(webhook):
        wait_until(lambda: len(outbox) == 0)


def numbered(number, **changes):
    return a_finding(id=f"20300131-{number:016x}", count=number, **changes)


def numbers(bodies):
    return [body["finding"]["count"] for body in bodies]


def test_an_alert_gets_through_to_a_receiver_that_fails_at_first(webhook, outbox, receiver, caplog):
    answers = iter([500, None, 429, 404, 200])
    receiver.answer = lambda _: next(answers)
    webhook.offer([a_finding()])
    with caplog.at_level(logging.DEBUG, "urlsift"):
        drain(webhook, outbox)

    assert [body["finding"] for body in receiver.accepted] == [a_finding()]
    assert len(receiver.posts) == 5
    assert len({post.headers["Idempotency-Key"] for post in receiver.posts}) == 1
    assert "status 500" in caplog.text
    assert "Hook5ecret" not in caplog.text


@pytest.mark.parametrize(
    ("changes", "is_announced"),
    [
        ({"outcome": "sensitive file served", "score": 0.1}, True),
        ({"outcome": "unusual response", "new": False}, True),
        ({"outcome": "refused", "score": 0.95}, True),
        ({"outcome": "refused", "score": 0.85}, False),
        ({"outcome": "refused", "score": 0.95, "new": False}, False),
        ({"verdict": "benign"}, False),
        ({"suspicious": False}, False),
    ],
)
def test_notable_outcomes_and_new_high_scores_are_announced(webhook, outbox, changes, is_announced):
    webhook.offer([a_finding(**changes)])
    assert len(outbox) == is_announced


def test_without_a_chosen_score_only_outcomes_count(settings, redis_client, keys, outbox):
    webhook = Webhook(settings.model_copy(update={"webhook_min_score": None}), redis_client, keys)
    webhook.offer([a_finding(outcome="refused", score=1.0)])
    assert len(outbox) == 0


def test_without_an_address_nothing_is_stored(settings, redis_client, keys):
    webhook = Webhook(settings.model_copy(update={"webhook_url": None}), redis_client, keys)
    webhook.offer([a_finding()])
    webhook.run(threading.Event())
    assert redis_client.keys(keys("*")) == []


def test_a_restart_neither_loses_nor_repeats_an_alert(
    settings, redis_client, keys, outbox, receiver
):
    Webhook(settings, redis_client, keys).offer([numbered(1)])
    drain(Webhook(settings, redis_client, keys), outbox)
    restarted = Webhook(settings, redis_client, keys)
    restarted.offer([numbered(1), numbered(2)])
    drain(restarted, outbox)
    assert numbers(receiver.accepted) == [1, 2]


def test_a_lasting_finding_is_told_again_only_when_its_outcome_changes(webhook, outbox):
    tomorrow = {"id": a_finding()["id"].replace("0131", "0201"), "new": False}
    webhook.offer([a_finding()])
    webhook.offer([a_finding(**tomorrow)])
    assert len(outbox) == 1
    webhook.offer([a_finding(**tomorrow, outcome="sensitive file served")])
    assert len(outbox) == 2


def test_an_alert_that_is_always_refused_does_not_hold_up_the_rest(webhook, receiver):
    receiver.answer = lambda body: 403 if body["finding"]["count"] == 1 else 200
    webhook.offer([numbered(1, outcome="sensitive file served"), numbered(2), numbered(3)])
    with running(webhook):
        wait_until(lambda: sorted(numbers(receiver.accepted)) == [2, 3])


def test_an_alert_that_has_failed_for_too_long_is_dropped_aloud(
    webhook, outbox, receiver, monkeypatch, caplog
):
    monkeypatch.setattr(announcer, "GIVE_UP_SECONDS", 0)
    receiver.answer = lambda _: 400
    webhook.offer([a_finding()])
    drain(webhook, outbox)
    assert f"giving up on {a_finding()['id']}" in caplog.text


def test_a_full_outbox_keeps_the_worst_and_newest(webhook, outbox, receiver, monkeypatch, caplog):
    monkeypatch.setattr(alerts, "MAX_WAITING", 2)
    old = "2020-01-01T00:00:00Z"
    leak = numbered(3, outcome="sensitive file served", last_seen=old)
    webhook.offer([numbered(1, last_seen=old), numbered(2), leak, numbered(4, outcome="refused")])
    drain(webhook, outbox)
    assert numbers(receiver.accepted) == [3, 2]
    assert "dropped 2" in caplog.text


def test_alerts_over_the_rate_limit_wait(settings, redis_client, keys, outbox, receiver):
    webhook = Webhook(settings.model_copy(update={"webhook_per_minute": 2}), redis_client, keys)
    webhook.offer(map(numbered, range(1, 6)))
    with running(webhook):
        wait_until(lambda: len(receiver.accepted) >= 2)
    assert (len(receiver.accepted), len(outbox)) == (2, 3)


def test_a_redirect_is_not_followed(webhook, receiver):
    receiver.answer, receiver.headers = (lambda _: 307), {"Location": "/elsewhere"}
    webhook.offer([a_finding()])
    with running(webhook):
        wait_until(lambda: len(receiver.posts) >= 2)
    assert {post.path for post in receiver.posts} == {"/hooks/Hook5ecret"}


def with_receivers(settings, **receivers):
    named = {name: Receiver(**fields) for name, fields in receivers.items()}
    return settings.model_copy(update={"webhook_url": None, "webhooks": named})


def test_each_receiver_gets_its_severities_and_one_that_fails_delays_no_other(
    settings, redis_client, keys, receiver
):
    receiver.answer = lambda body: 500 if "text" in body else 200
    settings = with_receivers(
        settings,
        chat={"url": f"{receiver.url}/chat", "format": "mattermost", "min_severity": "low"},
        pager={"url": f"{receiver.url}/pager", "min_severity": "critical"},
        siem={"url": f"{receiver.url}/siem", "min_severity": "medium"},
    )
    outcomes = ["refused", "usual page", "server error", "sensitive file served"]
    webhook = Webhook(settings, redis_client, keys)
    webhook.offer(numbered(n, outcome=outcome) for n, outcome in enumerate(outcomes))
    with running(webhook):
        wait_until(lambda: not any(Outbox(redis_client, keys, name) for name in ("pager", "siem")))

    def severities(name):
        return [post.body["severity"] for post in receiver.posts if post.path.endswith(name)]

    assert severities("pager") == ["critical"]
    assert severities("siem") == ["critical", "high", "medium"]
    assert len(Outbox(redis_client, keys, "chat")) == 4


def test_slack_gets_one_post_a_second_at_most(settings, redis_client, keys, receiver):
    times = []
    receiver.answer = lambda _: times.append(time.monotonic()) or 200
    settings = with_receivers(settings, slack={"url": receiver.url, "format": "slack"})
    webhook = Webhook(settings, redis_client, keys)
    webhook.offer([numbered(1), numbered(2)])
    drain(webhook, Outbox(redis_client, keys, "slack"))
    assert times[1] - times[0] >= 1


def test_an_alert_links_to_its_finding_without_a_password(settings, redis_client, keys, receiver):
    public = {"public_url": "https://ann:pw@example.com/urlsift"}
    webhook = Webhook(settings.model_copy(update=public), redis_client, keys)
    webhook.offer([a_finding()])
    drain(webhook, Outbox(redis_client, keys))
    assert receiver.accepted[0]["link"] == (
        f"https://example.com/urlsift/#/queue?day=2030-01-31&finding={a_finding()['id']}"
    )


def test_the_test_alert_names_the_receiver_that_it_did_not_reach(receiver):
    receiver.answer = lambda body: 404 if "text" in body else 200
    env = environment(
        WEBHOOK_URL=receiver.url, WEBHOOKS__CHAT__URL=receiver.url, WEBHOOKS__CHAT__FORMAT="Slack"
    )
    done = run_cli("alerts", "test", env=env)
    assert (done.returncode, [body["event"] for body in receiver.accepted]) == (1, ["test"])
    assert "Sent to webhook" in done.stdout
    assert "chat (status 404)" in done.stderr
    assert "Hook5ecret" not in done.stdout + done.stderr


@pytest.mark.slow
def test_the_service_announces_a_masked_finding_once_across_a_restart(start_service, receiver):
    receiver.answer = lambda _: 503
    service = start_service(WEBHOOK_URL=receiver.url, LOG_LEVEL="debug")
    url = "/login?password=demoSecret91&next=%3Cscript%3Ealert(1)%3C/script%3E"
    request = {"url": url, "client": "192.0.2.10", "status": 500}
    on_two_days = [request | {"time": f"2020-01-0{day}T12:00:00Z"} for day in (1, 2)]
    service.client.post("/score", json={"urls": on_two_days}).raise_for_status()
    wait_until(lambda: receiver.posts)

    service.stop()
    receiver.answer = lambda _: 200
    service.start()
    with connect(service.settings) as client:
        outbox = Outbox(client, Keys(service.settings.key_prefix))
        wait_until(lambda: len(outbox) == 0)
    (alert,) = receiver.accepted

    assert (alert["finding"]["kind"], alert["finding"]["outcome"]) == ("xss", "server error")
    assert "demoSecret91" not in str(alert)
    assert "Hook5ecret" not in service.log()
