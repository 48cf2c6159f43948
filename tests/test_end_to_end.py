"""The whole loop, through `urlsift serve` and its own Redis."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.service import client_for
from tests.support.shop import shop_requests
from tests.support.training import finished_run
from tests.support.waiting import wait_until
from urlsift.service.storage.archive import Archive

pytestmark = pytest.mark.slow

DAY = "2020-05-01"
NOON = f"{DAY}T12:00:00Z"
TRAVERSAL = "/view?file=../../../etc/passwd"
INJECTION = "/item?id=7'%20union%20select%20password%20from%20users--"
EVERY_FIVE_SECONDS = "*/5 * * * * *"


@contextmanager
def steady_scoring(service):
    """Score without a pause, and yield the versions that answer. Any failure is raised."""
    versions, stop = [], threading.Event()

    def score():
        with client_for(service.url, service.token) as client:
            while not stop.wait(0.05):
                answer = client.post("/score", json={"url": TRAVERSAL, "record": False})
                assert answer.raise_for_status().json()["results"][0]["malicious"]
                versions.append(answer.json()["model"])

    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(score)
        try:
            wait_until(lambda: versions or scoring.done())
            yield versions
        finally:
            stop.set()
            scoring.result()


def everything(service):
    def get(path):
        return service.client.get(path, params={"day": DAY}).raise_for_status().json()

    models = get("/models")
    return {
        "queue": [(i["id"], i["count"], i["verdict"]) for i in get("/review/top-k")["items"]],
        "requests": get("/scores/daily")["requests"],
        "attacks": get("/attacks"),
        "model": (models["active"], models["held"], models["items"][-1]),
        "archived": sum(map(len, (a := Archive.open(service.settings)).read(a.days()))),
    }


def test_score_review_retrain_on_schedule_and_restart(start_service):
    service = start_service("--workers", 2, RETRAIN_CRON=EVERY_FIVE_SECONDS)
    api = service.client
    api.post("/attacks", json={"urls": [INJECTION]}).raise_for_status()
    attacks = [
        {"url": TRAVERSAL, "client": "198.51.100.1", "status": 404, "time": NOON},
        {"url": INJECTION, "client": "198.51.100.2", "status": 500, "time": NOON},
    ]

    with steady_scoring(service) as versions:
        scored = api.post("/score", json={"urls": attacks + shop_requests(2000, time=NOON)}).json()
        assert scored["model"] == "starter"
        assert [r["malicious"] for r in scored["results"]] == [True] * 2 + [False] * 2000

        top = wait_until(lambda: api.get("/review/top-k", params={"day": DAY}).json()["items"])
        assert [(f["url"], f["kind"]) for f in top[:2]] == [
            (INJECTION, "sqli"),
            (TRAVERSAL, "traversal"),
        ]

        run = finished_run(api, version="v1")
        assert (run["trigger"], run["outcome"]) == ("schedule", "published")
        wait_until(lambda: versions[-1] == "v1")
    assert set(versions) == {"starter", "v1"}

    # The new version knows the site, which the starter cannot.
    urls = ["/item?id=7", "/item?id=seven&debug=on"]

    def scored_by_v1():  # each API process loads it in its own time
        answer = api.post("/score", json={"urls": urls, "record": False}).json()
        return answer["model"] == "v1" and answer["results"]

    usual, odd = wait_until(scored_by_v1)
    assert usual["novelty"] < 0.5 < odd["novelty"]

    finished_run(api, reason="Nothing has changed since v1 was trained.")
    api.post("/models/v1/activate", params={"hold": True}).raise_for_status()
    api.post(f"/review/{top[0]['id']}/verdict", json={"verdict": "attack"}).raise_for_status()
    wait_until(lambda: api.get(f"/review/{top[1]['id']}").json()["model"] == "v1")
    before = everything(service)
    assert before["requests"] == before["archived"] == 2002
    assert before["queue"][0] == (top[0]["id"], 1, "attack")

    assert service.stop() == 0
    service.start()

    assert everything(service) == before
    assert api.post("/score", json={"url": "/"}).json()["model"] == "v1"
