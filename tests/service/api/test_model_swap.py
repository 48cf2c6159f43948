"""A new model takes over while requests are in flight."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.logs import ATTACK, recorded_requests
from tests.support.models import publish_model
from tests.support.waiting import wait_until
from urlsift.models import Detector
from urlsift.models.examples import load_examples
from urlsift.service.jobs.scorer.scorer import SMALL_ROWS


def test_every_answer_comes_whole_from_the_model_that_it_names(api, redis_client, keys):
    detectors = [Detector.starter(), Detector.starter(load_examples()[::50])]
    expected = {publish_model(redis_client, keys, d): d.score([ATTACK]).score[0] for d in detectors}
    assert expected["v1"] != pytest.approx(expected["v2"])
    api.post("/models/v1/activate").raise_for_status()
    answers, stop = [], threading.Event()

    def keep_scoring(size):
        while not stop.is_set():
            response = api.post("/score", json={"urls": [ATTACK] * size})
            answers.append(response.raise_for_status().json())

    with ThreadPoolExecutor() as threads:
        senders = [threads.submit(keep_scoring, size) for size in (1, 1, SMALL_ROWS + 1)]
        try:
            for version in ("v2", "v1", "v2", "v1"):
                api.post(f"/models/{version}/activate").raise_for_status()
                wait_until(lambda version=version: answers and answers[-1]["model"] == version)
        finally:
            stop.set()
    for sender in senders:
        sender.result()

    answered = [(a["model"], result["score"]) for a in answers for result in a["results"]]
    recorded = [(row["model"], row["score"]) for row in recorded_requests(redis_client, keys)]
    assert set(answered) == set(expected.items())
    assert sorted(recorded) == sorted(answered)
