import pytest

from tests.support.models import publish_model
from urlsift.models import Detector


@pytest.fixture
def publish(redis_client, keys):
    return lambda file=None, **card: publish_model(
        redis_client, keys, file or Detector.starter(), **card
    )


def scoring_version(api):
    return api.post("/score", json={"url": "/", "record": False}).json()["model"]


def test_a_new_install_lists_no_version_and_says_that_no_worker_runs(api):
    answer = api.get("/models").json()

    assert (answer["active"], answer["held"], answer["items"]) == ("starter", False, [])
    assert answer["training"]["next_at"].endswith("T02:00:00Z")
    assert "No worker is running" in " ".join(answer["training"]["summary"])


def test_the_status_names_a_source_whose_lines_are_all_skipped(api):
    api.post("/ingest", params={"source": "web-2", "log_format": "combined"}, content="?\n" * 200)

    summary = " ".join(api.get("/models").json()["training"]["summary"])

    assert "web-2 is being skipped (200 so far)" in summary


def test_a_training_that_is_asked_for_shows_as_due(api):
    response = api.post("/models/train")

    assert response.status_code == 202
    assert api.post("/models/train").json() == response.json()
    assert api.get("/models").json()["training"]["summary"][-1].startswith("A training is due")


def test_a_rollback_answers_at_once_and_holds_until_it_is_lifted(api, publish):
    publish()
    publish()
    assert api.post("/models/v1/activate").json() == {"active": "v1", "held": True}
    assert scoring_version(api) == "v1"

    publish()
    answer = api.get("/models").json()
    assert [card["version"] for card in answer["items"]] == ["v3", "v2", "v1"]
    assert "urlsift models release" in answer["training"]["summary"][1]
    assert scoring_version(api) == "v1"

    assert api.delete("/models/hold").json() == {"active": "v1", "held": False}
    publish()
    assert api.get("/models").json()["active"] == scoring_version(api) == "v4"


def test_a_version_that_is_unknown_or_damaged_is_not_activated(api, publish):
    publish(b"not a model", refusal="It is worse.")

    assert api.post("/models/v7/activate").status_code == 404
    assert api.post("/models/v1/activate").status_code == 409
    assert api.get("/models").json()["active"] == "starter"


def test_the_status_says_when_the_active_version_cannot_be_loaded(api, publish):
    publish(b"not a model")

    summary = api.get("/models").json()["training"]["summary"]

    assert "v1 cannot be loaded" in summary[1]
    assert summary[1].endswith("starter scores.")


def test_an_analyst_may_look_but_not_change(api):
    token = api.post("/tokens", json={"name": "ann", "role": "analyst"}).json()["token"]
    api.headers["Authorization"] = f"Bearer {token}"

    assert api.get("/models").status_code == 200
    assert api.post("/models/train").status_code == 403
    assert api.post("/models/starter/activate").status_code == 403
    assert api.delete("/models/hold").status_code == 403
