"""What a release stored opens whole. `write.py` made each folder here, with that release."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.programs import environment, run_cli
from tests.support.service import client_for, running_api
from tests.support.worker import archived_urls, running_worker
from urlsift.models import Detector
from urlsift.service.storage.backup.folder import BackupFolder
from urlsift.service.storage.backup.restore import restore_backup

DAYS = ("2026-03-02", "2026-03-03")
FINDING_FACTS = ("id", "type", "url", "kind", "outcome", "count", "clients", "verdict")


@pytest.fixture(params=sorted(path.name for path in Path(__file__).parent.glob("version-*")))
def stores(request, tmp_path):
    return shutil.copytree(Path(__file__).with_name(request.param), tmp_path / "stores")


@pytest.fixture
def answers(stores):
    return json.loads((stores / "answers.json").read_text())


@pytest.fixture
def restored(stores, settings, redis_client):
    restore_backup(settings, redis_client, BackupFolder(stores / "backup"), replace=False)
    with running_api(settings) as api:
        yield api


def facts(items, names):
    return {item["id"]: {name: item[name] for name in names} for item in items}


def test_a_model_file_scores_as_it_did(stores, answers):
    then = answers["scores"]
    now = Detector.load(stores / "model").score(then["urls"])
    assert now.score.tolist() == pytest.approx(then["score"], abs=1e-5)
    assert now.novelty.tolist() == pytest.approx(then["novelty"], abs=1e-5)


def test_queues_verdicts_and_notes_are_all_there(restored, answers):
    findings = restored.get("/review/top-k", params={"day": DAYS[0]}).json()["items"]
    assert facts(findings, FINDING_FACTS) == facts(answers["findings"], FINDING_FACTS)

    names = ("verdict", "note", "by", "at", "url")
    verdicts = restored.get("/review/verdicts").json()["items"]
    assert len(verdicts) == 5
    assert facts(verdicts, names) == facts(answers["verdicts"], names)


def test_tokens_known_attacks_and_models_are_all_there(restored, answers):
    with client_for(restored.base_url, answers["token"]) as analyst:
        assert facts(analyst.get("/attacks").json()["items"], ["url"]) == facts(
            answers["attacks"], ["url"]
        )
        [card], [then] = analyst.get("/models").json()["items"], answers["models"]
        scored = analyst.post("/score", json={"url": "/", "record": False}).json()
    assert (card["created_at"], card["data"]["requests"]) == (then["created_at"], 382)
    assert scored["model"] == then["version"]


def test_the_archive_the_stream_and_new_traffic_add_up(restored, stores, settings):
    logged = [line.split()[6] for line in (stores / "access.log").read_text().splitlines()]
    new = {"url": "/new", "time": f"{DAYS[1]}T21:00:00Z"}
    restored.post("/score", json={"url": new}).raise_for_status()
    with running_worker(settings):
        counts = [restored.get("/scores/daily", params={"day": day}).json() for day in DAYS]
        leaked = restored.get("/requests", params={"client": "198.51.100.3", "day": DAYS[0]})
    assert [day["requests"] for day in counts] == [191, 193]
    assert archived_urls(settings) == [*logged, "/waiting", "/new"]
    assert "/.env" in [request["url"] for request in leaked.json()["items"]]


def test_the_senders_ledger_knows_what_was_sent(restored, stores, settings):
    with (stores / "access.log").open("a") as log:
        log.write('192.0.2.1 - - [03/Mar/2026:22:00:00 +0000] "GET /more HTTP/1.1" 200 5 "-" "-"\n')
    token = settings.token.get_secret_value()
    env = environment(DATA_DIR=stores, URL=restored.base_url, TOKEN=token)
    assert "Requests sent: 1." in run_cli("send", stores / "access.log", env=env).stdout
