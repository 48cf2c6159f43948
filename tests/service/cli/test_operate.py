"""`status`, `retrain`, `models` and `attacks`, against the API."""

import json

import pytest

from tests.support.models import publish_model
from tests.support.programs import environment, run_cli
from tests.support.service import wait_for_worker
from tests.support.shop import shop_requests
from urlsift.models import Detector


@pytest.fixture
def urlsift(api, settings):
    env = environment(
        DATA_DIR=settings.data_dir, URL=api.base_url, TOKEN=settings.token.get_secret_value()
    )
    return lambda *args: run_cli(*args, env=env)


@pytest.mark.slow
def test_a_new_install_explains_itself_and_trains_when_asked(start_service):
    service = start_service(RETRAIN_CRON="0 0 29 2 *")
    nothing = service.run_cli("retrain")
    assert nothing.returncode == 1
    assert "was skipped. No requests have been recorded yet." in nothing.stderr

    service.client.post("/score", json={"urls": shop_requests(300)}).raise_for_status()
    wait_for_worker(service.client)
    status = service.run_cli("status").stdout
    assert "The starter model is active" in status
    assert "Gathered for training: 300 requests on " in status
    assert "The next training is at " in status

    assert service.run_cli("retrain").stdout == "The training published v1.\n"
    assert "Model v1 is active" in service.run_cli("status").stdout
    card = service.run_cli("models", "show", "v1").stdout
    assert "At the gate it passed:" in card
    assert "attacks planted in the site's requests" in card


def test_a_rollback_is_one_command_and_so_is_lifting_it(urlsift, redis_client, keys):
    for refusal in (None, "It is worse.", None):
        publish_model(redis_client, keys, Detector.starter(), refusal=refusal)

    assert urlsift("models", "rollback").stdout.startswith("v1 is active until you run")
    states = [line[:22].split() for line in urlsift("models").stdout.splitlines()[1:]]
    assert states == [["v3"], ["v2", "refused"], ["v1", "active,", "held"], ["starter"]]

    assert urlsift("models", "release").returncode == 0
    status = json.loads(urlsift("status", "--json").stdout)
    assert (status["active"], status["held"]) == ("v1", False)


def test_a_routine_is_listed_as_inert_text_and_refused_by_name(urlsift, redis_client, keys):
    routine = {"id": "9f3c", "host": "bi.example.com", "path": "/report", "part": "value"}
    routine |= {"name": "\x1b[2J", "kinds": ["sqli"], "grounds": "clients", "clients": 5, "days": 4}
    publish_model(redis_client, keys, Detector.starter(), detector={"routines": [routine]})

    assert urlsift("models", "refuse", "9f3c").returncode == 0

    line = urlsift("models").stdout.splitlines()[-1]
    assert line.startswith(
        r"  9f3c  What looks like sqli is routine in `\x1b[2J` at `bi.example.com/report`: "
        "5 clients sent it on 4 days. REFUSED by admin"
    )
    assert line.endswith("but the active version still has it.")


@pytest.mark.parametrize(
    ("args", "complaint"),
    [
        (["models", "rollback"], "nothing comes before it"),
        (["models", "activate", "v9"], "there is no model 'v9'"),
        (["models", "show", "v9"], "there is no model 'v9'"),
        (["models", "refuse", "abc"], "there is no routine 'abc'"),
        (["models", "allow", "abc"], "no refused routine has the id 'abc'"),
        (["attacks", "remove", "abc"], "no known attack has the id 'abc'"),
        (["attacks", "remove"], "give the ids"),
    ],
)
def test_a_mistake_gets_one_line(urlsift, args, complaint):
    result = urlsift(*args)

    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert complaint in line


def test_known_attacks_are_listed_as_inert_text_and_removed(urlsift, api):
    for url in ("/a?q=\x1b[2J\n'", "/b?q='", "/c?q='"):
        api.post("/attacks", json={"urls": [url]}).raise_for_status()

    listing = urlsift("attacks").stdout.splitlines()
    assert listing[2].endswith(r"/a?q=\x1b[2J\n'")

    assert urlsift("attacks", "remove", listing[0].split()[0]).returncode == 0
    assert urlsift("attacks", "list", "--top", 1).stderr == "Showing 1 of 2.\n"
    assert urlsift("attacks", "remove", "--all").stderr == "Removed all 2.\n"
