"""Real trainings. Each takes seconds, so a test follows one story through several checks."""

from datetime import UTC, datetime

import pytest

from tests.support.daytime import by_day
from tests.support.models import publish_model
from tests.support.shop import WORDS, shop_requests
from urlsift.models import Detector
from urlsift.service.storage.redis.training.trainings import TrainingLog

ATTACK = "/item?id=7'%20union%20select%20password%20from%20users--"
# A reporting tool that really takes SQL, and a real attack on the same parameter.
FALSE_ALARM = "/report?sql=select%20name,total%20from%20orders%20where%20total%3E20%20or%201=1"
OTHER_ATTACK = "/report?sql=%3Cscript%3Ealert(1)%3C/script%3E"


def is_flagged(api, url):
    return api.post("/score", json={"url": url, "record": False}).json()["results"][0]["malicious"]


def newest_card(api):
    return api.get("/models").json()["items"][0]


def judge(api, verdict, text):
    query = {"group": "false", "by": "score", "text": text}
    ids = [item["id"] for item in api.get("/review/top-k", params=query).json()["items"]]
    assert ids
    api.post("/review/verdicts", json={"ids": ids, "verdict": verdict}).raise_for_status()


def test_a_skipped_training_says_why(api, record, train):
    assert train("manual").describe() == "was skipped. No requests have been recorded yet."
    record(shop_requests(40))
    assert "known attacks, and there are none" in train("manual", preset="paper").reason
    assert train().reason == "It needs 100 requests, and found 40."

    summary = " ".join(api.get("/models").json()["training"]["summary"])
    assert "was skipped. It needs 100 requests" in summary


def test_a_failed_training_says_why_and_leaves_the_model_alone(api, record, train, settings):
    record(shop_requests(200))
    [part] = settings.data_dir.glob("archive/*/*.parquet")
    part.write_bytes(b"damaged")

    run = train()

    assert run.outcome == "failed"
    assert part.name in run.reason
    assert api.get("/models").json()["active"] == "starter"


def test_a_run_that_died_just_after_publishing_does_not_publish_again(redis_client, keys, train):
    run = TrainingLog(redis_client, keys).update(lambda s: s.begin("schedule", datetime.now(UTC)))
    publish_model(redis_client, keys, Detector.starter(), run=run.id)

    assert train().describe() == "published v1."


@pytest.mark.slow
def test_healthy_candidates_pass_and_one_taught_by_wrong_examples_is_refused(
    api, record, train, tmp_path
):
    record(shop_requests(3000, time="2020-05-01T12:00:00Z"))
    record([*shop_requests(3000, seed=1), ATTACK])
    api.post("/attacks", json={"urls": [ATTACK]}).raise_for_status()

    assert train().describe() == "published v1."
    card = newest_card(api)
    assert (card["compared_with"], card["refusal"]) == ("starter", None)
    assert card["data"].items() >= {"first_day": "2020-05-01", "requests": 6001}.items()
    assert {"planted_attacks", "common_requests"} <= {check["name"] for check in card["checks"]}
    assert train().reason == "Nothing has changed since v1 was trained."

    flood = [{"url": f"{ATTACK}{n}", "client": "192.0.2.66", "status": 200} for n in range(2000)]
    record([{**request, "time": "2020-05-02T12:00:00Z"} for request in flood])
    assert train().describe() == "published v2."
    assert {check["reference"] for check in newest_card(api)["checks"]} == {"starter", "v1"}

    misfiled = tmp_path / "examples" / "attacks" / "xss.txt"
    misfiled.parent.mkdir(parents=True)
    words = "«" + "¦".join(WORDS) + "»"
    misfiled.write_text(f"@count 100\n{words} {words}", "utf-8")
    run = train(examples_dir=tmp_path / "examples")
    assert (run.outcome, run.version) == ("refused", "v3")
    assert "requests for common URLs" in run.reason
    assert api.get("/models").json()["active"] == "v2"
    assert not is_flagged(api, "/search?q=blue+lamp")


@pytest.mark.slow
@by_day
def test_a_false_alarm_marked_benign_is_gone_after_retraining(api, record, train):
    record([*shop_requests(1000), FALSE_ALARM])
    api.post(
        "/attacks", json={"urls": [FALSE_ALARM]}
    ).raise_for_status()  # the rules agree, wrongly
    assert is_flagged(api, FALSE_ALARM)

    judge(api, "benign", "/report")
    assert train().outcome == "published"

    assert newest_card(api)["data"]["benign_verdicts"] == 1
    assert not is_flagged(api, FALSE_ALARM)
    assert is_flagged(api, OTHER_ATTACK)
    assert is_flagged(api, ATTACK)


@pytest.mark.slow
def test_the_paper_preset_is_not_refused_for_being_weaker_nor_for_a_damaged_reference(
    api, record, train, redis_client, keys
):
    publish_model(redis_client, keys, b"not a model", preset="paper")
    attacks = [f"/item?id={n}'%20or%20{n}={n}--" for n in range(30)]
    record(shop_requests(1000))
    api.post("/attacks", json={"urls": attacks}).raise_for_status()

    assert train(preset="paper").describe() == "published v2."

    card = newest_card(api)
    assert card["preset"] == "paper"
    assert "v1 could not be loaded" in card["warnings"][0]
    assert "warn" in {check["result"] for check in card["checks"]}
