import re
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path

import pytest

from tests.support.models import publish_model
from tests.support.service import running_api
from tests.support.waiting import wait_until
from urlsift.models import Detector
from urlsift.service.core.datafolder import DataFolder
from urlsift.service.storage.redis.server.embedded import embedded_redis
from urlsift.service.storage.redis.training.trainings import TrainingLog

OWN_REDIS = pytest.mark.parametrize("settings_overrides", [{"redis_url": None}])


@OWN_REDIS
def test_without_redis_scoring_goes_on_and_recording_waits(settings):
    folder = DataFolder(settings.data_dir)
    with ExitStack() as stack:
        with embedded_redis(folder):
            api = stack.enter_context(running_api(settings))
            token = api.post("/tokens", json={"name": "nginx", "role": "ingest"}).json()["token"]
        api.headers["Authorization"] = f"Bearer {token}"

        refused = api.post("/score", json={"url": "/"})
        assert (refused.status_code, "Retry-After" in refused.headers) == (503, True)
        assert api.get("/readyz").status_code == 503
        assert api.get("/healthz").status_code == 200
        assert api.post("/score", json={"url": "/", "record": False}).status_code == 200
        assert "urlsift_redis_up 0.0" in api.get("/metrics").text

        with embedded_redis(folder):
            wait_until(lambda: api.get("/readyz").is_success)
            assert api.post("/score", json={"url": "/"}).status_code == 200


@OWN_REDIS
def test_a_redis_that_is_out_of_memory_is_not_ready(settings, redis_client):
    with embedded_redis(DataFolder(settings.data_dir)), running_api(settings) as api:
        redis_client.config_set("maxmemory", 1)
        assert api.get("/readyz").status_code == 503
        assert "maxmemory" in api.post("/score", json={"url": "/"}).json()["detail"]


def test_the_alert_rules_use_only_metrics_that_exist(api, redis_client, keys):
    def fail_once(state):
        now = datetime.now(UTC)
        state.finish(state.begin("manual", now).id, "failed", now)

    publish_model(redis_client, keys, Detector.starter())
    TrainingLog(redis_client, keys).update(fail_once)
    api.get("/healthz")
    metrics = api.get("/metrics").text
    rules = (Path(__file__).parents[3] / "deploy" / "alerts.yml").read_text()
    assert set(re.findall(r"urlsift_\w+", rules)) <= set(re.findall(r"(?m)^urlsift_\w+", metrics))
    assert 'urlsift_trainings_total{outcome="failed"} 1.0' in metrics
